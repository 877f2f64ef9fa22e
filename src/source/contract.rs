//! What a source promises.

use crate::base::error::AllocError;
use core::{alloc::Layout, ptr::NonNull};

/// A supplier of blocks. Implement it to put contexts on your own page or heap allocator, and
/// test it with `testing::conform`.
///
/// # Safety
/// A *block* is what `acquire`, `resize`, `resize_within` or `join_blocks` returns. It is *live*
/// until it is released, resized or joined.
///
/// - A block can be read and written, has the alignment asked for, and is at least as large as
///   asked. Its size and that alignment make a valid [`Layout`]. It overlaps no other live block,
///   and nothing else uses it.
/// - A block stays valid while it is live, until the source is dropped or its lifetime ends, even
///   if the source moves. So a type that holds its memory inline is a source only by reference.
/// - If the source is `Send` or `Sync`, a block may be used and released on any thread.
/// - `resize`, `resize_within` and `join_blocks` may always refuse. Otherwise they do all that
///   their descriptions say.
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
    /// The default calls [`resize_within`](Self::resize_within), so a source needs only that one.
    ///
    /// # Safety
    /// `block` and `old` are as for [`release`](Self::release). `size` is not zero, and makes a
    /// valid `Layout` with `old`'s alignment. After `Some`, only the new block is used.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, size: usize) -> Option<NonNull<[u8]>> {
        // SAFETY: with `size` as the least, the two methods ask the same of their caller.
        unsafe { self.resize_within(block, old, Bounds::at_least(size)) }
    }

    /// Like [`resize`](Self::resize), but the new block's size is in `bounds.least..=bounds.most`,
    /// and with `bounds.in_place` it has the same address. It starts with as many of the old bytes
    /// as fit in `bounds.least`. `None` leaves the old block live and unchanged, and is the only
    /// answer if `most` is below `least`.
    ///
    /// A resize cannot be undone, so a context calls this where not every result would do: under a
    /// limit, which must never be overshot; under `WIPE`, where a move would leave a copy behind;
    /// and to cut the tail off a block that holds live chunks. Those may be in use meanwhile, so a
    /// source that is told to shrink in place does not touch the first `bounds.least` bytes, and
    /// pointers to them stay good.
    ///
    /// # Safety
    /// As for `resize`, with `bounds.least` for the size.
    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let _ = (block, old, bounds);
        None
    }

    /// Makes one block of two that touch, so that a free run can span both. It starts at `lower`,
    /// and has exactly the sum of their sizes. Their bytes may be in use meanwhile, and are not
    /// touched. `None` leaves both blocks live.
    ///
    /// A pointer into either block must be good for all of the new one, as it is when a source cuts
    /// its blocks from one region through one pointer.
    ///
    /// A context may call this for each new block, so it should be cheap. Blocks can touch by
    /// chance, as two from `malloc` may: join only those that can be released as one.
    ///
    /// # Safety
    /// Both are live blocks of this source, with the sizes that were granted, and were asked for
    /// with the same alignment. `upper` starts where `lower` ends. After `Some`, only the new block
    /// is resized, joined or released.
    unsafe fn join_blocks(
        &self,
        lower: NonNull<[u8]>,
        upper: NonNull<[u8]>,
    ) -> Option<NonNull<[u8]>> {
        let _ = (lower, upper);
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

/// The block that spans two that touch, with the provenance of `memory`, which holds both.
#[inline(always)]
pub(super) fn joined(
    memory: NonNull<[u8]>,
    lower: NonNull<[u8]>,
    upper: NonNull<[u8]>,
) -> Option<NonNull<[u8]>> {
    debug_assert!(lower.addr().get() + lower.len() == upper.addr().get());
    let (start, size) = (memory.cast().with_addr(lower.addr()), lower.len() + upper.len());
    // The size must make a layout with the blocks' alignment, which a join is not told. Both
    // addresses are multiples of it, so it is below `size`, and rounding at most doubles that.
    (size <= isize::MAX as usize / 2).then_some(NonNull::slice_from_raw_parts(start, size))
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
    /// The source's memory can run out, so contexts on it trade some speed for reusing every byte.
    pub bounded: bool,
}

impl Hints {
    /// Blocks of 4 KiB on 64-bit targets and of 512 bytes on smaller ones, with many chunks each.
    /// Memory is bounded on bare metal (`target_os = "none"`), and ample elsewhere.
    pub const fn new() -> Self {
        Self {
            block_size: if usize::BITS >= 64 { 4096 } else { 512 },
            block_per_chunk: false,
            bounded: cfg!(target_os = "none"),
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
                // SAFETY: this pointer's blocks are `S`'s, and the arguments are unchanged.
                unsafe { S::release(self, block, layout) }
            }

            #[inline]
            unsafe fn resize(
                &self,
                block: NonNull<u8>,
                old: Layout,
                size: usize,
            ) -> Option<NonNull<[u8]>> {
                // SAFETY: this pointer's blocks are `S`'s, and the arguments are unchanged.
                unsafe { S::resize(self, block, old, size) }
            }

            #[inline]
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
            unsafe fn join_blocks(
                &self,
                lower: NonNull<[u8]>,
                upper: NonNull<[u8]>,
            ) -> Option<NonNull<[u8]>> {
                // SAFETY: this pointer's blocks are `S`'s, and the arguments are unchanged.
                unsafe { S::join_blocks(self, lower, upper) }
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
