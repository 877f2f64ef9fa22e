//! The calls of a source, with what the limits need before and after each.

use super::Access;
use crate::raw::blocks::{Need, Outgoing, Refusal};
use crate::raw::header::Header;
use crate::raw::source_ref::Grant;
use crate::source::Bounds;
use core::{alloc::Layout, ptr::NonNull};

/// Gets a block for a need that has been clipped, counts it, and hands it to `take_in` in the same
/// step. It asks again only if the source has rounded a block up past a limit, or another CPU has
/// taken the room.
#[inline(always)]
pub(crate) fn obtain<A: Access, T>(
    header: &Header,
    access: A,
    Need { mut request, purpose }: Need,
    take_in: impl Fn(Grant) -> T,
) -> Result<T, Refusal> {
    let (blocks, source) = (header.blocks(), access.source(header));
    loop {
        let block = source.acquire(&request)?;
        let taken = access.locked(|| blocks.admit(block, purpose).map(|()| take_in(block)));
        if taken.is_ok() {
            return taken;
        }
        // SAFETY: the source has just granted the block.
        unsafe { source.decline(block, &request) };
        if request.is_exact() {
            return taken;
        }
        request = request.only_least();
    }
}

/// Gives blocks back to the source.
///
/// # Safety
/// They were this context's.
#[inline(always)]
pub(crate) unsafe fn release<A: Access>(header: &Header, access: A, out: Outgoing) {
    if !out.is_empty() {
        // SAFETY: the contract is the same.
        unsafe { release_some(header, access, out) }
    }
}

/// # Safety
/// As for `release`.
#[cfg_attr(not(memcx_small), inline(always))]
unsafe fn release_some<A: Access>(header: &Header, access: A, out: Outgoing) {
    // SAFETY: the context's source granted them. A shared one has wiped each chunk as it was freed.
    unsafe { out.release(access.source(header), !A::IS_SHARED && access.wipes(header)) }
}

/// Has the source resize a block within the limits, and counts the difference.
///
/// # Safety
/// As for `BlockSource::resize_within`. The context counts the block, and has it on no list.
#[cfg_attr(not(memcx_small), inline(always))]
pub(crate) unsafe fn resize_block<A: Access>(
    header: &Header,
    access: A,
    block: NonNull<u8>,
    old: Layout,
    mut bounds: Bounds,
) -> Option<Grant> {
    let (blocks, source) = (header.blocks(), access.source(header));
    // A move would leave an unwiped copy behind.
    bounds.in_place |= access.wipes(header);
    // A resize cannot be undone, so a shared context reserves all that it could add. A source may
    // round up by its hint, and to allow more would only deny it to other CPUs.
    if A::IS_SHARED {
        let rounded = bounds.least.saturating_add(source.hints().block_size);
        bounds.most = bounds.most.min(if bounds.least > old.size() { rounded } else { old.size() });
    }
    let reserved = access.locked(|| {
        bounds.most = bounds.most.min(old.size().saturating_add(blocks.limits().room()));
        if bounds.most < bounds.least {
            return None;
        }
        if !A::IS_SHARED || !blocks.limits().is_finite() {
            return Some(0);
        }
        let reserved = bounds.most.saturating_sub(old.size());
        blocks.reserve(reserved);
        Some(reserved)
    })?;
    // SAFETY: the block is the source's, and the bounds are within the caller's.
    let granted = unsafe { source.resize(block, old, bounds) };
    let new = granted.map_or(old.size(), |block| block.len());
    access.locked(|| blocks.recount(old.size(), new, reserved));
    granted
}
