//! Reset and delete, without recursion.
//!
//! Callbacks and sources' destructors are user code. They may panic, and may reach ancestors that
//! stay alive. So each runs while the tree is consistent, and after its own record is unlinked.
//! After a panic, what is left is still in the tree for the next reset or delete.
//!
//! The tree is consistent at each call of a source too. `BlockSource` forbids a source to look,
//! but a `GlobalAlloc` behind one has made no such promise.

use super::Limit;
use crate::base::arith::GRAIN;
use crate::base::poison;
use crate::block::Block;
use crate::header::{Header, bit};
use crate::{Context, Kind, block};
use core::{alloc::Layout, ptr::NonNull};

/// # Safety
/// No chunk or descendant of the context is used again.
#[inline(always)]
pub unsafe fn reset<K: Kind>(context: &Context<K>) {
    let header = &context.header;
    let busy = poison::ACTIVE || header.has(bit::DEPENDANTS | bit::GROWN | bit::WIPE);
    // SAFETY: the caller's promise. The blocks go back only once the context has forgotten them.
    unsafe {
        let blocks = if busy { empty(header) } else { None };
        header.rewind();
        K::reset(context);
        if blocks.is_some() {
            hand_back(header, blocks);
        }
    }
}

/// # Safety
/// As for `Header::hand_back_all`.
#[inline(never)]
unsafe fn hand_back(header: &Header, first: Option<Block>) {
    // SAFETY: the caller's promise.
    unsafe { header.hand_back_all(first, header.has(bit::WIPE)) }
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
    if poison::ACTIVE || header.has(SPECIAL | bit::DEPENDANTS | bit::GROWN) {
        // SAFETY: the caller's promise.
        return unsafe { delete_busy_child(context) };
    }
    // SAFETY: the caller's promise. The context holds only its keeper.
    unsafe {
        header.siblings.unlink();
        header.source.get().release(context.cast(), keeper_layout(header));
    }
}

/// What makes a context's blocks more work to release than a call of the source.
const SPECIAL: u32 = bit::WIPE | bit::WATCHED | bit::OWNS_SOURCE;

/// # Safety
/// As for `delete_child`.
#[inline(never)]
unsafe fn delete_busy_child(context: NonNull<Header>) {
    // SAFETY: the context is live until it is released, which is after the last use of this.
    let header = unsafe { context.as_ref() };
    if poison::ACTIVE || header.has(SPECIAL) || has_dependants(header) {
        // SAFETY: the caller's promise.
        return unsafe { delete(context) };
    }
    // SAFETY: the caller's promise, and the tests above.
    unsafe {
        header.siblings.unlink();
        header.hand_back_all(header.blocks().next(), false);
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

/// Leaves a context with an unused keeper and stale state. Returns the first of its other blocks,
/// which it has forgotten.
///
/// # Safety
/// As for `reset`, which must go on to reset the cursor and the kind's state.
#[inline(never)]
unsafe fn empty(header: &Header) -> Option<Block> {
    // SAFETY: the caller's promise.
    unsafe { end_dependants(header) };
    header.ledger.clear(header);
    let len = header.keeper_end - header.start.addr().get();
    // SAFETY: the caller's promise.
    unsafe { block::scrub(header.start, len, header.has(bit::WIPE)) };
    poison::close(header.start, len);
    header.unset(bit::DEPENDANTS | bit::GROWN);
    Limit::discharge(header.limit(), header.grown.get());
    header.forget_blocks()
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
    unsafe { hand_back(header, header.blocks().next()) };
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
