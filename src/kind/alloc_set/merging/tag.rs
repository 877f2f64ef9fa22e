//! The last byte of a chunk, which tells its neighbours and itself what they may merge with.

use crate::base::arith::{self, GRAIN};
use crate::base::poison;
use core::ptr::NonNull;

/// The byte below a boundary between two chunks. It ends a used chunk, a block's sentinel, or a
/// free run. Only a run's has its top bit clear.
#[derive(Clone, Copy, PartialEq)]
pub struct Tag(u8);

/// A free run starts at the boundary.
const BELOW_RUN: u8 = 1;

impl Tag {
    /// The other bits are a pattern that a stray write is unlikely to leave.
    pub const USED: Self = Self(0b1011_0000);
    /// Ends the sentinel of a block that can go back to the source.
    pub const FIRST: Self = Self(Self::USED.0 | 1 << 1);
    /// Ends a chunk that has a block of its own.
    pub const OWN: Self = Self(Self::USED.0 | 1 << 2);

    /// # Safety
    /// `boundary` is the start or the end of a chunk, a run or the cursor's range, in a live block.
    #[inline(always)]
    pub unsafe fn below(boundary: NonNull<u8>) -> Self {
        debug_assert!(arith::is_aligned(boundary));
        // SAFETY: every block starts with a sentinel, so a whole grain is below any boundary.
        let grain = unsafe { boundary.sub(GRAIN) };
        // The tools track whole grains.
        poison::reveal(grain, GRAIN);
        // SAFETY: whatever is below the boundary wrote its last byte.
        let tag = Self(unsafe { grain.add(GRAIN - 1).read() });
        poison::close(grain, GRAIN);
        tag
    }

    /// # Safety
    /// `boundary` is the end of a used chunk or a sentinel, in a live block.
    #[inline(always)]
    pub unsafe fn put_below(self, boundary: NonNull<u8>) {
        debug_assert!(arith::is_aligned(boundary));
        // SAFETY: a chunk or a sentinel is at least a grain.
        let grain = unsafe { boundary.sub(GRAIN) };
        poison::open(grain, GRAIN);
        // SAFETY: the last byte is no part of the chunk's payload.
        unsafe { grain.add(GRAIN - 1).write(self.0) };
        poison::close(grain, GRAIN);
    }

    #[inline(always)]
    pub fn ends_run(self) -> bool {
        self.0 & 0x80 == 0
    }

    #[inline(always)]
    pub fn is_below_run(self) -> bool {
        self.0 & BELOW_RUN != 0
    }

    #[inline(always)]
    pub fn with_run_above(self, free: bool) -> Self {
        Self(self.0 & !BELOW_RUN | u8::from(free))
    }

    #[inline(always)]
    pub fn is_first(self) -> bool {
        self.with_run_above(false) == Self::FIRST
    }

    /// Whether it is the tag of something used, and nothing has written over it.
    pub fn is_whole(self) -> bool {
        self.is_first() || self == Self::OWN || self.with_run_above(false) == Self::USED
    }
}
