//! Creating a shared context when it is first needed, and deleting it.

use super::annex::Annex;
use super::context::SharedContext;
use crate::base::error::{AllocError, Result};
use crate::kind::Cutter;
use crate::lock::Lock;
use crate::raw::growth::Growth;
use crate::raw::header::Header;
use crate::raw::scrub::scrub;
use crate::raw::stored::StoredRef;
use crate::source::contract::Hints;
use crate::tree::plan::{Parts, Plan, refuse, refuse_by_limit};

/// From this size on, the blocks of a shared Slab do not grow by default. Memory goes to other
/// contexts in whole blocks, and one survivor would keep a large one.
const PAGE: usize = 4096;

/// Why a context was not created. It has been counted in the context's tree.
pub(super) struct NotCreated {
    pub error: AllocError,
    /// It is not from the config, or from a limit of that tree.
    pub is_from_source: bool,
}

impl From<AllocError> for NotCreated {
    #[inline(always)]
    fn from(error: AllocError) -> Self {
        Self { error, is_from_source: false }
    }
}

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
        self.header_for(0)
    }

    /// The same, on the way to a request for `asked` bytes.
    #[inline(always)]
    pub(super) fn header_for(&self, asked: usize) -> Result<&Header> {
        self.header().map_or_else(|| self.create_lineage(asked), Ok)
    }

    #[cold]
    #[inline(never)]
    fn create_lineage(&self, asked: usize) -> Result<&Header> {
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
            let hints = oldest.real_source().hints();
            // SAFETY: the table is that context's own, and the header is its parent's if it has
            // one. It is not spawned, since such a context is created at once.
            let created =
                unsafe { (oldest.calls().create)(oldest.erase(), parent_header, hints, 0) };
            if let Err(why) = created {
                return Err(self.tell_watcher(why.error, why.is_from_source, asked));
            }
        }
    }

    /// Creates this context, unless another CPU is quicker. If that takes the room for the keeper
    /// meanwhile, it asks once more, for the least.
    ///
    /// The keeper gets `extra` bytes behind its annex.
    ///
    /// # Safety
    /// `C` is the cutter of its table. `parent` is the header of its parent, or `None` if it is a
    /// top. `extra` is far from overflowing.
    pub(super) unsafe fn create<C: Cutter>(
        &self,
        parent: Option<&Header>,
        hints: Hints,
        extra: usize,
    ) -> core::result::Result<(), NotCreated> {
        let hinted = Growth::hinted(hints);
        let hinted = if C::MERGES { hinted } else { hinted.steady_from(PAGE) };
        let parts = Parts::of::<C>(Annex::size::<L>(parent.is_none()) + extra);
        // SAFETY: the lock is held.
        let plan = self.with_lock(|| unsafe {
            let is_missing = self.header_under_lock().is_none();
            is_missing.then(|| Plan::new(parent, hinted, self.config(), &parts)).transpose()
        });
        let Some(plan) = plan? else { return Ok(()) };
        // Only a spawned context has extra bytes, and it comes and goes.
        let (source, mut request) = (self.charged_source(), plan.request.for_keeper(extra == 0));
        loop {
            let keeper = source.acquire(&request);
            let mut unused = keeper.ok();
            // SAFETY: the lock is held. The keeper is the plan's, and only the size of the config's
            // limit can have changed since that was made.
            let outcome = self.with_lock(|| unsafe {
                if self.header_under_lock().is_some() {
                    return Some(Ok(()));
                }
                let (keeper, config) = match keeper {
                    Ok(keeper) => (keeper, self.config()),
                    Err(error) => {
                        let error = refuse(parent, error.into(), self.config());
                        return Some(Err(NotCreated { error, is_from_source: true }));
                    }
                };
                let Some(header) = plan.build(keeper, parent, StoredRef::none(), config) else {
                    let refuse = || Err(refuse_by_limit(parent, keeper.len(), config).into());
                    return request.is_exact().then(refuse);
                };
                Annex::write::<L>(header.as_ref(), self.real_source(), parent.is_none());
                self.publish(header, hints.wipe);
                unused = None;
                Some(Ok(()))
            });
            if let Some(keeper) = unused {
                // SAFETY: the source has just granted the block.
                unsafe { source.decline(keeper, &request) };
            }
            if let Some(outcome) = outcome {
                return outcome;
            }
            request = request.only_least();
        }
    }

    /// Frees every chunk, and deletes each tree from `root` whose handle was forgotten. Only the
    /// keeper and any blocks that were lent stay.
    ///
    /// The blocks stay charged until they are back in the source, so that a limit has no room that
    /// the source has not.
    ///
    /// # Safety
    /// The header is this context's. No chunk of it, or tree on it, is used again.
    #[inline(always)]
    pub(super) unsafe fn empty(&self, header: &Header) {
        if let Some(calls) = self.guest_calls() {
            // SAFETY: no tree on the context is used again.
            unsafe { (calls.end_trees)(self, header) };
        }
        // SAFETY: no chunk is used again. The table is the context's own.
        let outgoing = self.with_lock(|| unsafe {
            header.ledger().clear(header);
            (self.calls().reset)(header);
            header.blocks().unlink_all()
        });
        let (count, bytes) = outgoing.census();
        // SAFETY: the context's source granted them.
        unsafe { outgoing.release(self.charged_source(), self.wipes_in(header)) };
        self.with_lock(|| header.blocks().count_out(count, bytes));
    }

    /// Leaves to `heir` what outlasts a context: the first misuse of it, and the blocks that it lent
    /// and never had back, which are still gone from the source.
    #[inline(always)]
    pub(super) fn pass_on_remains(header: &Header, heir: &Header) {
        let blocks = header.blocks();
        let held = blocks.own_limit().map_or(0, |limit| limit.held());
        heir.blocks().count_in(blocks.count() - 1, held - blocks.keeper_size());
        heir.ledger().inherit(header.ledger());
    }

    /// # Safety
    /// The header is this context's, which is empty and is not in its keeper. Nothing can reach the
    /// context, and it is not used again.
    #[inline(always)]
    pub(super) unsafe fn release_keeper(&self, header: core::ptr::NonNull<Header>) {
        // SAFETY: the header is live until its keeper is released, after the last use of it.
        unsafe {
            let (blocks, wipes) = (header.as_ref().blocks(), self.wipes_in(header.as_ref()));
            let (keeper, layout) = (blocks.keeper(), blocks.keeper_layout());
            scrub(keeper, layout.size(), wipes);
            self.charged_source().release(keeper, layout);
        }
    }
}

/// A panic in a callback of a forgotten tree aborts.
impl<L: Lock> Drop for SharedContext<L> {
    fn drop(&mut self) {
        let Some(header) = self.header() else { return };
        // SAFETY: each chunk and tree borrowed this handle.
        unsafe { self.empty(header) };
        // The keeper holds the links to the limits, so it is taken off them before it is back.
        self.with_lock(|| {
            let Some(parent) = header.family().parent() else { return };
            Self::pass_on_remains(header, parent);
            parent.blocks().limits().discharge(header.blocks().keeper_size());
            // SAFETY: it has a parent. It has no child, which would have borrowed it for ever.
            unsafe { header.family().leave() };
        });
        // SAFETY: nothing can reach the context now.
        unsafe { self.release_keeper(header.pointer()) }
    }
}
