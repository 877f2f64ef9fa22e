//! Copying and clearing a few bytes, without a call.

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
    if usize::BITS < 64 || cfg!(memcx_small) || len > 16 {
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

/// Zeroes `len` bytes, a word at a time. Plain writes would become a call of `memset`, which is larger
/// and slower on a small core.
///
/// # Safety
/// The bytes are whole words, and can be written.
#[inline(always)]
pub unsafe fn zero_words(start: *mut usize, len: usize) {
    for word in 0..len / size_of::<usize>() {
        // SAFETY: the word is within `len`.
        unsafe { start.add(word).write_volatile(0) };
    }
}
