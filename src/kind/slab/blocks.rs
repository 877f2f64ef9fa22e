//! The blocks of slots beside the keeper: making them, finding them and giving them back.

use super::Slab;
use super::slots::{SLOTS, Slots};
use crate::base::arith::{WORD, end_of};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::base::poison;
use crate::kind::cutter::Body;
use crate::raw::blocks::Terms;
use core::ptr::NonNull;

impl Body<Slab> {
    /// Adds a block with at least one slot. It is in no bin.
    pub(super) fn grow(&self, terms: Terms) -> Result<NonNull<Slots>> {
        let shape = self.state().shape;
        let payload = self.blocks().grow(SLOTS + (shape.align() - WORD) + shape.stride(), terms)?;
        let block = payload.cast::<Slots>();
        poison::open(block.cast(), SLOTS);
        // SAFETY: the payload is new and aligned, and longer than `SLOTS`.
        unsafe { block.write(Slots::new(shape, payload.cast().add(SLOTS), end_of(payload))) };
        Ok(block)
    }

    /// # Safety
    /// `grow` gave the block. It has no live chunk, is not current and is in no bin.
    pub(super) unsafe fn release(&self, block: NonNull<Slots>) {
        debug_assert!(block != self.keeper_block() && block != self.state().current.get());
        // SAFETY: the `Slots` starts the payload, and nothing points to it any more.
        unsafe { self.blocks().release(block.cast()) }
    }

    /// Examines every block but the keeper, and returns their free bytes.
    pub(super) fn survey_blocks(&self) -> core::result::Result<usize, Fault> {
        // SAFETY: nothing is released here.
        unsafe { self.blocks().payloads() }.try_fold(0, |free, payload| {
            // SAFETY: each ordinary block's payload is its `Slots`, and then the slots.
            let (slots, start) =
                unsafe { (payload.cast::<Slots>().as_ref(), payload.cast().add(SLOTS)) };
            Ok(free + slots.survey(self.state().shape, start, end_of(payload))?)
        })
    }
}
