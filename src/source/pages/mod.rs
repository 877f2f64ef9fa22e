//! A page allocator.
//!
//! ```text
//! | edge bits | granted | Run ... free ... start | granted | granted | Run, start |
//! ```
//!
//! Free pages form runs, on a list for each doubling of length. A run's first page holds its `Run`,
//! and its last word points back to that. A bit for each page says whether it is free, but is kept
//! right only for the first and last page of each run and each block. That is all that a release
//! reads to merge with its neighbours, so a release takes constant time whatever its size.

mod map;
mod runs;

use super::contract::{BlockSource, Bounds, Hints};
use super::{Region, Request, Usage};
use crate::base::error::AllocError;
use crate::base::{arith, poison};
use crate::lock::{DefaultLock, Lock, Locked};
use core::{alloc::Layout, marker::PhantomData, mem::MaybeUninit, ptr::NonNull};
use map::Map;
use runs::{PAGE_MIN, Runs};

/// Whole pages from lent memory: a frame allocator for a kernel, or for host tests of one.
///
/// Free neighbours merge at once. A block comes from the shortest free run that holds it, so that
/// long runs stay whole. One page settles for a run less than twice as long as the shortest, and
/// does not choose among runs of 32,768 pages or more.
///
/// A resize shrinks in place, and grows in place if the pages above are free. Otherwise, if the
/// block may move, it slides down over the free run below, or else goes to another run.
///
/// | call | time under the lock `L` |
/// |---|---|
/// | granting one page, at no more than its own alignment | constant |
/// | granting anything else, or moving a block to another run | linear in the number of free runs |
/// | taking back, resizing in place, sliding | constant: bytes are copied outside the lock |
///
/// ```
/// use core::mem::MaybeUninit;
/// use memcx::{Root, source::Pages};
///
/// let mut memory = vec![MaybeUninit::uninit(); 1 << 20];
/// let pages: Pages = Pages::new(&mut memory, 4096)?;
/// let root = Root::new(&pages, "process")?;
/// assert_eq!(pages.usage().used, 4096);
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Pages<'mem, L = DefaultLock> {
    map: Map,
    runs: Locked<L, Runs>,
    memory: PhantomData<&'mem mut [MaybeUninit<u8>]>,
}

impl<'mem, L: Lock> Pages<'mem, L> {
    /// A source of the aligned pages in `memory`. It keeps a bit for each page, in the unaligned
    /// ends of the memory if they have room, and else in the last pages. Pages of less than four
    /// words are granted in groups of that size.
    ///
    /// # Errors
    /// [`BadPageSize`](AllocError::BadPageSize), if `page_size` is not a power of two.
    pub fn new(memory: &'mem mut [MaybeUninit<u8>], page_size: usize) -> Result<Self, AllocError> {
        if !page_size.is_power_of_two() {
            return Err(AllocError::BadPageSize);
        }
        // A forgotten root may have left the memory closed to the checking tools.
        poison::open(NonNull::from(&*memory).cast(), memory.len());
        let map = Map::new(memory, page_size.max(PAGE_MIN));
        // SAFETY: the map is new, so all its pages are unused.
        let runs = unsafe { Runs::new(map) };
        Ok(Self { map, runs: Locked::new(runs), memory: PhantomData })
    }

    /// How full the source is. Holds the lock for time linear in the number of free runs.
    pub fn usage(&self) -> Usage {
        // SAFETY: the closure cannot reach the source, and these are the map's runs.
        unsafe { self.runs.with(|runs| runs.usage(self.map)) }
    }

    /// Frees a block's pages from `new` on.
    ///
    /// # Safety
    /// A live block has the `old` pages at `start`. `new` is in `1..old`, and the pages after that
    /// are not used again.
    unsafe fn shrink(&self, start: usize, old: usize, new: usize) {
        let map = self.map;
        poison::open(map.page(start + new), map.bytes(old - new));
        // SAFETY: the closure cannot reach the source, and the pages are as this method asks.
        unsafe { self.runs.with(|runs| runs.shrink(map, start, old, new)) }
    }

    /// Grows a block, and returns the page that it starts at now.
    ///
    /// # Safety
    /// A live block has the `old` pages at `start`, and the alignment `align`. `new` is more than
    /// `old`. After `Some`, only the new block is used.
    unsafe fn grow(
        &self,
        start: usize,
        old: usize,
        new: usize,
        align: usize,
        in_place: bool,
    ) -> Option<usize> {
        let map = self.map;
        // SAFETY: the closure cannot reach the source, and the pages are as this method asks.
        let to = unsafe {
            self.runs.with(|runs| match runs.extend(map, start, old, new) {
                true => Some(start),
                false if in_place => None,
                false => runs
                    .extend_down(map, start, old, new, align)
                    .or_else(|| runs.take(map, new, align)),
            })
        }?;
        if to == start {
            return Some(start);
        }
        // SAFETY: both ranges are taken, so no other thread uses them. They may overlap.
        unsafe { map.page(to).copy_from(map.page(start), map.bytes(old)) };
        let end = start + old;
        if !(to < start && start < to + new) {
            // SAFETY: the closure cannot reach the source. The old block is apart from the new one.
            unsafe { self.runs.with(|runs| runs.release(map, start, old)) };
        } else if to + new < end {
            // SAFETY: after a slide, the block reaches from `to` to its old end.
            unsafe { self.shrink(to, end - to, new) };
        }
        Some(to)
    }
}

// SAFETY: each block is pages that were free, in memory that is lent for the source's lifetime.
unsafe impl<L: Lock> BlockSource for Pages<'_, L> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let (map, pages) = (self.map, self.map.pages_for(layout.size()));
        let granted = Layout::from_size_align(map.bytes(pages), layout.align());
        let size = granted.map_err(|_| AllocError::OutOfMemory)?.size();
        // SAFETY: the closure cannot reach the source, and these are the map's runs.
        let start = unsafe { self.runs.with(|runs| runs.acquire(map, pages, layout.align())) };
        Ok(NonNull::slice_from_raw_parts(map.page(start.ok_or(AllocError::OutOfMemory)?), size))
    }

    /// Grants the whole pages of the usual size that are within the wish. Where no run is that
    /// long, it halves them down to the least.
    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let page = self.map.bytes(1);
        let usual = arith::round_up(request.usual().size(), page);
        let mut size = usual.min(arith::round_down(request.wish(), page));
        while size > request.least().size() {
            if let Ok(block) = self.acquire(request.with_usual(size).at_most(size).usual()) {
                return Ok(block);
            }
            size = arith::round_down(size / 2, page);
        }
        self.acquire(request.least())
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        let map = self.map;
        let (start, pages) = (map.index_of(block), map.pages_for(layout.size()));
        // SAFETY: the closure cannot reach the source, and these pages are the block that is given
        // up.
        unsafe { self.runs.with(|runs| runs.release(map, start, pages)) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let (map, align) = (self.map, old.align());
        let (old, new) = (map.pages_for(old.size()), map.pages_for(bounds.least));
        let size = Layout::from_size_align(map.bytes(new), align).ok()?.size();
        if size > bounds.most {
            return None;
        }
        let mut start = map.index_of(block);
        if new > old {
            // SAFETY: these pages are the live block, which is not used after a resize succeeds.
            start = unsafe { self.grow(start, old, new, align, bounds.in_place) }?;
        } else if new < old {
            // SAFETY: as above, and `pages_for` gives at least one.
            unsafe { self.shrink(start, old, new) };
        }
        Some(NonNull::slice_from_raw_parts(map.page(start), size))
    }

    fn hints(&self) -> Hints {
        hints(self.map.bytes(1))
    }
}

/// The hints of a source of such pages.
pub(super) fn hints(page_size: usize) -> Hints {
    Hints::new().with_block_size(page_size.max(128 * arith::WORD)).with_bounded(true)
}

// SAFETY: every block has at least one page, within this fixed range.
unsafe impl<L: Lock> Region for Pages<'_, L> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        let memory = self.map.memory();
        arith::is_within(ptr.addr().get(), memory.addr().get(), memory.len())
    }
}

describe!([L] Pages<'_, L>, "Pages", |pages| "pages": pages.map.count());
