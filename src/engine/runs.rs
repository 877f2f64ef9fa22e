//! A table of runs, and taking, merging and freeing in it.

use super::bins::{Bitmap, EXACT, bin_up_to, cap_for, surely_share_bin};
use super::run::{Back, Link, Memory, is_listed, is_tiny};
use super::{BELOW_RUN, STRIDE_MIN, Span, USED};
use crate::base::arith::{GRAIN, WORD, padding};
use core::{hint::assert_unchecked, ptr::NonNull};

/// How many runs a request looks at, of those that may or may not have room for it.
#[derive(Clone, Copy)]
pub enum Effort {
    /// There is other memory to be had.
    Usual = 4,
    /// The request would otherwise be refused.
    Last = 16,
}

/// The heads of the bins follow it. A head means nothing unless its bit is set in `occupied`, so
/// one store empties the table.
// A tiny run's `back` needs a head to be aligned to 4, where m68k would align it to 2.
#[repr(C)]
#[cfg_attr(target_pointer_width = "16", repr(align(2)))]
#[cfg_attr(target_pointer_width = "32", repr(align(4)))]
pub struct Table {
    occupied: Bitmap,
    /// Runs of this length and more share the last bin. It is from `cap_for`.
    cap: usize,
}

impl Table {
    /// The bytes that must follow a table that tells runs apart up to `longest` bytes.
    #[inline(always)]
    pub const fn heads_size(longest: usize) -> usize {
        (bin_up_to(usize::MAX, cap_for(longest)) + 1) * WORD
    }
}

/// The runs of some memory, which is `HIDDEN` from the checking tools or not.
///
/// That memory is in stretches, each of which has a sentinel tag below it and is covered by runs
/// and used spans. Every method requires that nothing else is using the table, and that a span or a
/// boundary that it is given is in one of those stretches.
#[derive(Clone, Copy)]
pub struct Runs<const HIDDEN: bool>(NonNull<Table>);

impl<const HIDDEN: bool> Runs<HIDDEN> {
    /// The pointer must have the provenance of the table and its heads.
    #[inline(always)]
    pub const fn at(table: NonNull<Table>) -> Self {
        Self(table)
    }

    #[inline(always)]
    pub fn table(self) -> NonNull<Table> {
        self.0
    }

    /// Writes an empty table.
    ///
    /// # Safety
    /// There is room for the table, and for `Table::heads_size(longest)` behind it.
    #[inline(always)]
    pub unsafe fn init(self, longest: usize) {
        // SAFETY: there is room for the table.
        unsafe { self.0.write(Table { occupied: 0, cap: cap_for(longest) }) }
    }

    /// Forgets every run.
    #[inline(always)]
    pub unsafe fn clear(self) {
        // SAFETY: the table is live.
        unsafe { self.set_occupied(0) }
    }

    #[inline(always)]
    pub(super) unsafe fn occupied(self) -> Bitmap {
        // SAFETY: the table is live.
        unsafe { (*self.0.as_ptr()).occupied }
    }

    #[inline(always)]
    unsafe fn set_occupied(self, occupied: Bitmap) {
        // SAFETY: the table is live, and nothing else is using it.
        unsafe { (*self.0.as_ptr()).occupied = occupied }
    }

    /// The table must have this bin.
    #[inline(always)]
    pub(super) unsafe fn head(self, bin: usize) -> NonNull<Link> {
        // SAFETY: the heads follow the table.
        unsafe { self.0.add(1).cast::<Link>().add(bin) }
    }

    /// The first run of a bin, which must be occupied.
    #[inline(always)]
    unsafe fn first(self, bin: usize) -> NonNull<u8> {
        // SAFETY: the head of an occupied bin points to a run.
        unsafe { Memory::<HIDDEN>::load(self.head(bin)).unwrap_unchecked() }
    }

    /// The bin for a length of at least `GRAIN`.
    #[inline(always)]
    pub(super) unsafe fn bin(self, len: usize) -> usize {
        // SAFETY: the table is live, and `cap_for` keeps to these bounds.
        unsafe {
            let cap = (*self.0.as_ptr()).cap;
            assert_unchecked(cap >= EXACT);
            let bin = bin_up_to(len, cap);
            assert_unchecked(bin < Bitmap::BITS as usize);
            bin
        }
    }

    /// The byte below a boundary. It is a tag if it has the bit `USED`.
    #[inline(always)]
    pub unsafe fn tag(boundary: NonNull<u8>) -> u8 {
        // SAFETY: a sentinel, a used span and a run each have their last byte written.
        unsafe { Memory::<HIDDEN>::with_tag(boundary, |tag| tag.read()) }
    }

    /// Ends a used span at `boundary`, which has no run above it.
    #[inline(always)]
    pub unsafe fn set_tag(boundary: NonNull<u8>, value: u8) {
        // SAFETY: the byte is past whatever the span holds.
        unsafe { Memory::<HIDDEN>::with_tag(boundary, |tag| tag.write(value)) }
    }

    /// The run that starts where something used ends. It is empty if there is none.
    #[inline(always)]
    pub unsafe fn run_above(end: NonNull<u8>) -> Span {
        // SAFETY: the tag says whether a run starts here.
        unsafe {
            let has_run = Self::tag(end) & BELOW_RUN != 0;
            Span::new(end, if has_run { Memory::<HIDDEN>::len_above(end) } else { 0 })
        }
    }

    /// Whether a used span has a run above it.
    #[inline(always)]
    pub unsafe fn is_below_run(span: Span) -> bool {
        // SAFETY: a used span ends in a tag.
        unsafe { Self::tag(span.end()) & BELOW_RUN != 0 }
    }

    /// Notes that what starts at a boundary, which has a tag below it, is no longer a run.
    #[inline(always)]
    pub unsafe fn mark_used(start: NonNull<u8>) {
        // SAFETY: a tag is below it.
        unsafe { Self::set_tag(start, Self::tag(start) & !BELOW_RUN) }
    }

    /// Makes a run of an unused span, which is not empty and touches no run.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub unsafe fn add(self, span: Span) {
        let (run, len) = (span.start(), span.len());
        debug_assert!(len != 0);
        // SAFETY: the span is unused, and has a tag below it.
        unsafe {
            Self::set_tag(run, Self::tag(run) | BELOW_RUN);
            Memory::<HIDDEN>::set_len(span);
        }
        // SAFETY: the span is a run now, and is on no list.
        unsafe {
            // With the length known, most of the work for a tiny run folds away.
            if is_tiny(len) {
                self.push(run, STRIDE_MIN);
            } else if is_listed(len) {
                self.push(run, len);
            }
        }
    }

    /// Puts a run of `len` bytes first on its list.
    #[cfg_attr(not(memcx_small), inline(always))]
    unsafe fn push(self, run: NonNull<u8>, len: usize) {
        // SAFETY: a listed run has room for its links. The first run of its bin is tiny if it is.
        unsafe {
            let bin = self.bin(len);
            let mut next = None;
            if self.occupied() >> bin & 1 == 0 {
                self.set_occupied(self.occupied() | 1 << bin);
            } else {
                let first = self.first(bin);
                Memory::<HIDDEN>::set_back(first, Back::new(run.cast(), len));
                next = Some(first);
            }
            Memory::<HIDDEN>::store(run.cast(), next);
            Memory::<HIDDEN>::set_back(run, Back::new(self.head(bin), len));
            Memory::<HIDDEN>::store(self.head(bin), Some(run));
        }
    }

    /// Takes a run off its list. The tags around it are then the caller's to set.
    #[inline(always)]
    pub unsafe fn remove(self, run: Span) {
        if !is_listed(run.len()) {
            return;
        }
        // SAFETY: a listed run has its links, which lead to a head or to runs of the same bin.
        unsafe {
            let next: Link = Memory::<HIDDEN>::load(run.start().cast());
            let back = Memory::<HIDDEN>::back(run.start());
            Memory::<HIDDEN>::store(back.link(run.len()), next);
            if let Some(next) = next {
                return Memory::<HIDDEN>::set_back(next, back);
            }
            // A run just past a short table looks like a head here, but its bit is never set.
            let bin =
                back.link(run.len()).addr().get().wrapping_sub(self.head(0).addr().get()) / WORD;
            if bin < Bitmap::BITS as usize {
                self.set_occupied(self.occupied() & !(1 << bin));
            }
        }
    }

    /// The run after one that is on a list.
    #[inline(always)]
    unsafe fn next(run: NonNull<u8>) -> Link {
        // SAFETY: a listed run starts with its link.
        unsafe { Memory::<HIDDEN>::load(run.cast()) }
    }

    /// Finds about the shortest run that has `len` bytes, which is a stride.
    #[inline(always)]
    unsafe fn find(self, len: usize, effort: Effort) -> Link {
        // SAFETY: the table is live.
        let (bin, mut bins) = unsafe { (self.bin(len), self.occupied()) };
        bins >>= bin;
        if len >= EXACT && bins & 1 != 0 {
            bins -= 1;
            let mut probes = if bins == 0 { effort } else { Effort::Usual } as usize;
            // SAFETY: the bin is occupied, and its runs are too long to be tiny.
            unsafe {
                let mut run = self.first(bin);
                loop {
                    if Memory::<HIDDEN>::usual_len(run) >= len {
                        return Some(run);
                    }
                    probes -= 1;
                    match Self::next(run) {
                        Some(next) if probes != 0 => run = next,
                        _ => break,
                    }
                }
            }
        }
        if bins == 0 {
            return None;
        }
        // SAFETY: the bit of that bin is set.
        Some(unsafe { self.first(bin + bins.trailing_zeros() as usize) })
    }

    /// Finds a run that has `len` bytes from a multiple of `align` on, as that of a freed buffer
    /// has, although it is too short to be sure of that. The run that was freed last is the first of its bin, so
    /// this looks at each of those before it follows a list.
    #[cold]
    #[inline(never)]
    unsafe fn find_aligned(self, len: usize, align: usize, effort: Effort) -> Link {
        // SAFETY: the table is live.
        let (lowest, occupied) = unsafe { (self.bin(len), self.occupied()) };
        let (mut bins, mut next) = (occupied >> lowest << lowest, None);
        // Each look takes about twice as long as in `find`.
        for _ in 0..effort as usize / 2 {
            // SAFETY: each run is the first of an occupied bin, or follows one on its list.
            unsafe {
                if bins != 0 {
                    next = Some(self.first(bins.trailing_zeros() as usize));
                    bins &= bins - 1;
                }
                let run = next?;
                if Memory::<HIDDEN>::len_above(run) >= len + padding(run.addr().get(), align) {
                    return next;
                }
                next = Self::next(run);
            }
        }
        None
    }

    /// Takes a whole run that has `len` bytes from a multiple of `align` on. Both are from one
    /// layout, and `len` is a stride. The caller tags the run's end, as `keep` does.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub unsafe fn take(self, len: usize, align: usize, effort: Effort) -> Option<Span> {
        // SAFETY: the table is live. What either search gives is a listed run, with a tag below it.
        unsafe {
            let mut start = self.find(len + ((align - 1) & !(GRAIN - 1)), effort);
            if start.is_none() && align > GRAIN {
                start = self.find_aligned(len, align, effort);
            }
            let run = Span::new(start?, Memory::<HIDDEN>::len_above(start?));
            assert_unchecked(run.len() >= STRIDE_MIN);
            self.remove(run);
            Self::mark_used(run.start());
            Some(run)
        }
    }

    /// The length of the longest run that `take` would find with its last effort, or zero.
    pub unsafe fn longest(self) -> usize {
        // SAFETY: the table is live.
        let Some(top) = unsafe { self.occupied() }.checked_ilog2() else { return 0 };
        // SAFETY: the bit of that bin is set, and each item is a listed run.
        unsafe {
            let runs =
                core::iter::successors(Some(self.first(top as usize)), |&run| Self::next(run));
            let lens = runs.take(Effort::Last as usize).map(|run| Memory::<HIDDEN>::len_above(run));
            lens.max().unwrap_or(0)
        }
    }

    /// Makes a run of the first `skip` bytes of a span that has been taken, and returns the rest,
    /// which must not be empty.
    #[cfg_attr(not(memcx_small), inline)]
    pub unsafe fn skip(self, span: Span, skip: usize) -> Span {
        // SAFETY: the front is unused. A span that has been taken has no run below it.
        unsafe {
            let (front, rest) = span.split(skip);
            if skip != 0 {
                self.add(front);
            }
            rest
        }
    }

    /// Makes a used span of the first `len` bytes of one that has no run above it, and a run of the
    /// rest.
    #[cfg_attr(not(memcx_small), inline)]
    pub unsafe fn keep(self, span: Span, len: usize) {
        // SAFETY: the rest is unused, and lies between two spans that are used.
        unsafe {
            let (kept, rest) = span.split(len);
            Self::set_tag(kept.end(), USED);
            if rest.len() != 0 {
                self.add(rest);
            }
        }
    }

    /// Widens a used span over the runs on both sides, which leave their lists. The tags around
    /// the result are then the caller's to set, as `add` does.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub unsafe fn merge(self, mut span: Span) -> Span {
        // SAFETY: the bytes below the span's two ends say where there are runs.
        unsafe {
            if Self::is_below_run(span) {
                let above = Span::new(span.end(), Memory::<HIDDEN>::len_above(span.end()));
                self.remove(above);
                span.len += above.len;
            }
            if Self::tag(span.start) & USED == 0 {
                let len = Memory::<HIDDEN>::len_below(span.start);
                let below = Span::new(span.start.sub(len), len);
                self.remove(below);
                span = Span::new(below.start, len + span.len);
            }
        }
        span
    }

    /// Frees a used span that has no run above it, if it has one below that can stay on its list,
    /// and `allows` the run that they would make. Says whether it did.
    #[inline(always)]
    pub unsafe fn lengthen_below(span: Span, allows: impl FnOnce(Span) -> bool) -> bool {
        // SAFETY: the byte below the span says whether a run ends there.
        unsafe {
            if Self::tag(span.start) & USED != 0 {
                return false;
            }
            let len = Memory::<HIDDEN>::len_below(span.start);
            let run = Span::new(span.start.sub(len), len + span.len);
            let lengthens = surely_share_bin(len, run.len) && allows(run);
            if lengthens {
                Memory::<HIDDEN>::set_usual_len(run);
            }
            lengthens
        }
    }

    /// Frees a used span.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub unsafe fn free(self, span: Span) {
        // SAFETY: a merged span touches no run.
        unsafe { self.add(self.merge(span)) }
    }

    /// Shrinks a used span to `len` bytes, which is a stride, or grows it into the run above. Says
    /// whether there was room.
    #[cfg_attr(not(memcx_small), inline)]
    pub unsafe fn resize(self, span: Span, len: usize) -> bool {
        // SAFETY: the span is used. With the run above it, it has no run above.
        unsafe {
            let above = Self::run_above(span.end());
            if span.len + above.len < len {
                return false;
            }
            if above.len != 0 {
                self.remove(above);
            }
            self.keep(Span::new(span.start, span.len + above.len), len);
        }
        true
    }
}
