//! Reset and delete, without recursion.
//!
//! Callbacks and sources' destructors are user code. They may panic, and may reach ancestors that
//! stay alive. So each runs while the tree is consistent, and after its own record is unlinked.
//! After a panic, what is left is still in the tree for the next reset or delete.

use super::Limit;
use crate::arith::GRAIN;
use crate::header::{Header, bit};
use crate::{Context, Kind, block, hooks};
use core::{alloc::Layout, ptr::NonNull};

/// # Safety
/// No chunk or descendant of the context is used again.
#[inline(always)]
pub unsafe fn reset<K: Kind>(context: &Context<K>) {
    let header = &context.header;
    if hooks::ACTIVE || header.has(bit::DEPENDANTS | bit::GROWN | bit::WIPE) {
        // SAFETY: the caller's promise.
        unsafe { empty(header) };
    }
    header.rewind();
    // SAFETY: the caller's promise, and only the keeper is left.
    unsafe { K::reset(context) };
}

/// Deletes a context that has a parent.
///
/// # Safety
/// `context` has the provenance of its keeper. Neither it, nor a chunk or descendant, is used
/// again.
#[inline(always)]
pub unsafe fn delete_child(context: NonNull<Header>) {
    // SAFETY: the context is live until it is released, which is after the last use of this.
    let header = unsafe { context.as_ref() };
    if hooks::ACTIVE || header.has(SPECIAL | bit::DEPENDANTS | bit::GROWN) {
        // SAFETY: the caller's promise.
        return unsafe { delete_busy_child(context) };
    }
    // SAFETY: the caller's promise. The context holds only its keeper.
    unsafe { remove_plain_child(context) }
}

/// What makes a context's blocks more work to release than a call of the source.
const SPECIAL: u32 = bit::WIPE | bit::WATCHED | bit::OWNS_SOURCE;

/// # Safety
/// As for `delete_child`.
#[inline(never)]
unsafe fn delete_busy_child(context: NonNull<Header>) {
    // SAFETY: the context is live until it is released, which is after the last use of this.
    let header = unsafe { context.as_ref() };
    if hooks::ACTIVE || header.has(SPECIAL) || has_dependants(header) {
        // SAFETY: the caller's promise.
        return unsafe { delete(context) };
    }
    // SAFETY: the caller's promise, and the tests above.
    unsafe {
        header.hand_back_all(false);
        remove_plain_child(context);
    }
}

/// # Safety
/// As for `delete_child`. The context is not `SPECIAL`, and only its keeper is left.
#[inline(always)]
unsafe fn remove_plain_child(context: NonNull<Header>) {
    // SAFETY: the caller's promise. The release is after the last use of the reference.
    unsafe {
        let header = context.as_ref();
        header.siblings.unlink();
        header.source.get().release(context.cast(), keeper_layout(header));
    }
}

/// Deletes any context.
///
/// # Safety
/// As for `delete_child`.
#[inline(never)]
pub unsafe fn delete(context: NonNull<Header>) {
    // SAFETY: the caller's promise. The reference ends before the keeper is released.
    unsafe {
        end_dependants(context.as_ref());
        remove(context);
    }
}

#[inline(always)]
fn has_dependants(header: &Header) -> bool {
    header.children.first().is_some() || header.callbacks.get().is_some()
}

/// Leaves a context with an unused keeper, and stale state.
///
/// # Safety
/// As for `reset`, which must go on to reset the cursor and the kind's state.
#[inline(never)]
unsafe fn empty(header: &Header) {
    // SAFETY: the caller's promise.
    unsafe { end_dependants(header) };
    header.ledger.clear(header);
    let len = header.keeper_end - header.start.addr().get();
    // SAFETY: the caller's promise.
    unsafe {
        header.hand_back_all(header.has(bit::WIPE));
        block::scrub(header.start, len, header.has(bit::WIPE));
    }
    header.blocks.take();
    Limit::discharge(header.limit(), header.grown.get());
    header.count_out(header.grown.get());
    hooks::close(header.start, len);
    header.unset(bit::DEPENDANTS | bit::GROWN);
}

/// Deletes the descendants and runs the callbacks: children first, then newest first.
///
/// # Safety
/// No descendant, and no value that `top` manages, is used again.
#[inline(never)]
unsafe fn end_dependants(top: &Header) {
    let mut at = NonNull::from(top);
    loop {
        // SAFETY: `at` is `top` or a descendant. User code holds no handle to those, so only
        // this loop deletes them, and it moves on from one first.
        let header = unsafe { at.as_ref() };
        if let Some(child) = header.children.first() {
            at = child.cast();
            continue;
        }
        // SAFETY: the caller's promise.
        if unsafe { header.run_callback() } {
            continue;
        }
        match header.parent.get() {
            Some(parent) if at != NonNull::from(top) => at = parent,
            _ => return,
        }
        // SAFETY: the caller's promise; the context has no children or callbacks left.
        unsafe { remove(header.keeper()) };
    }
}

/// Unlinks a context that has no children or callbacks, and releases its blocks.
///
/// # Safety
/// As for `delete_child`.
#[inline(never)]
unsafe fn remove(context: NonNull<Header>) {
    // SAFETY: the context is live until the release below, which is after the last use.
    let header = unsafe { context.as_ref() };
    header.ledger.clear(header);
    if let Some(parent) = header.parent() {
        parent.ledger.inherit(&header.ledger);
        // SAFETY: a context with a parent is on the parent's list.
        unsafe { header.siblings.unlink() };
    }
    Limit::discharge(header.limit(), header.held());
    // SAFETY: the caller's promise.
    unsafe { header.hand_back_all(header.has(bit::WIPE)) };
    let (source, layout, wipe) =
        (header.source.get(), keeper_layout(header), header.has(bit::WIPE));
    if header.has(bit::OWNS_SOURCE) {
        // SAFETY: only this subtree drew on the source, and the keeper is its last block.
        unsafe { source.finish(context.cast(), layout, wipe) };
    } else {
        // SAFETY: the keeper is from this source, which is in an ancestor's keeper.
        unsafe {
            block::scrub(context.cast(), layout.size(), wipe);
            source.release(context.cast(), layout);
        }
    }
}

#[inline(always)]
fn keeper_layout(header: &Header) -> Layout {
    // SAFETY: the source granted this size at this alignment.
    unsafe { Layout::from_size_align_unchecked(header.keeper_size(), GRAIN) }
}
