//! Allocating, freeing and resizing: a cutter's steps, with the calls of the source between them.
//!
//! A private context and a shared one differ only in their `Access`. This is also where the
//! checking tools are told of each chunk. Each function requires that the header has the cutter
//! `C`, and that the access is for that header.

mod blocks;
mod resize;

pub(crate) use blocks::{obtain, release, resize_block};
pub(crate) use resize::realloc;

use super::cutter::{Body, Cutter};
use crate::base::arith::dangling;
use crate::base::error::{AllocError, Result};
use crate::base::poison;
use crate::raw::blocks::{Outgoing, Refusal};
use crate::raw::header::Header;
use crate::raw::mode::AllocMode;
use crate::raw::ops::Private;
use crate::raw::scrub::wipe;
use crate::raw::source_ref::SourceRef;
use crate::raw::status::Marks;
use core::{alloc::Layout, ptr::NonNull};

/// The way to a context and its source.
///
/// # Safety
/// It is only ever used with one context. `locked` gives `work` that context to itself, and
/// `source` is the one that granted its blocks.
pub(crate) unsafe trait Access: Copy {
    /// Whether others may use the context between two steps. Then it is never reset.
    const IS_SHARED: bool;

    /// Runs a step, which is short and calls nothing outside this crate.
    fn locked<T>(self, work: impl FnOnce() -> T) -> T;

    fn source<'a>(self, header: &'a Header) -> SourceRef<'a>
    where
        Self: 'a;

    /// Counts a failed request for `asked` bytes, and passes its error on. It is not in a step.
    fn refuse(self, header: &Header, refusal: Refusal, asked: usize) -> AllocError;

    fn wipes(self, header: &Header) -> bool;
}

// SAFETY: a `Context` is not `Sync`, and its header has its source.
unsafe impl Access for Private {
    const IS_SHARED: bool = false;

    #[inline(always)]
    fn locked<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn source<'a>(self, header: &'a Header) -> SourceRef<'a>
    where
        Self: 'a,
    {
        header.blocks().stored().source()
    }

    #[inline(always)]
    fn refuse(self, header: &Header, refusal: Refusal, asked: usize) -> AllocError {
        header.blocks().refuse(refusal, asked)
    }

    #[inline(always)]
    fn wipes(self, header: &Header) -> bool {
        header.status().any(Marks::WIPE)
    }
}

/// Tells the checking tools of a new chunk.
///
/// # Safety
/// The chunk is new, and has the padded size of `layout`.
#[inline(always)]
unsafe fn hand_out(header: &Header, chunk: NonNull<u8>, layout: Layout) -> NonNull<u8> {
    poison::open(chunk, layout.size());
    // SAFETY: the chunk is new, and has the padded size.
    unsafe { header.ledger().enter(chunk, layout) };
    chunk
}

/// Whether the caller has had no way to try the cutter's fast paths.
#[inline(always)]
const fn owes_fast_path<A: Access>() -> bool {
    A::IS_SHARED || poison::ACTIVE
}

/// Allocates a chunk without the source. It counts no refusal.
#[inline(always)]
pub(crate) unsafe fn take<C: Cutter, A: Access>(
    header: &Header,
    access: A,
    layout: Layout,
) -> Option<NonNull<u8>> {
    if layout.size() == 0 {
        return Some(dangling(layout.align()));
    }
    // SAFETY: the header has this cutter.
    let (body, padded) = (unsafe { Body::<C>::around(header) }, poison::pad(layout).ok()?);
    access.locked(|| {
        let chunk = if owes_fast_path::<A>() { C::alloc_fast(body, padded) } else { None };
        let chunk = chunk.or_else(|| C::alloc_held(body, padded))?;
        // SAFETY: the chunk is new, and has the padded size.
        Some(unsafe { hand_out(header, chunk, layout) })
    })
}

#[inline(never)]
pub(crate) unsafe fn alloc<C: Cutter, A: Access>(
    header: &Header,
    access: A,
    layout: Layout,
    mode: AllocMode,
) -> Result<NonNull<u8>> {
    // SAFETY: the contract is the same, and `take` serves size zero.
    unsafe {
        match take::<C, A>(header, access, layout) {
            Some(chunk) => Ok(chunk),
            None => grow::<C, A>(header, access, layout, mode),
        }
    }
}

/// Allocates a chunk that `take` did not, whose size is therefore not zero.
#[inline(never)]
pub(crate) unsafe fn grow<C: Cutter, A: Access>(
    header: &Header,
    access: A,
    layout: Layout,
    mode: AllocMode,
) -> Result<NonNull<u8>> {
    debug_assert!(layout.size() != 0);
    // SAFETY: the header has this cutter.
    let body = unsafe { Body::<C>::around(header) };
    let refusal = match alloc_in_new_block(body, access, layout, mode) {
        Ok(chunk) => return Ok(chunk),
        Err(refusal) => refusal,
    };
    let lacks_room = !matches!(refusal.error, AllocError::WouldGrow | AllocError::TooLarge);
    if !A::IS_SHARED
        && lacks_room
        && C::may_gain_by_trim(body)
        && !mode.contains(AllocMode::TRIMMED)
    {
        // SAFETY: the contract is the same.
        if let Some(result) = unsafe { alloc_after_trim(body, access, layout, mode) } {
            return result;
        }
    }
    let found = access.locked(move || {
        let chunk = C::alloc_last_resort(body, poison::pad(layout).ok()?)?;
        // SAFETY: the chunk is new, and has the padded size.
        Some(unsafe { hand_out(header, chunk, layout) })
    });
    match found {
        Some(chunk) => Ok(chunk),
        None if mode.contains(AllocMode::TENTATIVE) => Err(refusal.error),
        None => Err(access.refuse(header, refusal, layout.size())),
    }
}

/// Tries again after giving back the empty blocks, unless that has made no room.
///
/// # Safety
/// As for `grow`.
#[cold]
#[inline(never)]
unsafe fn alloc_after_trim<C: Cutter, A: Access>(
    body: &Body<C>,
    access: A,
    layout: Layout,
    mode: AllocMode,
) -> Option<Result<NonNull<u8>>> {
    let (header, mut out) = (body.header(), Outgoing::NONE);
    access.locked(|| C::trim(body, &mut out));
    let has_made_room = !out.is_empty();
    // SAFETY: the blocks have just left this context, whose header has this cutter.
    unsafe {
        release(header, access, out);
        if has_made_room {
            return Some(alloc::<C, A>(header, access, layout, mode | AllocMode::TRIMMED));
        }
        // The keeper may be whole again.
        alloc::<C, A>(header, access, layout, AllocMode::NO_GROW | AllocMode::TENTATIVE)
            .ok()
            .map(Ok)
    }
}

#[inline(always)]
fn alloc_in_new_block<C: Cutter, A: Access>(
    body: &Body<C>,
    access: A,
    layout: Layout,
    mode: AllocMode,
) -> core::result::Result<NonNull<u8>, Refusal> {
    let (header, padded, mut out) = (body.header(), poison::pad(layout)?, Outgoing::NONE);
    let need = access.locked(|| {
        if body.blocks().is_frozen() || mode.contains(AllocMode::NO_GROW) {
            return Err(AllocError::WouldGrow.into());
        }
        // A spare block had no room for this chunk, and must not be the reason why it is refused.
        C::retire_spares(body, &mut out);
        body.blocks().clip(C::need(body, padded).ok_or(AllocError::TooLarge)?)
    });
    // SAFETY: the blocks have just left this context.
    unsafe { release(header, access, out) };
    let mut need = need?;
    need.request = need.request.tentative_if(mode.contains(AllocMode::TENTATIVE));
    obtain(header, access, need, |block| {
        poison::close(block.cast(), block.len());
        // SAFETY: the block has been admitted for this need. The chunk is new, and has the padded
        // size.
        unsafe { hand_out(header, C::alloc_in(body, block, padded), layout) }
    })
}

/// Frees a chunk, which under `WIPE` it wipes first.
///
/// # Safety
/// As for `Context::free`.
#[inline(always)]
pub(crate) unsafe fn wipe_and_free<C: Cutter, A: Access>(
    header: &Header,
    access: A,
    ptr: NonNull<u8>,
    layout: Layout,
) {
    /// Apart, so that only a context that wipes saves the registers for it.
    #[cold]
    #[inline(never)]
    unsafe fn both<C: Cutter, A: Access>(
        header: &Header,
        access: A,
        ptr: NonNull<u8>,
        layout: Layout,
    ) {
        // SAFETY: the contract is the same.
        unsafe {
            wipe_from(header, access, ptr, layout, 0);
            free::<C, A>(header, access, ptr, layout);
        }
    }
    // SAFETY: the contract is the same.
    unsafe {
        if access.wipes(header) {
            both::<C, A>(header, access, ptr, layout)
        } else {
            free::<C, A>(header, access, ptr, layout)
        }
    }
}

/// Frees a chunk that needs no wiping, or has been wiped.
///
/// # Safety
/// As for `Context::free`.
#[inline(never)]
pub(crate) unsafe fn free<C: Cutter, A: Access>(
    header: &Header,
    access: A,
    ptr: NonNull<u8>,
    layout: Layout,
) {
    // SAFETY: the header has this cutter.
    let (body, mut out) = (unsafe { Body::<C>::around(header) }, Outgoing::NONE);
    access.locked(|| {
        let front = header.ledger().front_of(ptr);
        let padded = header.ledger().remove(header, ptr, layout);
        if let Some(padded) = padded.filter(|padded| padded.size() != 0) {
            let chunk = body.blocks().recover(ptr);
            // SAFETY: the chunk is this context's, has the padded layout, and is not used again.
            unsafe {
                poison::fill(chunk.add(front), padded.size() - front);
                poison::close(chunk, padded.size());
                if !(owes_fast_path::<A>() && C::free_fast(body, chunk, padded)) {
                    C::free(body, chunk, padded, &mut out);
                }
            }
        }
    });
    // SAFETY: the blocks have just left this context.
    unsafe { release(header, access, out) }
}

/// Gives back the blocks that a list took before memory ran out. They would be kept from every
/// context that shares the limit or the source.
#[inline(always)]
pub(crate) unsafe fn tidy<C: Cutter, A: Access>(header: &Header, access: A) {
    // SAFETY: the header has this cutter.
    let (body, mut out) = (unsafe { Body::<C>::around(header) }, Outgoing::NONE);
    access.locked(|| {
        if !body.blocks().is_frozen() {
            C::tidy(body, &mut out);
        }
    });
    // SAFETY: the blocks have just left this context.
    unsafe { release(header, access, out) }
}

/// Wipes a chunk from the byte `from` on, unless the `checks` feature finds it to be no chunk.
///
/// # Safety
/// As for `Context::free`, but only those bytes are given up.
#[inline(always)]
pub(crate) unsafe fn wipe_from<A: Access>(
    header: &Header,
    access: A,
    ptr: NonNull<u8>,
    layout: Layout,
    from: usize,
) {
    if !cfg!(feature = "checks") || access.locked(|| header.ledger().is_live(header, ptr, layout)) {
        // SAFETY: the bytes are within the chunk, and are given up.
        unsafe { wipe(ptr.add(from), layout.size() - from) };
    }
}
