//! Taking blocks from the source, and giving them back.
//!
//! A context grows in small steps, so that it holds little that it does not use. A new block that
//! touches the cursor's is joined to it where the source allows, which saves its record and lets
//! runs span both.
//!
//! Each method leaves the context whole before it calls the source, and reads the state afresh
//! afterwards: a `GlobalAlloc` behind the source could use this same context.

use super::gate::GATED;
use super::run::Run;
use super::runs::{Lists, Table};
use super::tag::Tag;
use super::{Body, Merging, State, room_for, stride};
use crate::base::arith::{self, GRAIN, PAD_MAX, SMALL_MAX, WORD};
use crate::base::error::{AllocError, Result};
use crate::base::poison;
use crate::raw::blocks::{Blocks, Terms};
use core::{alloc::Layout, ptr::NonNull};

/// The first grain of a payload, whose tag stands for a used chunk below the first one.
const SENTINEL: usize = GRAIN;

/// A context gets its table when it holds this much, and so can spare a 20th for it.
const YOUNG_MAX: usize = if WORD >= 8 { 8192 } else { 4096 };

pub(super) const TABLE: usize = stride(size_of::<Table>());

/// One live chunk keeps its whole block from the source, so a joined block is at most this many
/// times the size of the first.
const JOINED_MAX: usize = 32;

/// The bytes of a payload that chunks can have.
#[inline(always)]
fn capacity(payload: NonNull<[u8]>) -> usize {
    arith::round_down(payload.len(), GRAIN).saturating_sub(SENTINEL)
}

impl Body<Merging> {
    /// Points the cursor at the keeper. A large keeper gets the table at once, since the context may
    /// never grow.
    ///
    /// # Safety
    /// The context has no chunk, run or table, and no current block.
    #[inline]
    pub(super) unsafe fn start_in_keeper(&self) {
        let payload = self.blocks().keeper_payload();
        if !GATED {
            self.header().park_cursor();
        }
        if payload.len() < SENTINEL {
            // SAFETY: an empty range is unused, and no chunk is left in the cursor's old block.
            return unsafe { self.own_cursor().aim(payload.cast(), payload.addr().get()) };
        }
        // SAFETY: the payload is unused, and has room for its sentinel.
        unsafe { self.start_in(payload, Tag::USED) };
        if self.blocks().keeper_size() >= YOUNG_MAX {
            self.grow_up();
        }
    }

    /// # Safety
    /// `payload` is unused, and has room for its sentinel. The cursor's old range is not lost.
    #[inline(always)]
    unsafe fn start_in(&self, payload: NonNull<[u8]>, sentinel: Tag) {
        // SAFETY: the sentinel is within the payload, and the cursor gets the rest.
        unsafe {
            let start = payload.cast::<u8>().add(SENTINEL);
            sentinel.put_below(start);
            self.own_cursor().aim(start, arith::end_of(payload));
        }
    }

    /// Cuts a table at the cursor, if the context is young and there is room.
    #[inline(never)]
    fn grow_up(&self) {
        let runs = &self.state().runs;
        if runs.table_chunk().is_none()
            // SAFETY: `TABLE` is a stride.
            && let Some(chunk) = unsafe { self.cut(TABLE) }
        {
            // SAFETY: the context is young, and the chunk is new. A table starts with a cache, which
            // a reset or `release_table` gives up.
            unsafe {
                runs.grow_up(chunk);
                if self.cache().is_none() {
                    self.use_cache(chunk.cast());
                }
            }
        }
    }

    /// Whether a chunk that finds no room gets a block of its own. One that is growing gets it
    /// sooner, since the source can then grow it in place, with little left behind below.
    #[inline(always)]
    pub(super) fn is_large(&self, layout: Layout, terms: Terms) -> bool {
        let growth = self.blocks().growth();
        let steps = if terms.contains(Terms::GROWING) { 4 } else { 16 };
        let size = layout.size();
        let is_long = size >= SMALL_MAX && (size / steps >= growth.first() || size >= growth.max());
        is_long || layout.align() > PAD_MAX || growth.block_per_chunk()
    }

    /// Allocates a chunk that a quick look has found no room for.
    #[cold]
    #[inline(never)]
    pub(super) fn refill(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let blocks = self.blocks();
        blocks.may_grow(terms)?;
        let room = room_for(layout);
        if self.has_cached() || self.state().runs.may_hide(room) {
            self.flush_cache();
            if let Some(chunk) = self.take_for(layout, usize::MAX) {
                return Ok(chunk);
            }
        }
        // An empty block that is too small must not be why the source or a limit refuses.
        self.leave_empty_block();
        if self.is_large(layout, terms) {
            let stride = stride(layout.size());
            let tagged = Layout::from_size_align(stride, layout.align());
            let tagged = tagged.map_err(|_| blocks.refuse(AllocError::TooLarge, terms))?;
            let chunk = blocks.alloc_own_anywhere(tagged, terms)?;
            // SAFETY: the chunk is new, and has this stride.
            unsafe { Tag::OWN.put_below(chunk.add(stride)) };
            return Ok(chunk);
        }
        self.grow(room, terms)?;
        if cfg!(memcx_small) {
            return self.take_for(layout, 0).ok_or(AllocError::OutOfMemory);
        }
        // SAFETY: `room_for` gives a stride, and the chunk is new.
        unsafe { self.cut(room).map(|chunk| self.align(chunk, layout)) }
            .ok_or(AllocError::OutOfMemory)
    }

    #[inline(always)]
    fn current(&self) -> Option<NonNull<[u8]>> {
        // SAFETY: the field is cleared before its block is released.
        self.state().current.get().map(|start| unsafe { Blocks::payload_from(start) })
    }

    /// Gives the cursor at least `room` bytes.
    #[inline(always)]
    fn grow(&self, room: usize, terms: Terms) -> Result<()> {
        let (blocks, cursor, State { current, runs, .. }) =
            (self.blocks(), self.own_cursor(), self.state());
        let grows_up = runs.table_chunk().is_none() && blocks.held() >= YOUNG_MAX;
        let least = room.saturating_add(SENTINEL + if grows_up { TABLE } else { 0 });
        let step = blocks.growth().next_step(blocks.held()).max(self.header().first_step());
        let new = blocks.grow_by(least, step, terms);
        // Less than a whole step means that memory is nearly full.
        if !new.is_ok_and(|new| new.len() + Blocks::OVERHEAD >= step)
            && let Some(cache) = self.cache()
        {
            cache.tighten();
        }
        let new = new?;
        // A young context's list is walked to its end, so it must not get much room without a table.
        let grows_up = grows_up || runs.table_chunk().is_none() && new.len() >= least + YOUNG_MAX;
        // The table never moves, so it starts a block that stays small.
        let may_join = |old: &NonNull<[u8]>| {
            let has_table = runs
                .table_chunk()
                .is_some_and(|table| table.addr().get() == old.addr().get() + SENTINEL);
            !grows_up
                && !has_table
                && (old.len() + new.len()) / JOINED_MAX < blocks.growth().first()
        };
        if let Some(old) = self.current().filter(may_join)
            // SAFETY: both are ordinary blocks of this context, and the new one is unused.
            && let Some(end) = unsafe { blocks.join(old, new) }
        {
            // SAFETY: the cursor reached the end of its block, which has now moved up.
            unsafe { cursor.aim(cursor.at(), end) };
            return Ok(());
        }
        let (tail, tail_len) = (cursor.at(), cursor.room());
        current.set(Some(new.cast()));
        // SAFETY: the block is new, and the cursor's old range is settled below.
        unsafe { self.start_in(new, Tag::FIRST) };
        if grows_up {
            self.grow_up();
        }
        // SAFETY: the cursor has left the range.
        unsafe { self.settle_tail(tail, tail_len) };
        Ok(())
    }

    /// # Safety
    /// The `len` bytes at `tail` were the cursor's room, and it has left them.
    #[inline]
    unsafe fn settle_tail(&self, tail: NonNull<u8>, len: usize) {
        let runs = &self.state().runs;
        if len != 0 {
            self.gain(len);
            // SAFETY: the cursor's range is unused, and touches no run.
            unsafe { self.settle(runs.lists(), tail, len, Tag::below(tail)) };
        }
    }

    /// Makes a run of some memory. If that is all that its block has, the block goes back instead.
    ///
    /// # Safety
    /// The `len` bytes at `start` are as `Lists::add` needs them, are counted as spare, and touch
    /// no run or cursor. `below` is the tag below them.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub(super) unsafe fn settle(
        &self,
        lists: Lists<'_>,
        start: NonNull<u8>,
        len: usize,
        below: Tag,
    ) {
        // SAFETY: what is below is used, or a sentinel. One that is `FIRST` starts the payload of an
        // ordinary block.
        unsafe {
            if below.is_first()
                && capacity(Blocks::payload_from(start.sub(SENTINEL))) == len
                && !self.blocks().is_frozen(Terms::empty())
            {
                self.lose(len);
                self.stir_cache();
                return self.blocks().release(start.sub(SENTINEL));
            }
            below.with_run_above(true).put_below(start);
            lists.add(start, len);
        }
    }

    /// Takes the cursor out of its block, and leaves it with no room.
    #[inline(never)]
    fn leave_block(&self) {
        let (cursor, current) = (self.own_cursor(), &self.state().current);
        let (tail, tail_len, start) = (cursor.at(), cursor.room(), self.blocks().keeper_start());
        current.set(None);
        // SAFETY: an empty range is unused, and the old one touched no run.
        unsafe {
            cursor.aim(start, start.addr().get());
            self.settle_tail(tail, tail_len);
        }
    }

    /// Gives back the cursor's block, if it has no chunk and is not the keeper.
    #[inline(always)]
    fn leave_empty_block(&self) {
        let (cursor, current) = (self.own_cursor(), &self.state().current);
        if current
            .get()
            .is_some_and(|start| start.addr().get() + SENTINEL == cursor.at().addr().get())
        {
            self.leave_block();
        }
    }

    /// Gives the source what the cursor has beyond one step, once it has more than two. A source that
    /// cannot cut a block gets it when it is empty.
    #[inline(always)]
    pub(super) fn shed_room(&self) {
        let room = self.own_cursor().room();
        let may_shed =
            room / 2 > self.blocks().growth().first() && self.state().current.get().is_some();
        // The slow half tests for itself, so a build for size leaves it to that.
        if may_shed || cfg!(memcx_small) {
            self.shed_room_slow();
        }
    }

    #[inline(never)]
    fn shed_room_slow(&self) {
        let (blocks, cursor) = (self.blocks(), self.own_cursor());
        let step = arith::round_down(blocks.growth().next_step(blocks.held()), GRAIN);
        if let Some(payload) = self.current().filter(|_| cursor.room() / 2 > step) {
            self.stir_cache();
            // SAFETY: the payload is an ordinary block's, and is unused from the cursor on.
            let end = unsafe { blocks.truncate(payload, cursor.at().addr().get() + step) };
            if end == cursor.end() {
                return self.leave_empty_block();
            }
            // SAFETY: the block now ends there.
            unsafe { cursor.aim(cursor.at(), end) };
        }
    }

    /// The run at the top of a payload, if there is one.
    ///
    /// # Safety
    /// The payload is the keeper's or an ordinary block's, and does not have the cursor.
    unsafe fn top_run(&self, payload: NonNull<[u8]>) -> Option<Run> {
        let len = Some(capacity(payload)).filter(|&len| len != 0)?;
        // SAFETY: with no cursor in it, a chunk or a run ends at the payload's last grain.
        unsafe {
            let end = payload.cast::<u8>().add(SENTINEL + len);
            Tag::below(end).ends_run().then(|| Run::ending_at(end))
        }
    }

    /// Takes a run off its list, and off the spare bytes.
    ///
    /// # Safety
    /// The run is this context's.
    unsafe fn withdraw(&self, run: Run) {
        self.lose(run.len());
        // SAFETY: the contract is the same.
        unsafe { self.state().runs.lists().remove(run) };
    }

    /// Gives back the blocks that became empty under `NO_GROW`.
    pub(super) fn release_empty_blocks(&self) {
        let current = self.state().current.get();
        // SAFETY: a payload that is one run has no live chunk, and the run leaves its list first.
        unsafe {
            self.blocks().release_payloads(|payload| {
                let run =
                    (Some(payload.cast()) != current).then(|| self.top_run(payload)).flatten();
                let whole = run.filter(|run| run.len() == capacity(payload));
                whole.inspect(|&run| self.withdraw(run)).is_some()
            });
        }
    }

    pub(super) fn trim(&self) {
        self.close_cache();
        self.leave_block();
        self.release_empty_blocks();
        self.release_table();
        // From here on the source only cuts blocks in place, so nothing else runs.
        let (blocks, cursor, runs) = (self.blocks(), self.own_cursor(), &self.state().runs);
        if cursor.at() != blocks.keeper_start() {
            return;
        }
        // SAFETY: no block is released here, and none has the cursor. A run is unused once it has
        // left its list, and what is below it is used.
        unsafe {
            for payload in blocks.payloads() {
                let Some(run) = self.top_run(payload) else { continue };
                self.withdraw(run);
                let start = run.start();
                let end = blocks.truncate(payload, start.addr().get());
                let rest = arith::round_down(end - start.addr().get(), GRAIN);
                Tag::below(start).with_run_above(rest != 0).put_below(start);
                if rest != 0 {
                    self.gain(rest);
                    runs.lists().add(start, rest);
                }
            }
            if let Some(run) = self.top_run(blocks.keeper_payload()) {
                self.withdraw(run);
                Tag::below(run.start()).with_run_above(false).put_below(run.start());
                cursor.aim(run.start(), blocks.keeper_end());
            }
        }
    }

    /// Frees the table, if it alone keeps its block and the context is small without that.
    fn release_table(&self) {
        let (blocks, State { current, runs, .. }) = (self.blocks(), self.state());
        let is_idle = current.get().is_none() && !self.has_cached();
        let Some(table) = runs.table_chunk().filter(|&table| is_idle && !blocks.in_keeper(table))
        else {
            return;
        };
        // SAFETY: outside the keeper, the table starts an ordinary block, which has no cursor now.
        let (payload, free) = unsafe {
            let payload = Blocks::payload_from(table.sub(SENTINEL));
            (payload, self.top_run(payload).map_or(0, Run::len))
        };
        if TABLE + free == capacity(payload) && blocks.held() - payload.len() < 2 * YOUNG_MAX {
            // SAFETY: the cache is empty, and the table is then a chunk that nobody has.
            unsafe {
                runs.drop_table();
                if self.state().cache.get() == Some(table.cast()) {
                    self.lose_cache();
                }
                poison::close(table, TABLE);
                self.merge_aside(table, TABLE);
            }
        }
    }
}
