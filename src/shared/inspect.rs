//! The figures of a shared tree, which are its contexts' with the lent blocks added.

use super::context::{SharedContext, relay_of};
use crate::base::fault::Corruption;
use crate::inspect::stats::{LimitStats, Stats};
use crate::inspect::{check, report::Report};
use crate::lock::Lock;
use crate::raw::header::Header;
use core::fmt;

impl<L: Lock> SharedContext<L> {
    /// This context's figures, in which the blocks that it has lent count as its own. Before it is
    /// created they are zero.
    ///
    /// Holds the lock for time linear in its own blocks.
    pub fn stats(&self) -> Stats {
        self.locked(|this| match this.context() {
            // SAFETY: the context is a shared one.
            Some(context) => unsafe { stats_of(context.header()) },
            None => {
                let limit = Some(LimitStats { max: this.max(), held: 0, peak: 0, refusals: 0 });
                Stats { blocks: 0, held: 0, free: 0, peak: 0, refusals: 0, limit }
            }
        })
    }

    /// A snapshot of this context and its descendants at one moment, as
    /// [`Context::report`](crate::Context::report) takes it. A `Root` that draws on a shared context
    /// is not listed, but is in that context's figures.
    ///
    /// Holds the lock for time linear in the contexts and their own blocks.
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
        let mut report = Report::new(self.recipe().name(), self.recipe().id());
        // SAFETY: a shared context's descendants are shared contexts, and `stats_of` only reads.
        self.locked(|this| unsafe {
            this.context().map(|top| report.add_subtree(top.header(), |it| stats_of(it)))
        });
        report
    }

    /// Verifies this context and its descendants, as [`Context::check`](crate::Context::check) does.
    /// It holds the lock all that time, so it is for tests.
    ///
    /// # Errors
    /// The first fault found.
    pub fn check(&self) -> Result<(), Corruption> {
        // SAFETY: a shared context's descendants are shared contexts, and `lent` only reads.
        self.locked(|this| unsafe {
            let lent = |header: &Header| relay_of(header).lent().0;
            this.context().map_or(Ok(()), |top| check::subtree_of(top.header(), lent))
        })
    }

    fn held(&self) -> usize {
        self.locked(|this| this.parts().map(|(cx, it)| cx.header().blocks().held() + it.lent().0))
            .unwrap_or(0)
    }
}

/// # Safety
/// The header is a shared context's.
unsafe fn stats_of(header: &Header) -> Stats {
    // SAFETY: the contract is the same.
    let (own, relay) = (Stats::of(header), unsafe { relay_of(header) });
    let (held, blocks) = (own.held + relay.lent().0, own.blocks + relay.lent().1);
    Stats { held, blocks, peak: own.peak.max(relay.peak()).max(held), ..own }
}

impl<L: Lock> fmt::Debug for SharedContext<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedContext")
            .field("name", &self.recipe().name())
            .field("id", &self.recipe().id())
            .field("held", &self.held())
            .finish_non_exhaustive()
    }
}

/// A logger takes its own critical section first, so this reads nothing that needs the lock.
#[cfg(feature = "defmt")]
impl<L: Lock> defmt::Format for SharedContext<L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let (name, id) = (self.recipe().name(), self.recipe().id());
        defmt::write!(f, "SharedContext {{ name: {=str}, id: {} }}", name, id);
    }
}
