//! Changing the size of a block, with the source's help.

use super::Blocks;
use super::record::{Block, RECORD};
use crate::base::{arith, poison};
use crate::raw::scrub::scrub;
use crate::raw::status::Marks;
use crate::raw::supply::Grant;
use crate::source::contract::Bounds;
use core::{alloc::Layout, ptr::NonNull};

impl Blocks {
    /// Has the source make a block at least `size` bytes, within the limits, and charges them the
    /// difference. Under `NO_GROW` it does nothing.
    ///
    /// # Safety
    /// `start` and `old` are those of one of this context's blocks. `size` is a multiple of `GRAIN`,
    /// is not zero, and makes a layout. If it is below the old size, the bytes past it are unused.
    pub(super) unsafe fn resize_block(
        &self,
        start: NonNull<u8>,
        old: Layout,
        size: usize,
        in_place: bool,
    ) -> Option<Grant> {
        if self.status.any(Marks::NO_GROW) {
            return None;
        }
        let (limits, wipe) = (self.limits(), self.status.any(Marks::WIPE));
        let mut bounds = Bounds::at_least(size).at_most(old.size().saturating_add(limits.room()));
        // A move would leave an unwiped copy behind.
        bounds.in_place = in_place || wipe;
        if let Some(tail) = old.size().checked_sub(size) {
            // SAFETY: the tail is unused, and starts aligned.
            unsafe { scrub(start.add(size), tail, wipe) };
        }
        // SAFETY: the block is the source's, and the size makes a layout.
        let granted = unsafe { self.supply.resize(start, old, bounds) }?;
        limits.recharge(old.size(), granted.len());
        Some(granted)
    }

    /// Gives the source the part of an ordinary block from `end` on, if it will take it. Returns
    /// where the block now ends.
    ///
    /// # Safety
    /// `payload` is the whole payload of one of this context's ordinary blocks. `end` is within it
    /// and aligned to `GRAIN`, and nothing past that is in use.
    pub unsafe fn truncate(&self, payload: NonNull<[u8]>, end: usize) -> usize {
        // SAFETY: the block is live and ordinary.
        let block = unsafe { Block::of_payload(payload.cast()) };
        let ((start, old), size) = (block.extent(), end - block.node().addr().get());
        debug_assert!((RECORD..=old.size()).contains(&size));
        // SAFETY: the block is this context's, and is unused past `size`. It keeps its address.
        if let Some(granted) = unsafe { self.resize_block(start, old, size, true) } {
            self.count_out(old.size());
            self.grown.set(self.grown.get() + granted.len());
            // SAFETY: the source has just made it so.
            unsafe { block.set_size(granted.len()) };
        }
        poison::close_tail(start, size, block.size());
        arith::end_of(block.payload())
    }

    /// Makes one block of two, if they touch and the source allows it. Returns where that ends.
    ///
    /// # Safety
    /// Each is the whole payload of one of this context's ordinary blocks, and `upper` is unused.
    #[inline(always)]
    pub unsafe fn join(&self, lower: NonNull<[u8]>, upper: NonNull<[u8]>) -> Option<usize> {
        if arith::end_of(lower) != upper.addr().get() - RECORD {
            return None;
        }
        // SAFETY: both blocks are live and ordinary.
        let (below, above) =
            unsafe { (Block::of_payload(lower.cast()), Block::of_payload(upper.cast())) };
        let grant = |block: Block| NonNull::slice_from_raw_parts(block.node().cast(), block.size());
        // SAFETY: both are the source's, were asked for at `GRAIN`, and touch.
        if !unsafe { self.supply.join(grant(below), grant(above)) } {
            return None;
        }
        // SAFETY: the source has made them one, so the upper record leaves the list and is unused.
        unsafe {
            above.node().as_ref().unlink();
            below.set_size(below.size() + above.size());
        }
        poison::close(above.node().cast(), RECORD);
        Some(arith::end_of(upper))
    }
}
