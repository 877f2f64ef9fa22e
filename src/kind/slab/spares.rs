//! Which empty blocks a Slab keeps, and giving the others back.

use super::Slab;
use super::slots::Slots;
use crate::kind::cutter::Body;
use crate::raw::blocks::Outgoing;
use core::ptr::NonNull;

impl Body<Slab> {
    /// The bytes of a block's slots, to within one slot.
    #[inline(always)]
    pub(super) fn rough_size(&self, slots: &Slots) -> usize {
        (2 * slots.half() + 1).saturating_mul(self.state().shape.stride())
    }

    /// Retires all the spares but the newest, and that one too unless it is small or the context's
    /// other blocks outweigh it.
    pub(super) fn review_spares(&self, out: &mut Outgoing) {
        let blocks = self.blocks();
        while let Some(newest) = self.state().empty.first().filter(|_| !blocks.is_frozen()) {
            // SAFETY: a node in a bin starts the `Slots` of a live block.
            let (older, size) =
                unsafe { (newest.as_ref().next(), self.rough_size(newest.cast().as_ref())) };
            let is_worth_keeping = blocks.is_small(size) || size <= blocks.held() / 2;
            let Some(surplus) = older.or((!is_worth_keeping).then_some(newest)) else { return };
            // SAFETY: the block is in the bin of empty ones.
            unsafe { self.retire_spare(surplus.cast(), out) };
        }
    }

    #[inline]
    fn is_current_idle(&self) -> bool {
        let current = self.state().current.get();
        // SAFETY: the current block is live.
        current != self.keeper_block() && unsafe { current.as_ref() }.live() == 0
    }

    /// Retires every block that has no live chunk.
    #[cold]
    pub(super) fn retire_empty_blocks(&self, out: &mut Outgoing) {
        if self.is_current_idle() {
            // SAFETY: the block is empty, is not the keeper, and was current, so it is in no bin.
            unsafe { self.retire(self.switch_to_keeper(), out) };
        }
        while let Some(spare) = self.state().empty.first() {
            // SAFETY: the block is in the bin of empty ones.
            unsafe { self.retire_spare(spare.cast(), out) };
        }
    }

    /// # Safety
    /// The block is in this context's bin of empty ones.
    unsafe fn retire_spare(&self, block: NonNull<Slots>, out: &mut Outgoing) {
        // SAFETY: such a block is live, has no live chunk, and is neither current nor the keeper.
        unsafe {
            block.as_ref().leave_bin();
            self.retire(block, out);
        }
    }
}
