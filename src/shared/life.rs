//! Creating a shared context when it is first needed, and deleting it.

use super::context::SharedContext;
use crate::base::error::{AllocError, Result};
use crate::kind::Cutter;
use crate::lock::Lock;
use crate::raw::growth::Growth;
use crate::raw::header::Header;
use crate::raw::scrub::scrub;
use crate::raw::stored::StoredRef;
use crate::tree::plan::{Parts, Plan, refuse, refuse_by_limit};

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
    /// As for [`Context::child_with`](crate::Context::child_with). The next call or use tries
    /// again.
    pub fn init(&self) -> core::result::Result<(), AllocError> {
        self.header_or_create().map(drop)
    }

    #[inline(always)]
    pub(super) fn header_or_create(&self) -> Result<&Header> {
        self.header().map_or_else(|| self.create_lineage(), Ok)
    }

    #[cold]
    #[inline(never)]
    fn create_lineage(&self) -> Result<&Header> {
        loop {
            if let Some(header) = self.header() {
                return Ok(header);
            }
            let (mut oldest, mut parent_header) = (self, None);
            while let Some(parent) = oldest.parent() {
                parent_header = parent.header();
                if parent_header.is_some() {
                    break;
                }
                oldest = parent;
            }
            // SAFETY: the table is that context's own, and the header is its parent's if it has
            // one.
            unsafe { (oldest.calls().create)(oldest, parent_header) }?;
        }
    }

    /// Creates this context, unless another CPU is quicker. If that takes the room for the keeper
    /// meanwhile, it asks once more, for the least.
    ///
    /// # Safety
    /// `C` is the cutter of its table, and `parent` is the header of its parent if it has one.
    pub(super) unsafe fn create<C: Cutter>(&self, parent: Option<&Header>) -> Result<()> {
        let source = self.real_source();
        let hints = source.hints();
        let hinted = Growth::hinted(hints);
        // SAFETY: the lock is held.
        let plan = self.with_lock(|| unsafe {
            let is_missing = self.header_under_lock().is_none();
            is_missing
                .then(|| Plan::new(parent, hinted, self.config(), &const { Parts::of::<C>(0) }))
                .transpose()
        });
        let Some(plan) = plan? else { return Ok(()) };
        let mut request = plan.request.for_keeper(true);
        loop {
            let keeper = source.acquire(&request);
            // SAFETY: the lock is held. The keeper is the plan's, and only the size of the config's
            // limit can have changed since that was made.
            let is_used = self.with_lock(|| unsafe {
                if self.header_under_lock().is_some() {
                    return Ok(false);
                }
                let keeper = keeper.map_err(|error| refuse(parent, error, 0))?;
                match plan.build(keeper, parent, StoredRef::none(), self.config()) {
                    Some(header) => self.publish(header, hints.wipe),
                    None if !request.is_exact() => return Ok(false),
                    None => return Err(refuse_by_limit(parent, keeper.len(), self.config())),
                }
                Ok(true)
            });
            if let Ok(keeper) = keeper
                && is_used != Ok(true)
            {
                // SAFETY: the source has just granted the block.
                unsafe { source.decline(keeper, &request) };
            }
            if is_used? || self.header().is_some() {
                return Ok(());
            }
            request = request.only_least();
        }
    }
}

/// Its blocks stay charged until they are back in the source, so that a limit has no room that the
/// source has not. Only the keeper, which holds the links to the limits, is taken off them first.
impl<L: Lock> Drop for SharedContext<L> {
    fn drop(&mut self) {
        let Some(header) = self.header() else { return };
        let (blocks, source, wipes) = (header.blocks(), self.real_source(), self.wipes_in(header));
        // SAFETY: each chunk borrowed this handle. The table is the context's own.
        let outgoing = self.with_lock(|| unsafe {
            header.ledger().clear(header);
            (self.calls().reset)(header);
            blocks.unlink_all()
        });
        let (count, bytes) = outgoing.census();
        // SAFETY: the tree's source granted them.
        unsafe { outgoing.release(source, wipes) };
        let (keeper, layout) = (blocks.keeper(), blocks.keeper_layout());
        self.with_lock(|| {
            let Some(parent) = header.family().parent() else { return };
            blocks.count_out(count, bytes);
            // Blocks that were lent and never given back are still gone from the source.
            parent.blocks().count_in(blocks.count() - 1, blocks.held() - layout.size());
            parent.blocks().limits().discharge(layout.size());
            parent.ledger().inherit(header.ledger());
            // SAFETY: it has a parent. It has no child, which would have borrowed it for ever.
            unsafe { header.family().leave() };
        });
        // SAFETY: nothing can reach the context now, and the header is not used again.
        unsafe {
            scrub(keeper, layout.size(), wipes);
            source.release(keeper, layout);
        }
    }
}
