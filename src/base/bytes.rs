//! Copying a few bytes, without a call.

use core::ptr::copy_nonoverlapping;

/// Like `copy_nonoverlapping`. Most texts are short, and for up to 16 bytes two moves that overlap
/// take half the instructions of a call of `memcpy`. A small core keeps the call, and the flash.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each caller below has at least `width` bytes, so both copies are within `len`.
    let both_ends = |width: usize| unsafe {
        copy_nonoverlapping(from, to, width);
        copy_nonoverlapping(from.add(len - width), to.add(len - width), width);
    };
    if usize::BITS < 64 || len > 16 {
        // SAFETY: the contract is the same.
        unsafe { copy_nonoverlapping(from, to, len) }
    } else if len >= 8 {
        both_ends(8);
    } else if len >= 4 {
        both_ends(4);
    } else if len >= 2 {
        both_ends(2);
    } else if len == 1 {
        both_ends(1);
    }
}
