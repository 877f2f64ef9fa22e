//! What a source promises.

use crate::base::error::AllocError;
use core::{alloc::Layout, ptr::NonNull};

/// A supplier of blocks. Implement it to put contexts on your own page or heap allocator, and
/// test it with `testing::conform`.
///
/// # Safety
/// A *block* is what `acquire` or `resize` returns. It is *live* until it is released or resized.
///
/// - A block can be read and written, has the alignment asked for, and is at least as large as
///   asked. Its size and that alignment make a valid [`Layout`]. It overlaps no other live block,
///   and nothing else uses it.
/// - A block stays valid while it is live, until the source is dropped or its lifetime ends, even
///   if the source moves. So a type that holds its memory inline is a source only by reference.
/// - If the source is `Send` or `Sync`, a block may be used and released on any thread.
/// - `acquire` handles any `Layout`, size zero included, if only by returning an error.
/// - No method unwinds. None uses a context that draws on this source, or walks a tree that holds
///   one, as `report` and `check` do.
///
/// Hints are never trusted for safety.
pub unsafe trait BlockSource {
    /// Grants a block. It may be larger than asked: a context uses all of it, and its limits count
    /// all of it.
    ///
    /// # Errors
    /// Usually [`OutOfMemory`](AllocError::OutOfMemory). The context's user gets the same error.
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError>;

    /// Takes a block back.
    ///
    /// # Safety
    /// `block` is a live block of this source, and is not used again. `layout` has the size that
    /// was granted and the alignment that was asked for.
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout);

    /// Replaces a block with one of at least `size` bytes and the same alignment, which may be
    /// elsewhere. It starts with as many of the old bytes as fit in `size`. `None` leaves the old
    /// block live and unchanged, and the context copies instead.
    ///
    /// # Safety
    /// `block` and `old` are as for [`release`](Self::release). `size` is not zero, and makes a
    /// valid `Layout` with `old`'s alignment. After `Some`, only the new block is used.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, size: usize) -> Option<NonNull<[u8]>> {
        let _ = (block, old, size);
        None
    }

    /// What suits this source. A context reads it once, when it takes the source.
    fn hints(&self) -> Hints {
        Hints::new()
    }
}

/// The layout that a block is released with.
///
/// # Safety
/// A source granted `block` for a request of `asked`.
#[inline(always)]
pub(crate) unsafe fn granted_layout(block: NonNull<[u8]>, asked: Layout) -> Layout {
    // SAFETY: the contract of `BlockSource`.
    unsafe { Layout::from_size_align_unchecked(block.len(), asked.align()) }
}

/// A source that can tell its blocks by their address, as the first half of a
/// [`Fallback`](super::Fallback) must.
///
/// # Safety
/// `contains` is true for the start of each of the source's live blocks. It gives the same answer
/// for an address every time, even if the source moves. Like the methods of [`BlockSource`], it
/// does not unwind, use a context that draws on this source, or walk a tree that holds one.
pub unsafe trait Region: BlockSource {
    /// Whether `ptr` is in this source's memory. The address just past the end is not.
    fn contains(&self, ptr: NonNull<u8>) -> bool;
}

/// A source's advice to the contexts on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Hints {
    /// The default size of a keeper, and of the first block after it.
    pub block_size: usize,
    /// Gives each chunk a block of its own, so that a test can fail any allocation from the
    /// source. The keeper then holds only the header, whatever size was asked for. A context that
    /// is created with `NO_GROW` is exempt.
    pub block_per_chunk: bool,
}

impl Hints {
    /// Blocks of 4 KiB on 64-bit targets and of 512 bytes on smaller ones, with many chunks each.
    pub const fn new() -> Self {
        Self { block_size: if usize::BITS >= 64 { 4096 } else { 512 }, block_per_chunk: false }
    }

    /// Sets [`block_size`](Self::block_size).
    #[must_use]
    pub const fn with_block_size(mut self, bytes: usize) -> Self {
        self.block_size = bytes;
        self
    }

    /// Sets [`block_per_chunk`](Self::block_per_chunk).
    #[must_use]
    pub const fn with_block_per_chunk(mut self, on: bool) -> Self {
        self.block_per_chunk = on;
        self
    }
}

impl Default for Hints {
    fn default() -> Self {
        Self::new()
    }
}

macro_rules! forward {
    ($pointer:ty) => {
        // SAFETY: every call goes to one source, which lives at least as long as this pointer.
        unsafe impl<S: BlockSource + ?Sized> BlockSource for $pointer {
            #[inline]
            fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
                S::acquire(self, layout)
            }

            #[inline]
            unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: the caller's promise.
                unsafe { S::release(self, block, layout) }
            }

            #[inline]
            unsafe fn resize(
                &self,
                block: NonNull<u8>,
                old: Layout,
                size: usize,
            ) -> Option<NonNull<[u8]>> {
                // SAFETY: the caller's promise.
                unsafe { S::resize(self, block, old, size) }
            }

            #[inline]
            fn hints(&self) -> Hints {
                S::hints(self)
            }
        }

        // SAFETY: as above.
        unsafe impl<S: Region + ?Sized> Region for $pointer {
            #[inline]
            fn contains(&self, ptr: NonNull<u8>) -> bool {
                S::contains(self, ptr)
            }
        }
    };
}

forward!(&S);
#[cfg(feature = "alloc")]
forward!(alloc::boxed::Box<S>);
#[cfg(feature = "alloc")]
forward!(alloc::rc::Rc<S>);
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
forward!(alloc::sync::Arc<S>);
