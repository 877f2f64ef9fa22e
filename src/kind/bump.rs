//! Bump, for chunks that are freed together.
//!
//! ```text
//! | record | chunk | chunk | chunk |      free      |
//!                                  ^ cursor
//! ```
//!
//! A chunk costs its size rounded up to `GRAIN`.

use super::cutter::{Body, Cutter, InitArgs, Resize, Resized};
use super::dispatch::Dispatch;
use super::merging::Merging;
use crate::base::arith::{GRAIN, SMALL_MAX, padded_size, round_up};
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::{Block, Lifted, Need, Outgoing, RECORD};
use crate::raw::cursor::Cursor;
use crate::raw::header::Header;
use crate::raw::source_ref::Grant;
use core::{alloc::Layout, ptr::NonNull};

/// The kind for chunks that are freed together: a request, a frame, a parse.
///
/// It is the fastest and the smallest. `free` takes back only the newest chunk, or one so large
/// that it has a block of its own. The rest waits for the reset. A shared context is never reset,
/// so one of this kind cuts its chunks as an [`AllocSet`](crate::AllocSet) does.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Bump;

impl Dispatch for Bump {
    const NAME: &'static str = "Bump";

    type Bounded = Self;
    type Ample = Self;
    type Shared = Merging;
}

/// The spare bytes are *lost*: those of the keeper's payload and of the pooled blocks' that are neither in
/// a live chunk nor at the cursor, and any abandoned blocks. They let `trim` see that nothing is live, at
/// no cost to `alloc`.
pub(crate) struct State {
    /// The unused end of the block that the cursor left last, which counts as lost. A list that has
    /// outgrown that block and then fails would otherwise cost all the rest of it.
    behind: Cursor,
}

impl Cutter for Bump {
    type State = State;

    const IS_INLINED_FOR_ANY: bool = true;

    #[inline(always)]
    unsafe fn init(body: NonNull<Body<Self>>, _: InitArgs) {
        // SAFETY: the body starts with its header, and the keeper has room for the state.
        unsafe {
            let start = body.cast::<Header>().as_ref().blocks().keeper_start();
            let behind = Cursor::new(start, start.addr().get());
            Body::state_place(body).write(State { behind });
        }
        #[cfg(target_pointer_width = "64")]
        // SAFETY: the body is whole now, and a chunk that suits the ordinary blocks is not large.
        unsafe {
            let header = body.as_ref().header();
            header.set_inline_cut_limit(header.blocks().growth().suitable() + 1);
        }
    }

    #[inline(always)]
    unsafe fn reset(body: &Body<Self>) {
        // SAFETY: no chunk is used again.
        unsafe { body.header().rewind() };
        body.blocks().set_spare(0);
        body.forget_behind();
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        cut_small(body.header(), layout)
    }

    #[inline(always)]
    fn alloc_held(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        let blocks = body.blocks();
        if blocks.growth().is_large(layout) && !blocks.in_keeper(body.cursor().at()) {
            return None;
        }
        body.cut(layout)
    }

    #[inline(always)]
    fn need(body: &Body<Self>, layout: Layout) -> Option<Need> {
        let (growth, held) = (body.blocks().growth(), body.blocks().held());
        if growth.is_large(layout) {
            return Body::<Self>::need_own(layout);
        }
        let len = round_up(padded_size(layout), GRAIN);
        let usual = growth.next_block(held, len + RECORD);
        // SAFETY: both sizes are within the growth's bounds.
        unsafe { Need::ordinary(len, usual, growth.while_filling(held)) }
    }

    #[inline(always)]
    unsafe fn alloc_in(body: &Body<Self>, block: Grant, layout: Layout) -> NonNull<u8> {
        // SAFETY: `need` made the same choice. An ordinary payload is unused and has room for the
        // chunk at its alignment, and the cursor leaves what it had.
        unsafe {
            if body.blocks().growth().is_large(layout) {
                return body.alloc_in_own(block, layout);
            }
            let payload = body.blocks().link_ordinary(block);
            body.lose(body.cursor().room());
            body.state().behind.aim(body.cursor().at(), body.cursor().end());
            body.cursor().aim(payload.start(), payload.end().addr().get());
            body.cut(layout).unwrap_unchecked()
        }
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the chunk is given up.
        unsafe { uncut(body.header(), chunk, layout) }
    }

    #[inline(always)]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout, out: &mut Outgoing) {
        let (blocks, len) = (body.blocks(), round_up(layout.size(), GRAIN));
        // SAFETY: the chunk is given up. A large one outside the keeper has a block of its own, and
        // any other is in a payload.
        unsafe {
            if blocks.growth().is_large(layout) && !blocks.in_keeper(chunk) {
                blocks.free_own(chunk, len, out);
            } else if !uncut(body.header(), chunk, layout) {
                body.lose(len);
                body.state().behind.uncut(chunk, len);
            }
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let (blocks, (old, new)) = (body.blocks(), resize.rounded());
        let [was_large, will_be_large] =
            [resize.old, resize.new].map(|layout| blocks.growth().is_large(layout));
        if (was_large || will_be_large) && !blocks.in_keeper(chunk) {
            if !was_large || !(will_be_large || resize.must_shrink_in_place) {
                return Resized::No;
            }
            // SAFETY: a large chunk outside the keeper has a block of its own.
            let lifted = unsafe { blocks.lift_own(chunk, old, new) };
            return Resized::WithBlock(Lifted { is_to_be_adopted: !will_be_large, ..lifted });
        }
        // SAFETY: the chunk is live, and takes its size rounded up to `GRAIN`.
        if !unsafe { body.cursor().recut(chunk, old, new) } {
            let Some(given_up) = old.checked_sub(new) else { return Resized::No };
            // SAFETY: the chunk gives these bytes up.
            unsafe { body.lose(given_up) };
        }
        resize.close_tail(chunk);
        Resized::At(chunk)
    }

    /// A Bump does not know which blocks its live chunks are in. So it gives back all of them if
    /// there is no such chunk, and otherwise only the cursor's, if that is unused.
    fn trim(body: &Body<Self>, out: &mut Outgoing) {
        let (blocks, cursor) = (body.blocks(), body.cursor());
        // SAFETY: the iterator is used up before any block leaves.
        let pooled = unsafe { blocks.iter() }.filter(|block| block.is_pooled());
        let capacity = pooled.map(|block| block.payload().len()).sum::<usize>();
        let lost = blocks.spare() - blocks.abandoned();
        let is_idle = lost + cursor.room() == capacity + blocks.keeper_payload().len();
        let at = cursor.at();
        let holds_cursor = |block: Block| !block.is_own() && block.payload().start() == at;
        // SAFETY: no chunk is live in such a block, and the cursor leaves it.
        unsafe {
            blocks.retire_where(out, |block| {
                if holds_cursor(block) {
                    body.step_back();
                }
                holds_cursor(block) || is_idle && block.is_pooled()
            });
            if is_idle {
                <Self as Cutter>::reset(body);
                blocks.set_spare(blocks.abandoned());
            }
        }
    }

    fn tidy(body: &Body<Self>, out: &mut Outgoing) {
        <Self as Cutter>::trim(body, out);
    }

    fn survey(body: &Body<Self>, _: &mut Audit<'_>) -> Result<usize, Fault> {
        // Lost bytes are on no list, so there is nothing to count them from.
        Ok(body.blocks().spare().saturating_sub(body.blocks().abandoned()))
    }
}

/// Cuts a small chunk at a header's cursor. It finds no room in a Slab.
#[inline(always)]
pub(super) fn cut_small(header: &Header, layout: Layout) -> Option<NonNull<u8>> {
    let size = round_up(layout.size(), GRAIN);
    #[cfg(target_pointer_width = "64")]
    let fits = size <= SMALL_MAX || size < header.inline_cut_limit();
    #[cfg(not(target_pointer_width = "64"))]
    let fits = size <= SMALL_MAX;
    // SAFETY: this is a layout's size, rounded up.
    if layout.align() <= GRAIN && fits { unsafe { header.cursor().cut_stride(size) } } else { None }
}

/// Takes back the newest chunk at a header's cursor, and says whether it was that.
///
/// # Safety
/// As for `Cutter::free`, if the result is `true`.
#[inline(always)]
pub(super) unsafe fn uncut(header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
    // SAFETY: the chunk is given up. One that takes more than this does not end at the cursor.
    unsafe { header.cursor().uncut(chunk, round_up(layout.size(), GRAIN)) }
}

impl Body<Bump> {
    /// # Safety
    /// This many bytes of a payload have just left a chunk or the cursor, and are not used again.
    #[inline(always)]
    unsafe fn lose(&self, bytes: usize) {
        self.blocks().add_spare(bytes);
    }

    #[inline(always)]
    fn forget_behind(&self) {
        let start = self.blocks().keeper_start();
        // SAFETY: the range is empty, and the keeper's payload starts aligned.
        unsafe { self.state().behind.aim(start, start.addr().get()) }
    }

    /// Moves the cursor to the end of the block that it left last. What it had is the caller's.
    fn step_back(&self) {
        let behind = &self.state().behind;
        // SAFETY: the range is unused. A block goes back only with the cursor in it, or with all
        // the others, and either forgets this range.
        unsafe { self.cursor().aim(behind.at(), behind.end()) };
        self.blocks().take_spare(behind.room());
        self.forget_behind();
    }

    #[inline]
    fn cut(&self, layout: Layout) -> Option<NonNull<u8>> {
        let at = self.cursor().at();
        let chunk = self.cursor().cut_aligned(layout.size(), layout.align())?;
        // SAFETY: the cursor has skipped these bytes.
        unsafe { self.lose(chunk.addr().get() - at.addr().get()) };
        Some(chunk)
    }
}
