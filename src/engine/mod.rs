//! The engine: free runs with boundary tags, in bins. An arena has one table of them, and so has
//! each context that merges.
//!
//! ```text
//! | sentinel t | used      t | next back len ... len | used         t |
//! ```
//!
//! Whatever is used ends in a *tag* byte `t`, whose top bit is set. A *run* of free memory ends in
//! a byte whose top bit is clear. So the byte below a boundary tells what lies below it, and a tag
//! also tells whether a run lies above. No two runs touch.
//!
//! Every operation takes a bounded number of steps, apart from `survey`.

mod bins;
mod run;
mod runs;
mod survey;
#[cfg(test)]
mod tests;

pub use runs::{Effort, Runs, Table};

use crate::base::arith::{GRAIN, WORD};
use core::ptr::NonNull;

/// Set in every tag.
pub const USED: u8 = 0x80;

/// A run starts above this tag. The engine keeps this bit, and leaves the lower ones to its user.
const BELOW_RUN: u8 = 0x20;

/// Every chunk has room for a run's two links, so that it can be used again once it is freed.
const STRIDE_MIN: usize = if 2 * WORD > GRAIN { 2 * WORD } else { GRAIN };

/// The bytes that a chunk of `size` bytes takes with its tag. The size is at most `isize::MAX`.
#[inline(always)]
pub const fn stride(size: usize) -> usize {
    let least = STRIDE_MIN - GRAIN;
    let size = if size < least { least } else { size };
    (size + GRAIN) & !(GRAIN - 1)
}

/// A range of memory.
///
/// Invariant: it lies within one allocation, whose provenance `start` has. Both fields are
/// multiples of `GRAIN`.
#[derive(Clone, Copy)]
pub struct Span {
    start: NonNull<u8>,
    len: usize,
}

impl Span {
    /// # Safety
    /// The range meets the invariant for as long as the span is used.
    #[inline(always)]
    pub unsafe fn new(start: NonNull<u8>, len: usize) -> Self {
        debug_assert!((start.addr().get() | len).is_multiple_of(GRAIN));
        Self { start, len }
    }

    #[inline(always)]
    pub fn start(self) -> NonNull<u8> {
        self.start
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn end(self) -> NonNull<u8> {
        // SAFETY: the span lies within one allocation.
        unsafe { self.start.add(self.len) }
    }

    /// The first `len` bytes, and the rest.
    ///
    /// # Safety
    /// `len` is a multiple of `GRAIN`, and at most the span's.
    #[inline(always)]
    pub unsafe fn split(self, len: usize) -> (Self, Self) {
        debug_assert!(len <= self.len);
        // SAFETY: both parts are within this span.
        unsafe { (Self::new(self.start, len), Self::new(self.start.add(len), self.len - len)) }
    }
}
