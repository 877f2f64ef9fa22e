//! Arithmetic on sizes and addresses. Nothing here overflows, panics or touches memory.

#![forbid(unsafe_code)]

use core::{alloc::Layout, ptr::NonNull};

pub const WORD: usize = size_of::<usize>();

/// A number in a header that needs no more than 32 bits. On 64 bits each pair of them saves a word.
#[cfg(target_pointer_width = "64")]
pub type Narrow = u32;
#[cfg(not(target_pointer_width = "64"))]
pub type Narrow = usize;

/// Every block is aligned to this, and the cursor moves in multiples of it.
pub const GRAIN: usize = 8;

/// Sizes up to this take the inlined paths, and are never too large for a context's blocks.
pub const SMALL_MAX: usize = if WORD >= 8 { 256 } else { 128 };

/// Alignments up to this are met by padding. Greater ones are asked of the source.
pub const PAD_MAX: usize = 256;

/// A keeper of this size has a useful payload beside its header.
pub const KEEPER_SIZE: usize = 128 * WORD;

/// The largest size of a block aligned to `GRAIN`.
pub const BLOCK_MAX: usize = isize::MAX as usize & !(GRAIN - 1);

const _: () = assert!(WORD <= GRAIN);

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

/// The default size of a block under a `budget`, where it would otherwise be `size`. It is at most
/// an eighth of the budget, so that other contexts can have the rest, but never cut below
/// `KEEPER_SIZE`.
#[inline]
pub const fn share(size: usize, budget: usize) -> usize {
    let most = if budget / 8 < KEEPER_SIZE { KEEPER_SIZE } else { budget / 8 };
    if size < most { size } else { most }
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
    fn a_block_takes_an_eighth_of_a_budget() {
        let budgets = [1000, 12_000, 32_768, 1 << 20];
        assert_eq!(budgets.map(|budget| share(8192, budget)), [KEEPER_SIZE, 1500, 4096, 8192]);
    }

    #[test]
    fn a_size_shrinks_to_a_power_of_two() {
        assert_eq!(
            [0, 1, 1000, 1024, 2999, 3000].map(|room| fit(3000, room)),
            [0, 1, 512, 1024, 2048, 3000]
        );
    }
}
