//! Reset and delete, without recursion.
//!
//! Callbacks and sources' destructors are user code. They may panic, and may reach ancestors that
//! stay alive. So each runs while the tree is consistent, and after its own record is unlinked.
//! After a panic the work goes on, as a `Vec`'s drop does, and a second panic aborts.
//!
//! The tree is consistent at each call of a source too. `BlockSource` forbids a source to look,
//! but a `GlobalAlloc` behind one has made no such promise.

use crate::base::poison;
use crate::kind::{Kind, driver};
use crate::raw::blocks::Outgoing;
use crate::raw::header::Header;
use crate::raw::ops::Private;
use crate::raw::scrub::{close_payload, scrub};
use crate::raw::status::Marks;
use core::{mem, ptr::NonNull};

/// Runs its closure if a panic unwinds past it. Otherwise it is forgotten.
struct OnUnwind<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnUnwind<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}

/// # Safety
/// The context is a private one of this kind. No chunk or descendant of it is used again.
#[inline(always)]
pub unsafe fn reset<K: Kind>(header: &Header) {
    let is_bare = !poison::ACTIVE && !header.status().any(Marks::NEEDS_TEARDOWN | Marks::WIPE);
    // SAFETY: no chunk or descendant is used again. The blocks go back only when the cutter has
    // forgotten them.
    unsafe {
        let finish = |outgoing| {
            K::reset(header);
            driver::release(header, Private, outgoing);
        };
        let guard = OnUnwind(|| finish(empty(header)));
        let outgoing = if is_bare { Outgoing::NONE } else { empty(header) };
        mem::forget(guard);
        finish(outgoing);
    }
}

/// Leaves a context with an unused keeper, and returns its other blocks.
///
/// # Safety
/// As for `reset`, which must go on to reset the cutter.
#[inline(never)]
unsafe fn empty(header: &Header) -> Outgoing {
    let (blocks, start) = (header.blocks(), header.blocks().keeper_start());
    // A Slab's last slot may reach past the last whole grain.
    let len = blocks.keeper_end() - start.addr().get();
    // SAFETY: no descendant or managed value is used again.
    unsafe { end_dependants(header) };
    // SAFETY: no chunk is used again.
    unsafe {
        header.ledger().clear(header);
        close_payload(start, len, blocks.status().any(Marks::WIPE));
    }
    // SAFETY: the dependants are gone, and the blocks go now.
    unsafe {
        blocks.status().clear_needs_teardown();
        blocks.retire_all()
    }
}

/// With any of these, a context's blocks need more than a call of the source to go back.
const MORE_THAN_RELEASE: Marks = Marks::WIPE.union(Marks::LIMITED).union(Marks::OWNS_SOURCE);

/// Deletes a context that has a parent.
///
/// On a 64-bit target, one that has only its keeper is deleted inline. That saves about half the
/// instructions of creating and deleting it on `Recycle`.
///
/// # Safety
/// `context` has a parent, and the provenance of its keeper. Neither it, nor a chunk or descendant,
/// is used again.
#[inline(always)]
pub unsafe fn delete_child(context: NonNull<Header>) {
    if poison::ACTIVE || usize::BITS < 64 {
        // SAFETY: nothing of the context is used again.
        return unsafe { delete(context) };
    }
    // SAFETY: the context is live until it is released, which is after the last use of this.
    let header = unsafe { context.as_ref() };
    if header.status().any(MORE_THAN_RELEASE | Marks::NEEDS_TEARDOWN) {
        // SAFETY: the contract is the same.
        return unsafe { delete_grown_child(context) };
    }
    // SAFETY: the context has a parent, whose source granted the keeper, its only block.
    unsafe {
        header.family().leave();
        header.blocks().stored().source().release(context.cast(), header.blocks().keeper_layout());
    }
}

/// Deletes a child that may have more blocks. Without this path, a context with one large chunk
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
    // SAFETY: the context has a parent, whose source granted its blocks, and has no dependants.
    unsafe {
        header.family().leave();
        blocks.unlink_all().release(blocks.stored().source(), false);
        blocks.stored().source().release(context.cast(), blocks.keeper_layout());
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
        let guard = OnUnwind(|| {
            end_dependants(context.as_ref());
            remove(context);
        });
        end_dependants(context.as_ref());
        mem::forget(guard);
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
        unsafe { remove(mem::replace(&mut at, parent.pointer())) };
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
    // SAFETY: no chunk is used again.
    unsafe { header.ledger().clear(header) };
    if let Some(parent) = header.family().parent() {
        parent.ledger().inherit(header.ledger());
        // SAFETY: the context has a parent, and is being deleted.
        unsafe { header.family().leave() };
    }
    blocks.limits().discharge(blocks.held());
    // SAFETY: the context is out of its tree, and no chunk is used again.
    unsafe { driver::release(header, Private, blocks.unlink_all()) };
    let (stored, layout) = (blocks.stored(), blocks.keeper_layout());
    let wipe = blocks.status().any(Marks::WIPE);
    if blocks.status().any(Marks::OWNS_SOURCE) {
        // SAFETY: only this subtree drew on the source, and the keeper is its last block.
        unsafe { stored.finish(context.cast(), layout, wipe) };
    } else {
        // SAFETY: the keeper is from this source, which is in an ancestor's keeper.
        unsafe {
            scrub(context.cast(), layout.size(), wipe);
            stored.source().release(context.cast(), layout);
        }
    }
}
