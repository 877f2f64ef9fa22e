//! The record that each block beside the keeper carries.
//!
//! ```text
//! ordinary:  | Record | payload: chunks ...         |
//! own:       | payload: one chunk | Record | slack  |
//! ```
//!
//! An own block keeps its record behind the chunk. The chunk then has the block's alignment with no
//! padding, and the size that is given to `free` leads to the record.

use crate::base::arith::{self, GRAIN};
use crate::base::list::{List, Node};
use crate::base::poison;
use crate::raw::supply::Grant;
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

#[repr(C, align(8))]
pub struct Record {
    node: Node,
    /// The size granted.
    size: Cell<usize>,
    /// The block's address, plus half its alignment, plus an own block's mark. The address is a multiple
    /// of the alignment, so the lowest set bits tell the three apart. Separate fields would add 8
    /// bytes to every block, which is 3% of the 256-byte blocks of a small arena.
    origin: Cell<usize>,
}

pub const RECORD: usize = size_of::<Record>();

/// An own block whose chunk was freed under `NO_GROW`.
const ABANDONED: usize = 1;

/// An own block whose chunk had to shrink where it was, and is now treated like any other.
const ADOPTED: usize = 2;

const MARKS: usize = ABANDONED | ADOPTED;

const _: () = assert!(align_of::<Record>() == GRAIN && MARKS < GRAIN / 2);

/// Invariant: the pointer is to the `Record` of a live block, and has the provenance of that block.
/// Whoever makes one promises not to use it, or a copy, after the block is released.
#[derive(Clone, Copy)]
pub struct Block(NonNull<Record>);

impl Block {
    /// Writes a block's record at `offset`, and puts it on `list`.
    ///
    /// # Safety
    /// A source granted the block at `align`, which is at least `GRAIN`. It is on no list, and has
    /// unused room for a record at `offset`. It leaves the list before it is released.
    #[inline]
    pub unsafe fn new(granted: Grant, align: usize, offset: usize, list: &List) -> Self {
        debug_assert!(offset.is_multiple_of(GRAIN) && offset + RECORD <= granted.len());
        debug_assert!(align >= GRAIN && granted.addr().get().is_multiple_of(align));
        let origin = Cell::new(granted.addr().get() + align / 2);
        // SAFETY: `offset` is within the block.
        let record = unsafe { granted.cast::<u8>().add(offset) }.cast::<Record>();
        poison::open(record.cast(), RECORD);
        // SAFETY: the room is unused, and the record stays in place until it is unlinked.
        unsafe {
            record.write(Record { node: list.node(), size: Cell::new(granted.len()), origin });
            list.commit(record.cast());
        }
        Self(record)
    }

    /// # Safety
    /// `node` is on a list of blocks.
    #[inline(always)]
    pub unsafe fn of_node(node: NonNull<Node>) -> Self {
        Self(node.cast())
    }

    /// # Safety
    /// `payload` starts the payload of a live ordinary block, and has that block's provenance.
    #[inline(always)]
    pub unsafe fn of_payload(payload: NonNull<u8>) -> Self {
        // SAFETY: the record is right before the payload.
        let block = Self(unsafe { payload.sub(RECORD) }.cast());
        debug_assert!(!block.is_own());
        block
    }

    /// # Safety
    /// The `size` bytes at `chunk` are the chunk of a live own block, with that block's provenance.
    #[inline(always)]
    pub unsafe fn of_own_chunk(chunk: NonNull<u8>, size: usize) -> Self {
        // SAFETY: the record is right behind the chunk.
        let block = Self(unsafe { chunk.add(arith::round_up(size, GRAIN)) }.cast());
        debug_assert!(block.extent().0 == chunk);
        block
    }

    #[inline(always)]
    fn record(&self) -> &Record {
        // SAFETY: the block is live.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn node(self) -> NonNull<Node> {
        self.0.cast()
    }

    /// The next block on the same list.
    #[inline(always)]
    pub fn next(self) -> Option<Self> {
        self.record().node.next().map(|node| Self(node.cast()))
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.record().size.get()
    }

    /// The start of the block, and the layout to release it with.
    #[inline(always)]
    pub fn extent(self) -> (NonNull<u8>, Layout) {
        let origin = self.record().origin.get() & !MARKS;
        let base = origin & origin.wrapping_sub(1);
        let start = self.0.as_ptr().cast::<u8>().with_addr(base);
        // SAFETY: `new` encoded a block's address and alignment. A size granted at that alignment
        // makes a layout, by the contract of `BlockSource`.
        unsafe {
            let layout = Layout::from_size_align_unchecked(self.size(), (origin - base) * 2);
            (NonNull::new_unchecked(start), layout)
        }
    }

    #[inline]
    pub fn is_own(self) -> bool {
        self.extent().0 != self.0.cast()
    }

    /// What follows an ordinary block's record.
    #[inline(always)]
    pub fn payload(self) -> NonNull<[u8]> {
        // SAFETY: this is at most one past the block, which holds the record.
        NonNull::slice_from_raw_parts(unsafe { self.0.add(1) }.cast(), self.size() - RECORD)
    }

    /// What precedes an own block's record, or follows an ordinary one's.
    pub fn chunks(self) -> NonNull<[u8]> {
        let start = self.extent().0;
        match self.0.addr().get() - start.addr().get() {
            0 => self.payload(),
            len => NonNull::slice_from_raw_parts(start, len),
        }
    }

    /// Whether its chunks are cut and freed without the source.
    pub fn is_pooled(self) -> bool {
        !self.is_own() || self.record().origin.get() & ADOPTED != 0
    }

    /// # Safety
    /// The source has made the block this size, where it is.
    #[inline(always)]
    pub unsafe fn set_size(self, size: usize) {
        self.record().size.set(size);
    }

    /// # Safety
    /// It is an own block, which nothing frees or resizes as one again.
    #[inline(always)]
    pub unsafe fn adopt(self) {
        self.record().origin.update(|origin| origin | ADOPTED);
    }

    pub fn is_abandoned(self) -> bool {
        self.record().origin.get() & ABANDONED != 0
    }

    /// # Safety
    /// The block's chunk is not used again.
    #[inline(always)]
    pub unsafe fn abandon(self) {
        self.record().origin.update(|origin| origin | ABANDONED);
    }
}
