//! The size and alignment of a Slab's slots.

#![forbid(unsafe_code)]

use super::slots::SLOTS;
use crate::base::arith::{self, BLOCK_MAX, GRAIN, PAD_MAX, WORD, last_byte, round_up};
use crate::base::error::{AllocError, Result};
use crate::base::poison;
use crate::raw::blocks::ORDINARY_MAX;
use core::{alloc::Layout, ptr::NonNull};

/// A slot is *bare*, with no word, if the word would take it to this size or more and waste over an
/// eighth of it. Below that the loss is a few bytes, and not worth a search in each `free`.
const BARE_MIN: usize = 64;

/// A chunk with a greater alignment is odd. A block of several would be so large that sharing it
/// would save nothing.
const ALIGN_MAX: usize = 4096;

/// Invariants:
///
/// - `align` is a power of two and at least `WORD`, and `stride` is a multiple of it.
/// - Slots with words have a `worded_size` of `stride - WORD`. Bare slots have one of zero, and a
///   `stride` that is a multiple of `GRAIN`.
/// - A block with one slot has a size that makes a `Layout`.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The largest chunk that has a word. One comparison with it keeps the odd chunks and the bare
    /// ones off the fast paths.
    worded_size: usize,
    align: usize,
    /// The distance between slots. Zero makes every request odd.
    stride: usize,
}

impl Shape {
    /// No request fits a slot.
    pub const NONE: Self = Self { worded_size: 0, align: WORD, stride: 0 };

    #[inline]
    pub fn of(chunk: Layout) -> Result<Self> {
        let chunk = poison::pad(chunk).map_err(|_| AllocError::BadSlabChunk)?;
        // A free chunk holds a link, so none is smaller than a word.
        let (size, align) = (chunk.size().max(WORD), chunk.align().max(WORD));
        let (bare, worded) = (round_up(size, align), round_up(size + WORD, align));
        // Three times `SLOTS` also covers the block's record, and the rest of a trailer.
        if worded.saturating_add(align).saturating_add(3 * SLOTS) > BLOCK_MAX {
            return Err(AllocError::BadSlabChunk);
        }
        let word_is_costly = align > GRAIN && worded >= BARE_MIN && worded - bare > bare / 8;
        Ok(match align {
            _ if align > ALIGN_MAX || worded > ORDINARY_MAX / 2 => Self::NONE,
            _ if align > PAD_MAX || word_is_costly => Self { worded_size: 0, align, stride: bare },
            _ => Self { worded_size: worded - WORD, align, stride: worded },
        })
    }

    #[inline(always)]
    pub fn align(&self) -> usize {
        self.align
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn has_words(&self) -> bool {
        self.worded_size != 0
    }

    /// The distance from the start of a slot to its chunk.
    #[inline(always)]
    pub fn lead(&self) -> usize {
        if self.has_words() { WORD } else { 0 }
    }

    /// Whether a request goes in a slot. One of size zero does not.
    #[inline(always)]
    pub fn fits(&self, layout: Layout) -> bool {
        self.aligns(layout) && last_byte(layout.size()) < self.stride - self.lead()
    }

    /// Whether a request goes in a slot that has a word.
    #[inline(always)]
    pub fn fits_with_word(&self, layout: Layout) -> bool {
        self.aligns(layout) && last_byte(layout.size()) < self.worded_size
    }

    /// The bytes before an odd chunk that could shrink to fit a slot, which end in a null word. They are
    /// the same for every layout that it can have without being copied.
    #[inline]
    pub fn odd_lead(&self, layout: Layout) -> usize {
        let could_fit = layout.align() <= GRAIN.max(self.align);
        if self.has_words() && could_fit { layout.align().max(GRAIN) } else { 0 }
    }

    /// The first test implies the second, but the compiler can answer it for most layouts.
    #[inline(always)]
    fn aligns(&self, layout: Layout) -> bool {
        layout.align() <= WORD || layout.align() <= self.align
    }

    /// Where the first slot goes in memory that begins at `start`, so that its chunk is aligned.
    #[inline]
    pub fn first_slot(&self, start: NonNull<u8>) -> *mut u8 {
        let chunk = start.addr().get().wrapping_add(self.lead());
        start.as_ptr().wrapping_add(arith::padding(chunk, self.align))
    }
}
