//! Giving a chunk a new size or alignment.

use super::{Access, alloc, resize_block, wipe_and_free, wipe_from};
use crate::base::arith::GRAIN;
use crate::base::error::{AllocError, Result};
use crate::base::poison;
use crate::kind::cutter::{Body, Cutter, Resize, Resized};
use crate::raw::blocks::{Lifted, ORDINARY_MAX};
use crate::raw::header::Header;
use crate::raw::mode::AllocMode;
use crate::raw::scrub::scrub;
use crate::raw::source_ref::Grant;
use crate::source::Bounds;
use core::{alloc::Layout, ptr::NonNull};

/// Fewer bytes than this are not worth a call of the source when a chunk shrinks.
const SURPLUS_MIN: usize = 64;

/// # Safety
/// As for `Context::realloc`.
#[inline(never)]
pub(crate) unsafe fn realloc<C: Cutter, A: Access>(
    header: &Header,
    access: A,
    ptr: NonNull<u8>,
    old: Layout,
    new: Layout,
    mode: AllocMode,
) -> Result<NonNull<u8>> {
    // SAFETY: the header has this cutter.
    let body = unsafe { Body::<C>::around(header) };
    if cfg!(feature = "checks") && !access.locked(|| header.ledger().is_live(header, ptr, old)) {
        return Err(AllocError::BadChunk);
    }
    let has_sizes = old.size() != 0 && new.size() != 0;
    let mut may_stay = has_sizes && old.align().max(GRAIN) == new.align().max(GRAIN);
    if may_stay && new.size() < old.size() && access.wipes(header) {
        // The tail must be wiped before it is given up, and kept if the call fails, as it can with a
        // greater alignment.
        may_stay = new.align() <= old.align();
        if may_stay {
            // SAFETY: the tail is within the chunk, and is surely given up.
            unsafe { wipe_from(header, access, ptr, old, new.size()) };
        }
    }
    // A chunk that is shrinking would rather be copied than keep memory that it does not need. If
    // there is no memory for a copy, a second round has it shrink where it is.
    let mut must_shrink = false;
    let moved = loop {
        if may_stay {
            // SAFETY: the chunk is live with the layout `old`, and the layouts have passed the
            // tests above.
            let resized = unsafe { resize(body, access, ptr, [old, new], mode, must_shrink) };
            if let Some(result) = resized {
                return result;
            }
        }
        must_shrink = !must_shrink && may_stay && new.size() <= old.size();
        let mode = if must_shrink { mode | AllocMode::TENTATIVE } else { mode };
        // SAFETY: the header has this cutter.
        match unsafe { alloc::<C, A>(header, access, new, mode) } {
            Err(_) if must_shrink => {}
            result => break result?,
        }
    };
    // SAFETY: two live chunks do not overlap, and the caller gives up the old one.
    unsafe {
        moved.copy_from_nonoverlapping(ptr, old.size().min(new.size()));
        wipe_and_free::<C, A>(header, access, ptr, old);
    }
    Ok(moved)
}

/// Resizes a chunk where it is, or with the block that it is alone in. `None` leaves it to be copied.
///
/// # Safety
/// As for `Context::realloc`, and the layouts are as `Resize` describes. A chunk that is shrinking
/// gives up its last bytes if it is alone in its block, whatever the result.
#[inline(always)]
unsafe fn resize<C: Cutter, A: Access>(
    body: &Body<C>,
    access: A,
    ptr: NonNull<u8>,
    [old, new]: [Layout; 2],
    mode: AllocMode,
    must_shrink_in_place: bool,
) -> Option<Result<NonNull<u8>>> {
    let header = body.header();
    let (padded_old, padded_new) = (poison::pad(old).ok()?, poison::pad(new).ok()?);
    let may_slide = !A::IS_SHARED && !access.wipes(header);
    let resize = Resize { old: padded_old, new: padded_new, must_shrink_in_place, may_slide };
    // Gives the checking tools the chunk again, with whichever layout it has now.
    let hand_back = |chunk, is_resized| {
        let (layout, padded) = if is_resized { (new, padded_new) } else { (old, padded_old) };
        poison::open_tail(chunk, old.size(), layout.size());
        poison::close_tail(chunk, layout.size(), padded.size());
        // SAFETY: the chunk is live with that layout, and its entry is taken out below.
        unsafe { header.ledger().enter(chunk, layout) };
    };
    let (resized, is_frozen) = access.locked(|| {
        let chunk = body.blocks().recover(ptr);
        let has_front = header.ledger().front_of(chunk) != 0;
        if header.ledger().remove(header, chunk, old).is_none() {
            return (Resized::No, false);
        }
        poison::open_tail(chunk, old.size(), padded_old.size());
        // SAFETY: the chunk is live with the padded layout, and the request is a valid one.
        let resized = unsafe { C::resize(body, chunk, resize) };
        match resized {
            Resized::At(chunk) => hand_back(chunk, true),
            Resized::No => hand_back(chunk, false),
            Resized::WithBlock(_) => {}
        }
        if has_front {
            header.ledger().keep_front(chunk);
        }
        (resized, body.blocks().is_frozen())
    });
    let lifted = match resized {
        Resized::At(chunk) => return Some(Ok(chunk)),
        Resized::No => return None,
        Resized::WithBlock(lifted) => lifted,
    };

    let mut granted = None;
    if !is_frozen {
        // SAFETY: the cutter has just lifted the block for this request.
        granted = unsafe { ask_source(header, access, &lifted, resize) };
    }
    let now = granted.unwrap_or(NonNull::slice_from_raw_parts(lifted.start, lifted.layout.size()));
    // A chunk stays in a block that is too large for it if copying would gain less than half of
    // that.
    let is_resized = now.len().checked_sub(lifted.least()).is_some_and(|surplus| {
        let is_snug = surplus < lifted.least().max(SURPLUS_MIN) || new.size() > old.size();
        granted.is_some() || is_snug || must_shrink_in_place
    });
    // A chunk that has outgrown its block moves out while that is still lifted. To put the block back
    // first would make the longest call a sixth longer.
    let is_outgrown = !is_resized && !is_frozen && new.size() > old.size();
    // SAFETY: the header has this cutter.
    let moved = is_outgrown.then(|| unsafe { alloc::<C, A>(header, access, new, mode) });
    if let Some(Ok(chunk)) = moved {
        // SAFETY: the lifted block has the old chunk, which is the shorter, and nothing else.
        unsafe {
            chunk.copy_from_nonoverlapping(lifted.start.add(lifted.offset), old.size());
            release_lifted(header, access, &lifted);
        }
        return moved;
    }
    let (len, padded) =
        if is_resized { (lifted.new_len, padded_new) } else { (lifted.old_len, padded_old) };
    if !is_resized {
        // The cutter may have closed the tail, which is the chunk's again.
        poison::open_tail(now.cast(), lifted.offset + new.size(), lifted.offset + old.size());
    }
    poison::close(now.cast(), lifted.offset);
    poison::close_tail(now.cast(), lifted.offset + padded.size(), now.len());
    let chunk = access.locked(|| {
        // SAFETY: the block has room for the chunk that it had, or else for the resized one.
        let chunk = unsafe { C::put_back(body, &lifted, now, len, padded) };
        hand_back(chunk, is_resized);
        chunk
    });
    if is_resized { Some(Ok(chunk)) } else { moved }
}

/// # Safety
/// The block has been lifted out of this context, and is not used again.
#[inline(always)]
unsafe fn release_lifted<A: Access>(header: &Header, access: A, lifted: &Lifted) {
    access.locked(|| header.blocks().count_out(1, lifted.layout.size()));
    // SAFETY: the context's source granted the block, with this layout.
    unsafe {
        scrub(lifted.start, lifted.layout.size(), access.wipes(header));
        access.source(header).release(lifted.start, lifted.layout);
    }
}

/// Has the source fit a lifted block to its resized chunk, if that is worth a call.
///
/// # Safety
/// The block has been lifted out of this context for `resize`.
#[inline(always)]
unsafe fn ask_source<A: Access>(
    header: &Header,
    access: A,
    lifted: &Lifted,
    resize: Resize,
) -> Option<Grant> {
    let (Lifted { start, layout, is_own, .. }, least) = (*lifted, lifted.least());
    if least > isize::MAX as usize - (layout.align() - 1) {
        return None;
    }
    let surplus = layout.size().checked_sub(least);
    if surplus.is_some_and(|surplus| surplus < SURPLUS_MIN || lifted.new_len > lifted.old_len) {
        return None;
    }
    // The source may copy all of the block.
    poison::open(start, lifted.offset);
    let kept = resize.old.size().min(resize.new.size());
    poison::open_tail(start, lifted.offset + kept, layout.size());
    if let Some(surplus) = surplus {
        // SAFETY: the tail is past the resized chunk, and the block is on no list.
        unsafe { scrub(start.add(least), surplus, access.wipes(header)) };
    }
    let bounds = Bounds::at_least(least).at_most(if is_own { usize::MAX } else { ORDINARY_MAX });
    // A move cannot be undone. An own block must not land in the keeper, and an ordinary one keeps
    // only its own alignment.
    let in_place = resize.must_shrink_in_place
        || if is_own { least < header.blocks().keeper_size() } else { resize.new.align() > GRAIN };
    // SAFETY: the block is counted and on no list, and `least` makes a layout.
    unsafe { resize_block(header, access, start, layout, Bounds { in_place, ..bounds }) }
}
