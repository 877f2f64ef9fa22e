//! Choosing the block that the next chunks come from.
//!
//! The fuller blocks are used first, so that the emptier ones drain and can go back. Two bins, for
//! more and for less than half full, are enough for that. Each block counts down to the `free` that
//! changes its bin, which keeps the bins off the fast path.

use super::slots::{NEVER, Slots};
use super::{Slab, State};
use crate::base::list::List;
use crate::kind::cutter::Body;
use crate::raw::blocks::Outgoing;
use core::ptr::{self, NonNull};

/// In the order of preference for the next chunk, least first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Bin {
    Full,
    Empty,
    Sparse,
    Dense,
}

impl Body<Slab> {
    /// Finds a block's bin, and has the block report the `free` that changes it.
    ///
    /// An empty block that may stay reports nothing, so that one chunk that is allocated and freed
    /// in turn stays on the fast path. A larger one reports when it is empty again.
    #[inline]
    fn classify(&self, slots: &Slots) -> Bin {
        let live = slots.live();
        let (bin, floor) = if slots.is_full(&self.state().shape) {
            (Bin::Full, live.wrapping_sub(1))
        } else if live > slots.half() {
            (Bin::Dense, slots.half())
        } else if live > 0 {
            (Bin::Sparse, 0)
        } else if ptr::eq(slots, &self.state().keeper) {
            (Bin::Sparse, NEVER)
        } else {
            (Bin::Empty, if self.blocks().is_small(self.rough_size(slots)) { NEVER } else { 0 })
        };
        slots.watch_for(floor);
        bin
    }

    /// Puts a block into `bin`.
    ///
    /// # Safety
    /// The block is this context's, is not current and is in no bin. `classify` gave `bin` for it.
    #[inline]
    unsafe fn put_in_bin(&self, block: NonNull<Slots>, bin: Bin) {
        let state = self.state();
        debug_assert!(block != state.current.get());
        let list = match bin {
            Bin::Full => return,
            Bin::Empty => &state.empty,
            Bin::Sparse => &state.sparse,
            Bin::Dense => &state.dense,
        };
        // SAFETY: the block is in no bin, and leaves this one before it is released.
        unsafe { list.push(block.cast()) };
    }

    /// Makes the keeper current, and returns the block that was, which is then in no bin.
    #[inline]
    pub(super) fn switch_to_keeper(&self) -> NonNull<Slots> {
        self.state().keeper.leave_bin();
        self.state().current.replace(self.keeper_block())
    }

    /// Makes the first block of a bin current, and returns the block that was.
    ///
    /// # Safety
    /// `bin` is one of this context's.
    #[inline]
    unsafe fn switch_to(&self, bin: &List) -> Option<NonNull<Slots>> {
        let block = bin.first()?.cast::<Slots>();
        // SAFETY: a node in a bin starts the `Slots` of a live block.
        unsafe { block.as_ref() }.leave_bin();
        Some(self.state().current.replace(block))
    }

    /// Files a block that has reached its floor, and keeps the fullest block current. If that makes
    /// one spare too many, one is retired.
    ///
    /// # Safety
    /// The block is this context's.
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn refile(&self, block: NonNull<Slots>, out: &mut Outgoing) {
        let state = self.state();
        let current = state.current.get();
        // SAFETY: the current block is live.
        let current_bin = self.classify(unsafe { current.as_ref() });
        let displaced = if block == current {
            // SAFETY: both lists are this context's bins.
            let better =
                |bin, list| (bin > current_bin).then(|| unsafe { self.switch_to(list) })?;
            let old =
                better(Bin::Dense, &state.dense).or_else(|| better(Bin::Sparse, &state.sparse));
            // An empty block gives way even to a full keeper, and is then judged as a spare.
            let keeper = || (current_bin == Bin::Empty).then(|| self.switch_to_keeper());
            old.or_else(keeper).map(|old| (old, current_bin))
        } else {
            // SAFETY: a block of this context is live.
            let slots = unsafe { block.as_ref() };
            slots.leave_bin();
            let bin = self.classify(slots);
            // A full current block is replaced by the next allocation, which looks at every bin.
            let fuller = bin > current_bin && (current_bin != Bin::Full || bin == Bin::Dense);
            Some(if fuller { (state.current.replace(block), current_bin) } else { (block, bin) })
        };
        if let Some((block, bin)) = displaced {
            // SAFETY: the block is not current, is in no bin, and was just classified.
            unsafe { self.put_in_bin(block, bin) };
            if bin == Bin::Empty {
                self.review_spares(out);
            }
        }
    }

    /// Files the keeper again, after it has gained or lost fresh slots.
    #[inline]
    pub(super) fn refile_keeper(&self) {
        let keeper = &self.state().keeper;
        if self.state().current.get() != self.keeper_block() {
            keeper.leave_bin();
            // SAFETY: the keeper is not current, and has just left its bin.
            unsafe { self.put_in_bin(self.keeper_block(), self.classify(keeper)) };
        }
    }

    /// Makes a block with a free slot current, in place of one that has none. Says whether there
    /// was one.
    #[cold]
    #[inline(never)]
    pub(super) fn replace_full_block(&self) -> bool {
        let State { dense, sparse, empty, .. } = self.state();
        let Some(block) = [dense, sparse, empty].into_iter().find_map(List::first) else {
            return false;
        };
        // SAFETY: a node in a bin starts the `Slots` of a live block, which is not current.
        unsafe { self.make_current(block.cast()) };
        true
    }

    /// # Safety
    /// The block is this context's, and is not current.
    pub(super) unsafe fn make_current(&self, block: NonNull<Slots>) {
        let old = self.state().current.replace(block);
        // SAFETY: both blocks are live. The old one was current until now, so it is in no bin.
        unsafe {
            block.as_ref().leave_bin();
            self.classify(block.as_ref());
            self.put_in_bin(old, self.classify(old.as_ref()));
        }
    }
}
