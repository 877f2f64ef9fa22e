//! Moving free memory between the cursor, the run and the holes.

use super::holes::{Hole, Span};
use super::word::{Word, stride};
use super::{Generation, State};
use crate::base::arith::{GRAIN, padding};
use crate::kind::cutter::Body;
use crate::raw::cursor::Cursor;
use core::{alloc::Layout, ptr::NonNull};

impl Body<Generation> {
    /// Leaves a cursor or the run with no room.
    ///
    /// # Safety
    /// The caller takes charge of what the range held, and of the flag before it.
    #[inline(always)]
    pub(super) unsafe fn park(&self, range: &Cursor) {
        let fence = self.blocks().keeper_start();
        // SAFETY: the range is empty, and the keeper's payload starts aligned.
        unsafe { range.aim(fence, fence.addr().get()) }
    }

    #[inline(always)]
    pub(super) fn run_span(&self) -> Span {
        let State { run, run_block, .. } = self.state();
        Span { block: run_block.get(), start: run.at(), end: run.end() }
    }

    /// Makes a hole of a span, unless it is empty.
    ///
    /// # Safety
    /// The span is unused, and is in neither the cursor nor the run.
    #[inline(always)]
    unsafe fn file(&self, span: Span) {
        let State { keeper_holes, other_holes, .. } = self.state();
        if span.len() != 0 {
            let holes = if span.block == self.keeper_block() { keeper_holes } else { other_holes };
            // SAFETY: nothing else knows of the span, and the state stays in place.
            unsafe { holes.add(span) };
        }
    }

    /// Turns the run into a hole, which changes no neighbour's flag.
    pub(super) fn file_run(&self) {
        let run = self.run_span();
        // SAFETY: the run's range becomes a hole, which needs the same flag before it.
        unsafe {
            self.park(&self.state().run);
            self.file(run);
        }
    }

    /// Takes the run or the hole that starts at `start` out of free memory, and returns its end.
    ///
    /// # Safety
    /// One of them starts there, and the pointer has the provenance of its block. The caller takes
    /// charge of the range, and of the flag before it.
    #[inline(always)]
    pub(super) unsafe fn claim(&self, start: NonNull<u8>) -> usize {
        let run = &self.state().run;
        if start == run.at() {
            let end = run.end();
            // SAFETY: the range goes to the caller.
            unsafe { self.park(run) };
            return end;
        }
        // SAFETY: it is not the run, so it is a hole.
        start.addr().get() + unsafe { Hole::at(start).dissolve() }
    }

    /// Takes the run or the hole that ends where `span` starts out of the free memory, and returns
    /// its start. With neither there, it returns the span's own.
    ///
    /// # Safety
    /// The span starts where a chunk did, or within one. The cursor does not end there. The caller
    /// takes charge of the range, and of the flag before it.
    #[inline(always)]
    unsafe fn claim_before(&self, span: Span) -> NonNull<u8> {
        let run = &self.state().run;
        if span.start.addr().get() == run.end() {
            let start = run.at();
            // SAFETY: the range goes to the caller.
            unsafe { self.park(run) };
            return start;
        }
        // SAFETY: what ends there is neither the run nor the cursor, so it ends in a word. A hole's
        // word has the distance to its start.
        unsafe {
            let Some(len) = Word::load_before(span.start).hole_len() else { return span.start };
            Hole::at(span.start.sub(len)).dissolve();
            span.start.sub(len)
        }
    }

    /// Counts some live bytes out of their block, and merges them with the free memory around them.
    ///
    /// # Safety
    /// `start..end` is not used again, and `word` is the one that it ends in. It is a chunk's whole
    /// stride, or else the end of one whose rest has a word of its own.
    #[inline(never)]
    pub(super) unsafe fn vacate(&self, start: NonNull<u8>, end: usize, word: Word) {
        let State { cursor, run, run_block, .. } = self.state();
        // SAFETY: the word is a chunk's.
        let mut span = Span { block: unsafe { word.block() }, start, end };
        // SAFETY: the chunk has kept its block live.
        let tally = unsafe { span.block.as_ref() };
        tally.subtract(span.len());
        if word.is_flagged() {
            // SAFETY: the flag says that the run or a hole starts at the end.
            span.end = unsafe { self.claim(start.add(span.len())) };
        }
        // SAFETY: the span is unused, and so is what it claims. No two free ranges touched, so it
        // then has only live chunks, the cursor or the block's ends for neighbours.
        unsafe {
            if start.addr().get() == cursor.end() {
                cursor.aim(cursor.at(), span.end);
            } else {
                span.start = self.claim_before(span);
                if span.end == cursor.at().addr().get() {
                    cursor.aim(span.start, cursor.end());
                    span.flag_word_before(false);
                } else {
                    self.file(self.run_span());
                    run.aim(span.start, span.end);
                    run_block.set(span.block);
                    span.flag_word_before(true);
                }
            }
        }
        if tally.live() == 0 && span.block != self.keeper_block() {
            // SAFETY: the block is an ordinary one, and has just become empty.
            unsafe { self.keep_as_spare(span.block) };
        }
    }

    /// Takes the longest free range that is known out of the free memory, if it has `need` bytes.
    /// The keeper's holes come first, so that the blocks that can go back to the source drain.
    ///
    /// # Safety
    /// `need` is not zero. The result goes to `move_cursor` before anything else is done.
    #[inline(always)]
    pub(super) unsafe fn claim_longest(&self, need: usize, keeper_only: bool) -> Option<Span> {
        debug_assert!(need != 0);
        let (state, run) = (self.state(), self.run_span());
        let run_len = if keeper_only && run.block != self.keeper_block() { 0 } else { run.len() };
        let least = need.max(run_len);
        let other = || if keeper_only { None } else { state.other_holes.longest(least) };
        if let Some(hole) = state.keeper_holes.longest(least).or_else(other) {
            // SAFETY: the hole was just found on a list.
            return Some(unsafe { hole.remove() });
        }
        (run_len >= need).then(|| {
            // SAFETY: the range goes to `move_cursor`, which clears the flag.
            unsafe { self.park(&state.run) };
            run
        })
    }

    /// Moves the cursor to a span. What it had left becomes a hole.
    ///
    /// # Safety
    /// The span is a whole free range that has been claimed, or the whole of a new block.
    #[inline(always)]
    pub(super) unsafe fn move_cursor(&self, span: Span) {
        let State { cursor, current, .. } = self.state();
        let rest = Span { block: current.get(), start: cursor.at(), end: cursor.end() };
        // SAFETY: both ranges are unused. No free range touches either, so a chunk or a fence ends
        // where each starts.
        unsafe {
            if rest.len() != 0 {
                rest.flag_word_before(true);
                self.file(rest);
            }
            span.flag_word_before(false);
            cursor.aim(span.start, span.end);
            current.set(span.block);
        }
    }

    /// Like `cut`, after skipping to the layout's alignment. The skipped bytes become a hole, so
    /// they come back when a neighbour is freed.
    pub(super) fn cut_aligned(&self, layout: Layout) -> Option<NonNull<u8>> {
        let State { cursor, current, .. } = self.state();
        let skip = padding(cursor.at().addr().get(), layout.align());
        if cursor.room().checked_sub(skip)? < stride(layout) {
            return None;
        }
        let start = cursor.cut(skip)?;
        if skip != 0 {
            let skipped = Span { block: current.get(), start, end: cursor.at().addr().get() };
            // SAFETY: the bytes were the start of the cursor, and the new chunk will follow them.
            unsafe {
                skipped.flag_word_before(true);
                self.file(skipped);
            }
        }
        self.cut(layout)
    }

    /// Changes a chunk's stride in place, unless it must grow and too little is free after it.
    ///
    /// # Safety
    /// The chunk is live, and has a word and the stride `old`. `new` is a stride too, and any bytes
    /// past it are not used again.
    #[inline]
    pub(super) unsafe fn restride(&self, chunk: NonNull<u8>, old: usize, new: usize) -> bool {
        debug_assert!(new != 0 && (old | new).is_multiple_of(GRAIN));
        // SAFETY: the stride ends in the chunk's word, which points to a live block.
        let (word, block, tally) = unsafe {
            let word = Word::load_before(chunk.add(old));
            (word, word.block(), word.block().as_ref())
        };
        // The chunk first takes all that it can reach, and then frees what it does not need.
        // SAFETY: the chunk is live with the stride `old`, and the flag says what follows it.
        let (reach, word) = unsafe {
            if self.state().cursor.recut(chunk, old, new) {
                (new, word)
            } else if new <= old {
                (old, word)
            } else if word.is_flagged() && self.free_len_at(chunk.add(old)) >= new - old {
                (self.claim(chunk.add(old)) - chunk.addr().get(), word.with_flag(false))
            } else {
                return false;
            }
        };
        tally.subtract(old);
        tally.add(reach);
        // SAFETY: the chunk has `reach` bytes, of which it keeps `new`, with a word of their own.
        unsafe {
            if new < reach {
                Word::of_chunk(block, false).store_before(chunk.add(new));
                self.vacate(chunk.add(new), chunk.addr().get() + reach, word);
            } else {
                word.store_before(chunk.add(new));
            }
        }
        true
    }

    /// # Safety
    /// The run or a hole starts at `start`.
    unsafe fn free_len_at(&self, start: NonNull<u8>) -> usize {
        let run = &self.state().run;
        // SAFETY: what starts there is a hole, unless it is the run.
        if start == run.at() { run.room() } else { unsafe { Hole::at(start) }.len() }
    }
}
