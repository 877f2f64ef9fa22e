//! The type of a shared context, and the way to what its lock guards.

use super::calls::Calls;
use super::charge::AboveCalls;
use super::erased::{Erased, Front};
use super::retry::Shortages;
use crate::config::{Config, ErasedConfig};
use crate::kind::Kind;
use crate::lock::{DefaultLock, Lock};
use crate::raw::header::Header;
use crate::raw::source_ref::SourceRef;
use crate::raw::status::Marks;
use crate::source::contract::BlockSource;
use core::{cell::Cell, cell::UnsafeCell, iter, num::NonZero, ptr, ptr::NonNull};

/// A context that tasks, interrupts and CPUs share. It can be a `static`, and so can its children.
///
/// ```
/// use memcx::{AllocError, Config, SharedContext, shared, source::StaticArena};
///
/// static ARENA: StaticArena<16384> = StaticArena::new();
/// static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
/// static NET: SharedContext = SYSTEM.child(Config::alloc_set("net").limit(4096));
///
/// let mut packet = shared::Vec::new_in(&NET); // any task or interrupt may drop it
/// packet.extend_from_slice(b"ping")?;
/// let request = NET.root(Config::bump("request"))?; // private and lock-free, but counted under "net"
/// assert_eq!(request.alloc([0_u8; 5000]), Err(AllocError::LimitExceeded));
/// assert_eq!(SYSTEM.report::<4>().total().held, ARENA.usage().used);
/// # Ok::<(), AllocError>(())
/// ```
///
/// It is never reset, so its memory is freed chunk by chunk: through the collections in
/// [`shared`](crate::shared), through [`GlobalAlloc`](core::alloc::GlobalAlloc), or through the
/// [`router`](crate::router). Dropping it frees what is left.
///
/// | subject | rule |
/// |---|---|
/// | the lock `L` | To allocate, free or resize, each hold of it takes a bounded number of steps, and one for each limit. A `Slab` whose chunks have no word adds a search of its blocks. The source, copies and wipes run outside it, and so does all of your code. Which contexts share a lock is not promised. |
/// | kinds | A [`Slab`](crate::Slab) has its slots. Every other kind merges, since nothing is freed by a reset. |
/// | creation | At first use or at [`init`](Self::init). Until then it takes no memory, and is in no report. |
/// | limits | It always has one, which is `usize::MAX` unless its `Config` sets one. While CPUs race, each may briefly hold one block that is not charged, and a block or a growth that is being asked for counts as held, in the peak too. |
/// | as a source | It passes the real source's blocks on, and counts them as held here. Before it refuses one it gives back its own empty block. |
/// | [`WIPE`](crate::Flags::WIPE) | As in a private context. A context that draws on it has the flag too. |
/// | [`NO_GROW`](crate::Flags::NO_GROW) | Covers chunks, not lent blocks. Creation needs the source, so call `init` first. |
// The router and `palloc` keep marks in the two lowest bits of its address.
#[repr(C, align(4))]
pub struct SharedContext<L: Lock + 'static = DefaultLock> {
    /// Invariant: its table is for this `L`. Its header, once there is one, is live, and has the cutter
    /// of that table, a limit of its own with an annex behind it, and the provenance of its keeper. The
    /// header's parent is `parent`'s unless this is a top. The tree's lock guards all that changes in it.
    front: Front,
    /// Invariant: it has a limit, and no `WIPE`. Only the size of that limit changes, under the
    /// lock, and the name of a context that C deletes.
    config: UnsafeCell<ErasedConfig>,
    /// `None` in the top of a tree, which may move. Only a top's `lock` is used.
    top: Option<&'static Self>,
    /// A top has one only if it is spawned. That parent is not truly `'static`, but outlives it.
    parent: Option<&'static Self>,
    /// Invariant: it is `Sync`.
    source: SourceRef<'static>,
    /// Set if the top is spawned.
    above: Option<&'static AboveCalls<L>>,
    /// The lock guards it. It also makes the type invariant in `L`, a subtype of which could lock in
    /// another way.
    shortages: UnsafeCell<Shortages<L>>,
    /// Its config or an ancestor's has `WIPE`.
    asks_to_wipe: bool,
    /// It asks to, or its parent or its source wipes. It is written once, before the header is published.
    wipes: UnsafeCell<bool>,
    /// The lock guards it.
    maker: Cell<Maker>,
    lock: L,
}

/// Whose a context is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Maker {
    Rust,
    /// A C program has its handle, or one of its handles.
    C,
    /// That program has deleted it, so its name may be gone. A walker may still have a handle.
    DeletedByC,
}

// SAFETY: the lock guards all that changes, and the source is `Sync`.
unsafe impl<L: Lock + Sync> Sync for SharedContext<L> {}
// SAFETY: as above. A child that is sent away still uses its top's lock, so that is `Sync` too.
unsafe impl<L: Lock + Send + Sync> Send for SharedContext<L> {}

impl<L: Lock> SharedContext<L> {
    /// The topmost of a family of shared contexts. It takes nothing from `source` yet.
    pub const fn new<S: Sync, K: Kind>(source: &'static S, config: Config<K>) -> Self
    where
        &'static S: BlockSource,
    {
        Self::declare(None, SourceRef::of_static(source), config)
    }

    /// A child, under this context's limits and in its reports. It takes no memory yet.
    ///
    /// One that is made at run time can move, and can be dropped anywhere. It has its parent's lock
    /// and no children, so for many of them, `spawn` is better.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, shared, source::StaticArena};
    /// # static ARENA: StaticArena<16384> = StaticArena::new();
    /// static USER: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("user"));
    ///
    /// let process = USER.child(Config::alloc_set("process").id(7).limit(2048));
    /// shared::Box::leak(shared::Box::new_in([0_u8; 100], &process)?);
    /// drop(process); // frees even the chunks that it leaked
    /// assert_eq!(USER.report::<4>().total().contexts, 1);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub const fn child<K: Kind>(&'static self, config: Config<K>) -> Self {
        Self::declare(Some(self), self.source, config)
    }

    /// As [`child`](Self::child), with its blocks and those of its descendants from other memory,
    /// such as DMA RAM. This context's limits and reports still cover it.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, shared, source::StaticArena};
    /// static RAM: StaticArena<8192> = StaticArena::new();
    /// static DMA_RAM: StaticArena<4096> = StaticArena::new();
    /// static SYSTEM: SharedContext = SharedContext::new(&RAM, Config::alloc_set("system"));
    /// static DMA: SharedContext = SYSTEM.child_in(&DMA_RAM, Config::alloc_set("dma"));
    ///
    /// let _frame = shared::Box::new_in([0_u8; 1500], &DMA)?;
    /// assert_eq!(DMA.stats().held, DMA_RAM.usage().used);
    /// assert_eq!(SYSTEM.report::<4>().total().held, RAM.usage().used + DMA_RAM.usage().used);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub const fn child_in<S: Sync, K: Kind>(
        &'static self,
        source: &'static S,
        config: Config<K>,
    ) -> Self
    where
        &'static S: BlockSource,
    {
        Self::declare(Some(self), SourceRef::of_static(source), config)
    }

    /// The top of a new tree, for which this context and those above it pay.
    ///
    /// # Safety
    /// This context stays where it is until the result has been dropped. The result is created
    /// before it is used in any other way.
    pub(super) unsafe fn guest<K: Kind>(&self, config: Config<K>, maker: Maker) -> Self {
        // SAFETY: the reference is used only while the result lives.
        let mut guest = unsafe { NonNull::from(self).as_ref() }.child(config);
        (guest.top, guest.above, guest.maker) = (None, Some(&AboveCalls::ALL), Cell::new(maker));
        *guest.shortages.get_mut() = Shortages::new(guest.above);
        guest
    }

    const fn declare<K: Kind>(
        parent: Option<&'static Self>,
        source: SourceRef<'static>,
        config: Config<K>,
    ) -> Self {
        let (top, above, inherits_wipe) = match parent {
            Some(parent) => (Some(parent.top()), parent.above, parent.asks_to_wipe),
            None => (None, None, false),
        };
        let config = config.erase();
        let limit = Some(if let Some(max) = config.limit { max } else { usize::MAX });
        let status = config.status.without(Marks::WIPE);
        Self {
            front: Front::new(Calls::of::<K::Shared, L>()),
            config: UnsafeCell::new(ErasedConfig { limit, status, ..config }),
            top,
            parent,
            source,
            above,
            shortages: UnsafeCell::new(Shortages::new(above)),
            asks_to_wipe: inherits_wipe || config.status.has(Marks::WIPE),
            wipes: UnsafeCell::new(false),
            maker: Cell::new(Maker::Rust),
            lock: L::INIT,
        }
    }

    /// Changes the limit. One below what is held takes nothing away, and refuses growth until there
    /// is room. [`trim`](Self::trim) may make some.
    ///
    /// ```
    /// # use memcx::{AllocError, Config, SharedContext, shared, source::StaticArena};
    /// # static ARENA: StaticArena<16384> = StaticArena::new();
    /// static LOG: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("log"));
    ///
    /// LOG.set_limit(2048);
    /// let line = shared::String::with_capacity_in(3000, &LOG);
    /// assert_eq!(line.err(), Some(AllocError::LimitExceeded));
    /// ```
    pub fn set_limit(&self, bytes: usize) {
        // SAFETY: the lock is held, and only the size of the limit changes.
        self.with_lock(|| unsafe {
            (*self.config.get()).limit = Some(bytes);
            if let Some(limit) = self.header_under_lock().and_then(|it| it.blocks().own_limit()) {
                limit.set_max(bytes);
            }
        });
    }

    /// The name from the context's [`Config`].
    pub fn name(&self) -> &'static str {
        // SAFETY: this field never changes in a context that Rust can have.
        unsafe { (*self.config.get()).name }
    }

    /// The number from [`Config::id`], if there was one.
    pub fn id(&self) -> Option<u32> {
        // SAFETY: this field never changes.
        unsafe { (*self.config.get()).status }.status().id()
    }

    /// The size that the config gives the keeper, or zero.
    #[inline(always)]
    pub(super) fn keeper_asked(&self) -> usize {
        // SAFETY: this field never changes.
        unsafe { (*self.config.get()).keeper }.map_or(0, NonZero::get)
    }

    /// Whether `other` is this context or is below it. It takes no lock, and a step for each
    /// ancestor of `other`.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, source::StaticArena};
    /// # static ARENA: StaticArena<16384> = StaticArena::new();
    /// static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
    /// static NET: SharedContext = SYSTEM.child(Config::alloc_set("net"));
    ///
    /// assert!(SYSTEM.covers(&NET) && NET.covers(&NET) && !NET.covers(&SYSTEM));
    /// ```
    pub fn covers(&self, other: &Self) -> bool {
        other.lineage().any(|one| ptr::eq(one, self))
    }

    /// This context and its ancestors, nearest first.
    #[inline(always)]
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |one| one.parent)
    }

    /// The context whose lock this one has.
    #[inline(always)]
    pub(super) const fn top(&self) -> &Self {
        if let Some(top) = self.top { top } else { self }
    }

    #[inline(always)]
    pub(super) fn is_spawned(&self) -> bool {
        self.top.is_none() && self.parent.is_some()
    }

    /// Drops all that needs it in a context that has been deleted.
    ///
    /// # Safety
    /// The context is neither used nor dropped again.
    #[inline(always)]
    pub(super) unsafe fn drop_lock(&mut self) {
        // SAFETY: the lock is not used again.
        unsafe { ptr::drop_in_place(&raw mut self.lock) }
    }

    /// Runs `work` under the tree's lock. It is to be short, and to call nothing outside this
    /// crate.
    #[inline(always)]
    pub(super) fn with_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        self.top().lock.with(work)
    }

    /// The header, if the context has been created. What changes in it may be used only under the
    /// lock, which must not be held here.
    #[inline(always)]
    pub(super) fn header(&self) -> Option<&Header> {
        if cfg!(memcx_no_atomics) {
            // SAFETY: the lock is held.
            return self.with_lock(|| unsafe { self.header_under_lock() });
        }
        // SAFETY: the target has atomics.
        unsafe { self.front.header() }
    }

    /// # Safety
    /// The lock is held.
    #[inline(always)]
    pub(super) unsafe fn header_under_lock(&self) -> Option<&Header> {
        // SAFETY: the lock is held.
        unsafe { self.front.header() }
    }

    /// # Safety
    /// The lock is held, and the context has no header yet, but its parent has. This one meets the field's invariant.
    #[inline(always)]
    pub(super) unsafe fn publish(&self, header: NonNull<Header>, source_wipes: bool) {
        // SAFETY: nothing reads it until it has seen the header, as this has seen the parent's.
        unsafe {
            let inherits = self.parent.is_some_and(|parent| *parent.wipes.get());
            *self.wipes.get() = self.asks_to_wipe | source_wipes | inherits;
        }
        // SAFETY: the lock is held, and the header is live for as long as this handle.
        unsafe { self.front.set_header(header) };
    }

    /// # Safety
    /// The lock is held for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn config(&self) -> &ErasedConfig {
        // SAFETY: it changes only under the lock.
        unsafe { &*self.config.get() }
    }

    #[inline(always)]
    pub(super) fn parent(&self) -> Option<&Self> {
        self.parent
    }

    #[inline(always)]
    pub(super) fn real_source(&self) -> SourceRef<'static> {
        self.source
    }

    #[inline(always)]
    pub(super) fn above(&self) -> Option<&'static AboveCalls<L>> {
        self.above
    }

    /// Runs `work` under the lock, as `with_lock` does.
    #[inline(always)]
    pub(super) fn with_shortages<T>(&self, work: impl FnOnce(&mut Shortages<L>) -> T) -> T {
        // SAFETY: the lock is held, and `work` does not take it again.
        self.with_lock(|| work(unsafe { &mut *self.shortages.get() }))
    }

    #[inline(always)]
    pub(super) fn calls(&self) -> &'static Calls {
        self.front.calls()
    }

    #[inline(always)]
    pub(crate) fn erase(&self) -> Erased {
        Erased::of(self)
    }

    /// # Safety
    /// The lock is held for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn maker(&self) -> &Cell<Maker> {
        &self.maker
    }

    /// # Safety
    /// C has made this context, so nothing calls `name` on it.
    pub(super) unsafe fn mark_deleted_by_c(&self) {
        self.with_lock(|| {
            self.maker.set(Maker::DeletedByC);
            // SAFETY: the lock is held, and nothing reads the name without it.
            unsafe { (*self.config.get()).name = "" };
        });
    }

    /// Until the context has been created, this does not know of a source that wipes.
    #[inline(always)]
    pub(crate) fn has_wipe(&self) -> bool {
        self.header().map_or(self.asks_to_wipe, |header| self.wipes_in(header))
    }

    /// The same, for a caller that has this context's header.
    #[inline(always)]
    pub(super) fn wipes_in(&self, _: &Header) -> bool {
        // SAFETY: it has not changed since the header was published.
        unsafe { *self.wipes.get() }
    }
}
