//! A shared context as a source.
//!
//! Blocks pass straight through from the real source, and are only charged here. Cutting them from
//! the context's own blocks would put a record beside each, and so double the pages that they take.

use super::context::SharedContext;
use super::relay::Relay;
use crate::base::error::{AllocError, Result};
use crate::lock::Lock;
use crate::raw::blocks::{Blocks, Terms};
use crate::raw::scrub::wipe;
use crate::raw::supply::Grant;
use crate::source::contract::{BlockSource, Bounds, Hints, granted_layout};
use core::{alloc::Layout, ptr::NonNull};

impl<L: Lock> SharedContext<L> {
    /// Runs `work` on the context's accounts under the lock, if it has been created.
    #[inline(always)]
    fn account<T>(&self, work: impl FnOnce(&Blocks, &Relay) -> T) -> Option<T> {
        self.locked(|this| this.parts().map(|(cx, relay)| work(cx.header().blocks(), relay)))
    }

    /// Passes on a block of the source's, and charges it. The context has been created.
    #[inline(never)]
    fn lend(&self, layout: Layout, terms: Terms) -> Result<Grant> {
        self.account(|blocks, _| admit(blocks, layout.size(), terms)).transpose()?;
        let granted = self.source().acquire(layout);
        // The source may have granted more than it was asked for, or another CPU taken the room.
        let charged = self.account(|blocks, relay| {
            let block = granted.map_err(|error| blocks.refuse(error, terms))?;
            admit(blocks, block.len(), terms)?;
            blocks.limits().charge(block.len());
            relay.lend(block.len(), 1);
            relay.note_peak(blocks.held());
            Ok(block)
        });
        charged.unwrap_or(Err(AllocError::OutOfMemory)).inspect_err(|_| {
            if let Ok(block) = granted {
                // SAFETY: the block was just granted for this layout.
                unsafe { self.source().release(block.cast(), granted_layout(block, layout)) };
            }
        })
    }

    /// Has the source resize a lent block, within the limits. A resize cannot be undone, so all that
    /// it could add is reserved first.
    ///
    /// # Safety
    /// As for `BlockSource::resize_within`, and the block is counted as lent.
    pub(super) unsafe fn resize_lent(
        &self,
        block: NonNull<u8>,
        old: Layout,
        mut bounds: Bounds,
    ) -> Option<Grant> {
        // A source may round up by its hint. To reserve more would only deny it to other CPUs.
        let rounded = bounds.least.saturating_add(self.source().hints().block_size);
        let most = bounds.most.min(if bounds.least > old.size() { rounded } else { old.size() });
        let (most, reserved) = self.account(|blocks, relay| {
            let room = blocks.limits().room();
            let most =
                Some(most.min(old.size().saturating_add(room))).filter(|&it| it >= bounds.least)?;
            // A reservation may show in a peak, so none is made where nothing needs it.
            let reserved =
                if blocks.limits().is_finite() { most.saturating_sub(old.size()) } else { 0 };
            blocks.limits().reserve(reserved);
            relay.lend(reserved, 0);
            Some((most, reserved))
        })??;
        // A move would leave an unwiped copy behind.
        bounds.in_place |= self.wipes();
        // SAFETY: the block is the source's, and the bounds are within the caller's.
        let granted = unsafe { self.source().resize_within(block, old, bounds.at_most(most)) };
        let (was, now) = (old.size() + reserved, granted.map_or(old.size(), |block| block.len()));
        self.account(|blocks, relay| {
            blocks.limits().recharge(was, now);
            relay.take_back(was, 0);
            relay.lend(now, 0);
            relay.note_peak(blocks.held());
        });
        granted
    }
}

/// Fails unless the limits have room for `bytes`.
fn admit(blocks: &Blocks, bytes: usize, terms: Terms) -> Result<()> {
    let Some(limit) = blocks.limits().refuser(bytes) else { return Ok(()) };
    let counts = !terms.contains(Terms::TENTATIVE);
    Err(blocks.refuse(if counts { limit.refuse() } else { AllocError::LimitExceeded }, terms))
}

// SAFETY: the blocks are the real source's, which is `Sync` and lives for ever. The bounds that it
// is given are within the caller's, and `Lock` promises not to unwind.
unsafe impl<L: Lock> BlockSource for SharedContext<L> {
    fn acquire(&self, layout: Layout) -> core::result::Result<NonNull<[u8]>, AllocError> {
        let may_trim = |blocks: &Blocks| blocks.grown() != 0 && !blocks.is_frozen(Terms::empty());
        loop {
            match self.account(|blocks, _| may_trim(blocks)) {
                None => self.create_lineage()?,
                Some(false) => return self.lend(layout, Terms::empty()),
                // The context's own empty blocks must not be why it refuses.
                Some(true) => {
                    return self.lend(layout, Terms::TENTATIVE).or_else(|_| {
                        self.trim();
                        self.lend(layout, Terms::empty())
                    });
                }
            }
        }
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is the real source's, has this size, and is not used again.
        unsafe {
            if self.wipes() {
                wipe(block, layout.size());
            }
            self.source().release(block, layout);
        }
        self.account(|blocks, relay| {
            blocks.limits().discharge(layout.size());
            relay.take_back(layout.size(), 1);
        });
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        // A tail could be wiped neither before the source has agreed to take it, nor after.
        if self.wipes() && bounds.least < old.size() {
            return None;
        }
        // SAFETY: the contract is the same, and each of this source's blocks is counted as lent.
        unsafe { self.resize_lent(block, old, bounds) }
    }

    unsafe fn join_blocks(
        &self,
        lower: NonNull<[u8]>,
        upper: NonNull<[u8]>,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: both blocks are the real source's. The sum of their sizes is already charged.
        let joined = unsafe { self.source().join_blocks(lower, upper) }?;
        self.account(|_, relay| relay.take_back(0, 1));
        Some(joined)
    }

    fn hints(&self) -> Hints {
        let hints = self.source().hints();
        self.locked(|this| this.scale(hints))
    }
}
