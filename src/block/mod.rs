//! The blocks that a context holds beside its keeper.
//!
//! ```text
//! ordinary:  | Record | chunks ...              |
//! own:       | one large chunk | Record | slack |
//! ```

mod own;
mod scrub;

pub use scrub::scrub;

use crate::base::arith::{self, GRAIN};
use crate::base::error::{AllocError, Result};
use crate::base::list::{List, Node};
use crate::base::poison;
use crate::header::{Header, bit};
use crate::tree::{Limit, Source};
use core::{alloc::Layout, cell::Cell, iter, ptr::NonNull};

#[repr(C, align(8))]
struct Record {
    node: Node,
    /// The size granted.
    size: usize,
    /// The block's address, plus half its alignment, plus `ABANDONED`. The address is a multiple
    /// of the alignment, so the lowest set bits tell the three apart.
    origin: Cell<usize>,
}

const RECORD: usize = size_of::<Record>();

/// An own block whose chunk was freed under `NO_GROW`.
const ABANDONED: usize = 1;

const _: () = assert!(align_of::<Record>() == GRAIN && ABANDONED < GRAIN / 2);
const _: () = assert!(bit::NO_GROW == true as u32);

/// A block on a context's list.
///
/// Invariant: the pointer is to a live `Record`, and has the provenance of the whole block.
/// A `Block` is not used after its release.
#[derive(Clone, Copy)]
pub struct Block(NonNull<Record>);

impl Block {
    /// The ordinary block whose `payload` this is.
    ///
    /// # Safety
    /// `payload` came from `Block::payload`, and the block is live.
    #[inline]
    pub unsafe fn of_payload(payload: NonNull<u8>) -> Self {
        // SAFETY: the record is right before the payload.
        Self(unsafe { payload.sub(RECORD) }.cast())
    }

    #[inline(always)]
    fn record(&self) -> &Record {
        // SAFETY: the invariant.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.record().size
    }

    /// The start of the block, and the layout to release it with.
    #[inline(always)]
    pub fn extent(self) -> (NonNull<u8>, Layout) {
        let origin = self.record().origin.get() & !ABANDONED;
        let base = origin & origin.wrapping_sub(1);
        let start = self.0.as_ptr().cast::<u8>().with_addr(base);
        // SAFETY: `add_block` encoded a block's address and alignment. A size granted at that
        // alignment makes a layout, by the contract of `BlockSource`.
        unsafe {
            (
                NonNull::new_unchecked(start),
                Layout::from_size_align_unchecked(self.size(), (origin - base) * 2),
            )
        }
    }

    pub fn is_own(self) -> bool {
        self.extent().0 != self.0.cast()
    }

    pub fn is_abandoned(self) -> bool {
        self.record().origin.get() & ABANDONED != 0
    }

    /// The first byte after an ordinary block's record.
    #[inline(always)]
    pub fn payload(self) -> NonNull<u8> {
        // SAFETY: at most one past the block, which holds the record.
        unsafe { self.0.add(1) }.cast()
    }

    /// The address past an ordinary block's last byte.
    #[inline(always)]
    pub fn end(self) -> usize {
        self.0.addr().get() + self.size()
    }

    #[inline(always)]
    fn next(self) -> Option<Self> {
        self.record().node.next().map(|node| Self(node.cast()))
    }
}

/// Acquires a block, and charges it to the limits. Unless this is the `last_try`, no limit counts
/// a refusal.
#[inline]
pub fn obtain(
    source: Source,
    limit: Option<&Limit>,
    size: usize,
    align: usize,
    last_try: bool,
) -> Result<NonNull<[u8]>> {
    if size > (isize::MAX as usize + 1) - align {
        return Err(AllocError::TooLarge);
    }
    // SAFETY: `align` is a layout's, and `size` was just tested.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    match limit {
        None => source.acquire(layout),
        Some(limit) => limit.acquire(source, layout, last_try).unpack(),
    }
}

impl Header {
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        iter::successors(self.blocks.first().map(|node| Block(node.cast())), |block| block.next())
    }

    /// Fails if `NO_GROW` is set for the call or for the context. Tested before the call of `grow`,
    /// so that a refusal is cheap.
    #[inline(always)]
    pub fn may_grow(&self, no_grow: bool) -> Result<()> {
        if (self.state.get() | u32::from(no_grow)) & bit::NO_GROW == 0 {
            Ok(())
        } else {
            Err(AllocError::WouldGrow)
        }
    }

    /// Adds an ordinary block with at least `payload` bytes after its record. It counts a refusal
    /// only if it is the `last_resort`.
    #[inline(never)]
    pub fn grow(&self, payload: usize, last_resort: bool) -> Result<Block> {
        let need = payload.saturating_add(RECORD);
        let mut size = arith::next_block(self.held(), need, self.first_block, self.max_block)
            .min(Limit::room(self.limit()));
        let granted = loop {
            size = size.max(need);
            match obtain(self.source.get(), self.limit(), size, GRAIN, last_resort && size == need)
            {
                Err(_) if size > need => size /= 2,
                Err(error) if last_resort => return Err(self.refuse(error)),
                result => break result?,
            }
        };
        // SAFETY: the block is new, and has room for the record.
        let block = unsafe { self.add_block(granted, GRAIN, 0) };
        poison::close(block.payload(), granted.len() - RECORD);
        Ok(block)
    }

    /// # Safety
    /// This context's source granted the block at `align`, which is at least `GRAIN`. It is on no
    /// list, and has room for a record at `offset`, a multiple of `GRAIN`.
    #[inline]
    unsafe fn add_block(&self, granted: NonNull<[u8]>, align: usize, offset: usize) -> Block {
        let origin = Cell::new(granted.addr().get() + align / 2);
        // SAFETY: the caller's promise.
        let record = unsafe { granted.cast::<u8>().add(offset) }.cast::<Record>();
        poison::open(record.cast(), RECORD);
        // SAFETY: the caller's promise. The record stays in place until it is unlinked.
        unsafe {
            record.write(Record { node: self.blocks.node(), size: granted.len(), origin });
            self.blocks.commit(record.cast());
        }
        self.grown.set(self.grown.get() + granted.len());
        self.set(bit::GROWN);
        Block(record)
    }

    /// # Safety
    /// The block is on this context's list.
    #[inline(always)]
    unsafe fn remove_block(&self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe { block.record().node.unlink() };
        self.count_out(block.size());
    }

    /// Takes bytes off `grown`. The peak is kept here, since deleting a context never needs it.
    #[inline(always)]
    fn count_out(&self, bytes: usize) {
        self.peak.set(self.peak.get().max(self.grown.get()));
        self.grown.set(self.grown.get() - bytes);
    }

    /// Gives a block back to the source.
    ///
    /// # Safety
    /// The block is on this context's list, and nothing uses it again.
    pub unsafe fn release(&self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe { self.remove_block(block) };
        Limit::discharge(self.limit(), block.size());
        // SAFETY: the caller's promise.
        unsafe { self.hand_back(block, self.has(bit::WIPE)) };
    }

    /// # Safety
    /// The block is this context's, and is not used again, even through the list.
    #[inline]
    unsafe fn hand_back(&self, block: Block, wipe: bool) {
        let (start, layout) = block.extent();
        // SAFETY: the caller's promise; `extent` gives what the source granted.
        unsafe {
            scrub(start, layout.size(), wipe);
            self.source.get().release(start, layout);
        }
    }

    /// Empties the list of blocks, and returns the first.
    #[inline(always)]
    pub fn forget_blocks(&self) -> Option<Block> {
        self.count_out(self.grown.get());
        self.blocks.take().map(|node| Block(node.cast()))
    }

    /// Gives back a block and those after it.
    ///
    /// # Safety
    /// They are this context's, and none is used again. Either the context has forgotten them, or
    /// it is out of the tree and being deleted.
    #[inline(always)]
    pub unsafe fn hand_back_all(&self, mut next: Option<Block>, wipe: bool) {
        while let Some(block) = next {
            next = block.next();
            // SAFETY: the caller's promise.
            unsafe { self.hand_back(block, wipe) };
        }
    }

    /// Gives back all but one of a kind's spare blocks.
    ///
    /// # Safety
    /// Each node on the list is the payload of one of this context's ordinary blocks, which has no
    /// live chunk, and which nothing else points to.
    pub unsafe fn release_spares(&self, spares: &List) {
        // SAFETY: the caller's promise.
        unsafe {
            while let Some(second) = spares.first().and_then(|first| first.as_ref().next()) {
                second.as_ref().unlink();
                self.release(Block::of_payload(second.cast()));
            }
        }
    }
}
