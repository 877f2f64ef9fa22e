//! The lists that a context's free runs are on.
//!
//! A *young* context has two: one for the tiny runs and one for the rest. That keeps its header
//! small, and it holds too little for the lists to get long. A grown one has a `Table`, with a bin
//! for each length up to 120 bytes and two for each doubling above.

use super::cache::Cache;
use super::run::{Head, Link, Run, SMALLEST};
use crate::base::arith::{GRAIN, WORD};
use crate::base::{bytes, poison};
use core::{cell::Cell, num::NonZero, ptr::NonNull};

/// The last bin has every run from 24 KiB on, or from 6 MiB on 64 bits.
const BINS: usize = if WORD >= 8 { 48 } else { 32 };

/// A bit for each bin.
#[cfg(target_pointer_width = "64")]
type Bits = u64;
#[cfg(not(target_pointer_width = "64"))]
type Bits = u32;

/// A shorter run has a bin for exactly its length.
const EXACT: usize = 128;

/// What a grown context keeps in a chunk of its own.
#[repr(C)]
pub struct Table {
    /// First, so that it has the table's address.
    cache: Cache,
    bins: [Head; BINS],
}

/// Invariants:
///
/// - Each run but the slivers is on one list: its bin if there is a table, and else one of `young`.
/// - A bin has a run exactly when its bit is set in `occupied`.
/// - `table` is a used chunk of the context.
///
/// All zeros make a young context with no run.
#[repr(C)]
pub struct Runs {
    table: Cell<Option<NonNull<Table>>>,
    occupied: Cell<Bits>,
    /// For the tiny runs, and for the rest.
    young: [Head; 2],
}

/// The lists, with the table read once. The compiler cannot tell that a write to a run leaves that
/// field alone, and would read and test it at each step.
///
/// None may be left when the context gains or loses its table, so none is kept across a call of the
/// source.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    runs: &'a Runs,
    table: Option<&'a Table>,
}

#[cfg_attr(not(memcx_small), inline(always))]
fn bin_of(len: usize) -> usize {
    if len < EXACT {
        return len / GRAIN;
    }
    // The top two bits of the length, and two more for each bit below those.
    let rank = |len: usize| (len >> (len.ilog2() - 1)) + 2 * len.ilog2() as usize;
    (rank(len) - (rank(EXACT) - EXACT / GRAIN)).min(BINS - 1)
}

impl Runs {
    /// Forgets every run, and the table.
    ///
    /// # Safety
    /// No chunk of the context is used again, and no `Lists` of it is left.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        // SAFETY: it is a cell. A plain write would be one of a row, and link `memset`.
        unsafe { self.table.as_ptr().write_volatile(None) };
        self.occupied.set(0);
        self.young[0].clear();
        self.young[1].clear();
    }

    #[inline(always)]
    fn table(&self) -> Option<&Table> {
        // SAFETY: the table's chunk is not freed before the field is cleared.
        self.table.get().map(|table| unsafe { table.as_ref() })
    }

    /// The table's chunk, if the context is grown.
    #[inline(always)]
    pub fn table_chunk(&self) -> Option<NonNull<u8>> {
        self.table.get().map(NonNull::cast)
    }

    /// Whether no bin has a run, as in every young context.
    #[inline(always)]
    pub fn has_no_bins(&self) -> bool {
        self.occupied.get() == 0
    }

    #[inline(always)]
    pub fn lists(&self) -> Lists<'_> {
        Lists { runs: self, table: self.table() }
    }

    /// Gives `work` the lists. It is compiled once for a young context and once for a grown one,
    /// unless flash matters most.
    #[inline(always)]
    pub fn with_lists<T>(&self, work: impl FnOnce(Lists<'_>) -> T) -> T {
        match self.table() {
            None if !cfg!(memcx_small) => work(Lists { runs: self, table: None }),
            table => work(Lists { runs: self, table }),
        }
    }

    /// Whether `find` could give more with more probes. A build for size just tries.
    #[inline(always)]
    pub fn may_hide(&self, len: usize) -> bool {
        cfg!(memcx_small) || self.occupied.get() >> bin_of(len) != 0
    }

    /// The start of each list.
    pub fn heads(&self) -> impl Iterator<Item = Link> {
        self.young.iter().chain(self.table().into_iter().flat_map(|it| &it.bins)).map(Head::link)
    }

    /// Makes the context a grown one, and moves its runs into bins.
    ///
    /// # Safety
    /// The context is young, and no `Lists` of it is left. `chunk` is a new chunk of it, with room for
    /// a `Table`.
    pub unsafe fn grow_up(&self, chunk: NonNull<u8>) {
        debug_assert!(self.table.get().is_none());
        let table = chunk.cast::<Table>();
        poison::open(chunk, size_of::<Table>());
        // SAFETY: the chunk is unused. A table is all words, and zeros make an empty one.
        unsafe { bytes::zero_words(chunk.as_ptr().cast(), size_of::<Table>()) };
        self.table.set(Some(table));
        for list in &self.young {
            // SAFETY: no run is added to a young list now.
            unsafe { self.relist(list.link()) };
        }
    }

    /// Makes the context young again. The table's chunk is then the caller's to free.
    ///
    /// # Safety
    /// The cache is empty. No reference to it is left, and no `Lists`.
    pub unsafe fn drop_table(&self) {
        let Some(table) = self.table.take() else { return };
        self.occupied.set(0);
        // SAFETY: the chunk is not freed yet.
        for list in &unsafe { table.as_ref() }.bins {
            // SAFETY: no run is added to a bin now.
            unsafe { self.relist(list.link()) };
        }
    }

    /// # Safety
    /// `list` starts one of the context's lists, which `add` no longer uses.
    #[inline]
    unsafe fn relist(&self, list: Link) {
        // SAFETY: a run on a list is no sliver, and is unused when it has left the list.
        unsafe {
            while let Some(run) = list.get().map(|end| Run::ending_at(end)) {
                run.unlink();
                self.lists().add(run.start(), run.len());
            }
        }
    }
}

/// None of these counts the spare bytes. The caller does, once for a whole merge or split.
impl Lists<'_> {
    /// Makes a run, and lists it. The tag below it is the caller's to write.
    ///
    /// # Safety
    /// The `len` bytes at `start` are unused, in no run, and in one of the context's blocks. Both
    /// are multiples of `GRAIN`, and `len` is not zero.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub unsafe fn add(self, start: NonNull<u8>, len: usize) {
        // SAFETY: the memory is unused, and each kind of run goes its own way.
        unsafe {
            if Run::is_sliver(len) {
                Run::make_sliver(start);
            } else if Run::is_tiny(len) && !cfg!(memcx_small) {
                // With a constant length here, neither copy tests for a tiny run again.
                self.push(start, SMALLEST);
            } else {
                self.push(start, len);
            }
        }
    }

    /// # Safety
    /// As for `add`, and the run is no sliver.
    #[inline(always)]
    unsafe fn push(self, start: NonNull<u8>, len: usize) {
        let Runs { occupied, young, .. } = self.runs;
        let head = match self.table {
            None => &young[usize::from(!Run::is_tiny(len))],
            Some(table) => {
                let bin = bin_of(len);
                occupied.set(occupied.get() | 1 << bin);
                // SAFETY: `bin_of` gives less than `BINS`.
                unsafe { table.bins.get_unchecked(bin) }
            }
        };
        // SAFETY: the memory is unused, and tiny runs have a list of their own in either case.
        unsafe { Run::push(start, len, head.link()) }
    }

    /// Takes a run off its list, if it is on one. Its memory is then the caller's.
    ///
    /// # Safety
    /// The run is this context's.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub unsafe fn remove(self, run: Run) {
        if !Run::is_sliver(run.len())
            // SAFETY: the run is no sliver.
            && let Some(last) = unsafe { run.unlink() }
            && let Some(table) = self.table
            && let bin @ ..BINS = last.addr().wrapping_sub(table.bins[0].link().addr()) / WORD
        {
            self.runs.occupied.update(|occupied| occupied & !(1 << bin));
        }
    }

    /// Moves a run's start so that it has `len` bytes, if it surely belongs on the same list then.
    /// Says whether it did. A build for size never does, and lists the run afresh.
    ///
    /// # Safety
    /// The run is this context's. `len` is a multiple of `GRAIN`, and any bytes that it gains are
    /// unused and in its block.
    #[inline(always)]
    pub unsafe fn stretch(self, run: Run, len: usize) -> bool {
        // Two lengths share a bin if they agree in their top two bits.
        let stays = !cfg!(memcx_small) && len >= EXACT && len ^ run.len() <= len / 4;
        if stays {
            // SAFETY: both lengths are above three words, and the memory is the run's or unused.
            unsafe { run.set_len(len) };
        }
        stays
    }

    /// Finds a run of at least `len` bytes, which is at least `SMALLEST`.
    ///
    /// A young context takes the first that fits. A grown one looks at up to `probes` runs in the
    /// bin for `len`, and then takes any from the next bin that has one. So with few probes it may
    /// miss a run that is less than half as long again as `len`.
    #[inline(always)]
    pub fn find(self, len: usize, probes: usize) -> Option<Run> {
        debug_assert!(len >= SMALLEST && len.is_multiple_of(GRAIN));
        let Some(table) = self.table else {
            let [tiny, rest] = &self.runs.young;
            let exact = Run::is_tiny(len).then(|| tiny.first_fit(len, 1)).flatten();
            return exact.or_else(|| rest.first_fit(len, usize::MAX));
        };
        let bin = bin_of(len);
        let mut from_bin = self.runs.occupied.get() >> bin;
        if len >= EXACT && from_bin & 1 != 0 {
            // The last bin has no next one, and its runs are too long to be many.
            let probes = if bin == BINS - 1 { usize::MAX } else { probes };
            if let Some(run) = table.bins.get(bin)?.first_fit(len, probes) {
                return Some(run);
            }
            from_bin -= 1;
        }
        let bin = bin + NonZero::new(from_bin)?.trailing_zeros() as usize;
        // SAFETY: the bin's bit is set, so it is in the table and has a run.
        Some(unsafe {
            Run::ending_at(table.bins.get_unchecked(bin).link().get().unwrap_unchecked())
        })
    }
}
