//! Bump, for chunks that are freed together.
//!
//! ```text
//! | Block | chunk | chunk | chunk |      free      |
//!                                 ^ cursor
//! ```
//!
//! A chunk costs its size rounded up to `GRAIN`. There is no state beyond the header's cursor.

use super::cutter::{Body, Cutter, rejoin};
use crate::base::arith::{GRAIN, SMALL_MAX, dangling, end_of, padded_size, round_up};
use crate::base::error::{AllocError, Result};
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::ops::Resized;
use core::{alloc::Layout, ptr::NonNull};

/// The kind for chunks that are freed together: a request, a frame, a parse.
///
/// It is the fastest and the smallest. `free` takes back only the newest chunk, or one so large
/// that it has a block of its own. The rest waits for the reset.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Bump;

impl Cutter for Bump {
    type State = ();

    const NAME: &'static str = "Bump";

    #[inline(always)]
    unsafe fn reset(_: &Body<Self>) {}

    #[inline]
    fn alloc(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let size = round_up(layout.size(), GRAIN);
        if layout.align() <= GRAIN
            && size <= SMALL_MAX
            && let Some(chunk) = body.cursor().cut(size)
        {
            return Ok(chunk);
        }
        rejoin(body.alloc_slow(layout, terms))
    }

    #[inline]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        let blocks = body.blocks();
        // SAFETY: the chunk is given up, and takes its size rounded up to `GRAIN`.
        let taken = unsafe { body.cursor().uncut(chunk, round_up(layout.size(), GRAIN)) };
        if !taken
            && blocks.growth().is_large(layout)
            && layout.size() != 0
            && !blocks.in_keeper(chunk)
        {
            // SAFETY: a large chunk outside the keeper has a block of its own.
            unsafe { blocks.free_own(chunk, layout.size()) };
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, old: Layout, new: Layout) -> Resized {
        let [was, will_be] = [old, new].map(|layout| body.blocks().growth().is_large(layout));
        if let Some(resized) = Resized::if_large(body.header(), chunk, was, will_be) {
            return resized;
        }
        let (old, new) = (round_up(old.size(), GRAIN), round_up(new.size(), GRAIN));
        // SAFETY: the chunk is live, and takes its size rounded up to `GRAIN`.
        Resized::in_place_if(unsafe { body.cursor().recut(chunk, old, new) } || new <= old)
    }

    fn survey(body: &Body<Self>, _: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        Ok(body.cursor().room())
    }
}

impl Body<Bump> {
    #[inline(never)]
    fn alloc_slow(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let (blocks, cursor) = (self.blocks(), self.cursor());
        if layout.size() == 0 {
            return Ok(dangling(layout.align()));
        }
        let large = blocks.growth().is_large(layout);
        if (!large || blocks.in_keeper(cursor.at()))
            && let Some(chunk) = cursor.cut_aligned(layout.size(), layout.align())
        {
            return Ok(chunk);
        }
        if large {
            return blocks.alloc_own(layout, terms);
        }
        let payload = blocks.grow(round_up(padded_size(layout), GRAIN), terms)?;
        // SAFETY: the block is new.
        unsafe { cursor.aim(payload.cast(), end_of(payload)) };
        cursor.cut_aligned(layout.size(), layout.align()).ok_or(AllocError::OutOfMemory)
    }
}
