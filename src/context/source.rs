//! A context as the source of another.

use super::Context;
use crate::base::error::Result;
use crate::kind::Kind;
use crate::raw::{mode::AllocMode, status::Marks};
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use core::{alloc::Layout, ptr::NonNull};

/// A sub-arena: each block is a chunk of this context, so a whole tree can live inside it.
// SAFETY: chunks are aligned, distinct and as large as asked. They last until a reset or delete,
// which needs the handle that this reference borrows. Allocation runs no user code.
unsafe impl<K: Kind> BlockSource for Context<K> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>> {
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>> {
        let grant = |layout: Layout, mode| {
            Ok(NonNull::slice_from_raw_parts(self.alloc_on(layout, mode)?, layout.size()))
        };
        let (least, usual) = (request.least(), request.usual());
        if usual != least
            && let Ok(block) = grant(usual, AllocMode::TENTATIVE)
        {
            return Ok(block);
        }
        grant(least, if request.is_tentative() { AllocMode::TENTATIVE } else { AllocMode::empty() })
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the size granted is the size that was allocated.
        unsafe { self.free(block, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let new = Layout::from_size_align(bounds.least, old.align())
            .ok()
            .filter(|_| bounds.suit_realloc())?;
        // SAFETY: the size granted is the size that was allocated.
        let block = unsafe { self.realloc_on(block, old, new, AllocMode::TENTATIVE) }.ok()?;
        Some(NonNull::slice_from_raw_parts(block, new.size()))
    }

    fn hints(&self) -> Hints {
        let blocks = self.header().blocks();
        let limited = blocks.limits().nearest().is_some() || blocks.is_frozen();
        Hints::new()
            .with_bounded(limited || blocks.stored().is_bounded())
            .with_wipe(blocks.status().any(Marks::WIPE))
            .with_block_size(128 * size_of::<usize>())
            .with_block_per_chunk(self.header().blocks().growth().block_per_chunk())
    }
}
