//! The size and alignment of a Slab's slots.

#![forbid(unsafe_code)]

use super::slots::SLOTS;
use crate::base::arith::{self, BLOCK_MAX, PAD_MAX, WORD, last_byte, round_up};
use crate::base::error::{AllocError, Result};
use crate::base::poison;
use core::{alloc::Layout, ptr::NonNull};

/// Invariant: `align` is a power of two and at least `WORD`, and `stride` is a multiple of it. A
/// block with one slot has a size that makes a `Layout`.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The largest chunk. Zero makes every request odd.
    size: usize,
    align: usize,
    /// The distance between slots: `size` and a word.
    stride: usize,
}

impl Shape {
    /// No request fits a slot.
    pub const NONE: Self = Self { size: 0, align: WORD, stride: WORD };

    #[inline]
    pub fn of(chunk: Layout) -> Result<Self> {
        let chunk = poison::pad(chunk).map_err(|_| AllocError::BadSlabChunk)?;
        let align = chunk.align().max(WORD);
        // A free chunk holds a link, so none is smaller than a word.
        let stride = round_up(chunk.size().max(WORD) + WORD, align);
        // Twice `SLOTS` also covers the block's record.
        if stride.saturating_add(align).saturating_add(2 * SLOTS) > BLOCK_MAX {
            return Err(AllocError::BadSlabChunk);
        }
        // The word would cost such a chunk a whole step of its alignment. A block of its own is
        // cheaper.
        if align > PAD_MAX {
            return Ok(Self::NONE);
        }
        Ok(Self { size: stride - WORD, align, stride })
    }

    #[inline(always)]
    pub fn align(&self) -> usize {
        self.align
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Whether a request goes in a slot. One of size zero does not.
    #[inline(always)]
    pub fn fits(&self, layout: Layout) -> bool {
        self.aligns(layout) && last_byte(layout.size()) < self.size
    }

    /// The first test is implied by the second, but the compiler can answer it for most layouts.
    #[inline(always)]
    fn aligns(&self, layout: Layout) -> bool {
        layout.align() <= WORD || layout.align() <= self.align
    }

    /// Where the first slot goes in memory that begins at `start`, so that its chunk is aligned.
    #[inline]
    pub fn first_slot(&self, start: NonNull<u8>) -> *mut u8 {
        let chunk = start.addr().get().wrapping_add(WORD);
        start.as_ptr().wrapping_add(arith::padding(chunk, self.align))
    }
}
