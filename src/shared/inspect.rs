//! The figures of a shared tree.

use super::context::SharedContext;
use crate::base::fault::Corruption;
use crate::inspect::stats::{LimitStats, Stats};
use crate::inspect::{check, report::Report};
use crate::lock::Lock;
use core::fmt;

impl<L: Lock> SharedContext<L> {
    /// This context's figures, in which the blocks that it has lent count as its own. Before it is
    /// created they are zero.
    pub fn stats(&self) -> Stats {
        // SAFETY: the lock is held.
        self.with_lock(|| match unsafe { self.header_under_lock() } {
            Some(header) => Stats::of(header),
            None => {
                // SAFETY: the lock is held.
                let max = unsafe { self.config() }.limit;
                let limit = max.map(|max| LimitStats { max, held: 0, peak: 0, refusals: 0 });
                Stats { blocks: 0, held: 0, free: 0, peak: 0, refusals: 0, limit }
            }
        })
    }

    /// A snapshot of this context and its descendants at one moment, as
    /// [`Context::report`](crate::Context::report) takes it. A `Root` that draws on a shared
    /// context is not listed, but is in that context's figures.
    ///
    /// Holds the lock for time linear in the contexts.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, source::StaticArena};
    /// # static ARENA: StaticArena<16384> = StaticArena::new();
    /// static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
    /// static NET: SharedContext = SYSTEM.child(Config::alloc_set("net"));
    ///
    /// let _request = memcx::Root::new(&NET, "request")?;
    /// let report = SYSTEM.report::<8>();
    /// println!("{report}"); // after the lock has been given up
    /// assert_eq!((report.total().contexts, report.total().held), (2, ARENA.usage().used));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn report<const N: usize>(&self) -> Report<N> {
        let (name, id) = self.label();
        let mut report = Report::new(name, id);
        if let Some(top) = self.header() {
            self.with_lock(|| report.add_subtree(top));
        }
        report
    }

    /// Verifies this context and its descendants, as [`Context::check`](crate::Context::check)
    /// does. It holds the lock all that time, so it is for tests.
    ///
    /// # Errors
    /// The first fault found.
    pub fn check(&self) -> Result<(), Corruption> {
        self.header().map_or(Ok(()), |top| self.with_lock(|| check::subtree_of(top)))
    }
}

impl<L: Lock> fmt::Debug for SharedContext<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedContext")
            .field("name", &self.label().0)
            .field("id", &self.label().1)
            .field("held", &self.stats().held)
            .finish_non_exhaustive()
    }
}

/// A logger takes its own critical section first, so this reads nothing that needs the lock.
#[cfg(feature = "defmt")]
impl<L: Lock> defmt::Format for SharedContext<L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let (name, id) = self.label();
        defmt::write!(f, "SharedContext {{ name: {=str}, id: {} }}", name, id);
    }
}
