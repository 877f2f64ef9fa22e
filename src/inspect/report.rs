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
    /// Kept whatever it holds, since its limit has refused a request.
    pinned: bool,
    /// The addresses of its header and its parent's, which tell whether the parent is shown.
    pub(super) addr: usize,
    pub(super) parent_addr: usize,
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
    fn rank(&self) -> usize {
        if self.pinned { usize::MAX } else { self.stats.held }
    }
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
        report.add_subtree(self.header());
        report
    }
}

impl<const N: usize> Report<N> {
    /// A report of no context yet.
    pub(crate) fn new(name: &'static str, id: Option<u32>) -> Self {
        let (total, omitted) = Default::default();
        Self { name, id, entries: heapless::Vec::new(), total, omitted }
    }

    pub(crate) fn add_subtree(&mut self, top: &Header) {
        let mut pins_left = N.div_ceil(2);
        // SAFETY: no user code runs.
        for (header, depth) in unsafe { subtree(top) } {
            let stats = Stats::of(header);
            let pinned = pins_left > 0 && stats.limit.is_some_and(|limit| limit.refusals > 0);
            pins_left -= usize::from(pinned);
            self.offer(&ReportEntry {
                name: header.name(),
                id: header.status().id(),
                kind: kind::name_of(header),
                depth,
                stats,
                pinned,
                addr: header.pointer().addr().get(),
                parent_addr: header
                    .family()
                    .parent()
                    .map_or(0, |parent| parent.pointer().addr().get()),
            });
        }
    }

    /// Adds an entry at the end. If there is no room, the newest of the lowest rank is summed up.
    #[inline(never)]
    fn offer(&mut self, entry: &ReportEntry) {
        self.total.add(&entry.stats);
        if self.entries.is_full() {
            let newest_first = self.entries.iter().rev();
            let loser = newest_first
                .fold(entry, |it, kept| if kept.rank() < it.rank() { kept } else { it });
            self.omitted.add(&loser.stats);
            let addr = loser.addr;
            self.entries.retain(|kept| kept.addr != addr);
        }
        // It is still full if the new entry lost.
        let _ = self.entries.push(*entry);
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
