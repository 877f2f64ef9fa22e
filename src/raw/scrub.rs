//! Clearing memory that a context has finished with.

use crate::base::{arith, poison};
use core::ptr::NonNull;

/// Ends a context's use of some memory, before the source or a reset reuses it.
///
/// # Safety
/// The `len` bytes at `start`, which is aligned to `GRAIN`, are writable and unused.
#[inline(always)]
pub unsafe fn scrub(start: NonNull<u8>, len: usize, wipe: bool) {
    debug_assert!(arith::is_aligned(start));
    // SAFETY: the bytes are writable and unused.
    unsafe { poison::fill(start, len) };
    if wipe {
        // SAFETY: as above, and they start aligned.
        unsafe { zero(start, len) };
    }
}

/// Zeroes memory at any address, with writes that the compiler cannot drop.
///
/// # Safety
/// The `len` bytes at `start` are writable and unused.
#[cold]
#[inline(never)]
pub unsafe fn wipe(start: NonNull<u8>, len: usize) {
    let head = arith::padding(start.addr().get(), arith::GRAIN).min(len);
    for at in 0..head {
        // SAFETY: within `len`.
        unsafe { start.add(at).write_volatile(0) };
    }
    // SAFETY: the rest is empty, or starts aligned.
    unsafe { zero(start.add(head), len - head) };
}

/// # Safety
/// As for `scrub`.
#[cold]
#[inline(never)]
unsafe fn zero(start: NonNull<u8>, len: usize) {
    let words = len / arith::WORD;
    for at in 0..words {
        // SAFETY: an aligned word within `len`.
        unsafe { start.cast::<usize>().add(at).write_volatile(0) };
    }
    for at in words * arith::WORD..len {
        // SAFETY: within `len`.
        unsafe { start.add(at).write_volatile(0) };
    }
}
