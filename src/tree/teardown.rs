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
    const CHORES: u32 = bit::DEPENDANTS | bit::GROWN | bit::WIPE | bit::WATCHED | bit::OWNS_SOURCE;
    // SAFETY: the context is live until the release below, which is after the last use.
    let header = unsafe { context.as_ref() };
    if hooks::ACTIVE || header.has(CHORES) {
        // SAFETY: the caller's promise.
        return unsafe { delete(context) };
    }
    // SAFETY: the caller's promise. The context holds only its keeper.
    unsafe {
        header.siblings.unlink();
        header.source.release(context.cast(), keeper_layout(header));
    }
}

/// Deletes any context.
///
/// # Safety
/// As for `delete_child`.
#[inline(never)]
pub unsafe fn delete(context: NonNull<Header>) {
    // SAFETY: the caller's promise. The references end before `remove` releases the keeper.
    unsafe {
        if context.as_ref().has(bit::DEPENDANTS) {
            end_dependants(context.as_ref());
        }
        remove(context);
    }
}

/// Leaves a context with an unused keeper, and stale state.
///
/// # Safety
/// As for `reset`, which must go on to reset the cursor and the kind's state.
#[inline(never)]
unsafe fn empty(header: &Header) {
    if header.has(bit::DEPENDANTS) {
        // SAFETY: the caller's promise.
        unsafe { end_dependants(header) };
    }
    header.ledger.clear(header);
    let len = header.keeper_end - header.start.addr().get();
    // SAFETY: the caller's promise.
    unsafe {
        header.release_all();
        block::scrub(header.start, len, header.has(bit::WIPE));
    }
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
#[inline]
unsafe fn remove(context: NonNull<Header>) {
    // SAFETY: the context is live until the release below, which is after the last use.
    let header = unsafe { context.as_ref() };
    header.ledger.clear(header);
    if let Some(parent) = header.parent() {
        parent.ledger.inherit(&header.ledger);
        // SAFETY: a context with a parent is on the parent's list.
        unsafe { header.siblings.unlink() };
    }
    // SAFETY: the caller's promise.
    unsafe { header.release_all() };
    let (source, layout, wipe) = (header.source, keeper_layout(header), header.has(bit::WIPE));
    Limit::discharge(header.limit(), layout.size());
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
