//! A source with its type erased as memcx erases it: one pointer, which leads to a table of calls.

use memcx::{AllocError, BlockSource};
use std::{alloc::Layout, ptr::NonNull};

type Grant = Result<NonNull<[u8]>, AllocError>;

struct Calls {
    acquire: unsafe fn(Source, Layout) -> Grant,
    release: unsafe fn(Source, NonNull<u8>, Layout),
}

#[repr(C)]
pub struct Stored<S> {
    calls: &'static Calls,
    source: S,
}

impl<S: BlockSource> Stored<S> {
    const CALLS: Calls = Calls {
        // SAFETY: a `Source` passes itself only to the calls that it points to.
        acquire: |this, layout| unsafe { this.0.cast::<Self>().as_ref() }.source.acquire(layout),
        // SAFETY: as above, and the promise of `Source::release`.
        release: |this, block, layout| unsafe {
            this.0.cast::<Self>().as_ref().source.release(block, layout);
        },
    };

    pub fn new(source: S) -> Self {
        Self { calls: &Self::CALLS, source }
    }

    /// # Safety
    /// `self` outlives every use of the result.
    pub unsafe fn erase(&self) -> Source {
        Source(NonNull::from(self).cast())
    }
}

/// Invariant: points to a live `Stored`.
#[derive(Clone, Copy)]
pub struct Source(NonNull<&'static Calls>);

impl Source {
    /// A block of at least `size` bytes, aligned to 8.
    #[inline(always)]
    pub fn acquire(self, size: usize) -> Grant {
        // SAFETY: the invariant.
        unsafe { (self.0.as_ref().acquire)(self, layout(size)) }
    }

    /// # Safety
    /// This source granted the block with this size, and it is not used again.
    #[inline(always)]
    pub unsafe fn release(self, block: NonNull<u8>, size: usize) {
        // SAFETY: the invariant, and the caller's promise.
        unsafe { (self.0.as_ref().release)(self, block, layout(size)) }
    }
}

#[inline(always)]
fn layout(size: usize) -> Layout {
    // SAFETY: every size in this program is a `u32` plus a header, far below `isize::MAX`.
    unsafe { Layout::from_size_align_unchecked(size, 8) }
}
