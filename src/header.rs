//! The part of a context that every kind has, and the cursor that chunks are cut from.
//!
//! ```text
//! keeper:  | Header | kind's state | [source] | [limit] | chunks ...        free |
//!                                                        ^ start   ^ cursor      ^ keeper_end
//! ```

use crate::base::arith::{self, GRAIN, PAD_MAX, SMALL_MAX};
use crate::base::error::AllocError;
use crate::base::flags::Flags;
use crate::base::list::{List, Node};
use crate::kind::Ops;
use crate::tree::{Callback, Limit, Source};
use core::{alloc::Layout, cell::Cell, mem::MaybeUninit, ptr::NonNull};

/// The parts of `Header::state`.
pub mod bit {
    pub const NO_GROW: u32 = crate::Flags::NO_GROW.bits();
    pub const WIPE: u32 = crate::Flags::WIPE.bits();
    /// There has been a child or a callback since the last reset.
    pub const DEPENDANTS: u32 = 1 << 2;
    /// There has been a block beside the keeper since the last reset.
    pub const GROWN: u32 = 1 << 3;
    /// Children need more than the plain way of creation: `limit` is set, or the source wants
    /// tiny blocks or a block per chunk.
    pub const WATCHED: u32 = 1 << 4;
    /// `limit` points into this keeper.
    pub const OWNS_LIMIT: u32 = 1 << 5;
    /// `source` points into this keeper.
    pub const OWNS_SOURCE: u32 = 1 << 6;
    pub const HAS_ID: u32 = 1 << 7;
    /// The lower of the two bits that hold the kind's `Tag`.
    pub const TAG_ONE: u32 = 1 << 8;
    /// The lowest of the bits that count refusals.
    pub const ONE_REFUSAL: u32 = 1 << 10;
}

/// Invariants, which hold whenever code outside this crate runs:
///
/// - The header is at the start of its keeper, a live block aligned to `GRAIN` that ends at
///   `keeper_end`. The state of the kind that the tag names follows it.
/// - `parent`, `source` and `limit` outlive the context: each is in its keeper or an ancestor's.
/// - `cursor` is aligned to `GRAIN`, and `cursor..end` is within one block of the context.
/// - Nothing ever holds a `&mut Header`.
///
/// The fields that start at zero come in even runs, so that wide stores can clear them, and short
/// ones, so that a small program needs no `memset`.
#[repr(C)]
pub struct Header {
    pub siblings: Node,
    pub cursor: Cell<NonNull<u8>>,
    pub end: Cell<usize>,
    /// Where the keeper's chunks begin. Also carries the provenance of the whole keeper, which a
    /// reference to the header lacks.
    pub start: NonNull<u8>,
    pub keeper_end: usize,
    pub first_block: usize,
    /// Zero when each chunk is to get a block of its own.
    pub max_block: usize,
    pub children: List,
    pub callbacks: Cell<Option<NonNull<Callback>>>,
    /// The nearest limit, this context's or an ancestor's.
    pub limit: Cell<Option<NonNull<Limit>>>,
    /// Every block but the keeper.
    pub blocks: List,
    pub name: &'static str,
    /// The bytes of `blocks`.
    pub grown: Cell<usize>,
    /// The most that `grown` was before it last fell.
    pub peak: Cell<usize>,
    /// Set when the kind is erased.
    pub ops: Cell<MaybeUninit<&'static Ops>>,
    pub source: Cell<Source>,
    pub parent: Cell<Option<NonNull<Header>>>,
    pub id: u32,
    pub state: Cell<u32>,
    pub ledger: crate::raw::ledger::Ledger,
}

impl Header {
    /// Whether any of `bits` is set.
    #[inline(always)]
    pub fn has(&self, bits: u32) -> bool {
        self.state.get() & bits != 0
    }

    #[inline(always)]
    pub fn set(&self, bits: u32) {
        self.state.set(self.state.get() | bits);
    }

    #[inline(always)]
    pub fn unset(&self, bits: u32) {
        self.state.set(self.state.get() & !bits);
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        Flags::from_bits_truncate(self.state.get())
    }

    #[inline]
    pub fn id(&self) -> Option<u32> {
        self.has(bit::HAS_ID).then_some(self.id)
    }

    /// Counts a failed request, and passes its error on.
    #[cold]
    pub fn refuse(&self, error: AllocError) -> AllocError {
        if let Some(state) = self.state.get().checked_add(bit::ONE_REFUSAL) {
            self.state.set(state);
        }
        error
    }

    #[inline]
    pub fn refusals(&self) -> u32 {
        self.state.get() / bit::ONE_REFUSAL
    }

    #[inline]
    pub fn parent(&self) -> Option<&Header> {
        // SAFETY: the parent outlives this context.
        self.parent.get().map(|parent| unsafe { parent.as_ref() })
    }

    #[inline(always)]
    pub fn limit(&self) -> Option<&Limit> {
        // SAFETY: the limit outlives this context.
        self.limit.get().map(|limit| unsafe { limit.as_ref() })
    }

    #[inline]
    pub fn own_limit(&self) -> Option<&Limit> {
        self.limit().filter(|_| self.has(bit::OWNS_LIMIT))
    }

    #[inline(always)]
    pub fn addr(&self) -> usize {
        NonNull::from(self).addr().get()
    }

    /// This header's address, with the provenance of the whole keeper.
    #[inline(always)]
    pub fn keeper(&self) -> NonNull<Header> {
        self.start.with_addr(NonNull::from(self).addr()).cast()
    }

    #[inline(always)]
    pub fn keeper_size(&self) -> usize {
        self.keeper_end - self.addr()
    }

    #[inline(always)]
    pub fn in_keeper(&self, ptr: NonNull<u8>) -> bool {
        arith::is_within(ptr.addr().get(), self.addr(), self.keeper_size())
    }

    #[inline]
    pub fn held(&self) -> usize {
        self.keeper_size() + self.grown.get()
    }

    #[inline(always)]
    pub fn block_per_chunk(&self) -> bool {
        self.max_block == 0
    }

    /// Whether the ordinary blocks are for a chunk above `SMALL_MAX`, given the `last_byte` of its
    /// size rounded up to `GRAIN`.
    #[inline(always)]
    pub fn suits_blocks(&self, last: usize) -> bool {
        last < self.first_block && last < self.max_block / 4
    }

    /// Whether a chunk is too large for the ordinary blocks. Such a chunk is either in the keeper
    /// or alone in a block, so its address tells `free` which.
    #[inline]
    pub fn is_large(&self, layout: Layout) -> bool {
        let size = padded_size(layout);
        let ordinary = if size <= SMALL_MAX {
            !self.block_per_chunk()
        } else {
            self.suits_blocks((size - 1) | (GRAIN - 1))
        };
        !ordinary || layout.align() > PAD_MAX
    }

    /// Points the cursor at `start..end`.
    ///
    /// # Safety
    /// That is unused memory in one of this context's blocks, and `start` is aligned to `GRAIN`.
    #[inline(always)]
    pub unsafe fn aim(&self, start: NonNull<u8>, end: usize) {
        self.cursor.set(start);
        self.end.set(end);
    }

    /// The bytes left at the cursor, a multiple of `GRAIN`.
    #[inline(always)]
    pub fn room(&self) -> usize {
        arith::round_down(self.end.get() - self.cursor.get().addr().get(), GRAIN)
    }

    /// Points the cursor at the keeper's first chunk.
    ///
    /// # Safety
    /// No chunk in the keeper is used again.
    #[inline(always)]
    pub unsafe fn rewind(&self) {
        self.cursor.set(self.start);
        self.end.set(self.keeper_end);
    }

    /// Takes `size` bytes at the cursor: a multiple of `GRAIN`, at most `isize::MAX + 1`.
    #[inline(always)]
    pub fn cut(&self, size: usize) -> Option<NonNull<u8>> {
        let chunk = self.cursor.get();
        let next = chunk.as_ptr().wrapping_add(size);
        if arith::is_past(next.addr(), self.end.get()) {
            return None;
        }
        // SAFETY: the new cursor is not past `end`, so it is in the same block.
        self.cursor.set(unsafe { NonNull::new_unchecked(next) });
        Some(chunk)
    }

    /// Like `cut`, after skipping to a multiple of `align`.
    #[inline]
    pub fn cut_aligned(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let skip = arith::padding(self.cursor.get().addr().get(), align);
        if self.room().checked_sub(skip)? < size {
            return None;
        }
        // SAFETY: there is room for both, before `end`.
        let (chunk, next) =
            unsafe { (self.cursor.get().add(skip), self.cursor.get().add(skip + size)) };
        self.cursor.set(next);
        Some(chunk)
    }

    /// Whether the `size` bytes at `chunk` end at the cursor.
    #[inline(always)]
    fn is_newest(&self, chunk: NonNull<u8>, size: usize) -> bool {
        chunk.addr().get().wrapping_add(size) == self.cursor.get().addr().get()
    }

    /// Takes a chunk back if it is the newest, and says whether it was.
    ///
    /// # Safety
    /// The `size` bytes at `chunk` are a chunk of this context, which is not used again.
    #[inline(always)]
    pub unsafe fn uncut(&self, chunk: NonNull<u8>, size: usize) -> bool {
        let newest = self.is_newest(chunk, size);
        if newest {
            self.cursor.set(recover(chunk));
        }
        newest
    }

    /// Changes the size of the newest chunk from `old` to `new`, both as for `cut`. Fails if the
    /// chunk is not the newest, or there is no room.
    ///
    /// # Safety
    /// The `old` bytes at `chunk` are a chunk of this context, and any past `new` are unused.
    #[inline(always)]
    pub unsafe fn recut(&self, chunk: NonNull<u8>, old: usize, new: usize) -> bool {
        let fits = self.is_newest(chunk, old) && (new <= old || new - old <= self.room());
        if fits {
            // SAFETY: a block starts with a header, so a chunk that ends at the cursor is in the
            // cursor's block; and `new` is not past `end`.
            self.cursor.set(unsafe { self.cursor.get().with_addr(chunk.addr()).add(new) });
        }
        fits
    }
}

/// A layout's size, plus its alignment if the cursor does not already have that.
#[inline(always)]
pub fn padded_size(layout: Layout) -> usize {
    // A `Layout` keeps size + align <= isize::MAX + 1.
    layout.size() + if layout.align() > GRAIN { layout.align() } else { 0 }
}

/// The chunk of size zero, which takes no memory.
#[inline(always)]
pub fn dangling(align: usize) -> NonNull<u8> {
    NonNull::new(core::ptr::without_provenance_mut(align)).unwrap_or(NonNull::dangling())
}

/// Rebuilds a pointer from its address, with the provenance of its block.
///
/// A pointer that a user gives back may cover only the chunk's payload. Each block's provenance
/// is exposed when it is acquired.
#[inline(always)]
pub fn recover<T>(ptr: NonNull<T>) -> NonNull<T> {
    let ptr = core::ptr::with_exposed_provenance_mut(ptr.addr().get());
    // SAFETY: the address is that of a `NonNull`.
    unsafe { NonNull::new_unchecked(ptr) }
}
