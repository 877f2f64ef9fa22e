//! Bump, for chunks that are freed together.
//!
//! ```text
//! | Block | chunk | chunk | chunk |      free      |
//!                                 ^ cursor
//! ```
//!
//! A chunk costs its size rounded up to `GRAIN`. There is no state beyond the header's cursor.

use super::{Cutter, Kind, Ops, Resized, Tag, rejoin};
use crate::Context;
use crate::base::arith::{GRAIN, SMALL_MAX, round_up};
use crate::base::error::AllocError;
use crate::base::error::Result;
use crate::header::{dangling, padded_size};
use core::{alloc::Layout, ptr::NonNull};

/// The kind for chunks that are freed together: a request, a frame, a parse.
///
/// It is the fastest and the smallest. `free` takes back only the newest chunk, or one so large
/// that it has a block of its own. The rest waits for the reset.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Bump;

impl Kind for Bump {}

impl Cutter for Bump {
    type State = ();
    type Shape = ();

    const NAME: &'static str = "Bump";
    const OPS: Option<&'static Ops> = Some(&Ops::of::<Self>());

    #[inline(always)]
    fn shape(_: Layout) -> Result<(Tag, ())> {
        Ok((Tag::Bump, ()))
    }

    #[inline(always)]
    unsafe fn init(_: NonNull<Context<Self>>, (): ()) {}

    #[inline(always)]
    unsafe fn reset(_: &Context<Self>) {}

    #[inline]
    fn alloc(context: &Context<Self>, layout: Layout, no_grow: bool) -> Result<NonNull<u8>> {
        let size = round_up(layout.size(), GRAIN);
        if layout.align() <= GRAIN
            && size <= SMALL_MAX
            && let Some(chunk) = context.header.cut(size)
        {
            return Ok(chunk);
        }
        rejoin(context.alloc_slow(layout, no_grow))
    }

    #[inline]
    unsafe fn free(context: &Context<Self>, chunk: NonNull<u8>, layout: Layout) {
        let header = &context.header;
        // SAFETY: the caller's promise.
        let taken = unsafe { header.uncut(chunk, round_up(layout.size(), GRAIN)) };
        if !taken && header.is_large(layout) && layout.size() != 0 && !header.in_keeper(chunk) {
            // SAFETY: a large chunk outside the keeper has a block of its own.
            unsafe { header.free_own(chunk, layout.size()) };
        }
    }

    #[inline]
    unsafe fn resize(
        context: &Context<Self>,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Resized {
        let header = &context.header;
        if let Some(resized) =
            Resized::if_large(header, chunk, header.is_large(old), header.is_large(new))
        {
            return resized;
        }
        let (old, new) = (round_up(old.size(), GRAIN), round_up(new.size(), GRAIN));
        // SAFETY: the caller's promise.
        Resized::in_place_if(unsafe { header.recut(chunk, old, new) } || new <= old)
    }
}

impl Context<Bump> {
    #[inline(never)]
    fn alloc_slow(&self, layout: Layout, no_grow: bool) -> Result<NonNull<u8>> {
        let header = &self.header;
        if layout.size() == 0 {
            return Ok(dangling(layout.align()));
        }
        let (size, large) = (round_up(layout.size(), GRAIN), header.is_large(layout));
        if (!large || header.in_keeper(header.cursor.get()))
            && let Some(chunk) = header.cut_aligned(size, layout.align())
        {
            return Ok(chunk);
        }
        if large {
            return header.alloc_own(size, layout.align().max(GRAIN), no_grow);
        }
        header.may_grow(no_grow).map_err(|error| header.refuse(error))?;
        self.grow_and_cut(layout)
    }

    #[cold]
    fn grow_and_cut(&self, layout: Layout) -> Result<NonNull<u8>> {
        let (header, size) = (&self.header, round_up(layout.size(), GRAIN));
        let block = header.grow(round_up(padded_size(layout), GRAIN), true)?;
        // SAFETY: the block is new.
        unsafe { header.aim(block.payload(), block.end()) };
        header.cut_aligned(size, layout.align()).ok_or(AllocError::OutOfMemory)
    }
}
