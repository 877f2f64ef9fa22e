//! A page allocator.
//!
//! ```text
//! | edge bits | granted | Run ... free ... start | granted | granted | Run, start |
//! ```
//!
//! Free pages form runs on one list. A run's first page holds its `Run`, and its last word points
//! back to that. A bit for each page says whether it is free, but is kept right only for the first
//! and last page of each run and each block. That is all that a release reads to merge with its
//! neighbours, so a release takes constant time whatever its size.

use super::contract::{BlockSource, Hints};
use super::{Region, Usage};
use crate::base::arith;
use crate::base::error::AllocError;
use crate::lock::{DefaultLock, Lock, Locked};
use core::{alloc::Layout, marker::PhantomData, mem::MaybeUninit, ptr::NonNull};

/// Stands for no run.
const NONE: usize = usize::MAX;

/// Runs are named by the index of their first page. Indices, unlike pointers to the list's head,
/// stay right when the source moves.
#[derive(Clone, Copy)]
struct Run {
    previous: usize,
    next: usize,
    pages: usize,
}

/// A page must hold a `Run` and the word at its end.
const PAGE_MIN: usize = size_of::<Run>() + arith::WORD;

const _: () = assert!(PAGE_MIN.is_power_of_two());

/// Where the pages are.
///
/// Invariant: `count` pages of `1 << shift` bytes lie at `base`, aligned to their size, and a bit
/// for each at `bits`. All of it is lent to the source.
#[derive(Clone, Copy)]
struct Map {
    base: NonNull<u8>,
    bits: NonNull<u8>,
    count: usize,
    shift: u32,
}

// SAFETY: it stands for a `&mut [MaybeUninit<u8>]`, and only `Runs` writes through it.
unsafe impl Send for Map {}
// SAFETY: as above.
unsafe impl Sync for Map {}

/// Invariant: the list from `first` has every free page, in runs that do not touch.
struct Runs {
    first: usize,
    used: usize,
    peak: usize,
    grants: u32,
}

/// Whole pages from lent memory: a frame allocator for a kernel, or for host tests of one.
///
/// Granting one page, and taking back any block, take constant time under the lock `L`. Granting
/// a run of pages is linear in the number of free runs. Free neighbours merge at once.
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
        let map = Map::new(memory, page_size.max(PAGE_MIN));
        let mut runs = Runs { first: NONE, used: 0, peak: 0, grants: 0 };
        // SAFETY: every page is free, and on no list.
        unsafe { runs.add(map, 0, map.count) };
        Ok(Self { map, runs: Locked::new(runs), memory: PhantomData })
    }

    /// How full the source is. Holds the lock for time linear in the number of free runs.
    pub fn usage(&self) -> Usage {
        // SAFETY: the closure cannot reach the source.
        unsafe { self.runs.with(|runs| runs.usage(self.map)) }
    }
}

impl Map {
    fn new(memory: &mut [MaybeUninit<u8>], page: usize) -> Self {
        let (len, shift) = (memory.len(), page.trailing_zeros());
        let start = NonNull::from(memory).cast::<u8>();
        let skip = arith::padding(start.addr().get(), page).min(len);
        let mut count = (len - skip) >> shift;
        let bit_bytes = count.div_ceil(8);
        let mut bits_at = 0;
        if bit_bytes > skip {
            count = (len - skip - bit_bytes) >> shift;
            bits_at = skip + (count << shift);
        }
        // SAFETY: the bits are before the pages or after them, and both are within the memory.
        unsafe {
            start.add(bits_at).write_bytes(0, bit_bytes);
            Self { base: start.add(skip), bits: start.add(bits_at), count, shift }
        }
    }

    /// The pages that hold `size` bytes, which is a layout's.
    fn pages_for(self, size: usize) -> usize {
        (size.saturating_sub(1) >> self.shift) + 1
    }

    /// # Safety
    /// `page` is at most `count`.
    unsafe fn page(self, page: usize) -> NonNull<u8> {
        // SAFETY: the caller's promise.
        unsafe { self.base.add(page << self.shift) }
    }

    /// # Safety
    /// `page` is below `count`.
    unsafe fn run(self, page: usize) -> *mut Run {
        // SAFETY: the caller's promise.
        unsafe { self.page(page) }.as_ptr().cast()
    }

    /// The last word before `page`.
    ///
    /// # Safety
    /// `page` is in `1..=count`.
    unsafe fn word_before(self, page: usize) -> NonNull<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.page(page).cast::<usize>().sub(1) }
    }

    /// Whether a page at the edge of a run or a block is free. One out of range is not.
    ///
    /// # Safety
    /// The caller has the `Runs`.
    unsafe fn is_free(self, page: usize) -> bool {
        // SAFETY: the page has a bit, which `new` initialised.
        page < self.count && unsafe { self.bits.add(page / 8).read() } >> (page % 8) & 1 != 0
    }

    /// Marks the first and the last of some pages.
    ///
    /// # Safety
    /// The caller has the `Runs`. The pages are in range, and there is at least one.
    unsafe fn mark(self, start: usize, pages: usize, free: bool) {
        for page in [start, start + pages - 1] {
            // SAFETY: the caller's promise.
            let byte = unsafe { self.bits.add(page / 8).as_mut() };
            *byte = *byte & !(1 << (page % 8)) | u8::from(free) << (page % 8);
        }
    }
}

/// Each method is given the `Map` of the source that holds this list.
impl Runs {
    fn iter(&self, map: Map) -> impl Iterator<Item = (usize, Run)> {
        // SAFETY: a run on the list starts with its `Run`.
        let read = move |start| (start != NONE).then(|| (start, unsafe { map.run(start).read() }));
        core::iter::successors(read(self.first), move |(_, run)| read(run.next))
    }

    fn usage(&self, map: Map) -> Usage {
        let longest = self.iter(map).fold(0, |most, (_, run)| run.pages.max(most));
        let [capacity, used, peak, largest_free] =
            [map.count, self.used, self.peak, longest].map(|pages| pages << map.shift);
        Usage { capacity, used, peak, largest_free, grants: self.grants }
    }

    /// Adds a run, unless it has no pages.
    ///
    /// # Safety
    /// The pages are in range and unused, and neither belong to a run nor touch one.
    unsafe fn add(&mut self, map: Map, start: usize, pages: usize) {
        if pages == 0 {
            return;
        }
        let next = core::mem::replace(&mut self.first, start);
        // SAFETY: the caller's promise, and `next` is a run on the list.
        unsafe {
            map.run(start).write(Run { previous: NONE, next, pages });
            map.word_before(start + pages).write(start);
            map.mark(start, pages, true);
            if next != NONE {
                (*map.run(next)).previous = start;
            }
        }
    }

    /// Takes a run off the list, and returns its pages.
    ///
    /// # Safety
    /// A run on the list starts at `start`.
    unsafe fn remove(&mut self, map: Map, start: usize) -> usize {
        // SAFETY: the caller's promise, and its neighbours on the list are runs too.
        unsafe {
            let Run { previous, next, pages } = map.run(start).read();
            *if previous == NONE {
                &raw mut self.first
            } else {
                &raw mut (*map.run(previous)).next
            } = next;
            if next != NONE {
                (*map.run(next)).previous = previous;
            }
            pages
        }
    }

    /// Takes pages from the first run that has them at the alignment. For one page, that is the
    /// first run.
    fn acquire(&mut self, map: Map, pages: usize, align: usize) -> Option<NonNull<u8>> {
        let (start, skip) = self.iter(map).find_map(|(start, run)| {
            let skip =
                arith::padding(map.base.addr().get() + (start << map.shift), align) >> map.shift;
            (run.pages.checked_sub(skip)? >= pages).then_some((start, skip))
        })?;
        self.used += pages;
        self.peak = self.peak.max(self.used);
        self.grants = self.grants.wrapping_add(1);
        // SAFETY: the run holds the block, and what is left on each side touches only that.
        unsafe {
            let all = self.remove(map, start);
            self.add(map, start, skip);
            self.add(map, start + skip + pages, all - skip - pages);
            map.mark(start + skip, pages, false);
            Some(map.page(start + skip))
        }
    }

    /// # Safety
    /// The pages are a live block, which is not used again.
    unsafe fn release(&mut self, map: Map, mut start: usize, mut pages: usize) {
        self.used -= pages;
        // SAFETY: a block's neighbours are at the edges of runs or of blocks, so their bits are
        // right. Once they are merged, the pages touch no run.
        unsafe {
            if map.is_free(start + pages) {
                pages += self.remove(map, start + pages);
            }
            if map.is_free(start.wrapping_sub(1)) {
                start = map.word_before(start).read();
                pages += self.remove(map, start);
            }
            self.add(map, start, pages);
        }
    }
}

// SAFETY: each block is pages that were free, in memory that is lent for the source's lifetime.
unsafe impl<L: Lock> BlockSource for Pages<'_, L> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let (map, pages) = (self.map, self.map.pages_for(layout.size()));
        let granted = Layout::from_size_align(pages << map.shift, layout.align());
        let size = granted.map_err(|_| AllocError::OutOfMemory)?.size();
        // SAFETY: the closure cannot reach the source.
        let block = unsafe { self.runs.with(|runs| runs.acquire(map, pages, layout.align())) };
        Ok(NonNull::slice_from_raw_parts(block.ok_or(AllocError::OutOfMemory)?, size))
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        let map = self.map;
        let start = (block.addr().get() - map.base.addr().get()) >> map.shift;
        // SAFETY: the closure cannot reach the source, and the block is the caller's promise.
        unsafe { self.runs.with(|runs| runs.release(map, start, map.pages_for(layout.size()))) }
    }

    fn hints(&self) -> Hints {
        Hints::new()
            .with_block_size((1 << self.map.shift).max(128 * arith::WORD))
            .with_bounded(true)
    }
}

// SAFETY: every block has at least one page, within this fixed range.
unsafe impl<L: Lock> Region for Pages<'_, L> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        arith::is_within(
            ptr.addr().get(),
            self.map.base.addr().get(),
            self.map.count << self.map.shift,
        )
    }
}

describe!([L] Pages<'_, L>, "Pages", |pages| "pages": pages.map.count);
