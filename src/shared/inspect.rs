//! The figures of a shared tree.

use super::context::{Maker, SharedContext};
use crate::base::fault::Corruption;
use crate::inspect::check;
use crate::inspect::report::{Lines, Report, ReportEntry, addr_of};
use crate::inspect::stats::{self, LimitStats, Stats};
use crate::lock::Lock;
use crate::tree::walk::subtree;
use core::{fmt, mem, ptr};

impl<L: Lock> SharedContext<L> {
    /// This context's figures, in which the blocks that it has lent as a source count as its own. A
    /// tree from [`root`](Self::root) counts only in those of its limit, as a child does. Before
    /// the context is created they are zero.
    pub fn stats(&self) -> Stats {
        // SAFETY: the lock is held.
        self.with_lock(|| match unsafe { self.header_under_lock() } {
            Some(header) => Stats::of(header),
            None => {
                // SAFETY: the lock is held.
                let max = unsafe { self.config() }.limit;
                let limit = max.map(|max| LimitStats { max, held: 0, peak: 0, refusals: 0 });
                Stats { blocks: 0, held: 0, free: 0, peak: 0, refusals: 0, last_refused: 0, limit }
            }
        })
    }

    /// As [`Context::reset_peaks`](crate::Context::reset_peaks), for every line of this context's report.
    /// It holds the locks as [`report`](Self::report) does. A tree from [`root`](Self::root) keeps
    /// the peaks in its own `stats`, which are for its owner to reset.
    pub fn reset_peaks(&self) {
        let reset = |context: &Self| {
            if let Some(header) = context.header() {
                context.with_lock(|| stats::reset_peaks(header));
                context.reset_peaks_of_loans();
            }
        };
        reset(self);
        self.each_spawned(&mut |spawned, _| reset(spawned));
    }

    /// A snapshot of this context and its descendants, as
    /// [`Context::report`](crate::Context::report) takes it, except that it keeps those whose
    /// *subtrees* hold most. A tree from [`root`](Self::root) has one line, with what it has been
    /// lent. Any other `Root` that draws on a shared context is in that context's figures.
    ///
    /// The contexts from `child` are seen at one moment, in one hold of the lock that is linear in
    /// their number. Each spawned context and each tree takes a few short holds of its own, so
    /// with those a report is exact only while nothing else runs.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, source::StaticArena};
    /// # static ARENA: StaticArena<16384> = StaticArena::new();
    /// static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
    /// static NET: SharedContext = SYSTEM.child(Config::alloc_set("net"));
    ///
    /// let _request = NET.root(Config::bump("request"))?;
    /// let report = SYSTEM.report::<8>();
    /// println!("{report}"); // after the lock has been given up
    /// assert_eq!((report.total().contexts, report.total().held), (3, ARENA.usage().used));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn report<const N: usize>(&self) -> Report<N> {
        let mut report = Report::new(self.name(), self.id());
        if let (Some(header), Some(guests)) = (self.header(), self.guests()) {
            let calls = self.with_lock(|| {
                report.add_subtree(header, true);
                guests.calls.get()
            });
            if let Some(calls) = calls {
                (calls.report)(self, &mut report);
            }
        }
        report
    }

    /// Adds the lines of the guests below this context to a report that has those of its tree.
    pub(super) fn report_guests(&self, lines: &mut dyn Lines) {
        self.read_guests(&mut Placer { lines, entry: None });
    }

    /// Shows `reader` each line below this context that is not of its own tree. Parents come before
    /// their children, and newer siblings first.
    pub(super) fn read_guests(&self, reader: &mut dyn Reader) {
        self.read_loans(0, None, reader);
        // What is below a context that C is deleting is left out with it.
        let (mut anchor, mut deleted_at) = (0, usize::MAX);
        self.each_spawned(&mut |spawned, depth| {
            if depth > deleted_at {
                return;
            }
            deleted_at = usize::MAX;
            let (Some(header), Some(parent)) = (spawned.header(), spawned.parent()) else { return };
            let parent_addr = parent.header().map_or(0, addr_of);
            if ptr::eq(parent.top(), self.top()) {
                anchor = parent_addr;
            }
            // SAFETY: the lock is held, and `reader` is this crate's.
            spawned.with_lock(|| unsafe {
                if spawned.maker().get() == Maker::DeletedByC {
                    deleted_at = depth;
                    return;
                }
                let mut entry = ReportEntry::of(header, depth, true);
                (entry.is_guest, entry.parent_addr) = (true, parent_addr);
                reader.copy(entry, anchor);
                // Only a context whose handle has been leaked can have these.
                for (child, below) in subtree(header).skip(1) {
                    reader.digest();
                    reader.copy(ReportEntry::of(child, depth + below, true), anchor);
                }
            });
            reader.digest();
            if deleted_at != depth {
                spawned.read_loans(depth, Some(anchor), reader);
            }
        });
    }

    /// Verifies this context and its descendants, as [`Context::check`](crate::Context::check)
    /// does. It holds each lock for all the time that its contexts take, so it is for tests. It
    /// leaves out the trees from [`root`](Self::root), which another task may be using.
    ///
    /// # Errors
    /// The first fault found.
    pub fn check(&self) -> Result<(), Corruption> {
        let mut result = self.check_tree();
        self.each_spawned(&mut |spawned, _| result = result.and_then(|()| spawned.check_tree()));
        result
    }

    fn check_tree(&self) -> Result<(), Corruption> {
        let (Some(header), Some(guests)) = (self.header(), self.guests()) else { return Ok(()) };
        // SAFETY: the lock is held.
        self.with_lock(|| match unsafe { self.maker() }.get() {
            Maker::DeletedByC => Ok(()),
            _ => check::subtree_of(header, guests.calls.get().is_some()),
        })
    }
}

/// Takes the lines of guests in two steps, so that a lock is held only for the first.
pub(super) trait Reader {
    /// It is called under a lock, which keeps the line's name alive. `anchor` is the address of the
    /// header, in the tree that was asked, which the line is below.
    fn copy(&mut self, entry: ReportEntry, anchor: usize);

    /// Comes at least once after each `copy`, and before the next.
    fn digest(&mut self) {}
}

struct Placer<'a> {
    lines: &'a mut dyn Lines,
    entry: Option<ReportEntry>,
}

impl Reader for Placer<'_> {
    fn copy(&mut self, entry: ReportEntry, _: usize) {
        self.entry = Some(entry);
    }

    fn digest(&mut self) {
        if let Some(entry) = self.entry.take() {
            put_under_parent(self.lines, entry);
        }
    }
}

/// Offers a line, and moves it up to its parent: behind the declared children, and before the guests,
/// which have come newest first.
fn put_under_parent(lines: &mut dyn Lines, mut entry: ReportEntry) {
    let Some((last, earlier)) = lines.offer(&mut entry).split_last_mut() else { return };
    if last.addr != entry.addr {
        return;
    }
    let mut after = earlier.iter_mut().skip_while(|kept| kept.addr != entry.parent_addr).skip(1);
    let ends_the_declared =
        |kept: &ReportEntry| kept.depth < entry.depth || kept.depth == entry.depth && kept.is_guest;
    if let Some(place) = after.find(|kept| ends_the_declared(kept)) {
        mem::swap(place, last);
        after.for_each(|kept| mem::swap(kept, last));
    }
}

impl<L: Lock> fmt::Debug for SharedContext<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedContext")
            .field("name", &self.name())
            .field("id", &self.id())
            .field("held", &self.stats().held)
            .finish_non_exhaustive()
    }
}

/// A logger takes its own critical section first, so this reads nothing that needs the lock.
#[cfg(feature = "defmt")]
impl<L: Lock> defmt::Format for SharedContext<L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "SharedContext {{ name: {=str}, id: {} }}", self.name(), self.id());
    }
}
