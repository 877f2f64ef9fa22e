//! A source that counts.

use memcx::{AllocError, BlockSource, source::Malloc};
use std::{alloc::Layout, cell::Cell, ptr::NonNull};

/// `Malloc` without `resize`, counting requests and bytes. It panics if it is dropped before every
/// block is back.
#[derive(Default)]
pub struct Meter {
    pub requests: Cell<usize>,
    pub held: Cell<usize>,
    pub peak: Cell<usize>,
}

// SAFETY: every block is `Malloc`'s, unchanged.
unsafe impl BlockSource for Meter {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = Malloc.acquire(layout)?;
        self.requests.update(|requests| requests + 1);
        self.held.update(|held| held + block.len());
        self.peak.update(|peak| peak.max(self.held.get()));
        Ok(block)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        self.held.update(|held| held - layout.size());
        // SAFETY: the caller's promise.
        unsafe { Malloc.release(block, layout) }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        assert_eq!(self.held.get(), 0, "blocks were not given back");
    }
}
