//! What a source promises.

use super::request::Request;
use crate::base::error::AllocError;
use core::{alloc::Layout, ptr::NonNull};

/// A supplier of blocks. Implement it to put contexts on your own page or heap allocator, and
/// test it with `testing::conform`.
///
/// # Safety
/// A *block* is what `acquire`, `acquire_within` or `resize_within` returns. It is *live* until it
/// is released or resized.
///
/// - A block can be read and written, has the alignment asked for, and is at least as large as
///   asked. Its size and that alignment make a valid [`Layout`]. It overlaps no other live block,
///   and nothing else uses it.
/// - A block stays valid while it is live, until the source is dropped or its lifetime ends, even
///   if the source moves. So a type that holds its memory inline is a source only by reference.
/// - If the source is `Send` or `Sync`, a block may be used and released on any thread.
/// - `resize_within` may always refuse. Otherwise it does all that its description says.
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

    /// Grants a block of at least `request.least()`, whose size the source chooses. This is how a
    /// context asks.
    ///
    /// The default calls `acquire` for the usual size and, unless the block is a keeper, then for
    /// the least. A source that can tell how full it is does better: it grants what is left, or up
    /// to the wish where there is plenty. A wrapper should pass the request on.
    ///
    /// # Errors
    /// As for [`acquire`](Self::acquire).
    #[inline]
    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let block = self.acquire(request.usual());
        if block.is_ok() || request.is_for_keeper() || request.usual() == request.least() {
            return block;
        }
        self.acquire(request.least())
    }

    /// Takes a block back.
    ///
    /// # Safety
    /// `block` is a live block of this source, and is not used again. `layout` has the size that
    /// was granted and the alignment that was asked for.
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout);

    /// Replaces a block with one of the same alignment whose size is in
    /// `bounds.least..=bounds.most`. With `bounds.in_place` it has the same address. It starts with
    /// as many of the old bytes as fit in `bounds.least`.
    ///
    /// `None` leaves the old block live and unchanged, and the context copies instead. It is the
    /// default, and the only answer if `most` is below `least`.
    ///
    /// A resize cannot be undone, which is why there are bounds: a limit must never be overshot,
    /// and under `WIPE` a move would leave a copy behind.
    ///
    /// # Safety
    /// `block` and `old` are as for [`release`](Self::release). `bounds.least` is not zero, and
    /// makes a valid `Layout` with `old`'s alignment. After `Some`, only the new block is used.
    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let _ = (block, old, bounds);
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

/// The results that the caller of [`BlockSource::resize_within`] can accept.
///
/// ```
/// use memcx::source::Bounds;
///
/// let bounds = Bounds::at_least(3000).at_most(4096).in_place();
/// assert_eq!((bounds.least, bounds.most, bounds.in_place), (3000, 4096, true));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Bounds {
    /// The size that is needed. A source should grant as little more as it can.
    pub least: usize,
    /// The largest size that the new block may have.
    pub most: usize,
    /// Whether the block must keep its address.
    pub in_place: bool,
}

impl Bounds {
    /// Any block of `size` bytes or more, at any address.
    pub const fn at_least(size: usize) -> Self {
        Self { least: size, most: usize::MAX, in_place: false }
    }

    /// Sets [`most`](Self::most).
    #[must_use]
    pub const fn at_most(mut self, bytes: usize) -> Self {
        self.most = bytes;
        self
    }

    /// Forbids a move.
    #[must_use]
    pub const fn in_place(mut self) -> Self {
        self.in_place = true;
        self
    }

    /// Whether `realloc` will do, which grants exactly `least` bytes, but at any address.
    #[inline]
    pub(crate) const fn suit_realloc(self) -> bool {
        !self.in_place && self.least <= self.most
    }
}

/// A source that can tell its blocks by their address, as the first half of a
/// [`Fallback`](super::Fallback) must.
///
/// # Safety
/// `contains` is true for the start of each of the source's live blocks. It gives the same answer
/// for an address every time, even if the source moves, except that it may become true of memory that
/// the source is given for good, as by [`Arena::init`](super::Arena::init). No block that has a size
/// and can still be released starts there. Like the methods of [`BlockSource`], it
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
    /// The usual size of a keeper, and of the first block after it.
    pub block_size: usize,
    /// Gives each chunk a block of its own, so that a test can fail any allocation from the
    /// source. The keeper then holds only the header, whatever size was asked for. A context that
    /// is created with `NO_GROW` is exempt.
    pub block_per_chunk: bool,
    /// The source's memory can run out, so contexts on it trade some speed for reusing every byte.
    pub bounded: bool,
    /// The memory is for secrets, so each context on the source has [`WIPE`](crate::Flags::WIPE).
    pub wipe: bool,
}

impl Hints {
    /// Blocks of 4 KiB on 64-bit targets and of 512 bytes on smaller ones, with many chunks each.
    /// Memory is bounded on bare metal (`target_os = "none"`), and ample elsewhere.
    pub const fn new() -> Self {
        Self {
            block_size: if usize::BITS >= 64 { 4096 } else { 512 },
            block_per_chunk: false,
            bounded: cfg!(target_os = "none"),
            wipe: false,
        }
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

    /// Sets [`bounded`](Self::bounded).
    #[must_use]
    pub const fn with_bounded(mut self, on: bool) -> Self {
        self.bounded = on;
        self
    }

    /// Sets [`wipe`](Self::wipe).
    #[must_use]
    pub const fn with_wipe(mut self, on: bool) -> Self {
        self.wipe = on;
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

            #[inline(always)]
            fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
                S::acquire_within(self, request)
            }

            #[inline(always)]
            unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: this pointer's blocks are `S`'s, and the arguments are unchanged.
                unsafe { S::release(self, block, layout) }
            }

            #[inline(always)]
            unsafe fn resize_within(
                &self,
                block: NonNull<u8>,
                old: Layout,
                bounds: Bounds,
            ) -> Option<NonNull<[u8]>> {
                // SAFETY: this pointer's blocks are `S`'s, and the arguments are unchanged.
                unsafe { S::resize_within(self, block, old, bounds) }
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
