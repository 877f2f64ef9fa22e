//! A shared context as a source.
//!
//! Blocks pass straight through from the real source, and are only counted here. Cutting them from
//! the context's own blocks would put a record beside each, and so double the pages that they take.

use super::context::SharedContext;
use crate::base::arith;
use crate::base::error::AllocError;
use crate::kind::driver::{self, Access};
use crate::lock::Lock;
use crate::raw::blocks::{Need, Purpose, Refusal};
use crate::raw::scrub::wipe;
use crate::raw::source_ref::Grant;
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use core::{alloc::Layout, ptr::NonNull};

impl<L: Lock> SharedContext<L> {
    /// Has `lend` get a block for another context. This one's own empty blocks must not be why it
    /// is refused.
    #[inline(always)]
    pub(super) fn lend(&self, lend: impl Fn() -> Result<Grant, Refusal>) -> Result<Grant, Refusal> {
        let lent = lend();
        if lent.is_err() && self.release_spares() { lend() } else { lent }
    }

    /// The lowest limit from here up.
    pub(crate) fn budget(&self) -> usize {
        // SAFETY: the lock is held.
        let limit_of = |one: &Self| one.with_lock(|| unsafe { one.config() }.limit);
        self.lineage().filter_map(limit_of).fold(usize::MAX, usize::min)
    }

    /// # Safety
    /// The block has been lent with this layout, and is not used again.
    #[inline(always)]
    pub(super) unsafe fn wipe_lent(&self, block: NonNull<u8>, layout: Layout) {
        if self.has_wipe() {
            // SAFETY: the block has this size, and is given up.
            unsafe { wipe(block, layout.size()) };
        }
    }

    /// The bounds on resizing a lent block, unless `WIPE` forbids it. A tail could be wiped neither
    /// before the source has agreed to take it, nor after.
    #[inline(always)]
    pub(super) fn lent_bounds(&self, old: Layout, bounds: Bounds) -> Option<Bounds> {
        match self.has_wipe() {
            true => (bounds.least >= old.size()).then_some(bounds.in_place()),
            false => Some(bounds),
        }
    }
}

// SAFETY: the blocks are the real source's, which is `Sync` and lives for ever. The bounds that it
// is given are within the caller's, and `Lock` promises not to unwind.
unsafe impl<L: Lock> BlockSource for SharedContext<L> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let header = self.header_for(request.asked())?;
        let lent = self.lend(|| {
            let need =
                self.with_lock(|| header.blocks().clip(Need::new(request, Purpose::Loan)))?;
            driver::obtain(header, self, need, |block| block)
        });
        lent.map_err(|refusal| match request.is_tentative() {
            true => refusal.error,
            false => self.refuse(header, refusal, request.asked()),
        })
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is the real source's, has this size, and is not used again.
        unsafe {
            self.wipe_lent(block, layout);
            self.charged_source().release(block, layout);
        }
        if let Some(header) = self.header() {
            self.with_lock(|| header.blocks().count_out(1, layout.size()));
        }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let bounds = self.lent_bounds(old, bounds)?;
        // SAFETY: the contract is the same, and a lent block is counted without being on the list.
        unsafe { driver::resize_block(self.header()?, self, block, old, bounds) }
    }

    fn hints(&self) -> Hints {
        let hints = self.real_source().hints();
        let size = arith::share(hints.block_size, self.budget());
        let will_inherit = || self.lineage().any(|one| one.real_source().hints().wipe);
        let wipe = self.has_wipe() || self.header().is_none() && will_inherit();
        hints.with_block_size(size).with_bounded(true).with_wipe(wipe)
    }
}
