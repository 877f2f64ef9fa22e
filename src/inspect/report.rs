//! A snapshot of who holds the memory.
//!
//! It is taken in full before any of it is written. A report that walked the tree as it wrote
//! would let the writer delete a context under it.

use super::stats::Stats;
use crate::context::Context;
use crate::kind::{self, Kind};
use crate::raw::header::Header;
use crate::tree::walk::subtree;

/// A snapshot of a subtree, from [`Context::report`]. It prints as an indented tree, through
/// `Display` or defmt.
///
/// It holds up to `N` contexts by value, and borrows nothing.
#[derive(Clone, Debug)]
pub struct Report<const N: usize> {
    pub(super) name: &'static str,
    pub(super) id: Option<u32>,
    entries: heapless::Vec<ReportEntry, N>,
    total: Totals,
    omitted: Totals,
    pins: usize,
}

/// One context in a [`Report`].
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct ReportEntry {
    /// The context's name.
    pub name: &'static str,
    /// The context's id, if it has one.
    pub id: Option<u32>,
    /// The name of its kind, such as `"Bump"`.
    pub kind: &'static str,
    /// Zero for the context that was asked, one for its children, and so on.
    pub depth: usize,
    /// Its figures.
    pub stats: Stats,
    /// The bytes that it is ranked by, or `usize::MAX` if it is kept whatever it holds.
    rank: usize,
    /// It is a spawned context, or a tree from `SharedContext::root`.
    pub(crate) is_guest: bool,
    /// The addresses of its header and its parent's, which tell whether the parent is shown.
    pub(crate) addr: usize,
    pub(crate) parent_addr: usize,
}

/// The sums over some contexts of a [`Report`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Totals {
    /// The number of contexts.
    pub contexts: usize,
    /// Their [`Stats::blocks`].
    pub blocks: usize,
    /// Their [`Stats::held`].
    pub held: usize,
    /// Their [`Stats::free`].
    pub free: usize,
    /// Their [`Stats::refusals`].
    pub refusals: u32,
}

impl Totals {
    #[inline(never)]
    fn add(&mut self, stats: &Stats) {
        self.contexts += 1;
        self.blocks += stats.blocks;
        self.held += stats.held;
        self.free += stats.free;
        self.refusals = self.refusals.saturating_add(stats.refusals);
    }
}

impl ReportEntry {
    /// Each shared context has a limit, which knows what its subtree holds, and is ranked by that.
    #[inline(always)]
    pub(crate) fn of(header: &Header, depth: usize, is_shared: bool) -> Self {
        let stats = Stats::of(header);
        Self {
            name: header.name(),
            id: header.status().id(),
            kind: kind::name_of(header),
            depth,
            stats,
            rank: stats.limit.filter(|_| is_shared).map_or(stats.held, |limit| limit.held),
            is_guest: false,
            addr: addr_of(header),
            parent_addr: header.family().parent().map_or(0, addr_of),
        }
    }

    /// The line of a guest whose header another task may be using.
    pub(crate) fn of_tree(
        (name, id, kind): (&'static str, Option<u32>, &'static str),
        depth: usize,
        stats: Stats,
        [addr, parent_addr]: [usize; 2],
    ) -> Self {
        Self { name, id, kind, depth, stats, rank: stats.held, is_guest: true, addr, parent_addr }
    }
}

#[inline(always)]
pub(crate) fn addr_of(header: &Header) -> usize {
    core::ptr::from_ref(header).addr()
}

/// A report of any size, while it is being taken.
pub(crate) trait Lines {
    /// Adds an entry at the end, and returns the entries. If there is no room, the last of the lowest
    /// rank is summed up.
    fn offer(&mut self, entry: &mut ReportEntry) -> &mut [ReportEntry];
}

impl<K: Kind> Context<K> {
    /// Takes a snapshot of this context and its descendants. It allocates nothing, so it works
    /// when memory has run out.
    ///
    /// Of more than `N` contexts it keeps those that hold most, and sums up the rest. Up to half
    /// the places go first to contexts whose limit has refused a request.
    ///
    /// Takes constant stack beside the report itself, and for a given `N` time linear in the
    /// contexts.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// let _display = root.child("display")?;
    /// let report = root.report::<8>();
    /// println!("{report}");
    /// assert_eq!(report.entries()[1].name, "display");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn report<const N: usize>(&self) -> Report<N> {
        let mut report = Report::new(self.name(), self.id());
        report.add_subtree(self.header(), false);
        report
    }
}

impl<const N: usize> Lines for Report<N> {
    #[inline(never)]
    fn offer(&mut self, entry: &mut ReportEntry) -> &mut [ReportEntry] {
        self.total.add(&entry.stats);
        if self.pins < N.div_ceil(2) && entry.stats.limit.is_some_and(|limit| limit.refusals > 0) {
            (entry.rank, self.pins) = (usize::MAX, self.pins + 1);
        }
        if self.entries.is_full() {
            let (mut loser, mut place) = (&*entry, N);
            for (at, kept) in self.entries.iter().enumerate().rev() {
                if kept.rank < loser.rank {
                    (loser, place) = (kept, at);
                }
            }
            self.omitted.add(&loser.stats);
            // `remove` could panic.
            let mut places = 0..;
            self.entries.retain(|_| places.next() != Some(place));
        }
        // It is still full if the new entry lost.
        let _ = self.entries.push(*entry);
        &mut self.entries
    }
}

impl<const N: usize> Report<N> {
    /// A report of no context yet.
    pub(crate) fn new(name: &'static str, id: Option<u32>) -> Self {
        let (total, omitted) = Default::default();
        Self { name, id, entries: heapless::Vec::new(), total, omitted, pins: 0 }
    }

    pub(crate) fn add_subtree(&mut self, top: &Header, is_shared: bool) {
        // SAFETY: no user code runs.
        for (header, depth) in unsafe { subtree(top) } {
            self.offer(&mut ReportEntry::of(header, depth, is_shared));
        }
    }

    /// The contexts that were kept: parents before their children, and older siblings first.
    pub fn entries(&self) -> &[ReportEntry] {
        &self.entries
    }

    /// The sums over the whole subtree.
    pub fn total(&self) -> Totals {
        self.total
    }

    /// The sums over the contexts that are not among the [`entries`](Self::entries).
    pub fn omitted(&self) -> Totals {
        self.omitted
    }
}
