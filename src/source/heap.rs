//! Any `GlobalAlloc` as a source.

use super::contract::{BlockSource, Bounds};
use crate::base::error::AllocError;
use core::alloc::{GlobalAlloc, Layout};
use core::{fmt, ptr::NonNull};

/// A source over the heap that a program already has: talc, rlsf, or any other [`GlobalAlloc`].
///
/// It resizes with `realloc`, so only where the block may move.
///
/// ```
/// use memcx::{Root, source::Heap};
///
/// let root = Root::new(Heap::new(&std::alloc::System), "requests")?;
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Heap<A: 'static>(&'static A);

impl<A: GlobalAlloc> Heap<A> {
    /// The reference is `'static` because an allocator may hold its memory inline, and
    /// `GlobalAlloc` does not promise that it survives a move.
    pub const fn new(allocator: &'static A) -> Self {
        Self(allocator)
    }
}

/// `GlobalAlloc` forbids size zero.
fn non_zero(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().max(1), layout.align()).ok()
}

// SAFETY: `GlobalAlloc` promises the same of its memory, for an allocator that stays in place. It
// does not promise to leave contexts alone. So they are kept consistent at each call of a source,
// and allow for a block that lies inside one of their own chunks.
unsafe impl<A: GlobalAlloc> BlockSource for Heap<A> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let layout = non_zero(layout).ok_or(AllocError::TooLarge)?;
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { self.0.alloc(layout) }).ok_or(AllocError::OutOfMemory)?;
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the size granted is the size that was allocated.
        unsafe { self.0.dealloc(block.as_ptr(), layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        if !bounds.suit_realloc() {
            return None;
        }
        // SAFETY: the block was allocated with `old`, and `least` is not zero and makes a layout.
        let block = NonNull::new(unsafe { self.0.realloc(block.as_ptr(), old, bounds.least) })?;
        Some(NonNull::slice_from_raw_parts(block, bounds.least))
    }
}

impl<A> Clone for Heap<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Heap<A> {}

impl<A> fmt::Debug for Heap<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").finish_non_exhaustive()
    }
}

#[cfg(feature = "defmt")]
impl<A> defmt::Format for Heap<A> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Heap");
    }
}
