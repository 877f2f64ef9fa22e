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
//! | `caching`, `gate` | sizing and emptying the cache, and reaching it with one test |
//! | `blocks` | taking blocks, and giving them back |
//! | `survey` | checking all that |

mod blocks;
mod cache;
mod caching;
pub(in crate::kind) mod gate;
mod run;
mod runs;
mod survey;
mod tag;

use super::way::Way;
use crate::base::arith::{self, GRAIN, last_byte};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::base::{bytes, poison};
use crate::kind::cutter::{Birth, Body, Cutter};
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::cursor::Cursor;
#[cfg(target_pointer_width = "64")]
use crate::raw::header::Header;
use crate::raw::ops::{Resize, Resized};
use cache::Cache;
use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use gate::GATED;
use run::{Run, SMALLEST};
use runs::{Lists, Runs};
use tag::Tag;

pub struct Merging;

/// Sizes up to this may be cut inline. Any bound would do: it spares a test for overflow.
const INLINE_MAX: usize = 1024;

/// How many runs of its own bin a request looks at, before it takes a longer one.
const PROBES: usize = 4;

/// Invariants:
///
/// - The payload of the keeper and of each ordinary block is a sentinel, and then used chunks and
///   runs up to its end or up to the cursor. The keeper's may be too short to have anything.
/// - No run touches another run, or the cursor.
/// - Each tag says whether a run is above it.
/// - The cursor's range reaches the end of its block, or else is empty and at the keeper's start.
/// - `cache` is among the keeper's reserved bytes, or else is the table's if there is one.
/// - Where it is `GATED`, the header's `listed` is zero unless there is a cache.
#[repr(C)]
pub struct State {
    way: Way,
    /// The payload of the cursor's block, unless that is the keeper.
    current: Cell<Option<NonNull<u8>>>,
    /// The bytes of all the runs.
    spare: Cell<usize>,
    cache: Cell<Option<NonNull<Cache>>>,
    /// On 64 bits the inlined paths cut at the header's cursor whatever the kind, and those chunks
    /// would have no tag. So that one stays empty. Smaller targets test the kind, and use it.
    #[cfg(target_pointer_width = "64")]
    cursor: Cursor,
    runs: Runs,
}

/// `size` is a layout's.
#[inline(always)]
const fn stride(size: usize) -> usize {
    let stride = arith::round_down(size + GRAIN, GRAIN);
    if SMALLEST > GRAIN && stride < SMALLEST { SMALLEST } else { stride }
}

/// A stride that holds a chunk of this layout wherever it starts.
#[inline(always)]
const fn room_for(layout: Layout) -> usize {
    stride(layout.size()) + layout.align().saturating_sub(GRAIN)
}

impl Cutter for Merging {
    type State = State;

    const NAME: &'static str = "AllocSet";
    /// Below 64 bits this is the only way, so `AllocSet` inlines its fast paths and its slow ones
    /// are `AllocSet`'s own.
    const IN_SHORTCUT: bool = cfg!(not(target_pointer_width = "64"));

    /// A shared context has a cache even while it is young, since each of its calls also pays for a
    /// lock.
    const SHARED_EXTRA: usize = arith::round_up(size_of::<Cache>(), GRAIN);

    #[inline]
    unsafe fn init(body: NonNull<Body<Self>>, _: Birth) {
        let state = Body::state_place(body);
        // SAFETY: the keeper has room for the state, which is written before it is borrowed. Zeros
        // make every field but these two. The cursor's range is empty, and the keeper has no chunk.
        unsafe {
            bytes::zero_words(state.cast(), size_of::<State>());
            (&raw mut (*state).way).write(Way::MERGING);
            #[cfg(target_pointer_width = "64")]
            {
                let start = body.cast::<Header>().as_ref().blocks().keeper_start();
                (&raw mut (*state).cursor).write(Cursor::new(start, start.addr().get()));
            }
            body.as_ref().start_in_keeper();
        }
    }

    #[inline]
    unsafe fn reset(body: &Body<Self>) {
        body.state().current.set(None);
        body.state().spare.set(0);
        body.lose_cache();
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

    unsafe fn take_extra(body: &Body<Self>, extra: NonNull<u8>) {
        // A large keeper has its table already, and a cache with that.
        if body.cache().is_none() {
            // SAFETY: the room is unused and lasts as long as the keeper. Zeros make an empty cache.
            unsafe {
                extra.cast::<Cache>().write_bytes(0, 1);
                body.use_cache(extra.cast());
            }
        }
    }

    /// The longest call is one that empties the cache.
    fn keep_calls_short(body: &Body<Self>) {
        if let Some(cache) = body.cache().filter(|cache| !cache.is_tight()) {
            cache.tighten();
        }
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        let cached = match body.cache() {
            _ if GATED => gate::alloc(body.header(), layout),
            Some(cache) if Cache::covers(layout) => cache.pop(layout.size()),
            _ => None,
        };
        cached.or_else(|| body.cut_small(layout))
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        if GATED {
            // SAFETY: the contract is the same.
            return unsafe { gate::free(body.header(), chunk, layout) };
        }
        let cache = body.cache().filter(|_| Cache::covers(layout));
        // SAFETY: the chunk was allocated for this size, and is given up.
        cache.is_some_and(|cache| unsafe { cache.push(chunk, layout.size()) })
    }

    #[cfg_attr(target_pointer_width = "64", inline(never))]
    #[cfg_attr(not(target_pointer_width = "64"), inline(always))]
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if cfg!(memcx_small) || layout.size() == 0 || layout.align() > GRAIN {
            return body.alloc_any(layout, terms);
        }
        // SAFETY: the argument is a stride.
        unsafe { body.take(stride(layout.size()), PROBES) }
            .map_or_else(|| body.refill(layout, terms), Ok)
    }

    #[cfg_attr(target_pointer_width = "64", inline(never))]
    #[cfg_attr(not(target_pointer_width = "64"), inline(always))]
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        if layout.size() == 0 {
            return;
        }
        // SAFETY: the chunk has the stride for its size, and is given up.
        if unsafe { body.merge(chunk, stride(layout.size())) } {
            body.shed_room();
        }
        if body.cache().is_some_and(|cache| !cache.is_calm(body.state().spare.get())) {
            body.size_cache();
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
                body.size_cache();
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
    #[inline(always)]
    fn own_cursor(&self) -> &Cursor {
        #[cfg(target_pointer_width = "64")]
        return &self.state().cursor;
        #[cfg(not(target_pointer_width = "64"))]
        self.cursor()
    }

    /// Counts bytes that join the runs.
    #[inline(always)]
    fn gain(&self, bytes: usize) {
        self.state().spare.update(|spare| spare + bytes);
    }

    /// Counts bytes that leave the runs.
    #[inline(always)]
    fn lose(&self, bytes: usize) {
        self.state().spare.update(|spare| spare - bytes);
    }

    /// Cuts a small chunk at the cursor, unless a grown context has a run. Using the runs first takes
    /// about a tenth less memory.
    #[inline(always)]
    pub(in crate::kind) fn cut_small(&self, layout: Layout) -> Option<NonNull<u8>> {
        let is_small = layout.align() <= GRAIN && last_byte(layout.size()) < INLINE_MAX;
        if !is_small || !self.state().runs.has_no_bins() {
            return None;
        }
        // SAFETY: the argument is a stride.
        unsafe { self.cut(stride(layout.size())) }
    }

    /// Cuts a chunk at the cursor.
    ///
    /// # Safety
    /// `stride` is a multiple of `GRAIN`, and at least `SMALLEST`.
    #[inline(always)]
    unsafe fn cut(&self, stride: usize) -> Option<NonNull<u8>> {
        let chunk = self.own_cursor().cut(stride)?;
        // SAFETY: the chunk was just cut with this stride, and the cursor is above it.
        unsafe { Tag::USED.put_below(chunk.add(stride)) };
        Some(chunk)
    }

    /// Allocates a chunk of any layout, even one that is empty or has an alignment above `GRAIN`.
    #[cfg_attr(not(memcx_small), cold, inline(never))]
    fn alloc_any(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if layout.size() == 0 {
            return Ok(arith::dangling(layout.align()));
        }
        self.take_for(layout, PROBES).map_or_else(|| self.refill(layout, terms), Ok)
    }

    /// Like `take`, for any layout.
    #[inline(never)]
    fn take_for(&self, layout: Layout, probes: usize) -> Option<NonNull<u8>> {
        // SAFETY: `room_for` gives a stride, and the chunk is new.
        unsafe { Some(self.align(self.take(room_for(layout), probes)?, layout)) }
    }

    /// Takes a chunk from the start of a run, or else from the cursor.
    ///
    /// # Safety
    /// As for `cut`.
    #[cfg_attr(not(memcx_small), inline(always))]
    unsafe fn take(&self, stride: usize, probes: usize) -> Option<NonNull<u8>> {
        self.state().runs.with_lists(
            #[inline(always)]
            // SAFETY: the run is the context's and has room for the stride. What is below it is used.
            |lists| unsafe {
                let Some(run) = lists.find(stride, probes) else { return self.cut(stride) };
                let chunk = run.start();
                Tag::below(chunk).with_run_above(false).put_below(chunk);
                self.split(lists, run, stride);
                Some(chunk)
            },
        )
    }

    /// Takes the first `len` bytes off a run, and ends a used chunk there.
    ///
    /// # Safety
    /// The run is this context's. `len` is a multiple of `GRAIN`, not zero, and at most its length.
    #[inline(always)]
    unsafe fn split(&self, lists: Lists<'_>, run: Run, len: usize) {
        let rest = run.len() - len;
        self.lose(len);
        // SAFETY: the rest is unused, and what is above it touched the old run, so is no run. The
        // tag is written last, since it may lie on the old run's words.
        unsafe {
            let end = run.start().add(len);
            if rest == 0 {
                lists.remove(run);
                return Tag::USED.put_below(end);
            }
            if !lists.stretch(run, rest) {
                lists.remove(run);
                lists.add(end, rest);
            }
            Tag::USED.with_run_above(true).put_below(end);
        }
    }

    /// Frees both ends of a chunk, so that what is left has `layout`.
    ///
    /// # Safety
    /// `outer` is a new chunk whose stride is the `room_for` the layout, and has no block of its own.
    #[inline]
    unsafe fn align(&self, outer: NonNull<u8>, layout: Layout) -> NonNull<u8> {
        if layout.align() <= GRAIN {
            return outer;
        }
        let skip = arith::padding(outer.addr().get(), layout.align());
        let (whole, kept) = (room_for(layout), skip + stride(layout.size()));
        // SAFETY: the skip is at most the room's surplus. A new tag makes a used chunk of it.
        unsafe {
            if kept < whole {
                self.shorten(outer, whole, kept);
            }
            if skip != 0 {
                Tag::USED.put_below(outer.add(skip));
                self.merge_aside(outer, skip);
            }
            outer.add(skip)
        }
    }

    /// Frees a chunk, and merges it with what is free on both sides. Says whether that was the
    /// cursor's range.
    ///
    /// # Safety
    /// `chunk` is a used chunk of this context with this `stride`, and is not used again.
    #[cfg_attr(not(memcx_small), inline(always))]
    unsafe fn merge(&self, chunk: NonNull<u8>, stride: usize) -> bool {
        self.state().runs.with_lists(
            #[inline(always)]
            // SAFETY: the contract is the same.
            |lists| unsafe { self.merge_on(lists, chunk, stride) },
        )
    }

    /// # Safety
    /// As for `merge`.
    #[inline(always)]
    unsafe fn merge_on(&self, lists: Lists<'_>, chunk: NonNull<u8>, stride: usize) -> bool {
        let cursor = self.own_cursor();
        // SAFETY: each tag says what is beside the chunk, and a run that has left its list is unused.
        unsafe {
            let (mut start, mut len, end) = (chunk, stride, chunk.add(stride));
            let tag = Tag::below(end);
            if tag == Tag::OWN {
                self.stir_cache();
                self.blocks().free_own(chunk, stride);
                return false;
            }
            self.gain(stride);
            let mut below = Tag::below(start);
            if below.ends_run() {
                let run = Run::ending_at(start);
                lists.remove(run);
                (start, len) = (run.start(), len + run.len());
                below = Tag::below(start);
            }
            if tag.is_below_run() {
                let above = Run::starting_at(end);
                len += above.len();
                if !below.is_first() && lists.stretch(above, len) {
                    below.with_run_above(true).put_below(start);
                    return false;
                }
                lists.remove(above);
            } else if end == cursor.at() {
                below.with_run_above(false).put_below(start);
                self.lose(len);
                cursor.aim(start, cursor.end());
                return true;
            }
            self.settle(lists, start, len, below);
            false
        }
    }

    /// `merge` for the rarer callers, which share one copy of it.
    ///
    /// # Safety
    /// As for `merge`.
    #[cfg_attr(not(memcx_small), inline(never))]
    unsafe fn merge_aside(&self, chunk: NonNull<u8>, stride: usize) {
        // SAFETY: the contract is the same.
        unsafe { self.merge(chunk, stride) };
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
            self.merge_aside(chunk.add(new), old - new);
        }
    }

    /// Grows a chunk into the cursor or the run above it, and says whether there was room.
    ///
    /// # Safety
    /// `chunk` is a used chunk with the stride `old` and the tag `tag`, and has no block of its own.
    /// `new` is a larger stride.
    #[inline(always)]
    unsafe fn lengthen(&self, chunk: NonNull<u8>, old: usize, new: usize, tag: Tag) -> bool {
        // SAFETY: the tag says whether a run is above, and the chunk ends within the room it gets.
        unsafe {
            if self.own_cursor().recut(chunk, old, new) {
                Tag::USED.put_below(chunk.add(new));
            } else if tag.is_below_run()
                && let above = Run::starting_at(chunk.add(old))
                && above.len() >= new - old
            {
                self.split(self.state().runs.lists(), above, new - old);
            } else {
                return false;
            }
        }
        true
    }

    /// # Safety
    /// As for `Cutter::resize`, and the chunk has a block of its own.
    #[inline(always)]
    unsafe fn resize_own(&self, chunk: NonNull<u8>, resize: Resize) -> Resized {
        if !resize.insist && !self.is_large(resize.new, Terms::GROWING) {
            return Resized::No;
        }
        let (old, new) = (stride(resize.old.size()), stride(resize.new.size()));
        // The source may copy the whole block.
        poison::open_tail(chunk, resize.old.size(), old);
        // SAFETY: the block was allocated for the stride `old`. Whichever stride the chunk has
        // afterwards ends in its tag.
        unsafe {
            let resized = self.blocks().resize_own(chunk, old, new, resize.insist);
            let (live, stride) = resized.map_or((chunk, old), |resized| (resized, new));
            Tag::OWN.put_below(live.add(stride));
            resized.map_or(Resized::No, Resized::At)
        }
    }
}
