//! The range of unused memory that the next chunks are cut from.

use crate::base::arith::{self, GRAIN};
use core::{cell::Cell, ptr::NonNull};

/// Invariant: `at` is aligned to `GRAIN`, and `at..end` is unused memory within one block, whose
/// provenance `at` has. `end` need not be aligned.
#[repr(C)]
pub struct Cursor {
    at: Cell<NonNull<u8>>,
    end: Cell<usize>,
}

impl Cursor {
    /// # Safety
    /// `start..end` meets the invariant.
    #[inline(always)]
    pub unsafe fn new(start: NonNull<u8>, end: usize) -> Self {
        debug_assert!(arith::is_aligned(start) && start.addr().get() <= end);
        Self { at: Cell::new(start), end: Cell::new(end) }
    }

    /// Moves the cursor to `start..end`. What was left at its old place is the caller's.
    ///
    /// # Safety
    /// `start..end` meets the invariant.
    #[inline(always)]
    pub unsafe fn aim(&self, start: NonNull<u8>, end: usize) {
        debug_assert!(arith::is_aligned(start) && start.addr().get() <= end);
        self.at.set(start);
        self.end.set(end);
    }

    /// Gives up the bytes before `at`.
    ///
    /// # Safety
    /// `at` is within the cursor's range, and meets the invariant.
    #[inline(always)]
    pub unsafe fn advance_to(&self, at: NonNull<u8>) {
        self.at.set(at);
    }

    /// Where the next chunk will start.
    #[inline(always)]
    pub fn at(&self) -> NonNull<u8> {
        self.at.get()
    }

    #[inline(always)]
    pub fn end(&self) -> usize {
        self.end.get()
    }

    /// The bytes that are left, rounded down to `GRAIN`.
    #[inline(always)]
    pub fn room(&self) -> usize {
        arith::round_down(self.end() - self.at().addr().get(), GRAIN)
    }

    /// Takes `size` bytes, rounded up to `GRAIN`. The rounding costs nothing where the compiler
    /// knows that the size is small and already rounded.
    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    pub fn cut(&self, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the argument is a stride.
        unsafe { self.cut_stride(arith::stride(size)) }
    }

    /// Takes `stride` bytes.
    ///
    /// # Safety
    /// `stride` is a multiple of `GRAIN`, and at most half the address space.
    #[inline(always)]
    pub unsafe fn cut_stride(&self, stride: usize) -> Option<NonNull<u8>> {
        debug_assert!(stride == arith::stride(stride));
        let chunk = self.at();
        let next = chunk.as_ptr().wrapping_add(stride);
        if arith::is_past(next.addr(), self.end()) {
            return None;
        }
        // SAFETY: `next` is not past `end`, so it is in the same block, which is not at null.
        self.at.set(unsafe { NonNull::new_unchecked(next) });
        Some(chunk)
    }

    /// Like `cut`, after skipping to a multiple of `align`, which is a power of two.
    #[inline]
    pub fn cut_aligned(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let skip = arith::padding(self.at().addr().get(), align);
        if self.room().checked_sub(skip)? < size {
            return None;
        }
        // SAFETY: the skip and the chunk are within `room`, which is a multiple of `GRAIN`.
        unsafe {
            let chunk = self.at().add(skip);
            self.at.set(self.at().add(arith::round_up(skip + size, GRAIN)));
            Some(chunk)
        }
    }

    /// Whether the `size` bytes at `chunk` end at the cursor. Each kind sees to it that such a
    /// chunk is in the cursor's block.
    #[inline(always)]
    pub fn follows(&self, chunk: NonNull<u8>, size: usize) -> bool {
        chunk.addr().get().wrapping_add(size) == self.at().addr().get()
    }

    /// Takes a chunk back if it ends at the cursor, and says whether it did.
    ///
    /// # Safety
    /// `chunk` has the provenance of its block, and is aligned to `GRAIN` if it ends at the cursor.
    /// Its `size` bytes are not used again.
    #[inline(always)]
    pub unsafe fn uncut(&self, chunk: NonNull<u8>, size: usize) -> bool {
        let newest = self.follows(chunk, size);
        if newest {
            debug_assert!(arith::is_aligned(chunk));
            // Miri's `recover` finds no block for an empty chunk at the very end of one.
            self.at.set(if cfg!(miri) { self.at().with_addr(chunk.addr()) } else { chunk });
        }
        newest
    }

    /// Changes the size of a chunk from `old` to `new`, if it ends at the cursor and there is room.
    ///
    /// # Safety
    /// The `old` bytes at `chunk` are a live chunk, and any past `new` are not used again. Both
    /// sizes are multiples of `GRAIN`.
    #[inline(always)]
    pub unsafe fn recut(&self, chunk: NonNull<u8>, old: usize, new: usize) -> bool {
        debug_assert!((old | new).is_multiple_of(GRAIN));
        let fits = self.follows(chunk, old) && (new <= old || new - old <= self.room());
        if fits {
            // SAFETY: the chunk is in the cursor's block, and its new end is not past `end`.
            self.at.set(unsafe { self.at().with_addr(chunk.addr()).add(new) });
        }
        fits
    }
}
