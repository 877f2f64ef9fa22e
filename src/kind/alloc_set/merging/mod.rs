//! The AllocSet for bounded memory, which merges free neighbours.
//!
//! ```text
//! | Record | sentinel t | chunk t |   free run   | chunk t | chunk t |     unused     |
//!                                                                    ^ cursor
//! ```
//!
//! Each chunk ends in a one-byte tag `t`. With the size that `free` is given, that is enough to
//! find the free runs on both sides, so no chunk has a header. A chunk's *stride* is its size with
//! that byte, rounded up to `GRAIN`.
//!
//! | file | job |
//! |---|---|
//! | this one | cutting, merging and resizing |
//! | `tag`, `run` | the bytes at a boundary, and in a run |
//! | `runs`, `cache` | finding a run, and skipping the merge of a small chunk |
//! | `blocks` | taking blocks, and giving them back |
//! | `survey` | checking all that |

mod blocks;
mod cache;
mod run;
mod runs;
mod survey;
mod tag;

use super::Way;
use crate::base::arith::{self, GRAIN, last_byte};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::base::poison;
use crate::kind::cutter::{Birth, Body, Cutter, rejoin};
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::cursor::Cursor;
use crate::raw::header::Header;
use crate::raw::ops::{Resize, Resized};
use cache::Cache;
use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use run::{Run, SMALLEST};
use runs::Runs;
use tag::Tag;

pub struct Merging;

/// Sizes up to this may be cut inline. Any bound would do: it spares a test for overflow.
const INLINE_MAX: usize = 1024;

/// How many runs of its own bin a request looks at, before it takes a longer one.
const PROBES: usize = 3;

/// Invariants:
///
/// - The payload of the keeper and of each ordinary block is a sentinel, and then used chunks and
///   runs up to its end or up to the cursor. The keeper's may be too short to have anything.
/// - No run touches another run, or the cursor.
/// - Each tag says whether a run is above it.
/// - The cursor's range reaches the end of its block, or else is empty and at the keeper's start.
///   The header's cursor is always so, since chunks cut there would have no tag.
#[repr(C)]
pub struct State {
    way: Way,
    cursor: Cursor,
    /// The payload of the cursor's block, unless that is the keeper.
    current: Cell<Option<NonNull<u8>>>,
    runs: Runs,
}

/// `size` is a layout's.
#[inline(always)]
const fn stride(size: usize) -> usize {
    let stride = arith::round_down(size + GRAIN, GRAIN);
    if stride < SMALLEST { SMALLEST } else { stride }
}

/// A stride that holds a chunk of this layout wherever it starts.
#[inline(always)]
const fn room_for(layout: Layout) -> usize {
    stride(layout.size()) + layout.align().saturating_sub(GRAIN)
}

impl Cutter for Merging {
    type State = State;

    const NAME: &'static str = "AllocSet";

    #[inline]
    unsafe fn init(body: NonNull<Body<Self>>, _: Birth) {
        // SAFETY: the header has been written.
        let header = unsafe { body.cast::<Header>().as_ref() };
        let start = header.blocks().keeper_start();
        // SAFETY: the keeper has room for the state, which is written before it is borrowed. The
        // cursor's range is empty, and the keeper has no chunk.
        unsafe {
            let cursor = Cursor::new(start, start.addr().get());
            let (way, current, runs) = (Way::MERGING, Cell::new(None), Runs::new());
            Body::state_place(body).write(State { way, cursor, current, runs });
            body.as_ref().start_in_keeper();
        }
    }

    #[inline]
    unsafe fn reset(body: &Body<Self>) {
        body.state().current.set(None);
        // SAFETY: no chunk is used again.
        unsafe {
            body.state().runs.clear();
            body.start_in_keeper();
        }
    }

    fn trim(body: &Body<Self>) {
        body.trim();
    }

    /// Under `NO_GROW` there is no cache, since to empty it would be the worst case by far.
    fn follow_no_grow(body: &Body<Self>) {
        if body.blocks().is_frozen(Terms::empty()) {
            body.close_cache();
        } else {
            body.release_empty_blocks();
        }
    }

    #[inline]
    fn alloc(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let (runs, size) = (&body.state().runs, layout.size());
        if layout.align() <= GRAIN {
            if Cache::covers(size)
                && let Some(chunk) = runs.cache().and_then(|cache| cache.pop(size))
            {
                return Ok(chunk);
            }
            // A grown context uses its runs first, which takes about a tenth less memory.
            if last_byte(size) < INLINE_MAX
                && runs.has_no_bins()
                // SAFETY: the argument is a stride.
                && let Some(chunk) = unsafe { body.cut(stride(size)) }
            {
                return Ok(chunk);
            }
        }
        rejoin(body.alloc_slow(layout, terms))
    }

    #[inline]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        let size = layout.size();
        // SAFETY: the chunk was allocated for `size` bytes, and is given up to one of the two.
        unsafe {
            let cache = body.state().runs.cache().filter(|_| Cache::covers(size));
            if !cache.is_some_and(|cache| cache.push(chunk, size)) {
                body.free_slow(chunk, size);
            }
        }
    }

    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let (old, new) = (stride(resize.old.size()), stride(resize.new.size()));
        if old == new {
            return Resized::InPlace;
        }
        // SAFETY: the chunk is live, and has the stride `old`.
        unsafe {
            let tag = Tag::below(chunk.add(old));
            if tag == Tag::OWN {
                body.resize_own(chunk, resize)
            } else if new < old {
                resize.close_tail(chunk);
                body.shorten(chunk, old, new);
                body.shed_room();
                Resized::At(chunk)
            } else {
                Resized::in_place_if(body.lengthen(chunk, old, new, tag))
            }
        }
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        body.survey(audit)
    }
}

impl Body<Merging> {
    /// Cuts a chunk at the cursor.
    ///
    /// # Safety
    /// `stride` is a multiple of `GRAIN`, and at least `SMALLEST`.
    #[inline(always)]
    unsafe fn cut(&self, stride: usize) -> Option<NonNull<u8>> {
        let chunk = self.state().cursor.cut(stride)?;
        // SAFETY: the chunk was just cut with this stride, and the cursor is above it.
        unsafe { Tag::USED.put_below(chunk.add(stride)) };
        Some(chunk)
    }

    #[inline(never)]
    fn alloc_slow(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if layout.size() == 0 {
            return Ok(arith::dangling(layout.align()));
        }
        self.take(layout, PROBES).map_or_else(|| self.refill(layout, terms), Ok)
    }

    /// Takes a chunk from the start of a run, or else from the cursor.
    #[inline]
    fn take(&self, layout: Layout, probes: usize) -> Option<NonNull<u8>> {
        let (runs, len) = (&self.state().runs, room_for(layout));
        let chunk = match runs.find(len, probes) {
            // SAFETY: the run is the context's and has `len` bytes, and what is below it is used.
            Some(run) => unsafe {
                let chunk = run.start();
                runs.remove(run);
                Tag::below(chunk).with_run_above(false).put_below(chunk);
                self.end_chunk(chunk.add(len), run.len() - len);
                chunk
            },
            // SAFETY: `room_for` gives a stride.
            None => unsafe { self.cut(len) }?,
        };
        // SAFETY: the chunk is new, and has the room for this layout.
        Some(if layout.align() > GRAIN { unsafe { self.align(chunk, layout) } } else { chunk })
    }

    /// Ends a chunk that has been given part of a run, and makes a run of the `rest`.
    ///
    /// # Safety
    /// A used chunk ends at `end`. The `rest` bytes from there were the top of a run, which has left
    /// its list.
    #[inline(always)]
    unsafe fn end_chunk(&self, end: NonNull<u8>, rest: usize) {
        // SAFETY: the rest is unused, and what is above it touched the old run, so is no run.
        unsafe {
            Tag::USED.with_run_above(rest != 0).put_below(end);
            if rest != 0 {
                self.state().runs.add(end, rest);
            }
        }
    }

    /// Frees both ends of a chunk, so that what is left has `layout`.
    ///
    /// # Safety
    /// `outer` is a new chunk whose stride is the `room_for` the layout, and has no block of its own.
    #[cold]
    #[inline(never)]
    unsafe fn align(&self, outer: NonNull<u8>, layout: Layout) -> NonNull<u8> {
        let skip = arith::padding(outer.addr().get(), layout.align());
        let (whole, kept) = (room_for(layout), skip + stride(layout.size()));
        // SAFETY: the skip is at most the room's surplus. A new tag makes a used chunk of it.
        unsafe {
            if kept < whole {
                self.shorten(outer, whole, kept);
            }
            if skip != 0 {
                Tag::USED.put_below(outer.add(skip));
                self.merge(outer, skip);
            }
            outer.add(skip)
        }
    }

    /// # Safety
    /// As for `Cutter::free`, with the layout's size.
    #[inline(never)]
    unsafe fn free_slow(&self, chunk: NonNull<u8>, size: usize) {
        if size != 0 {
            // SAFETY: the chunk has the stride for its size, and is given up.
            unsafe { self.merge(chunk, stride(size)) };
            self.size_cache();
            self.shed_room();
        }
    }

    /// Frees a chunk, and merges it with what is free on both sides.
    ///
    /// # Safety
    /// `chunk` is a used chunk of this context with this `stride`, and is not used again.
    #[inline]
    unsafe fn merge(&self, chunk: NonNull<u8>, stride: usize) {
        let State { cursor, runs, .. } = self.state();
        // SAFETY: each tag says what is beside the chunk, and a run that has left its list is unused.
        unsafe {
            let (mut start, mut len, end) = (chunk, stride, chunk.add(stride));
            let tag = Tag::below(end);
            if tag == Tag::OWN {
                return self.blocks().free_own(chunk, stride);
            }
            if Tag::below(start).ends_run() {
                let below = Run::ending_at(start);
                runs.remove(below);
                (start, len) = (below.start(), len + below.len());
            }
            if end == cursor.at() {
                Tag::below(start).with_run_above(false).put_below(start);
                return cursor.aim(start, cursor.end());
            }
            if tag.is_below_run() {
                let above = Run::starting_at(end);
                runs.remove(above);
                len += above.len();
            }
            self.settle(start, len);
        }
    }

    /// Frees the top of a chunk.
    ///
    /// # Safety
    /// `chunk` is a used chunk with the stride `old`, and has no block of its own. `new` is a smaller
    /// multiple of `GRAIN`, and not zero. Nothing uses the last byte of `new`, or any past it.
    #[inline]
    unsafe fn shorten(&self, chunk: NonNull<u8>, old: usize, new: usize) {
        debug_assert!(0 < new && new < old);
        // SAFETY: a new tag makes two used chunks of it, and the upper one keeps the old tag.
        unsafe {
            Tag::USED.put_below(chunk.add(new));
            self.merge(chunk.add(new), old - new);
        }
    }

    /// Grows a chunk into the cursor or the run above it, and says whether there was room.
    ///
    /// # Safety
    /// `chunk` is a used chunk with the stride `old` and the tag `tag`, and has no block of its own.
    /// `new` is a larger stride.
    #[inline(always)]
    unsafe fn lengthen(&self, chunk: NonNull<u8>, old: usize, new: usize, tag: Tag) -> bool {
        let State { cursor, runs, .. } = self.state();
        // SAFETY: the tag says whether a run is above, and the chunk ends within the room it gets.
        unsafe {
            let rest = if cursor.recut(chunk, old, new) {
                0
            } else if tag.is_below_run()
                && let above = Run::starting_at(chunk.add(old))
                && let Some(rest) = (old + above.len()).checked_sub(new)
            {
                runs.remove(above);
                rest
            } else {
                return false;
            };
            self.end_chunk(chunk.add(new), rest);
        }
        true
    }

    /// # Safety
    /// As for `Cutter::resize`, and the chunk has a block of its own.
    #[inline(always)]
    unsafe fn resize_own(&self, chunk: NonNull<u8>, resize: Resize) -> Resized {
        if !resize.insist && !self.is_large(resize.new) {
            return Resized::No;
        }
        let (old, new) = (stride(resize.old.size()), stride(resize.new.size()));
        // The source may copy the whole block.
        poison::open_tail(chunk, resize.old.size(), old);
        // SAFETY: the block was allocated for the stride `old`. Whichever stride the chunk has
        // afterwards ends in its tag.
        unsafe {
            let resized = self.blocks().resize_own(chunk, old, new, resize.insist);
            Tag::OWN.put_below(resized.map_or(chunk.add(old), |resized| resized.add(new)));
            resized.map_or(Resized::No, Resized::At)
        }
    }

    /// Keeps the cache from pinning memory that is otherwise free. What is cached, and the runs,
    /// may together take the keeper and three quarters of the other blocks.
    #[inline(always)]
    fn size_cache(&self) {
        let (blocks, runs) = (self.blocks(), &self.state().runs);
        if let (Some(cache), Some(spare)) = (runs.cache(), runs.spare())
            && !blocks.is_frozen(Terms::empty())
            && !cache.limit_to((blocks.held() - blocks.grown() / 4).saturating_sub(spare))
        {
            self.close_cache();
        }
    }

    /// Empties the cache, and has it take no chunk until `size_cache` finds room.
    #[inline]
    fn close_cache(&self) {
        self.flush_cache();
        if let Some(cache) = self.state().runs.cache() {
            cache.limit_to(0);
        }
    }

    /// Merges every cached chunk.
    #[inline(never)]
    fn flush_cache(&self) {
        let runs = &self.state().runs;
        if runs.cache().is_none_or(|cache| cache.len() == 0) {
            return;
        }
        for size in (0..cache::LISTS).map(|list| list * GRAIN) {
            while let Some(chunk) = runs.cache().and_then(|cache| cache.pop(size)) {
                // SAFETY: a cached chunk is a used one with this stride, which nobody has.
                unsafe { self.merge(chunk, stride(size)) };
            }
        }
    }
}
