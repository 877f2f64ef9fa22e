//! How large a context's later blocks are, and which chunks are too large for them.

#![forbid(unsafe_code)]

use super::blocks::ORDINARY_MAX;
use crate::base::arith::{self, GRAIN, Narrow, PAD_MAX, SMALL_MAX};
use crate::source::contract::Hints;
use core::{alloc::Layout, num::NonZero};

/// By default, blocks grow to the source's hint doubled this many times.
const DEFAULT_DOUBLINGS: u32 = if usize::BITS > 16 { 7 } else { 1 };

/// No bound is above this, which leaves a source room to round it up.
const STEP_MAX: usize = if usize::BITS >= 64 { 1 << (Narrow::BITS - 1) } else { ORDINARY_MAX / 2 };

/// A context that is only being filled wishes to double, in blocks of up to this many first ones.
const FILLING_STEPS: usize = 16;

/// The bounds on a context's ordinary blocks.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Growth {
    first: NonZero<Narrow>,
    /// `None` if there are no ordinary blocks, because each chunk gets a block of its own.
    max: Option<NonZero<Narrow>>,
}

/// `size` is at most `STEP_MAX`. Zero is raised to one.
const fn bound(size: usize) -> NonZero<Narrow> {
    match NonZero::new(size as Narrow) {
        Some(size) => size,
        None => NonZero::<Narrow>::MIN,
    }
}

impl Growth {
    /// A `max` below `first` is raised to it.
    #[inline(always)]
    pub const fn new(first: usize, max: usize) -> Self {
        let first = if first < STEP_MAX { first } else { STEP_MAX };
        let max = if max < first {
            first
        } else if max < STEP_MAX {
            max
        } else {
            STEP_MAX
        };
        Self { first: bound(first), max: Some(bound(max)) }
    }

    /// The default on a source with these hints.
    #[inline]
    pub fn hinted(hints: Hints) -> Self {
        let first = hints.block_size.clamp(1, STEP_MAX >> DEFAULT_DOUBLINGS);
        let max = (!hints.block_per_chunk).then_some(bound(first << DEFAULT_DOUBLINGS));
        Self { first: bound(first), max }
    }

    /// The same bounds, with a first block that suits a limit of `max` bytes.
    #[inline]
    pub fn under_limit(self, max: usize) -> Self {
        Self { first: bound(arith::share(self.first(), max)), ..self }
    }

    /// The same bounds, with ordinary blocks that may be as large as `size`.
    #[inline(always)]
    pub fn reaching(self, size: usize) -> Self {
        Self { max: Some(bound(self.max().max(size.min(STEP_MAX).max(self.first())))), ..self }
    }

    /// The same bounds, with blocks that do not grow if the first is `size` or more.
    #[inline(always)]
    pub fn steady_from(self, size: usize) -> Self {
        Self {
            max: self.max.map(|max| if self.first() >= size { self.first } else { max }),
            ..self
        }
    }

    #[inline(always)]
    pub fn without_blocks(self) -> Self {
        Self { max: None, ..self }
    }

    #[inline(always)]
    pub fn first(self) -> usize {
        self.first.get() as _
    }

    #[inline(always)]
    pub fn max(self) -> usize {
        self.max.map_or(0, |max| max.get() as _)
    }

    #[inline(always)]
    pub fn block_per_chunk(self) -> bool {
        self.max.is_none()
    }

    /// Whether the ordinary blocks are for a chunk above `SMALL_MAX`, given the `last_byte` of its
    /// size rounded up to `GRAIN`.
    #[inline(always)]
    pub fn suits(self, last: usize) -> bool {
        last < self.first() && last < self.max() / 4
    }

    /// The largest size that `suits`.
    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    pub fn suitable(self) -> usize {
        self.first().min(self.max() / 4)
    }

    /// Whether a chunk is too large for the ordinary blocks. Such a chunk is either in the keeper
    /// or alone in a block, so its address tells `free` which.
    #[inline]
    pub fn is_large(self, layout: Layout) -> bool {
        let size = arith::padded_size(layout);
        let ordinary = if size <= SMALL_MAX {
            !self.block_per_chunk()
        } else {
            self.suits((size - 1) | (GRAIN - 1))
        };
        !ordinary || layout.align() > PAD_MAX
    }

    /// The size of the next block: `first`, doubled as what is `held` grows, up to `max`. Other
    /// sizes would defeat `Recycle`.
    ///
    /// A small block stays within a quarter of what is held. From 8 KiB on, a block's cost is
    /// spread over many chunks and its unused end matters more, so it stays within a 32nd. A block
    /// that would hold fewer than three chunks of the size now `needed` may be as large as all that
    /// is held.
    #[inline]
    pub fn next_block(self, held: usize, needed: usize) -> usize {
        let doubles_at = |size: usize| match size {
            _ if size / 3 < needed => held >> 1,
            ..8192 => held >> 3,
            _ => held >> 6,
        };
        let mut size = self.first();
        while size <= doubles_at(size) {
            size *= 2;
        }
        size.min(self.max())
    }

    /// Whether a context holds more than the largest block that it would double to.
    #[inline]
    pub fn has_filled(self, held: usize) -> bool {
        held / FILLING_STEPS > self.first()
    }

    /// The block that a context would like while it is only being filled: twice what it holds.
    #[inline]
    pub fn while_filling(self, held: usize) -> usize {
        (held / (FILLING_STEPS / 2)).min(self.first()).min(self.max() / FILLING_STEPS)
            * FILLING_STEPS
    }
}

#[cfg(test)]
mod tests {
    use super::Growth;

    #[test]
    fn blocks_grow_with_what_is_held() {
        let next = |first, max, held, needed| Growth::new(first, max).next_block(held, needed);
        let sizes = [0, 8191, 8192, 16384, usize::MAX].map(|held| next(1024, 5000, held, 8));
        assert_eq!(sizes, [1024, 1024, 2048, 4096, 5000]);
        let sizes = [(512 << 10) - 1, 512 << 10].map(|held| next(1024, usize::MAX, held, 8));
        assert_eq!(sizes, [8192, 16384]);
        let sizes = [8192, 16384, 65536].map(|held| next(8192, usize::MAX, held, 8000));
        assert_eq!(sizes, [8192, 16384, 32768]);
        assert_eq!(next(usize::MAX, usize::MAX, usize::MAX, 8), super::STEP_MAX);
    }
}
