//! Arithmetic on sizes and addresses. Nothing here overflows, panics or touches memory.

#![forbid(unsafe_code)]

use core::{alloc::Layout, ptr::NonNull};

pub const WORD: usize = size_of::<usize>();

/// Every block is aligned to this, and the cursor moves in multiples of it.
pub const GRAIN: usize = 8;

/// Sizes up to this take the inlined paths, and have a size class for each multiple of `GRAIN`.
/// Each class is a word in an AllocSet's header, so small machines have fewer.
pub const SMALL_MAX: usize = if WORD >= 8 { 256 } else { 128 };

/// Sizes above `SMALL_MAX` and up to this have four classes for each doubling.
pub const MEDIUM_MAX: usize = 8192;

pub const SMALL_CLASSES: usize = SMALL_MAX / GRAIN;
pub const MEDIUM_CLASSES: usize = 4 * (MEDIUM_MAX / SMALL_MAX).ilog2() as usize;

/// Alignments up to this are met by padding. Greater ones are asked of the source.
pub const PAD_MAX: usize = 256;

/// The largest size of a block aligned to `GRAIN`.
pub const BLOCK_MAX: usize = isize::MAX as usize & !(GRAIN - 1);

const _: () = assert!(WORD <= GRAIN && MEDIUM_CLASSES <= u32::BITS as usize);

/// Rounds up to a multiple of `align`, a power of two. Exact up to `isize::MAX`; wraps above.
#[inline(always)]
pub const fn round_up(value: usize, align: usize) -> usize {
    value.wrapping_add(align - 1) & !(align - 1)
}

/// Rounds down to a multiple of `align`, a power of two.
#[inline(always)]
pub const fn round_down(value: usize, align: usize) -> usize {
    value & !(align - 1)
}

/// The distance from `addr` up to a multiple of `align`, a power of two.
#[inline(always)]
pub const fn padding(addr: usize, align: usize) -> usize {
    addr.wrapping_neg() & (align - 1)
}

/// A size rounded up to `GRAIN`. It stops at half the address space, which no block has room for.
#[inline(always)]
pub const fn stride(size: usize) -> usize {
    round_up(if size < isize::MAX as usize { size } else { isize::MAX as usize }, GRAIN)
}

/// A layout's size, plus its alignment if that is above `GRAIN`. A `Layout` keeps that sum within
/// half the address space.
#[inline(always)]
pub const fn padded_size(layout: Layout) -> usize {
    layout.size() + if layout.align() > GRAIN { layout.align() } else { 0 }
}

/// Whether an address is a multiple of `GRAIN`.
#[inline(always)]
pub fn is_aligned(ptr: NonNull<u8>) -> bool {
    ptr.addr().get().is_multiple_of(GRAIN)
}

/// The address past the last byte of some memory.
#[inline(always)]
pub fn end_of(memory: NonNull<[u8]>) -> usize {
    memory.addr().get().wrapping_add(memory.len())
}

/// The chunk of size zero, which takes no memory.
#[inline(always)]
pub fn dangling(align: usize) -> NonNull<u8> {
    NonNull::new(core::ptr::without_provenance_mut(align)).unwrap_or(NonNull::dangling())
}

/// The offset of the last byte of a chunk of `size` bytes.
///
/// Size zero gives `usize::MAX`, so that one comparison sends both empty and large requests to
/// the slow path.
#[inline(always)]
pub const fn last_byte(size: usize) -> usize {
    size.wrapping_sub(1)
}

/// The size, rounded up to `GRAIN`, of the chunk with this `last_byte`.
#[inline(always)]
pub const fn size_from(last: usize) -> usize {
    round_down(last, GRAIN).wrapping_add(GRAIN)
}

/// Whether `addr` is past `end`, for two addresses less than half the address space apart.
/// Unlike `addr > end`, this holds when `addr` has wrapped, and costs no more.
#[inline(always)]
pub const fn is_past(addr: usize, end: usize) -> bool {
    (end.wrapping_sub(addr) as isize) < 0
}

/// Whether `addr` is one of the `len` bytes from `base`.
#[inline(always)]
pub const fn is_within(addr: usize, base: usize, len: usize) -> bool {
    addr.wrapping_sub(base) < len
}

/// `size`, or if that is more than `room`, the largest power of two that is not. A source that
/// rounds requests up is then unlikely to overshoot the room.
#[inline]
pub const fn fit(size: usize, room: usize) -> usize {
    if size <= room { size } else { room & !(usize::MAX >> 1 >> (room | 1).leading_zeros()) }
}

/// A size class above `SMALL_MAX`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MediumClass {
    /// Less than `MEDIUM_CLASSES`.
    pub index: usize,
    pub size: usize,
}

impl MediumClass {
    const FIRST_SHIFT: usize = SMALL_MAX.ilog2() as usize - 2;

    /// The class of a chunk whose `last_byte` is in `SMALL_MAX..MEDIUM_MAX`.
    #[inline]
    pub const fn of(last: usize) -> Self {
        let shift = Self::FIRST_SHIFT + doublings(last);
        let quarters = last >> shift & 3;
        Self { index: (shift - Self::FIRST_SHIFT) * 4 + quarters, size: (quarters + 5) << shift }
    }

    #[inline(always)]
    pub const fn at(index: usize) -> Self {
        Self { index, size: (index % 4 + 5) << (index / 4 + Self::FIRST_SHIFT) }
    }
}

/// `log2(last / SMALL_MAX)`, from a table, since small cores have no instruction for it.
#[inline(always)]
const fn doublings(last: usize) -> usize {
    const LEN: usize = MEDIUM_MAX / SMALL_MAX;
    const LOG2: [u8; LEN] = {
        let mut table = [0; LEN];
        let mut at = 1;
        while at < LEN {
            table[at] = at.ilog2() as u8;
            at += 1;
        }
        table
    };
    LOG2[last / SMALL_MAX % LEN] as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding() {
        assert_eq!([0, 1, 8, 9].map(|n| round_up(n, 8)), [0, 8, 8, 16]);
        assert_eq!([0, 7, 8, 15].map(|n| round_down(n, 8)), [0, 0, 8, 8]);
        assert_eq!([0, 1, 63, usize::MAX].map(|n| padding(n, 64)), [0, 63, 1, 1]);
        assert_eq!([0, 1, 8, 9].map(last_byte), [usize::MAX, 0, 7, 8]);
        assert_eq!([0, 1, 8, 9].map(last_byte).map(size_from), [0, 8, 8, 16]);
        assert_eq!(round_up(isize::MAX as usize, 8), isize::MAX as usize + 1);
    }

    #[test]
    fn comparisons_hold_at_the_top_of_memory() {
        let end = usize::MAX - 7;
        assert!(!is_past(end, end) && !is_past(end - 64, end));
        assert!(is_past(end.wrapping_add(64), end));
        assert!(is_past(end.wrapping_add(isize::MAX as usize + 1), end));
        assert!(is_within(end - 1, end - 8, 8));
        assert!(!is_within(end, end - 8, 8) && !is_within(end - 9, end - 8, 8));
    }

    #[test]
    fn each_medium_size_gets_the_smallest_class_that_holds_it() {
        for size in SMALL_MAX + 1..=MEDIUM_MAX {
            let class = MediumClass::of(last_byte(size));
            let below = class.index.checked_sub(1).map_or(SMALL_MAX, |i| MediumClass::at(i).size);
            assert!(below < size && size <= class.size, "{size}: {class:?}");
            assert!(class.index < MEDIUM_CLASSES && class.size.is_multiple_of(GRAIN));
            assert_eq!(class, MediumClass::at(class.index));
        }
    }

    #[test]
    fn a_size_shrinks_to_a_power_of_two() {
        assert_eq!(
            [0, 1, 1000, 1024, 2999, 3000].map(|room| fit(3000, room)),
            [0, 1, 512, 1024, 2048, 3000]
        );
    }
}
