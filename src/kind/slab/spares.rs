//! Which empty blocks a Slab keeps, and giving the others back.

use super::Slab;
use super::slots::Slots;
use crate::kind::cutter::Body;
use crate::raw::blocks::Terms;
use core::ptr::NonNull;

impl Body<Slab> {
    /// The bytes of a block's slots, to within one slot.
    #[inline(always)]
    pub(super) fn rough_size(&self, slots: &Slots) -> usize {
        (2 * slots.half() + 1).saturating_mul(self.state().shape.stride())
    }

    /// Gives back all the spares but the newest, and that one too if it is not worth keeping.
    #[inline(always)]
    pub(super) fn review_spares(&self) {
        if !self.blocks().is_frozen(Terms::empty()) {
            self.release_surplus();
        }
    }

    #[inline(never)]
    fn release_surplus(&self) {
        while let Some(newest) = self.state().empty.first() {
            // SAFETY: a node in a bin starts the `Slots` of a live block.
            let (older, size) =
                unsafe { (newest.as_ref().next(), self.rough_size(newest.cast().as_ref())) };
            let too_large = || (!self.blocks().is_worth_keeping(size)).then_some(newest);
            let Some(surplus) = older.or_else(too_large) else { return };
            // SAFETY: the block is in the bin of empty ones.
            unsafe { self.release_spare(surplus.cast()) };
        }
    }

    /// Whether any block but the keeper has no live chunk.
    #[inline]
    pub(super) fn has_empty_block(&self) -> bool {
        self.state().empty.first().is_some() || self.is_current_idle()
    }

    #[inline]
    fn is_current_idle(&self) -> bool {
        let current = self.state().current.get();
        // SAFETY: the current block is live.
        current != self.keeper_block() && unsafe { current.as_ref() }.live() == 0
    }

    /// Gives back every block that has no live chunk.
    #[cold]
    pub(super) fn release_empty_blocks(&self) {
        if self.is_current_idle() {
            // SAFETY: the block is empty, is not the keeper, and was current, so it is in no bin.
            unsafe { self.release(self.switch_to_keeper()) };
        }
        while let Some(spare) = self.state().empty.first() {
            // SAFETY: the block is in the bin of empty ones.
            unsafe { self.release_spare(spare.cast()) };
        }
    }

    /// # Safety
    /// The block is in this context's bin of empty ones.
    unsafe fn release_spare(&self, block: NonNull<Slots>) {
        // SAFETY: such a block is live, has no live chunk, and is neither current nor the keeper.
        unsafe {
            block.as_ref().leave_bin();
            self.release(block);
        }
    }
}
