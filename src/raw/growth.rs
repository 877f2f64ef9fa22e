//! How large a context's later blocks are, and which chunks are too large for them.

#![forbid(unsafe_code)]

use crate::base::arith::{self, BLOCK_MAX, GRAIN, PAD_MAX, SMALL_MAX};
use crate::source::contract::Hints;
use core::{alloc::Layout, num::NonZero};

/// By default, blocks grow to the source's hint doubled this many times.
const DEFAULT_DOUBLINGS: u32 = if usize::BITS > 16 { 7 } else { 1 };

/// The bytes that a context takes in ordinary steps even when it expects to need them.
const FEW_STEPS: usize = 1024;

/// No expectation makes a block larger than this. Its cost is by then spread over many chunks, and
/// more sizes would only give `Recycle` more to keep.
const LEAP_MAX: usize = 2048;

/// The bounds on a context's ordinary blocks.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Growth {
    first: NonZero<usize>,
    /// `None` if there are no ordinary blocks, because each chunk gets a block of its own.
    max: Option<NonZero<usize>>,
}

pub const fn at_least_one(size: usize) -> NonZero<usize> {
    match NonZero::new(size) {
        Some(size) => size,
        None => NonZero::<usize>::MIN,
    }
}

impl Growth {
    /// A `max` below `first` is raised to it.
    #[inline(always)]
    pub const fn new(first: usize, max: usize) -> Self {
        let max = if max < first { first } else { max };
        Self { first: at_least_one(first), max: Some(at_least_one(max)) }
    }

    /// The default on a source with these hints. Its `first` is at most `BLOCK_MAX`.
    #[inline]
    pub fn hinted(hints: Hints) -> Self {
        let first = hints.block_size.clamp(1, BLOCK_MAX >> DEFAULT_DOUBLINGS);
        let max = NonZero::new(first << DEFAULT_DOUBLINGS).filter(|_| !hints.block_per_chunk);
        Self { first: at_least_one(first), max }
    }

    /// The same bounds, with a first block of half the size if `halve` is set.
    #[inline(always)]
    pub fn halved_if(self, halve: bool) -> Self {
        Self { first: at_least_one(self.first() >> u32::from(halve)), ..self }
    }

    /// The same bounds, with a first block that suits a limit of `max` bytes.
    #[inline]
    pub fn under_limit(self, max: usize) -> Self {
        Self { first: at_least_one(arith::share(self.first(), max)), ..self }
    }

    /// The same bounds, with ordinary blocks that may be as large as `size`.
    #[inline(always)]
    pub fn reaching(self, size: usize) -> Self {
        Self { max: NonZero::new(self.max().max(size)), ..self }
    }

    #[inline(always)]
    pub fn without_blocks(self) -> Self {
        Self { max: None, ..self }
    }

    #[inline(always)]
    pub fn first(self) -> usize {
        self.first.get()
    }

    #[inline(always)]
    pub fn max(self) -> usize {
        self.max.map_or(0, NonZero::get)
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

    /// The size of a first block for a context that is `expected` to grow by that many bytes: `first`,
    /// doubled up to three times. Where a few steps would do, it takes those, and wastes nothing.
    #[inline]
    pub fn first_for(self, expected: usize) -> usize {
        let mut size = self.first();
        if expected > FEW_STEPS {
            while size < expected.min(LEAP_MAX) && size / 8 < self.first() {
                size *= 2;
            }
        }
        size.min(self.max())
    }

    /// Like `next_block`, for a kind that loses nothing at the end of a block and so can take small
    /// steps. Each is within a 32nd of what is `held`.
    #[inline]
    pub fn next_step(self, held: usize) -> usize {
        let mut size = self.first();
        while size <= held >> 6 {
            size *= 2;
        }
        size.min(self.max())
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
        assert_eq!(next(usize::MAX, usize::MAX, usize::MAX, 8), usize::MAX);
    }
}
