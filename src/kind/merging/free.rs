//! Freeing a chunk, and deciding whether an empty block stays.

use super::{Body, CURSOR, KEEPER, Merging, OWN, Runs};
use crate::base::arith::{GRAIN, last_byte, round_down};
use crate::engine::{Span, USED, stride};
use crate::raw::blocks::{FIRST, Outgoing};
use core::ptr::NonNull;

/// Only a chunk this short is given back to the cursor inline.
const REWIND_MAX: usize = 256;

/// The bits of the tags that lie below a payload, or below what follows the cursor.
const EDGES: u8 = (FIRST | CURSOR | KEEPER) & !USED;

impl Body<Merging> {
    /// Gives the newest chunk back to the cursor, and says whether it did. It leaves a chunk to
    /// `free` if that would merge with a run, or might empty a block.
    ///
    /// # Safety
    /// As for `Cutter::free`, if the result is `true`. The size may be zero.
    #[inline(always)]
    pub(super) unsafe fn rewind(&self, chunk: NonNull<u8>, size: usize) -> bool {
        // SAFETY: a chunk with a size starts at a boundary, and one that ends at the cursor is in
        // its block.
        unsafe {
            last_byte(size) < REWIND_MAX
                && self.cursor().follows(chunk, stride(size))
                && Runs::tag(chunk) & (USED | FIRST) == USED
                && self.cursor().uncut(chunk, stride(size))
        }
    }

    /// Frees the oldest chunk of a queue, which follows the cursor or a long run, and says whether
    /// it did. It leaves a chunk to `free` if that would merge upwards, or empty a block.
    ///
    /// # Safety
    /// As for `free`, if the result is `true`.
    #[inline(always)]
    pub(super) unsafe fn free_in_order(&self, chunk: Span) -> bool {
        let (blocks, cursor) = (self.blocks(), self.cursor_span());
        // SAFETY: a live chunk ends in its tag. With this one, it is in a payload and has no run
        // above. What touches it is in the same block.
        unsafe {
            if Runs::tag(chunk.end()) != USED || chunk.end() == cursor.start() {
                return false;
            }
            if chunk.start() == cursor.end() && self.is_ring() {
                let span = Span::new(cursor.start(), cursor.len() + chunk.len());
                let keeps_block = Self::block_around(span).is_none();
                if keeps_block {
                    self.aim(span);
                }
                return keeps_block;
            }
            let is_freed = Runs::lengthen_below(chunk, |run| {
                run.end().addr().get() != round_down(blocks.keeper_end(), GRAIN)
                    && Self::block_around(run).is_none()
            });
            if is_freed {
                blocks.add_spare(chunk.len());
            }
            is_freed
        }
    }

    /// # Safety
    /// The span is a live chunk of this context, and is not used again.
    #[inline(always)]
    pub(super) unsafe fn free(&self, chunk: Span, out: &mut Outgoing) {
        let mut span = chunk;
        // SAFETY: a live chunk ends in its tag, which says whether it has a block of its own. A
        // merged span holds nothing, touches no run, is on no list, and has a tag below it.
        unsafe {
            if Runs::tag(chunk.end()) != OWN {
                self.state().has_freed.set(true);
                self.blocks().add_spare(chunk.len());
                span = self.runs().merge(chunk);
                if Runs::tag(span.start()) & EDGES == 0 && span.end() != self.cursor().at() {
                    return self.runs().add(span);
                }
            }
            *out = self.free_rarely(span, chunk.len(), out.take());
        }
    }

    /// Goes on to free a chunk of `len` bytes. It is out of line so that `free` saves no register.
    ///
    /// # Safety
    /// The span is a chunk with a block of its own, or else is as `free_at_edge` needs it.
    #[cold]
    #[cfg_attr(not(memcx_small), inline(never))]
    unsafe fn free_rarely(&self, span: Span, len: usize, mut out: Outgoing) -> Outgoing {
        // SAFETY: a merged span ends in a tag that is not `OWN`, or else in no tag.
        unsafe {
            if Runs::tag(span.end()) == OWN {
                self.blocks().free_own(span.start(), span.len(), &mut out);
            } else if !self.free_at_edge(span, len, &mut out) {
                return out;
            }
        }
        self.review_spare(len, &mut out);
        out
    }

    /// Frees a chunk of `len` bytes that has merged into `span`, which starts a payload or touches
    /// the cursor. Says whether that may have made an empty block surplus.
    ///
    /// # Safety
    /// The span holds nothing, touches no run, is on no list, and is counted as spare.
    #[inline(always)]
    unsafe fn free_at_edge(&self, mut span: Span, len: usize, out: &mut Outgoing) -> bool {
        let (blocks, cursor) = (self.blocks(), self.cursor_span());
        let touches_cursor = span.end() == cursor.start() || cursor.end() == span.start();
        if touches_cursor {
            let start = span.start().with_addr(span.start().addr().min(cursor.start().addr()));
            // SAFETY: the two touch, so they are in one block.
            span = unsafe { Span::new(start, span.len() + cursor.len()) };
            blocks.add_spare(cursor.len());
            self.park();
        }
        let is_small = len < blocks.growth().first().max(span.len() / 2);
        // SAFETY: the span is still as this method requires.
        unsafe {
            // Small chunks must not be cut from where a large one was, or they would keep its
            // block.
            if touches_cursor && (is_small || self.is_ring()) {
                blocks.take_spare(span.len());
                Runs::mark_used(span.start());
                self.aim(span);
            } else if let Some(block) = Self::block_around(span).filter(|_| !blocks.is_frozen()) {
                blocks.take_spare(span.len());
                blocks.retire(block, out);
            } else {
                self.runs().add(span);
                return span.start() == blocks.keeper_start();
            }
        }
        true
    }

    /// Retires the cursor's block if it is empty and not worth keeping, after a chunk of `len`
    /// bytes has been freed. It stays so that a loop that crosses the end of a block does not go to
    /// the source each time. But it must be small, and an empty keeper does that job as well.
    #[inline(always)]
    fn review_spare(&self, len: usize, out: &mut Outgoing) {
        let Some(block) = self.empty_cursor_block() else { return };
        let (blocks, keeper) = (self.blocks(), self.blocks().keeper_payload());
        let is_small = blocks.is_small(block.size()) || block.size() <= blocks.held() / 8;
        // SAFETY: the keeper's payload has a sentinel.
        let keeper_serves =
            len <= keeper.len() && unsafe { Runs::run_above(keeper.start()) }.len() == keeper.len();
        if (keeper_serves || !is_small) && !blocks.is_frozen() {
            self.park();
            // SAFETY: the block had nothing but the cursor.
            unsafe { blocks.retire(block, out) };
        }
    }
}
