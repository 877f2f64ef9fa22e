//! The word that ends each chunk and each hole, and the tally that a chunk's word points to.
//!
//! With these words a chunk can see both of its neighbours. The word before it says whether a hole
//! ends there, and how long that is. A flag in its own says whether one starts after it.
//!
//! Before a block's first chunk is a *fence*: a word like that of a chunk that is never freed. It
//! spares each merge a test for the start of the block.

use crate::base::arith::{GRAIN, WORD, round_up};
use crate::base::poison;
use core::{alloc::Layout, cell::Cell, ptr, ptr::NonNull};

/// The strides of a block's live chunks, added up. The alignment leaves two bits of a pointer to
/// it for flags.
#[repr(C, align(4))]
pub struct Tally(Cell<usize>);

/// The bytes of an ordinary block's payload that come before its chunks: its tally, and a fence.
pub const FRONT: usize = round_up(size_of::<Tally>() + WORD, GRAIN);

impl Tally {
    pub const fn new() -> Self {
        Self(Cell::new(0))
    }

    #[inline(always)]
    pub fn live(&self) -> usize {
        self.0.get()
    }

    #[inline(always)]
    pub fn add(&self, bytes: usize) {
        self.0.update(|live| live + bytes);
    }

    #[inline(always)]
    pub fn subtract(&self, bytes: usize) {
        self.0.update(|live| live - bytes);
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.0.set(0);
    }
}

/// The bytes that a chunk and its word take. A layout's size is too small for this to wrap.
#[inline(always)]
pub const fn stride(layout: Layout) -> usize {
    round_up(layout.size() + WORD, GRAIN)
}

/// Either a pointer to a tally, perhaps with `FLAGGED`, or a hole's length with `HOLE`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Word(*mut Tally);

const HOLE: usize = 1;
/// The run or a hole starts right after this chunk.
const FLAGGED: usize = 2;

impl Word {
    #[inline(always)]
    pub fn of_chunk(block: NonNull<Tally>, flagged: bool) -> Self {
        Self(block.as_ptr().map_addr(|addr| addr | if flagged { FLAGGED } else { 0 }))
    }

    #[inline(always)]
    pub fn of_hole(len: usize) -> Self {
        debug_assert!(len.is_multiple_of(GRAIN));
        Self(ptr::without_provenance_mut(len | HOLE))
    }

    /// The length in a word that is known to be a hole's.
    #[inline(always)]
    pub fn len(self) -> usize {
        debug_assert!(self.0.addr() & HOLE != 0);
        self.0.addr() & !HOLE
    }

    /// The length, if this is a hole's word.
    #[inline(always)]
    pub fn hole_len(self) -> Option<usize> {
        (self.0.addr() & HOLE != 0).then(|| self.len())
    }

    #[inline(always)]
    pub fn is_flagged(self) -> bool {
        self.0.addr() & FLAGGED != 0
    }

    #[inline(always)]
    pub fn with_flag(self, flagged: bool) -> Self {
        Self(self.0.map_addr(|addr| if flagged { addr | FLAGGED } else { addr & !FLAGGED }))
    }

    /// # Safety
    /// This is a chunk's word.
    #[inline(always)]
    pub unsafe fn block(self) -> NonNull<Tally> {
        debug_assert!(self.hole_len().is_none());
        // SAFETY: `of_chunk` made the word from a `NonNull`.
        unsafe { NonNull::new_unchecked(self.with_flag(false).0) }
    }

    /// Like `block`, unless the word is flagged.
    ///
    /// # Safety
    /// This is a chunk's word.
    #[inline(always)]
    pub unsafe fn unflagged_block(self) -> Option<NonNull<Tally>> {
        debug_assert!(self.hole_len().is_none());
        // SAFETY: `of_chunk` made the word from a `NonNull`, and there is no flag to take off.
        (!self.is_flagged()).then(|| unsafe { NonNull::new_unchecked(self.0) })
    }

    /// # Safety
    /// A chunk's stride, a fence or a hole ends at `end`, which has the provenance of its block.
    #[inline(always)]
    pub unsafe fn load_before(end: NonNull<u8>) -> Self {
        // SAFETY: each of those ends in a word.
        unsafe { poison::load(end.cast::<Self>().sub(1)) }
    }

    /// # Safety
    /// `end` is aligned and has the provenance of its block. The word before it is no payload.
    #[inline(always)]
    pub unsafe fn store_before(self, end: NonNull<u8>) {
        // SAFETY: the word is in the block, and is the allocator's to write.
        unsafe { poison::store(end.cast::<Self>().sub(1), self) }
    }
}
