//! What the checking tools need from the allocator. All of it compiles to nothing when they are
//! off.
//!
//! With a tool on, each chunk is padded:
//!
//! ```text
//! | payload | guard | [ledger entry] |
//! ```
//!
//! Only live payloads and the allocator's own records are *open*. The rest of a block is *closed*,
//! and AddressSanitizer or valgrind reports any access to it.

pub use super::sanitizer::{close, open, reveal};

use super::arith::{GRAIN, WORD, round_up};
use super::error::{AllocError, Result};
use core::{alloc::Layout, ptr::NonNull};

/// Whether any tool is on.
pub const ACTIVE: bool = cfg!(any(feature = "checks", feature = "valgrind", memcx_asan));

/// The room after the guard for the chunk's entry in the ledger.
pub const LEDGER_ENTRY: usize = if cfg!(feature = "checks") { 4 * WORD } else { 0 };

/// The least that comes before the user's bytes in a chunk from `palloc`. Under `checks` its last words
/// outlast the chunk, so they lie beyond any links that a cutter writes into a free one.
pub const FRONT: usize = if cfg!(feature = "checks") { 8 * WORD } else { 2 * WORD };

/// What the `checks` feature fills freed and reset memory with.
const FREED: u8 = 0xDD;

/// Where the guard after a payload of `size` bytes ends.
#[inline(always)]
pub const fn guard_end(size: usize) -> usize {
    round_up(size, GRAIN) + GRAIN
}

/// The layout to ask a kind for, so that a chunk has room for its guard and its entry.
#[inline(always)]
pub fn pad(layout: Layout) -> Result<Layout> {
    if !ACTIVE || layout.size() == 0 {
        return Ok(layout);
    }
    let size = guard_end(layout.size()) + LEDGER_ENTRY;
    Layout::from_size_align(size, layout.align()).map_err(|_| AllocError::TooLarge)
}

/// Opens memory that is no longer in use, and fills it with a pattern under `checks`.
///
/// # Safety
/// The `len` bytes at `start` are writable and unused.
#[inline(always)]
pub unsafe fn fill(start: NonNull<u8>, len: usize) {
    open(start, len);
    if cfg!(feature = "checks") {
        // SAFETY: the bytes are writable, and nothing needs their values.
        unsafe { start.write_bytes(FREED, len) };
    }
}

/// Closes the bytes of a chunk from `from` up to `to`, if there are any.
#[inline(always)]
pub fn close_tail(chunk: NonNull<u8>, from: usize, to: usize) {
    if ACTIVE && from < to {
        close(chunk.map_addr(|addr| addr.saturating_add(from)), to - from);
    }
}

/// Opens the bytes of a chunk from `from` up to `to`, if there are any.
#[inline(always)]
pub fn open_tail(chunk: NonNull<u8>, from: usize, to: usize) {
    if ACTIVE && from < to {
        open(chunk.map_addr(|addr| addr.saturating_add(from)), to - from);
    }
}

/// Reads bookkeeping that is kept in closed memory.
///
/// # Safety
/// As for `NonNull::read`.
#[inline(always)]
pub unsafe fn load<T: Copy>(at: NonNull<T>) -> T {
    reveal(at.cast(), size_of::<T>());
    debug_assert!(at.is_aligned());
    // SAFETY: `at` is valid for a read, and the tools have been told to allow it.
    let value = unsafe { at.read() };
    close(at.cast(), size_of::<T>());
    value
}

/// Writes bookkeeping that is kept in closed memory.
///
/// # Safety
/// As for `NonNull::write`.
#[inline(always)]
pub unsafe fn store<T: Copy>(at: NonNull<T>, value: T) {
    open(at.cast(), size_of::<T>());
    debug_assert!(at.is_aligned());
    // SAFETY: `at` is valid for a write, and the tools have been told to allow it.
    unsafe { at.write(value) };
    close(at.cast(), size_of::<T>());
}
