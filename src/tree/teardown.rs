//! Reset and delete, without recursion.
//!
//! Callbacks and sources' destructors are user code. They may panic, and may reach ancestors that
//! stay alive. So each runs while the tree is consistent, and after its own record is unlinked.
//! After a panic, what is left is still in the tree for the next reset or delete.
//!
//! The tree is consistent at each call of a source too. `BlockSource` forbids a source to look,
//! but a `GlobalAlloc` behind one has made no such promise.

use crate::base::poison;
use crate::kind::{Body, Kind};
use crate::raw::blocks::{Blocks, Detached};
use crate::raw::header::Header;
use crate::raw::scrub::scrub;
use crate::raw::status::Marks;
use core::ptr::NonNull;

/// # Safety
/// No chunk or descendant of the context is used again.
#[inline(always)]
pub unsafe fn reset<K: Kind>(body: &Body<K>) {
    let header = body.header();
    let bare = !poison::ACTIVE && !header.status().any(Marks::EXTRAS | Marks::WIPE);
    // SAFETY: no chunk or descendant is used again. The blocks go back only when the cursor and
    // the kind's state have forgotten them.
    unsafe {
        let detached = if bare { None } else { empty(header) };
        header.rewind();
        K::reset(body);
        if detached.is_some() {
            hand_back(header.blocks(), detached);
        }
    }
}

/// Leaves a context with an unused keeper, and returns its other blocks.
///
/// # Safety
/// As for `reset`, which must go on to reset the cursor and the kind's state.
#[inline(never)]
unsafe fn empty(header: &Header) -> Option<Detached> {
    let (blocks, payload) = (header.blocks(), header.blocks().keeper_payload());
    // SAFETY: no descendant or managed value is used again.
    unsafe { end_dependants(header) };
    header.ledger().clear(header);
    // SAFETY: no chunk is used again, and the payload starts aligned.
    unsafe { scrub(payload.cast(), payload.len(), blocks.status().any(Marks::WIPE)) };
    poison::close(payload.cast(), payload.len());
    header.bequeath();
    // SAFETY: the dependants are gone, and the blocks go now.
    unsafe {
        blocks.status().clear_extras();
        blocks.detach_all()
    }
}

/// # Safety
/// As for `Blocks::hand_back`.
#[inline(never)]
unsafe fn hand_back(blocks: &Blocks, detached: Option<Detached>) {
    // SAFETY: they were this context's.
    unsafe { blocks.hand_back(detached, blocks.status().any(Marks::WIPE)) }
}

/// With any of these, a context's blocks need more than a call of the source to go back.
const MORE_THAN_RELEASE: Marks = Marks::WIPE.union(Marks::LIMITED).union(Marks::OWNS_SOURCE);

/// Deletes a context that has a parent.
///
/// A context that has only its keeper is deleted inline, which saves about half the instructions of
/// creating and deleting it on `Recycle`.
///
/// # Safety
/// `context` has a parent, and the provenance of its keeper. Neither it, nor a chunk or descendant,
/// is used again.
#[inline(always)]
pub unsafe fn delete_child(context: NonNull<Header>) {
    if poison::ACTIVE || cfg!(memcx_small) {
        // SAFETY: nothing of the context is used again.
        return unsafe { delete(context) };
    }
    // SAFETY: the context is live until it is released, which is after the last use of this.
    let header = unsafe { context.as_ref() };
    if header.status().any(MORE_THAN_RELEASE | Marks::EXTRAS) {
        // SAFETY: the contract is the same.
        return unsafe { delete_grown_child(context) };
    }
    // SAFETY: the context has a parent, whose source granted the keeper, its only block.
    unsafe {
        header.family().leave();
        header.blocks().supply().release(context.cast(), header.blocks().keeper_layout());
    }
}

/// Deletes a child that may have more blocks. Without this shortcut, a context with one large chunk
/// takes a fifth more instructions from creation to deletion.
///
/// # Safety
/// As for `delete_child`.
#[inline(never)]
unsafe fn delete_grown_child(context: NonNull<Header>) {
    // SAFETY: the context is live until it is released, which is after the last use of this.
    let header = unsafe { context.as_ref() };
    if header.status().any(MORE_THAN_RELEASE) || header.has_dependants() {
        // SAFETY: nothing of the context is used again.
        return unsafe { delete(context) };
    }
    let blocks = header.blocks();
    header.bequeath();
    // SAFETY: the context has a parent, whose source granted its blocks, and has no dependants.
    unsafe {
        header.family().leave();
        blocks.hand_back(blocks.remains(), false);
        blocks.supply().release(context.cast(), blocks.keeper_layout());
    }
}

/// Deletes any context.
///
/// # Safety
/// `context` has the provenance of its keeper. Neither it, nor a chunk or descendant, is used
/// again.
#[inline(never)]
pub unsafe fn delete(context: NonNull<Header>) {
    // SAFETY: the reference ends before the keeper is released, and the dependants go first.
    unsafe {
        end_dependants(context.as_ref());
        remove(context);
    }
}

/// Deletes the descendants and runs the callbacks: children first, then newest first.
///
/// # Safety
/// No descendant, and no value that `top` manages, is used again.
#[inline(never)]
unsafe fn end_dependants(top: &Header) {
    let top = top.pointer();
    let mut at = top;
    loop {
        // SAFETY: `at` is `top` or a descendant. User code holds no handle to those, so only
        // this loop deletes them, and it moves on from one first.
        let header = unsafe { at.as_ref() };
        if let Some(child) = header.family().newest_child() {
            at = child;
            continue;
        }
        // SAFETY: no value in the subtree is used again.
        if unsafe { header.callbacks().run_newest() } {
            continue;
        }
        let Some(parent) = header.family().parent().filter(|_| at != top) else { return };
        // SAFETY: the descendant has no children or callbacks left, and the loop leaves it.
        unsafe { remove(core::mem::replace(&mut at, parent.pointer())) };
    }
}

/// Unlinks a context, and releases its blocks.
///
/// # Safety
/// As for `delete`, and the context has no children or callbacks.
#[inline(never)]
unsafe fn remove(context: NonNull<Header>) {
    // SAFETY: the context is live until the release below, which is after the last use of this.
    let header = unsafe { context.as_ref() };
    debug_assert!(!header.has_dependants());
    let blocks = header.blocks();
    header.ledger().clear(header);
    if let Some(parent) = header.family().parent() {
        parent.ledger().inherit(header.ledger());
        // SAFETY: the context has a parent, and is being deleted.
        unsafe { header.family().leave() };
    }
    header.bequeath();
    blocks.limits().discharge(blocks.held());
    // SAFETY: the context is out of its tree, and no chunk is used again.
    unsafe { hand_back(blocks, blocks.remains()) };
    let (supply, layout) = (blocks.supply(), blocks.keeper_layout());
    let wipe = blocks.status().any(Marks::WIPE);
    if blocks.status().any(Marks::OWNS_SOURCE) {
        // SAFETY: only this subtree drew on the source, and the keeper is its last block.
        unsafe { supply.finish(context.cast(), layout, wipe) };
    } else {
        // SAFETY: the keeper is from this source, which is in an ancestor's keeper.
        unsafe {
            scrub(context.cast(), layout.size(), wipe);
            supply.release(context.cast(), layout);
        }
    }
}
