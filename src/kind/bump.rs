//! Bump, for chunks that are freed together.
//!
//! ```text
//! | Block | chunk | chunk | chunk |      free      |
//!                                 ^ cursor
//! ```
//!
//! A chunk costs its size rounded up to `GRAIN`.

use super::cutter::{Birth, Body, Cutter};
use crate::base::arith::{
    GRAIN, SMALL_MAX, dangling, end_of, is_within, padded_size, round_down, round_up,
};
use crate::base::error::{AllocError, Result};
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::header::Header;
use crate::raw::ops::{Resize, Resized};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

/// The kind for chunks that are freed together: a request, a frame, a parse.
///
/// It is the fastest and the smallest. `free` takes back only the newest chunk, or one so large
/// that it has a block of its own. The rest waits for the reset.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Bump;

pub(crate) struct State {
    /// The bytes of the keeper's payload and of the other `payloads` that are neither in a live
    /// chunk nor at the cursor. It lets `trim` see that nothing is live, at no cost to `alloc`.
    lost: Cell<usize>,
    /// Where the cursor would be in the block that it left last, or zero. A list that has outgrown that
    /// block and is then freed would otherwise cost all the rest of it.
    ///
    /// Invariant: unless it is zero, the cursor is in the newest ordinary block, and this is within the
    /// `previous_payload` or at its end. From there to that end, the bytes are among the `lost`.
    behind: Cell<usize>,
}

impl Cutter for Bump {
    type State = State;

    const NAME: &'static str = "Bump";
    const IN_SHORTCUT: bool = true;
    const ALWAYS_SHRINKS: bool = true;

    #[inline(always)]
    unsafe fn init(body: NonNull<Body<Self>>, _: Birth) {
        // SAFETY: the keeper has room for the state.
        unsafe {
            Body::state_place(body).write(State { lost: Cell::new(0), behind: Cell::new(0) })
        };
        #[cfg(target_pointer_width = "64")]
        // SAFETY: the body is whole now, and a chunk that suits the ordinary blocks is not large.
        unsafe {
            let header = body.as_ref().header();
            header.set_plain(header.blocks().growth().suitable() + 1);
        }
    }

    #[inline(always)]
    unsafe fn reset(body: &Body<Self>) {
        body.state().lost.set(0);
        body.state().behind.set(0);
    }

    /// A Bump does not know which blocks its live chunks are in. So it gives back all of them if
    /// there is no such chunk, and otherwise what is left at the cursor.
    fn trim(body: &Body<Self>) {
        let (blocks, cursor) = (body.blocks(), body.cursor());
        // SAFETY: each iterator is used up before anything is released.
        let payloads = || unsafe { blocks.payloads() };
        let all = payloads().chain([blocks.keeper_payload()]);
        let capacity: usize = all.map(|payload| round_down(payload.len(), GRAIN)).sum();
        if body.state().lost.get() + cursor.room() == capacity {
            // SAFETY: no chunk is live in any payload, and the cursor has left them all.
            unsafe {
                body.header().rewind();
                Self::reset(body);
                blocks.release_payloads(|_| true);
            }
        } else if let Some(current) = payloads().find(|&payload| end_of(payload) == cursor.end()) {
            // SAFETY: the cursor is only ever in the keeper or an ordinary block, which is unused
            // from there on.
            unsafe {
                if cursor.at() == current.cast() {
                    body.step_back();
                    blocks.release(current.cast());
                } else {
                    cursor.aim(cursor.at(), blocks.truncate(current, cursor.at().addr().get()));
                }
            }
        }
    }

    /// Nothing here is kept back by `NO_GROW`.
    fn follow_no_grow(_: &Body<Self>) {}

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        cut_small(body.header(), layout)
    }

    #[inline(never)]
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let (blocks, cursor) = (body.blocks(), body.cursor());
        if layout.size() == 0 {
            return Ok(dangling(layout.align()));
        }
        let large = blocks.growth().is_large(layout);
        if (!large || blocks.in_keeper(cursor.at()))
            && let Some(chunk) = body.cut(layout)
        {
            return Ok(chunk);
        }
        if large {
            return blocks.alloc_own(layout, terms);
        }
        blocks.may_grow(terms)?;
        let least = round_up(padded_size(layout), GRAIN);
        let usual = blocks.next_block(least).max(body.header().first_step());
        let payload = blocks.grow_by(least, usual, terms)?;
        let is_parked = cursor.end() == blocks.keeper_start().addr().get();
        body.state().behind.set(if is_parked { 0 } else { cursor.at().addr().get() });
        // SAFETY: the block is new, and the cursor leaves what it had.
        unsafe {
            body.lose(cursor.room());
            cursor.aim(payload.cast(), end_of(payload));
        }
        body.cut(layout).ok_or(AllocError::OutOfMemory)
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the chunk is given up.
        unsafe { uncut(body.header(), chunk, layout) }
    }

    #[inline(never)]
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        let blocks = body.blocks();
        if blocks.growth().is_large(layout) && layout.size() != 0 && !blocks.in_keeper(chunk) {
            // SAFETY: a large chunk outside the keeper has a block of its own.
            unsafe { blocks.free_own(chunk, layout.size()) };
        } else {
            let (start, size) = (chunk.addr().get(), round_up(layout.size(), GRAIN));
            // SAFETY: any other chunk is in a payload, and is given up.
            unsafe { body.lose(size) };
            body.state()
                .behind
                .update(|behind| if start + size == behind { start } else { behind });
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let blocks = body.blocks();
        let [was, will_be] =
            [resize.old, resize.new].map(|layout| blocks.growth().is_large(layout));
        let (old, new) = (round_up(resize.old.size(), GRAIN), round_up(resize.new.size(), GRAIN));
        match Resized::if_large(body.header(), chunk, was, will_be) {
            Some(Resized::No) if resize.insist => {
                // SAFETY: a large chunk outside the keeper has a block of its own, and it is shrinking.
                Resized::At(unsafe { blocks.adopt_own(chunk, old, new) })
            }
            Some(resized) => resized,
            // SAFETY: the chunk is live, and takes its size rounded up to `GRAIN`.
            None if unsafe { body.cursor().recut(chunk, old, new) } => Resized::InPlace,
            None if new > old => Resized::No,
            None => {
                // SAFETY: the chunk gives these bytes up.
                unsafe { body.lose(old - new) };
                Resized::InPlace
            }
        }
    }

    fn survey(body: &Body<Self>, _: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        Ok(body.cursor().room())
    }
}

/// Cuts a small chunk at a header's cursor. It finds no room in a kind that marks its chunks.
#[inline(always)]
pub(super) fn cut_small(header: &Header, layout: Layout) -> Option<NonNull<u8>> {
    let size = round_up(layout.size(), GRAIN);
    #[cfg(target_pointer_width = "64")]
    let fits = size <= SMALL_MAX || size < header.plain();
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
        self.state().lost.update(|lost| lost + bytes);
    }

    /// Moves the cursor back to the block that it left last, or else leaves it with no room.
    ///
    /// # Safety
    /// Its own block has no chunk, and is released next.
    unsafe fn step_back(&self) {
        let (blocks, State { lost, behind }) = (self.blocks(), self.state());
        let (at, payload) = (behind.take(), blocks.previous_payload());
        if !is_within(at, payload.addr().get(), payload.len()) {
            return self.header().park_cursor();
        }
        // SAFETY: the payload is unused from `at` on.
        unsafe {
            self.cursor().aim(payload.cast().add(at - payload.addr().get()), end_of(payload))
        };
        lost.update(|lost| lost - self.cursor().room());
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
