//! linked_list_allocator as a source.

use super::Region;
use super::contract::{BlockSource, Hints};
use crate::base::arith::{self, WORD};
use crate::base::{error::AllocError, poison};
use crate::lock::{DefaultLock, Lock, Locked};
use core::{alloc::Layout, mem::MaybeUninit, ptr::NonNull};
use linked_list_allocator::Heap;

/// The size of the heap's record of a hole. With the base and every size a multiple of it, no
/// remainder is too small for a record, so the heap never refuses a hole that is large enough.
const UNIT: usize = 2 * WORD;

/// A source that grants the lowest free range that fits, by way of the linked_list_allocator crate.
///
/// It has no table and no tags, so blocks of an aligned power of two, such as DMA buffers, pack
/// with no waste. Sizes are rounded up to two words, and no block is resized. Granting and taking
/// back each hold the lock `L` for a walk of the free ranges. Where that matters, use an
/// [`Arena`](super::Arena).
///
/// ```
/// use core::mem::MaybeUninit;
/// use memcx::{Root, source::FirstFit};
///
/// let memory = Box::leak(Box::new([MaybeUninit::uninit(); 8192]));
/// let source: FirstFit = FirstFit::new(memory);
/// let root = Root::new(&source, "buffers")?;
/// assert_eq!(source.used(), root.stats().held);
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct FirstFit<L = DefaultLock> {
    heap: Locked<L, Heap>,
    /// The addresses that the heap covers.
    start: usize,
    len: usize,
}

impl<L: Lock> FirstFit<L> {
    /// A source with all of `memory` free. The crate behind it requires that it lives for ever.
    pub fn new(memory: &'static mut [MaybeUninit<u8>]) -> Self {
        let skip = arith::padding(memory.as_ptr().addr(), UNIT);
        let memory = memory.get_mut(skip..).unwrap_or_default();
        let (len, start) = (arith::round_down(memory.len(), UNIT), NonNull::from(memory).cast());
        poison::open(start, len);
        // SAFETY: the range is aligned, and is the heap's for ever. An empty one would make it
        // panic.
        let heap = if len == 0 { Heap::empty() } else { unsafe { Heap::new(start.as_ptr(), len) } };
        Self { heap: Locked::new(heap), start: start.addr().get(), len }
    }

    /// The bytes that it has granted and not had back.
    pub fn used(&self) -> usize {
        // SAFETY: the closure cannot reach the source.
        unsafe { self.heap.with(|heap| heap.used()) }
    }
}

// SAFETY: the heap grants distinct, aligned ranges of memory that lives for ever. Each goes back
// whole, with the layout that the heap was asked for.
unsafe impl<L: Lock> BlockSource for FirstFit<L> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        // The heap adds padding to an address without a check, which could wrap near the top of the
        // address space.
        let top = self.start + self.len;
        if layout.align() > UNIT && top.checked_add(layout.align() + UNIT).is_none() {
            return Err(AllocError::OutOfMemory);
        }
        let size = arith::round_up(layout.size().max(1), UNIT);
        let units = Layout::from_size_align(size, layout.align());
        let units = units.map_err(|_| AllocError::OutOfMemory)?;
        // SAFETY: the closure cannot reach the source.
        let block = unsafe { self.heap.with(|heap| heap.allocate_first_fit(units)) };
        Ok(NonNull::slice_from_raw_parts(block.map_err(|()| AllocError::OutOfMemory)?, size))
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // The caller's pointer may cover only its block, which the heap merges with others.
        let widen = |heap: &Heap| heap.bottom().with_addr(block.addr().get());
        // SAFETY: the closure cannot reach the source. The heap granted the block for this layout.
        unsafe {
            self.heap.with(|heap| heap.deallocate(NonNull::new_unchecked(widen(heap)), layout))
        }
    }

    fn hints(&self) -> Hints {
        Hints::new().with_block_size((128 * WORD).min(self.len)).with_bounded(true)
    }
}

// SAFETY: every block has at least one byte, within this fixed range.
unsafe impl<L: Lock> Region for FirstFit<L> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        arith::is_within(ptr.addr().get(), self.start, self.len)
    }
}

describe!([L] FirstFit<L>, "FirstFit", |source| "size": source.len);
