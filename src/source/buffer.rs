//! A source of one block.

use super::Region;
use super::contract::{BlockSource, Hints};
use crate::base::arith::{self, GRAIN};
use crate::base::{error::AllocError, poison};
use core::{alloc::Layout, cell::Cell, marker::PhantomData, mem::MaybeUninit, ptr::NonNull};

/// One lent slice, granted whole: a context on the stack, with no lock and no allocator behind it.
///
/// The context cannot grow, and has no memory for a child. For children, put a `Root` on the
/// context itself. The block is never resized: it has all the memory already, and a tail that was
/// cut off could serve nobody.
///
/// ```
/// use core::mem::MaybeUninit;
/// use memcx::{Config, Root, source::Buffer};
///
/// let mut memory = [MaybeUninit::uninit(); 1024];
/// let scratch = Root::with(Buffer::new(&mut memory), Config::bump("scratch"))?;
/// assert_eq!(scratch.alloc_fmt(format_args!("{:04}", 7))?, "0007");
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Buffer<'mem> {
    /// A raw pointer, since the buffer is moved into its own memory.
    start: NonNull<u8>,
    /// The memory's length, with `GRANTED`. A field for that would take a word of the keeper.
    len: Cell<usize>,
    lent: PhantomData<&'mem mut [MaybeUninit<u8>]>,
}

/// No slice's length has this bit.
const GRANTED: usize = 1 << (usize::BITS - 1);

// SAFETY: it stands for a `&mut [MaybeUninit<u8>]`.
unsafe impl Send for Buffer<'_> {}

impl<'mem> Buffer<'mem> {
    /// A source whose one block is `memory`, less what alignment takes from its start.
    #[inline]
    pub const fn new(memory: &'mem mut [MaybeUninit<u8>]) -> Self {
        let len = memory.len();
        // SAFETY: a reference is not null.
        let start = unsafe { NonNull::new_unchecked(memory.as_mut_ptr()) };
        Self { start: start.cast(), len: Cell::new(len), lent: PhantomData }
    }

    #[inline]
    fn len(&self) -> usize {
        self.len.get() & !GRANTED
    }

    /// The part of the memory that has an alignment, unless that is empty.
    #[inline]
    fn aligned(&self, align: usize) -> Option<NonNull<[u8]>> {
        let skip = arith::padding(self.start.addr().get(), align);
        let len = self.len().checked_sub(skip).filter(|&len| len > 0)?;
        // SAFETY: `skip` is within the memory.
        Some(NonNull::slice_from_raw_parts(unsafe { self.start.add(skip) }, len))
    }
}

// SAFETY: there is one block at a time, in memory that is lent for the source's lifetime.
unsafe impl BlockSource for Buffer<'_> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.aligned(layout.align())
            .filter(|block| {
                block.len() >= layout.size()
                    && Layout::from_size_align(block.len(), layout.align()).is_ok()
            })
            .filter(|_| self.len.replace(self.len() | GRANTED) & GRANTED == 0)
            // A forgotten root may have left the memory closed to the checking tools.
            .inspect(|block| poison::open(block.cast(), block.len()))
            .ok_or(AllocError::OutOfMemory)
    }

    #[inline]
    unsafe fn release(&self, _: NonNull<u8>, _: Layout) {
        self.len.set(self.len());
    }

    #[inline]
    fn hints(&self) -> Hints {
        let size = self.aligned(GRAIN).map_or(0, |block| block.len());
        Hints::new().with_block_size(size).with_bounded(true)
    }
}

// SAFETY: the block has at least one byte, within this fixed range.
unsafe impl Region for Buffer<'_> {
    #[inline]
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        arith::is_within(ptr.addr().get(), self.start.addr().get(), self.len())
    }
}

describe!([] Buffer<'_>, "Buffer", |buffer| "size": buffer.len());
