//! A shared context as a source.
//!
//! Blocks pass straight through from the real source, and are only counted here. Cutting them from
//! the context's own blocks would put a record beside each, and so double the pages that they take.

use super::context::SharedContext;
use crate::base::arith;
use crate::base::error::AllocError;
use crate::kind::driver;
use crate::lock::Lock;
use crate::raw::blocks::{Need, Purpose};
use crate::raw::scrub::wipe;
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use core::{alloc::Layout, iter, ptr::NonNull};

// SAFETY: the blocks are the real source's, which is `Sync` and lives for ever. The bounds that it
// is given are within the caller's, and `Lock` promises not to unwind.
unsafe impl<L: Lock> BlockSource for SharedContext<L> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let header = self.header_or_create()?;
        let lend = || {
            let need =
                self.with_lock(|| header.blocks().clip(Need::new(request, Purpose::Loan)))?;
            driver::obtain(header, self, need, |block| block)
        };
        let mut lent = lend();
        // The context's own empty blocks must not be why it refuses.
        if lent.is_err() && self.release_spares() {
            lent = lend();
        }
        lent.map_err(|refusal| {
            if !request.is_tentative() {
                self.with_lock(|| header.blocks().refuse(refusal));
            }
            refusal.error
        })
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is the real source's, has this size, and is not used again.
        unsafe {
            if self.has_wipe() {
                wipe(block, layout.size());
            }
            self.real_source().release(block, layout);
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
        // A tail could be wiped neither before the source has agreed to take it, nor after.
        if self.has_wipe() && bounds.least < old.size() {
            return None;
        }
        // SAFETY: the contract is the same, and a lent block is counted without being on the list.
        unsafe { driver::resize_block(self.header()?, self, block, old, bounds) }
    }

    fn hints(&self) -> Hints {
        let hints = self.real_source().hints();
        let lineage = iter::successors(Some(self), |one| one.parent());
        // SAFETY: the lock is held, and is the same for the whole tree.
        let budget =
            self.with_lock(|| lineage.filter_map(|one| unsafe { one.config() }.limit).min());
        let size = arith::share(hints.block_size, budget.unwrap_or(usize::MAX));
        hints.with_block_size(size).with_bounded(true).with_wipe(hints.wipe || self.has_wipe())
    }
}
