//! Requests that do not fit a slot.
//!
//! ```text
//! keeper:  | header | slots ... |   fresh   | odd | odd | odd |
//!                                           ^ end of the keeper's `Slots`
//! ```
//!
//! They are stacked from the keeper's far end, so that a Slab that cannot grow still serves a
//! callback or a name. One that does not fit there gets a block of its own.
//!
//! Shrinking must not fail, so an odd chunk may come to have a layout that fits a slot. A null word
//! before it then tells it from one in a slot. Among bare slots, its address does.

use super::{Slab, slots::Slots};
use crate::base::arith::{GRAIN, round_down, round_up};
use crate::base::poison;
use crate::kind::cutter::{Body, Resize, Resized};
use crate::raw::blocks::{Lifted, Need, Outgoing};
use crate::raw::source_ref::Grant;
use core::{alloc::Layout, num::NonZero, ptr::NonNull};

impl Body<Slab> {
    /// Moves the boundary between the keeper's fresh slots and its odd chunks.
    ///
    /// # Safety
    /// As for `Slots::set_end`.
    #[inline]
    unsafe fn move_boundary(&self, end: usize) {
        let keeper = &self.state().keeper;
        self.blocks().add_spare(end.wrapping_sub(keeper.end()));
        // SAFETY: the contract is the same.
        unsafe { keeper.set_end(end) };
        self.refile_keeper();
    }

    /// The bytes of the keeper that an odd chunk takes below itself.
    fn lead_in_keeper(&self, layout: Layout) -> usize {
        self.state().shape.odd_lead(layout).min(GRAIN)
    }

    /// # Safety
    /// The chunk is a new odd one, and has `lead` unused bytes before it.
    unsafe fn mark_odd(chunk: NonNull<u8>, lead: usize) -> NonNull<u8> {
        if lead != 0 {
            // SAFETY: a lead is at least a grain.
            unsafe { poison::store(chunk.cast().sub(1), None::<NonNull<Slots>>) };
        }
        chunk
    }

    /// Where a chunk would go if it ended at or below `top`, unless that is among the slots in use.
    fn place_below(&self, top: usize, layout: Layout) -> Option<NonNull<u8>> {
        let (state, start) = (self.state(), self.blocks().keeper_start());
        // SAFETY: the keeper's `Slots` was made for this shape and this start.
        unsafe { state.keeper.rewind_if_empty(state.shape, start) };
        let addr = round_down(top.checked_sub(round_up(layout.size(), GRAIN))?, layout.align());
        let has_room = addr.checked_sub(self.lead_in_keeper(layout))? >= state.keeper.fresh();
        has_room.then_some(start.with_addr(NonZero::new(addr)?))
    }

    #[cold]
    pub(super) fn cut_odd(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (state, lead) = (self.state(), self.lead_in_keeper(layout));
        let chunk = self.place_below(round_down(state.keeper.end(), GRAIN), layout)?;
        state.odd.set(state.odd.get() + 1);
        // SAFETY: the fresh range only gets shorter, by the chunk and its lead.
        unsafe {
            self.move_boundary(chunk.addr().get() - lead);
            Some(Self::mark_odd(chunk, lead))
        }
    }

    pub(super) fn need_odd(&self, layout: Layout) -> Option<Need> {
        Need::own(self.state().shape.odd_lead(layout) + round_up(layout.size(), GRAIN), layout)
    }

    /// # Safety
    /// As for `Cutter::alloc_in`, where the need was `need_odd`.
    pub(super) unsafe fn link_odd(&self, block: Grant, layout: Layout) -> NonNull<u8> {
        let lead = self.state().shape.odd_lead(layout);
        // SAFETY: the block has room for the lead, which keeps its alignment, the chunk and the record.
        unsafe {
            self.blocks().link_own(block, layout.align(), lead + round_up(layout.size(), GRAIN));
            Self::mark_odd(block.cast().add(lead), lead)
        }
    }

    /// # Safety
    /// As for `Cutter::resize`, and the chunk is odd.
    pub(super) unsafe fn resize_odd(&self, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let (old_len, new_len) = resize.rounded();
        if old_len != new_len && !self.blocks().in_keeper(chunk) {
            let offset = self.state().shape.odd_lead(resize.old);
            // SAFETY: an odd chunk outside the keeper has a block of its own, which starts with its lead.
            let lifted =
                unsafe { self.blocks().lift_own(chunk.sub(offset), offset + old_len, new_len) };
            return Resized::WithBlock(Lifted { offset, old_len, ..lifted });
        }
        if old_len != new_len && resize.may_slide {
            // SAFETY: the chunk is a live odd one, in the keeper.
            if let Some(moved) = unsafe { self.slide_odd(chunk, resize.old, resize.new) } {
                return Resized::At(moved);
            }
        }
        if new_len > old_len {
            return Resized::No;
        }
        resize.close_tail(chunk);
        Resized::At(chunk)
    }

    /// Resizes the lowest odd chunk by moving its start. If it were copied below itself, a growing
    /// list would leave a trail that nothing could use while any odd chunk is live.
    ///
    /// # Safety
    /// The chunk is a live odd one in the keeper, with the layout `old`. The two layouts are as
    /// `Resize` describes. After `Some`, only the result is used.
    unsafe fn slide_odd(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let (from, lead) = (chunk.addr().get(), self.lead_in_keeper(old));
        let top = from + round_up(old.size(), GRAIN);
        let moved =
            self.place_below(top, new).filter(|_| from - lead == self.state().keeper.end())?;
        let to = moved.addr().get();
        poison::open(moved, from.saturating_sub(to));
        // SAFETY: both ranges are within what is fresh or the chunk's, and no odd chunk is lower.
        unsafe {
            moved.copy_from(chunk, old.size().min(new.size()));
            self.move_boundary(to - lead);
            Self::mark_odd(moved, lead);
        }
        poison::close(chunk, to.saturating_sub(from));
        poison::close_tail(moved, new.size(), top - to);
        Some(moved)
    }

    /// # Safety
    /// The chunk is a live odd one with this layout, and is not used again.
    #[cold]
    pub(super) unsafe fn free_odd(&self, chunk: NonNull<u8>, layout: Layout, out: &mut Outgoing) {
        let (state, blocks, len) = (self.state(), self.blocks(), round_up(layout.size(), GRAIN));
        if !blocks.in_keeper(chunk) {
            let lead = state.shape.odd_lead(layout);
            // SAFETY: an odd chunk outside the keeper has a block of its own, which starts with its lead.
            unsafe { blocks.free_own(chunk.sub(lead), lead + len, out) };
            return self.review_spares(out);
        }
        debug_assert!(state.odd.get() > 0 && chunk.addr().get() >= state.keeper.end());
        state.odd.set(state.odd.get() - 1);
        let end = match state.odd.get() {
            0 => blocks.keeper_end(),
            _ if chunk.addr().get() - self.lead_in_keeper(layout) == state.keeper.end() => {
                chunk.addr().get() + len
            }
            _ => return,
        };
        // SAFETY: no odd chunk is left, or this was the lowest and the others are above its end.
        unsafe { self.move_boundary(end) };
    }
}
