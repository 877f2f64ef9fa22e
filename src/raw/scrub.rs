//! Clearing memory that a context has finished with.

use crate::base::arith::{self, WORD};
use crate::base::poison;
use core::ptr::NonNull;

/// Ends a context's use of some memory, before it goes back to the source.
///
/// # Safety
/// The `len` bytes at `start` are writable and unused.
#[inline(always)]
pub unsafe fn scrub(start: NonNull<u8>, len: usize, wipes: bool) {
    // SAFETY: the bytes are writable and unused.
    unsafe {
        poison::fill(start, len);
        if wipes {
            wipe(start, len);
        }
    }
}

/// Ends the use of a keeper's payload at a reset. The ledger has filled the chunks in it.
///
/// # Safety
/// As for `scrub`.
#[inline(always)]
pub unsafe fn close_payload(start: NonNull<u8>, len: usize, wipes: bool) {
    if wipes {
        poison::open(start, len);
        // SAFETY: the bytes are writable and unused.
        unsafe { wipe(start, len) };
    }
    poison::close(start, len);
}

/// Zeroes memory, with writes that the compiler cannot drop.
///
/// # Safety
/// As for `scrub`.
#[cold]
#[inline(never)]
pub unsafe fn wipe(start: NonNull<u8>, len: usize) {
    let mut at = 0;
    while at < len {
        // SAFETY: each write is within `len`, and that of a word is aligned.
        unsafe {
            let place = start.add(at);
            if len - at >= WORD && arith::padding(place.addr().get(), WORD) == 0 {
                place.cast::<usize>().write_volatile(0);
                at += WORD;
            } else {
                place.write_volatile(0);
                at += 1;
            }
        }
    }
}
