//! Requests that do not fit a slot.
//!
//! ```text
//! keeper:  | header | slots ... |   fresh   | odd | odd | odd |
//!                                           ^ end of the keeper's `Slots`
//! ```
//!
//! They are stacked from the keeper's far end, so that a Slab that cannot grow still serves a
//! callback or a name. One that does not fit there gets a block of its own.

use super::Slab;
use crate::base::arith::{GRAIN, round_down, round_up};
use crate::base::poison;
use crate::kind::cutter::Body;
use crate::raw::blocks::Outgoing;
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

    #[cold]
    pub(super) fn cut_odd(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (state, start) = (self.state(), self.blocks().keeper_start());
        // SAFETY: the keeper's `Slots` was made for this shape and this start.
        unsafe { state.keeper.rewind_if_empty(state.shape, start) };
        let top =
            round_down(state.keeper.end(), GRAIN).checked_sub(round_up(layout.size(), GRAIN))?;
        let addr =
            Some(round_down(top, layout.align())).filter(|&addr| addr >= state.keeper.fresh())?;
        state.odd.set(state.odd.get() + 1);
        // SAFETY: the fresh range only gets shorter.
        unsafe { self.move_boundary(addr) };
        NonNull::new(start.as_ptr().with_addr(addr))
    }

    /// Resizes the lowest odd chunk by moving its start. If it were copied below itself, a growing
    /// list would leave a trail that nothing could use while any odd chunk is live.
    ///
    /// # Safety
    /// The chunk is a live odd one in the keeper, with the layout `old`. `new` is odd too, and the
    /// two are as `Resize` describes. After `Some`, only the result is used.
    pub(super) unsafe fn slide_odd(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let (state, from) = (self.state(), chunk.addr().get());
        // SAFETY: the keeper's `Slots` was made for this shape and this start.
        unsafe { state.keeper.rewind_if_empty(state.shape, self.blocks().keeper_start()) };
        let top = from + round_up(old.size(), GRAIN);
        let to = round_down(top.checked_sub(round_up(new.size(), GRAIN))?, new.align());
        if from != state.keeper.end() || to < state.keeper.fresh() {
            return None;
        }
        let moved = chunk.with_addr(NonZero::new(to)?);
        poison::open(moved, from.saturating_sub(to));
        // SAFETY: both ranges are within what is fresh or the chunk's, and no odd chunk is lower.
        unsafe {
            moved.copy_from(chunk, old.size().min(new.size()));
            self.move_boundary(to);
        }
        poison::close(chunk, to.saturating_sub(from));
        poison::close_tail(moved, new.size(), top - to);
        Some(moved)
    }

    /// # Safety
    /// The chunk is a live odd one of `size` bytes, and is not used again.
    #[cold]
    pub(super) unsafe fn free_odd(&self, chunk: NonNull<u8>, size: usize, out: &mut Outgoing) {
        let (state, blocks) = (self.state(), self.blocks());
        if !blocks.in_keeper(chunk) {
            // SAFETY: an odd chunk outside the keeper has a block of its own.
            unsafe { blocks.free_own(chunk, round_up(size, GRAIN), out) };
            return self.review_spares(out);
        }
        debug_assert!(state.odd.get() > 0 && chunk.addr().get() >= state.keeper.end());
        state.odd.set(state.odd.get() - 1);
        let end = match state.odd.get() {
            0 => blocks.keeper_end(),
            _ if chunk.addr().get() == state.keeper.end() => {
                chunk.addr().get() + round_up(size, GRAIN)
            }
            _ => return,
        };
        // SAFETY: no odd chunk is left, or this was the lowest and the others are above its end.
        unsafe { self.move_boundary(end) };
    }
}
