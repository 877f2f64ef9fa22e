//! The router's calls of its heap, and the bound that a scope may put on them.

use super::{Current, Router, Slot};
use crate::lock::Lock;
use core::alloc::{GlobalAlloc, Layout};
use core::ptr;

impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> Router<A, C, L> {
    /// Has `call` turn `old` bytes of the heap into `new` ones, unless the scope may not spill that
    /// much. Null means that nothing has changed.
    #[inline(always)]
    pub(super) fn on_heap(
        &self,
        old: usize,
        new: usize,
        call: impl FnOnce(&A) -> *mut u8,
    ) -> *mut u8 {
        if !self.count_spill(old, new) {
            return ptr::null_mut();
        }
        let start = call(self.heap);
        if start.is_null() {
            self.count_spill(new, old);
        }
        start
    }

    /// # Safety
    /// As for `GlobalAlloc::dealloc`, on the heap.
    #[inline(never)]
    pub(super) unsafe fn free_to_heap(&self, start: *mut u8, layout: Layout) {
        self.count_spill(layout.size(), 0);
        // SAFETY: the contract is the same.
        unsafe { self.heap.dealloc(start, layout) }
    }

    /// Counts a change in the heap against the scope's bound if there is room, and says whether there was.
    #[inline(never)]
    fn count_spill(&self, old: usize, new: usize) -> bool {
        let count = |slot: &Slot<L>| {
            let Some(left) = slot.spill_left() else { return true };
            let left = left.saturating_add(old).checked_sub(new);
            left.inspect(|&left| slot.set_spill_left(Some(left))).is_some()
        };
        self.with_slot(count).unwrap_or(true)
    }
}
