//! The blocks of a Generation: their bounds, adding one, and giving empty ones back.

use super::holes::{LISTED_MIN, Span};
use super::word::{FRONT, Tally};
use super::{Generation, State};
use crate::base::arith::{GRAIN, round_down};
use crate::base::error::Result;
use crate::base::poison;
use crate::kind::cutter::Body;
use crate::raw::blocks::{Blocks, Terms};
use core::{alloc::Layout, ptr::NonNull};

impl Body<Generation> {
    #[inline(always)]
    pub(super) fn keeper_block(&self) -> NonNull<Tally> {
        NonNull::from(&self.state().keeper)
    }

    /// The part of a block that is for chunks. It follows the fence, unless a keeper is too small
    /// for both, and it is then empty.
    ///
    /// # Safety
    /// The block is this context's.
    #[inline]
    pub(super) unsafe fn whole(&self, block: NonNull<Tally>) -> Span {
        let (payload, front) = if block == self.keeper_block() {
            (self.blocks().keeper_payload(), GRAIN)
        } else {
            // SAFETY: any other tally starts the payload of an ordinary block.
            (unsafe { Blocks::payload_from(block.cast()) }, FRONT)
        };
        let len = round_down(payload.len(), GRAIN);
        // SAFETY: this is within the payload, or at its end.
        let start = unsafe { payload.cast::<u8>().add(front.min(len)) };
        Span { block, start, end: payload.addr().get() + len }
    }

    /// The bytes that are in no live chunk, unless a tally is impossible.
    pub(super) fn unused_bytes(&self) -> Option<usize> {
        // SAFETY: nothing is released here.
        let others = unsafe { self.blocks().payloads() }.map(NonNull::cast);
        others.chain([self.keeper_block()]).try_fold(0, |unused, block: NonNull<Tally>| {
            // SAFETY: the block is the keeper, or an ordinary one, which starts with a tally.
            let (live, whole) = unsafe { (block.as_ref().live(), self.whole(block)) };
            Some(unused + whole.len().checked_sub(live).filter(|_| live.is_multiple_of(GRAIN))?)
        })
    }

    /// Moves the cursor to `need` bytes of room: in a new block, or failing that in any hole that a
    /// search finds, or failing that in a block that takes the spare's place.
    #[inline]
    pub(super) fn find_room(&self, need: usize, terms: Terms) -> Result<()> {
        let State { keeper_holes, other_holes, .. } = self.state();
        if self.add_block(need, terms | Terms::TENTATIVE).is_ok() {
            return Ok(());
        }
        self.file_run();
        if let Some(hole) = keeper_holes.search(need).or_else(|| other_holes.search(need)) {
            // SAFETY: the hole was just found on a list.
            unsafe { self.move_cursor(hole.remove()) };
            return Ok(());
        }
        self.release_spare();
        self.add_block(need, terms)
    }

    /// Moves the cursor to a new block with `need` bytes of room.
    fn add_block(&self, need: usize, terms: Terms) -> Result<()> {
        // A block that was too short for a list would be lost when it became empty.
        let payload = self.blocks().grow(need.max(LISTED_MIN).saturating_add(FRONT), terms)?;
        let block = payload.cast::<Tally>();
        poison::open(block.cast(), size_of::<Tally>());
        // SAFETY: the payload is new and aligned, and has room for a tally. Moving the cursor
        // there writes the fence.
        unsafe {
            block.write(Tally::new());
            self.move_cursor(self.whole(block));
        }
        Ok(())
    }

    pub(super) fn alloc_own(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let has_spare = || self.empty_spare().is_some();
        self.blocks().alloc_own_despite_spare(layout, terms, has_spare, || self.release_spare())
    }

    #[inline]
    fn empty_spare(&self) -> Option<NonNull<Tally>> {
        // SAFETY: the state forgets its spare before that block is released.
        self.state().spare.get().filter(|block| unsafe { block.as_ref() }.live() == 0)
    }

    /// Keeps a block in place of the last spare. Under `NO_GROW` that one stays too, as a hole.
    ///
    /// # Safety
    /// The block is an ordinary one of this context, and has no live chunk.
    #[inline(always)]
    pub(super) unsafe fn keep_as_spare(&self, block: NonNull<Tally>) {
        if !self.blocks().is_frozen(Terms::empty()) {
            // SAFETY: the block is an ordinary one of this context.
            unsafe { self.replace_spare(block) }
        }
    }

    /// # Safety
    /// The block is an ordinary one of this context.
    #[inline(never)]
    unsafe fn replace_spare(&self, block: NonNull<Tally>) {
        let older = self.empty_spare().filter(|&older| older != block);
        self.state().spare.set(Some(block));
        if let Some(older) = older {
            // SAFETY: the older spare is an ordinary block with no live chunk.
            unsafe { self.blocks().release(self.forget(older)) };
        }
        self.review_spare();
    }

    /// # Safety
    /// As for `Blocks::free_own`.
    #[inline(never)]
    pub(super) unsafe fn free_own(&self, chunk: NonNull<u8>, size: usize) {
        // SAFETY: the chunk has a block of its own, and is not used again.
        unsafe { self.blocks().free_own(chunk, size) };
        self.review_spare();
    }

    /// Gives the spare back if it has become too large for what else the context holds.
    #[inline]
    fn review_spare(&self) {
        let blocks = self.blocks();
        // SAFETY: the spare is this context's.
        let too_large = |spare| !blocks.is_worth_keeping(unsafe { self.whole(spare) }.len());
        if !blocks.is_frozen(Terms::empty()) && self.empty_spare().is_some_and(too_large) {
            self.release_spare();
        }
    }

    #[cold]
    fn release_spare(&self) {
        if let Some(spare) = self.empty_spare() {
            // SAFETY: the spare is an ordinary block with no live chunk.
            unsafe { self.blocks().release(self.forget(spare)) };
        }
    }

    pub(super) fn release_empty_blocks(&self) {
        // Each block leaves the state and the list of blocks before the source sees any of them.
        // SAFETY: an ordinary block's payload starts with its tally, and a block that has no live
        // chunk is unused once it is forgotten.
        unsafe {
            self.blocks().release_payloads(|payload| {
                let block = payload.cast::<Tally>();
                let is_empty = block.as_ref().live() == 0;
                if is_empty {
                    self.forget(block);
                }
                is_empty
            });
        }
    }

    /// Takes an empty block out of the state, and returns its payload for the caller to release.
    ///
    /// # Safety
    /// The block is an ordinary one of this context, and has no live chunk.
    unsafe fn forget(&self, block: NonNull<Tally>) -> NonNull<u8> {
        let (state, keeper) = (self.state(), self.keeper_block());
        debug_assert!(block != keeper);
        if state.current.get() == block {
            state.current.set(keeper);
            // SAFETY: the cursor covers the empty block, which is about to go.
            unsafe { self.park(&state.cursor) };
        } else {
            // SAFETY: free ranges never touch, so the whole of an empty block is one of them.
            unsafe { self.claim(self.whole(block).start) };
        }
        state.run_block.update(|held| if held == block { keeper } else { held });
        state.spare.update(|spare| spare.filter(|&spare| spare != block));
        block.cast()
    }
}
