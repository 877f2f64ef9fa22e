//! The lists that a context's free runs are on.
//!
//! A *young* context has two: one for the tiny runs and one for the rest. That keeps its header
//! small, and it holds too little for the lists to get long. A grown one has a `Table`, with a bin
//! for each length up to 120 bytes and two for each doubling above.

use super::cache::Cache;
use super::run::{Head, Link, Run, SMALLEST};
use crate::base::arith::{GRAIN, WORD};
use crate::base::poison;
use core::{cell::Cell, ptr::NonNull};

/// The last bin has every run from 32 KiB on, or from 8 MiB on 64 bits.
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
    cache: Cache,
    /// The bytes of the runs in the bins.
    spare: Cell<usize>,
    bins: [Head; BINS],
}

/// Invariants:
///
/// - Each run but the slivers is on one list: its bin if there is a table, and else one of `young`.
/// - A bin has a value, and a run, exactly when its bit is set in `occupied`.
/// - `table` is a used chunk of the context.
#[repr(C)]
pub struct Runs {
    table: Cell<Option<NonNull<Table>>>,
    occupied: Cell<Bits>,
    /// For the tiny runs, and for the rest.
    young: [Head; 2],
}

#[inline(always)]
fn bin_of(mut len: usize) -> usize {
    if len < EXACT {
        return len.wrapping_sub(1) / GRAIN % BINS;
    }
    // Small cores have no instruction for a logarithm, and few runs are long.
    let mut bin = EXACT / GRAIN - 1;
    while len >= 2 * EXACT {
        (len, bin) = (len / 2, bin + 2);
    }
    (bin + (len - EXACT) / (EXACT / 2)).min(BINS - 1)
}

impl Runs {
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            table: Cell::new(None),
            occupied: Cell::new(0),
            young: [Head::empty(), Head::empty()],
        }
    }

    /// Forgets every run, and the table.
    ///
    /// # Safety
    /// No chunk of the context is used again.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        self.table.set(None);
        self.occupied.set(0);
        self.young.iter().for_each(Head::clear);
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

    /// The result must not be kept across a call of the source.
    #[inline(always)]
    pub fn cache(&self) -> Option<&Cache> {
        self.table().map(|table| &table.cache)
    }

    /// The bytes of a grown context's runs.
    #[inline(always)]
    pub fn spare(&self) -> Option<usize> {
        self.table().map(|table| table.spare.get())
    }

    /// Whether no bin has a run, as in every young context.
    #[inline(always)]
    pub fn has_no_bins(&self) -> bool {
        self.occupied.get() == 0
    }

    #[inline(always)]
    fn young_list(&self, len: usize) -> Link {
        self.young[usize::from(!Run::is_tiny(len))].link()
    }

    /// Makes a run, and lists it. The tag below it is the caller's to write.
    ///
    /// # Safety
    /// The `len` bytes at `start` are unused, in no run, and in one of the context's blocks. Both
    /// are multiples of `GRAIN`, and `len` is not zero.
    #[inline]
    pub unsafe fn add(&self, start: NonNull<u8>, len: usize) {
        if Run::is_sliver(len) {
            // SAFETY: the word is unused.
            return unsafe { Run::make_sliver(start) };
        }
        let (head, has_value) = match self.table() {
            None => (self.young_list(len), true),
            Some(table) => {
                let (bin, occupied) = (bin_of(len), self.occupied.get());
                table.spare.set(table.spare.get() + len);
                self.occupied.set(occupied | 1 << bin);
                // SAFETY: `bin_of` gives less than `BINS`.
                (unsafe { table.bins.get_unchecked(bin) }.link(), occupied >> bin & 1 != 0)
            }
        };
        // SAFETY: the memory is unused, and tiny runs have a list of their own in either case.
        unsafe { Run::push(start, len, head, if has_value { head.get() } else { None }) }
    }

    /// Takes a run off its list, if it is on one. Its memory is then the caller's.
    ///
    /// # Safety
    /// The run is this context's.
    #[inline]
    pub unsafe fn remove(&self, run: Run) {
        if Run::is_sliver(run.len()) {
            return;
        }
        // SAFETY: the run is no sliver.
        let last = unsafe { run.unlink() };
        let Some(table) = self.table() else { return };
        table.spare.set(table.spare.get() - run.len());
        if let Some(link) = last
            && let bin @ ..BINS = link.addr().wrapping_sub(table.bins[0].link().addr()) / WORD
        {
            self.occupied.set(self.occupied.get() & !(1 << bin));
        }
    }

    /// Finds a run of at least `len` bytes, which is at least `SMALLEST`.
    ///
    /// A young context takes the first that fits. A grown one looks at up to `probes` runs in the
    /// bin for `len`, and then takes any from the next bin that has one. So with few probes it may
    /// miss a run that is less than half as long again as `len`.
    #[inline]
    pub fn find(&self, len: usize, mut probes: usize) -> Option<Run> {
        debug_assert!(len >= SMALLEST);
        let Some(table) = self.table() else {
            // SAFETY: the young lists always have a value.
            let first = |list| unsafe { first_fit(list, len, usize::MAX) };
            return first(self.young_list(len))
                .or_else(|| Run::is_tiny(len).then(|| first(self.young[1].link()))?);
        };
        let mut bin = bin_of(len);
        let mut from_bin = self.occupied.get() >> bin;
        if bin == BINS - 1 {
            // There is no next bin, and these runs are too long to be many.
            probes = usize::MAX;
        }
        while from_bin != 0 {
            let skip = if from_bin & 1 == 0 { from_bin.trailing_zeros() } else { 0 };
            bin += skip as usize;
            // SAFETY: the bin's bit is set, so it has a value.
            if let Some(run) = unsafe { first_fit(table.bins.get(bin)?.link(), len, probes) } {
                return Some(run);
            }
            (bin, from_bin) = (bin + 1, from_bin >> skip >> 1);
        }
        None
    }

    /// Each list that has a value.
    pub fn lists(&self) -> impl Iterator<Item = Link> {
        let bins = self.table().into_iter().flat_map(|table| table.bins.iter().enumerate());
        let bins = bins.filter(|(bin, _)| self.occupied.get() >> bin & 1 != 0);
        self.young.iter().chain(bins.map(|(_, head)| head)).map(Head::link)
    }

    /// Makes the context a grown one, and moves its runs into bins.
    ///
    /// # Safety
    /// The context is young. `chunk` is a new chunk of it, with room for a `Table`.
    pub unsafe fn grow_up(&self, chunk: NonNull<u8>) {
        debug_assert!(self.table.get().is_none());
        let table = chunk.cast::<Table>();
        poison::open(chunk, size_of::<Table>());
        // SAFETY: the chunk is unused. The bins need no value, since no bit is set.
        unsafe {
            Cache::write(&raw mut (*table.as_ptr()).cache);
            (&raw mut (*table.as_ptr()).spare).write(Cell::new(0));
        }
        self.table.set(Some(table));
        for list in &self.young {
            // SAFETY: a young list has a value, and no run is added to it now.
            unsafe { self.relist(list.link()) };
        }
    }

    /// Makes the context young again. The table's chunk is then the caller's to free.
    ///
    /// # Safety
    /// The cache is empty, and no reference to it is left.
    pub unsafe fn drop_table(&self) {
        let Some(table) = self.table.take() else { return };
        let occupied = self.occupied.replace(0);
        // SAFETY: the chunk is not freed yet.
        let bins = &unsafe { table.as_ref() }.bins;
        for (_, list) in bins.iter().enumerate().filter(|(bin, _)| occupied >> bin & 1 != 0) {
            // SAFETY: the bin's bit was set, so it has a value, and no run is added to it now.
            unsafe { self.relist(list.link()) };
        }
    }

    /// # Safety
    /// `list` has a value, and `add` no longer uses it.
    #[inline]
    unsafe fn relist(&self, list: Link) {
        // SAFETY: a run on a list is no sliver, and is unused when it has left the list.
        unsafe {
            while let Some(run) = list.get().map(|end| Run::ending_at(end)) {
                run.unlink();
                self.add(run.start(), run.len());
            }
        }
    }
}

/// The first of a list's first `probes` runs that has `len` bytes.
///
/// # Safety
/// `link` starts a list, and has a value.
#[inline(always)]
unsafe fn first_fit(mut link: Link, len: usize, probes: usize) -> Option<Run> {
    for _ in 0..probes {
        // SAFETY: each link of a list is null, or the end of a run that is no sliver.
        let run = unsafe { Run::ending_at(link.get()?) };
        if run.len() >= len {
            return Some(run);
        }
        // SAFETY: as above.
        link = unsafe { run.next() };
    }
    None
}
