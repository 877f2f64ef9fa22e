//! The blocks that a context holds beside its keeper.
//!
//! ```text
//! ordinary:  | Block | chunks ...              |
//! own:       | one large chunk | Block | slack |
//! ```
//!
//! An own block keeps its record behind the chunk. The chunk then has the block's alignment, with
//! no padding, and the layout given to `free` leads to the record.

use crate::arith::{self, GRAIN};
use crate::error::{AllocError, Result};
use crate::header::{Header, bit, recover};
use crate::hooks;
use crate::list::{List, Node};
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

    /// # Safety
    /// `chunk` is live and has an own block, and `size` is its size.
    #[inline]
    unsafe fn of_own_chunk(chunk: NonNull<u8>, size: usize) -> Self {
        // SAFETY: `alloc_own` or `resize_own` put the record there.
        Self(unsafe { recover(chunk).add(arith::round_up(size, GRAIN)) }.cast())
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
        hooks::close(block.payload(), granted.len() - RECORD);
        Ok(block)
    }

    /// Allocates a chunk in a block of its own. `size` is a layout's, not zero, and `align` is too.
    /// Both have been rounded up to `GRAIN`.
    #[inline(always)]
    pub fn alloc_own(&self, size: usize, align: usize, no_grow: bool) -> Result<NonNull<u8>> {
        self.may_grow(no_grow).map_err(|error| self.refuse(error))?;
        self.add_own_block(size, align)
    }

    #[inline(never)]
    fn add_own_block(&self, size: usize, align: usize) -> Result<NonNull<u8>> {
        let granted = obtain(self.source.get(), self.limit(), size + RECORD, align, true);
        let granted = granted.map_err(|error| self.refuse(error))?;
        hooks::close(granted.cast(), granted.len());
        // SAFETY: the block is new, and has room for the record at `size`.
        unsafe { self.add_block(granted, align, size) };
        Ok(granted.cast())
    }

    /// # Safety
    /// This context's source granted the block at `align`, which is at least `GRAIN`. It is on no
    /// list, and has room for a record at `offset`, a multiple of `GRAIN`.
    #[inline]
    unsafe fn add_block(&self, granted: NonNull<[u8]>, align: usize, offset: usize) -> Block {
        let origin = Cell::new(granted.addr().get() + align / 2);
        // SAFETY: the caller's promise.
        let record = unsafe { granted.cast::<u8>().add(offset) }.cast::<Record>();
        hooks::open(record.cast(), RECORD);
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

    /// Frees a chunk that has a block of its own.
    ///
    /// # Safety
    /// The chunk is this context's, has an own block and is `size` bytes. It is not used again.
    pub unsafe fn free_own(&self, chunk: NonNull<u8>, size: usize) {
        // SAFETY: the caller's promise.
        let block = unsafe { Block::of_own_chunk(chunk, size) };
        if self.has(bit::NO_GROW) {
            block.record().origin.update(|origin| origin | ABANDONED);
        } else {
            // SAFETY: the block held only this chunk.
            unsafe { self.release(block) };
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

    /// Gives back the blocks that `free_own` had to keep.
    pub fn release_abandoned(&self) {
        // Gathered first, since the list may change during a call of the source.
        let doomed = List::new();
        // The iterator finds each block's successor before it yields the block.
        for block in self.blocks().filter(|block| block.is_abandoned()) {
            Limit::discharge(self.limit(), block.size());
            // SAFETY: the block is on the context's list, and then only on `doomed`.
            unsafe {
                self.remove_block(block);
                doomed.push(block.0.cast());
            }
        }
        // SAFETY: the context has forgotten the blocks, and each one's only chunk has been freed.
        unsafe {
            self.hand_back_all(doomed.first().map(|node| Block(node.cast())), self.has(bit::WIPE))
        };
    }

    /// Resizes a chunk that has an own block, within the block's slack or through the source.
    /// `None` leaves the chunk as it was.
    ///
    /// # Safety
    /// As for `free_own`, with `old` for the size. `new` is a layout's size, and not zero.
    pub unsafe fn resize_own(
        &self,
        chunk: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        let block = unsafe { Block::of_own_chunk(chunk, old) };
        let (start, layout) = block.extent();
        let offset = arith::round_up(new, GRAIN);
        let need = Layout::from_size_align(offset + RECORD, layout.align()).ok()?.size();
        let stays = need <= layout.size() && (new >= old || need > layout.size() / 2);
        // A source's resize cannot be undone if it overshoots a limit, and may leave an unwiped
        // copy behind.
        if !stays && (self.limit().is_some() || self.has(bit::NO_GROW | bit::WIPE)) {
            return None;
        }
        // SAFETY: the block is on the list, and `old` is within it.
        let slack = unsafe {
            self.remove_block(block);
            start.add(old)
        };
        hooks::open(slack, layout.size() - old);
        let unchanged = NonNull::slice_from_raw_parts(start, layout.size());
        let resized = if stays {
            Some(unchanged)
        } else {
            // SAFETY: `extent` gave what the source granted, and `need` makes a layout.
            unsafe { self.source.get().resize(start, layout, need) }
        };
        let (granted, size) = resized.map_or((unchanged, old), |granted| (granted, new));
        // SAFETY: either way the block is off the list, and holds `size` bytes and a record.
        unsafe {
            hooks::close(granted.cast::<u8>().add(size), granted.len() - size);
            self.add_block(granted, layout.align(), arith::round_up(size, GRAIN));
        }
        resized.map(NonNull::cast)
    }
}

/// Ends a context's use of some memory, before the source or a reset reuses it.
///
/// # Safety
/// The `len` bytes at `start`, which is aligned to `GRAIN`, are writable and unused.
#[inline(always)]
pub unsafe fn scrub(start: NonNull<u8>, len: usize, wipe: bool) {
    // SAFETY: the caller's promise.
    unsafe { hooks::fill(start, len) };
    if wipe {
        // SAFETY: the caller's promise.
        unsafe { zero(start, len) };
    }
}

/// # Safety
/// As for `scrub`.
#[cold]
#[inline(never)]
unsafe fn zero(start: NonNull<u8>, len: usize) {
    let words = len / arith::WORD;
    for at in 0..words {
        // SAFETY: an aligned word within `len`.
        unsafe { start.cast::<usize>().add(at).write_volatile(0) };
    }
    for at in words * arith::WORD..len {
        // SAFETY: within `len`.
        unsafe { start.add(at).write_volatile(0) };
    }
}
