//! Creating a shared context when it is first needed, and deleting it.

use super::context::{Held, SharedContext, relay_of};
use super::relay::{Errand, Order};
use crate::base::arith;
use crate::base::error::{AllocError, Result};
use crate::kind;
use crate::lock::Lock;
use crate::source::contract::Hints;
use crate::tree::{reparent, teardown};

impl<L: Lock> SharedContext<L> {
    /// Creates the context now, and each ancestor that has not been, in one request to the source
    /// for each. First use does the same, so call this only to fail early, or before `NO_GROW`
    /// matters.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, source::StaticArena};
    /// # static ARENA: StaticArena<16384> = StaticArena::new();
    /// const RESERVE: Config<memcx::AllocSet> =
    ///     Config::alloc_set("irq").keeper(2048).flags(memcx::Flags::NO_GROW);
    /// static IRQ: SharedContext = SharedContext::new(&ARENA, RESERVE);
    ///
    /// IRQ.init()?; // at start-up; from here on it never calls the source
    /// assert_eq!(ARENA.usage().used, 2048);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Context::child_with`](crate::Context::child_with). The next call or use tries again.
    pub fn init(&self) -> core::result::Result<(), AllocError> {
        if self.locked(|this| this.context().is_some()) { Ok(()) } else { self.create_lineage() }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn create_lineage(&self) -> Result<()> {
        let hints = self.source().hints();
        let mut order = Order::new();
        loop {
            let errand = Errand::new(Some(&order));
            let result = self.locked(|this| {
                let missing = this.lineage().take_while(|one| one.context().is_none()).last();
                missing.map(|oldest| oldest.try_create(hints, &order, &errand))
            });
            // SAFETY: the errand served this tree.
            unsafe { self.give_back(errand.finish()) };
            // SAFETY: a tree has one source.
            if !unsafe { order.follow_up(self.source(), matches!(result, Some(Err(_)))) } {
                let Some(result) = result else { return Ok(()) };
                result?;
                order = Order::new();
            }
        }
    }
}

impl<L: Lock> Held<'_, L> {
    /// The source's hints, for blocks that are charged here. Unlike a private context, this one
    /// never spends a whole limit on one block, since it may have to lend.
    pub(super) fn scale(&self, hints: Hints) -> Hints {
        let budget = self.lineage().fold(usize::MAX, |max, one| max.min(one.max()));
        hints.with_block_size(arith::eighth(hints.block_size, budget)).with_bounded(true)
    }

    /// Does nothing unless this is the oldest of its lineage that has not been created.
    fn try_create(&self, hints: Hints, order: &Order, errand: &Errand<'_>) -> Result<()> {
        let parent = self.parent().map(|parent| parent.context());
        if self.context().is_some() || matches!(parent, Some(None)) {
            return Ok(());
        }
        let hints = if self.recipe().can_grow() { self.scale(hints) } else { hints };
        order.set_hints(hints);
        let status = parent.flatten().map(|parent| parent.header().status());
        // Blocks that cannot be joined are not worth taking in half steps.
        let recipe = self.recipe().or_whole_steps(hints);
        // SAFETY: only the parent has been created, and the recipe is this context's.
        order.attempt(status, || unsafe { self.create(recipe, errand) })?;
        self.context().inspect(|context| kind::keep_calls_short(context.header()));
        Ok(())
    }
}

impl<L: Lock> Drop for SharedContext<L> {
    fn drop(&mut self) {
        let Some(context) = self.take_context() else { return };
        // SAFETY: it is live until it is deleted below. It has no child, which would have borrowed it
        // for ever, and its parent is a shared context too.
        self.locked(|_| unsafe {
            let header = context.as_ref().header();
            if let Some(parent) = header.family().parent() {
                // Blocks that were never given back are still gone from the source.
                let (bytes, blocks) = relay_of(header).lent();
                relay_of(parent).lend(bytes, blocks);
                relay_of(parent).note_peak(parent.blocks().held());
                reparent::cut_loose(header);
            }
        });
        let errand = Errand::new(None);
        // SAFETY: nothing else can reach the context now, and each chunk borrowed this handle. The
        // relay goes with it.
        unsafe {
            relay_of(context.as_ref().header()).set_errand(Some(&errand));
            teardown::delete(context.cast());
            errand.finish().release(&self.source(), self.wipes());
        }
    }
}
