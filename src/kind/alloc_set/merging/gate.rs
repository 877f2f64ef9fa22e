//! The way to the cache that needs only a header, and suits a context of any kind.
//!
//! Below 64 bits, the header's `listed` is zero unless the context is an AllocSet with a cache. So
//! one test stands for three: of the kind, the size and the cache. On 64 bits that field is the size
//! classes', and the gate is not used.

use super::cache::{self, Cache};
use super::{Body, Merging};
use crate::base::arith::{GRAIN, last_byte};
use crate::raw::header::Header;
use core::{alloc::Layout, hint, ptr::NonNull};

pub const GATED: bool = cfg!(not(target_pointer_width = "64"));

/// The cache, if the context has one that covers the layout.
#[inline(always)]
fn cache_for(header: &Header, layout: Layout) -> Option<&Cache> {
    let size = layout.size();
    if !GATED || layout.align() > GRAIN || last_byte(size) >= header.listed() {
        return None;
    }
    // SAFETY: only `use_cache` raises `listed`. It raises it to this bound, while there is a cache.
    unsafe {
        hint::assert_unchecked(size <= cache::SIZE_MAX);
        Some(Body::<Merging>::around(header).cache().unwrap_unchecked())
    }
}

/// Takes a chunk from the cache, if there is one for the layout.
#[inline(always)]
pub fn alloc(header: &Header, layout: Layout) -> Option<NonNull<u8>> {
    cache_for(header, layout)?.pop(layout.size())
}

/// Puts a chunk in the cache if there is room, and says whether it did.
///
/// # Safety
/// As for `Cutter::free`, if the result is `true`.
#[inline(always)]
pub unsafe fn free(header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
    // SAFETY: the chunk was allocated for this size, and is given up.
    cache_for(header, layout).is_some_and(|cache| unsafe { cache.push(chunk, layout.size()) })
}
