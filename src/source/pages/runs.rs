//! The free runs: finding one, cutting it, and merging it with its neighbours.

use super::map::Map;
use crate::base::arith::WORD;
use crate::source::Usage;

/// Stands for no run.
const NONE: usize = usize::MAX;

/// There is a list for each doubling of a run's length, and the last has all longer runs too.
const LISTS: usize = 16;

/// Runs are named by the index of their first page. Indices, unlike pointers to a list's head,
/// stay right when the source moves.
#[derive(Clone, Copy)]
struct Run {
    previous: usize,
    next: usize,
    pages: usize,
}

/// A page must hold a `Run` and the word at its end.
pub const PAGE_MIN: usize = size_of::<Run>() + WORD;

const _: () = assert!(PAGE_MIN.is_power_of_two());

fn list_of(pages: usize) -> usize {
    ((pages | 1).ilog2() as usize).min(LISTS - 1)
}

fn run_at(map: Map, start: usize) -> *mut Run {
    map.page(start).as_ptr().cast()
}

/// The last word before `page`. If a run ends there, it holds the run's start.
fn word_before(map: Map, page: usize) -> *mut usize {
    map.page(page).as_ptr().cast::<usize>().wrapping_sub(1)
}

/// Invariant: every free page is in a run, runs do not touch, and each is on the list for its
/// length. `used` counts the other pages.
pub struct Runs {
    first: [usize; LISTS],
    used: usize,
    peak: usize,
    grants: u32,
}

/// Each method is unsafe because, besides what it asks for itself, it must be given the `Map` that
/// `new` was.
impl Runs {
    /// # Safety
    /// The map's pages are unused, are at least `PAGE_MIN` bytes each, and have no other `Runs`.
    pub unsafe fn new(map: Map) -> Self {
        let mut runs = Self { first: [NONE; LISTS], used: 0, peak: 0, grants: 0 };
        // SAFETY: every page is unused, and there is no run yet.
        unsafe { runs.add(map, 0, map.count()) };
        runs
    }

    /// The start and the length of each run on a list.
    unsafe fn iter(&self, map: Map, list: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut next = self.first.get(list).copied().unwrap_or(NONE);
        core::iter::from_fn(move || {
            // SAFETY: a run on a list starts with its `Run`.
            let run = (next != NONE).then(|| unsafe { run_at(map, next).read() })?;
            Some((core::mem::replace(&mut next, run.next), run.pages))
        })
    }

    pub unsafe fn usage(&self, map: Map) -> Usage {
        // SAFETY: the map is passed on.
        let runs = (0..LISTS).flat_map(|list| unsafe { self.iter(map, list) });
        let longest = runs.fold(0, |most, (_, pages)| pages.max(most));
        let [capacity, used, peak, largest_free] =
            [map.count(), self.used, self.peak, longest].map(|pages| map.bytes(pages));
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
        let next = core::mem::replace(&mut self.first[list_of(pages)], start);
        // SAFETY: the pages are unused, and even one has room for both records.
        unsafe {
            run_at(map, start).write(Run { previous: NONE, next, pages });
            word_before(map, start + pages).write(start);
            map.mark(start, pages, true);
        }
        if next != NONE {
            // SAFETY: `next` was the first run on the list.
            unsafe { (*run_at(map, next)).previous = start };
        }
    }

    /// Takes a run off its list, and returns its length.
    ///
    /// # Safety
    /// A run starts at `start`.
    unsafe fn remove(&mut self, map: Map, start: usize) -> usize {
        // SAFETY: a run starts with its `Run`.
        let Run { previous, next, pages } = unsafe { run_at(map, start).read() };
        if previous == NONE {
            self.first[list_of(pages)] = next;
        } else {
            // SAFETY: a run's neighbours on its list are runs too.
            unsafe { (*run_at(map, previous)).next = next };
        }
        if next != NONE {
            // SAFETY: as above.
            unsafe { (*run_at(map, next)).previous = previous };
        }
        pages
    }

    /// Takes the `pages` from `at` out of the run at `start`, and marks their edges.
    ///
    /// # Safety
    /// A run starts at `start`, and holds those pages. There is at least one.
    unsafe fn cut(&mut self, map: Map, start: usize, at: usize, pages: usize) {
        // SAFETY: what is left on each side is in the old run, and touches only pages in use.
        unsafe {
            let end = start + self.remove(map, start);
            debug_assert!(start <= at && at + pages <= end);
            self.add(map, start, at - start);
            self.add(map, at + pages, end - at - pages);
            map.mark(at, pages, false);
        }
        self.used += pages;
        self.peak = self.peak.max(self.used);
    }

    /// Takes pages from the shortest run that has them at the alignment, and returns the first.
    /// One page settles for any run on the right list, and so takes constant time.
    ///
    /// # Safety
    /// `pages` is not zero.
    pub unsafe fn take(&mut self, map: Map, pages: usize, align: usize) -> Option<usize> {
        let (mut start, mut shortest) = (NONE, usize::MAX);
        for list in list_of(pages)..LISTS {
            // SAFETY: the map is passed on.
            for (run, len) in unsafe { self.iter(map, list) } {
                if len < shortest && len.saturating_sub(map.padding(run, align)) >= pages {
                    (start, shortest) = (run, len);
                    if pages == 1 || len == pages {
                        break;
                    }
                }
            }
            if start != NONE {
                let at = start + map.padding(start, align);
                // SAFETY: the search found a run there that holds these pages.
                unsafe { self.cut(map, start, at, pages) };
                return Some(at);
            }
        }
        None
    }

    /// `take`, counted as a grant.
    ///
    /// # Safety
    /// `pages` is not zero.
    pub unsafe fn acquire(&mut self, map: Map, pages: usize, align: usize) -> Option<usize> {
        // SAFETY: `take` asks for the same.
        let start = unsafe { self.take(map, pages, align) }?;
        self.grants = self.grants.wrapping_add(1);
        Some(start)
    }

    /// # Safety
    /// The pages are in use, and are not used again. The bits of the pages on each side are right.
    pub unsafe fn release(&mut self, map: Map, mut start: usize, mut pages: usize) {
        self.used -= pages;
        // SAFETY: a neighbour whose bit is set is at the edge of a run. Once those are merged, the
        // pages touch no run.
        unsafe {
            if map.is_free(start + pages) {
                pages += self.remove(map, start + pages);
            }
            if map.is_free(start.wrapping_sub(1)) {
                start = word_before(map, start).read();
                pages += self.remove(map, start);
            }
            self.add(map, start, pages);
        }
    }

    /// Frees a block's pages from `new` on.
    ///
    /// # Safety
    /// A block has the `old` pages at `start`. `new` is in `1..old`, and the pages after that are
    /// not used again.
    pub unsafe fn shrink(&mut self, map: Map, start: usize, old: usize, new: usize) {
        debug_assert!((1..old).contains(&new));
        // SAFETY: the pages are the block's. Marking its new last page makes the bit below the tail
        // right, and the one above is at an edge already.
        unsafe {
            map.mark(start, new, false);
            self.release(map, start + new, old - new);
        }
    }

    /// The free pages from `end` on.
    ///
    /// # Safety
    /// A block ends at `end`.
    unsafe fn free_above(&self, map: Map, end: usize) -> usize {
        // SAFETY: the page is at an edge, so if its bit is set, it starts a run.
        unsafe { if map.is_free(end) { (*run_at(map, end)).pages } else { 0 } }
    }

    /// Grows a block into the run above it, and says whether that was long enough.
    ///
    /// # Safety
    /// A block has the `old` pages at `start`, and `new` is more.
    pub unsafe fn extend(&mut self, map: Map, start: usize, old: usize, new: usize) -> bool {
        debug_assert!(new > old);
        let end = start + old;
        // SAFETY: the block ends there.
        let fits = unsafe { self.free_above(map, end) } >= new - old;
        if fits {
            // SAFETY: a run starts at `end`, and has that many pages.
            unsafe { self.cut(map, end, end, new - old) };
        }
        fits
    }

    /// Adds the run below to a block, and as much of the run above as it then needs to have `new`
    /// pages. Returns its new start, which has the alignment. It may now be longer than `new`.
    ///
    /// Taking all of the run below leaves the spare pages above, where the next growth needs no
    /// copy. A run that could hold the new block by itself is left to `take`, so that other CPUs
    /// are not denied a long run during the copy.
    ///
    /// # Safety
    /// A block has the `old` pages at `start`, and `new` is more.
    pub unsafe fn extend_down(
        &mut self,
        map: Map,
        start: usize,
        old: usize,
        new: usize,
        align: usize,
    ) -> Option<usize> {
        // SAFETY: the page below a block is at an edge, so if its bit is set, it ends a run.
        let below =
            unsafe { map.is_free(start.wrapping_sub(1)).then(|| word_before(map, start).read()) }?;
        let (to, end) = (below + map.padding(below, align), start + old);
        let lacking = (to + new).saturating_sub(end);
        // SAFETY: the block ends there.
        if to >= start || to + new <= start || lacking > unsafe { self.free_above(map, end) } {
            return None;
        }
        // SAFETY: the run at `below` reaches from before `to` up to `start`.
        unsafe { self.cut(map, below, to, start - to) };
        if lacking > 0 {
            // SAFETY: a run starts at `end`, and has that many pages.
            unsafe { self.cut(map, end, end, lacking) };
        }
        Some(to)
    }
}
