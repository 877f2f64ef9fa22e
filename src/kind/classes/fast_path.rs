//! The common case of allocating, freeing and resizing, which is inlined into the user's code.
//!
//! It needs only a header, and suits a context of any kind. The header's `inline_list_limit` is
//! zero unless the context has class lists, and its cursor is empty unless chunks are cut there as
//! they are, with no tag or word.

use super::{Body, Classes};
use crate::base::arith::{GRAIN, SMALL_MAX, last_byte, round_up};
use crate::base::list::FreeList;
use crate::raw::header::Header;
use core::{alloc::Layout, hint, ptr::NonNull};

/// The list for chunks of `size` bytes.
///
/// # Safety
/// `size` is a multiple of `GRAIN`, and below the header's `inline_list_limit`.
#[inline(always)]
unsafe fn list(header: &Header, size: usize) -> &FreeList {
    // SAFETY: only `Classes` raises `inline_list_limit`, and only once its lists are set up.
    unsafe { Body::<Classes>::around(header).state().small_list(size) }
}

#[inline(always)]
fn list_limit(header: &Header) -> usize {
    let limit = header.inline_list_limit();
    // SAFETY: `set_up_lists` stores no more. Knowing that lets a known size fold a branch away.
    unsafe { hint::assert_unchecked(limit <= SMALL_MAX + 1) };
    limit
}

/// Takes a small chunk from its list, or else from the cursor. If the context `may_be_bump`, the
/// chunk need not be small.
#[inline(always)]
pub fn alloc(header: &Header, layout: Layout, may_be_bump: bool) -> Option<NonNull<u8>> {
    let size = round_up(layout.size(), GRAIN);
    if layout.align() > GRAIN {
        None
    } else if size < list_limit(header) {
        // SAFETY: the size was just rounded and tested.
        let Some(chunk) = unsafe { list(header, size) }.pop() else {
            return header.cursor().cut(size);
        };
        header.blocks().take_spare(size);
        Some(chunk)
    } else if size <= SMALL_MAX || may_be_bump && size < header.inline_cut_limit() {
        // SAFETY: this is a layout's size, rounded up.
        unsafe { header.cursor().cut_stride(size) }
    } else {
        None
    }
}

/// Puts a small chunk on its list, or takes back the newest chunk. Says whether it did either.
///
/// # Safety
/// As for `Cutter::free`, if the result is `true`.
#[inline(always)]
pub unsafe fn free(header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
    let size = round_up(layout.size(), GRAIN);
    // Size zero wraps round, and so stays off the lists.
    if layout.align() <= GRAIN && size.wrapping_sub(1) < list_limit(header) {
        // SAFETY: a multiple of `GRAIN` that is at most `inline_list_limit` is below it, since that
        // is odd. The chunk has its list's size, and is given up.
        unsafe { list(header, size).push(chunk) };
        header.blocks().add_spare(size);
        return true;
    }
    // SAFETY: the chunk is given up. One that takes more than `size`, as one inside another does,
    // does not end at the cursor.
    unsafe { header.cursor().uncut(chunk, size) }
}

/// Resizes the newest chunk if it is small and stays so, and says whether it did. It leaves that to
/// the slow path if the new size has a free chunk.
///
/// # Safety
/// As for `Dispatch::resize_fast`.
#[inline(always)]
pub unsafe fn resize(header: &Header, chunk: NonNull<u8>, old: Layout, new: Layout) -> bool {
    let is_small = |it: Layout| it.align() <= GRAIN && last_byte(it.size()) < SMALL_MAX;
    let (from, to) = (round_up(old.size(), GRAIN), round_up(new.size(), GRAIN));
    is_small(old)
        && is_small(new)
        // SAFETY: the size was just rounded and tested.
        && (to >= list_limit(header) || unsafe { list(header, to) }.is_empty())
        // SAFETY: a small chunk that ends at the header's cursor takes its size, rounded up.
        && unsafe { header.cursor().recut(chunk, from, to) }
}
