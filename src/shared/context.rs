//! The type of a shared context, and the way to what its lock guards.

use super::calls::Calls;
use crate::config::{Config, ErasedConfig};
use crate::kind::{Kind, driver};
use crate::lock::{DefaultLock, Lock};
use crate::raw::blocks::Outgoing;
use crate::raw::header::Header;
use crate::raw::source_ref::SourceRef;
use crate::raw::status::Marks;
use crate::source::contract::BlockSource;
#[cfg(not(memcx_no_atomics))]
use core::sync::atomic::{AtomicPtr, Ordering};
use core::{cell::UnsafeCell, ptr, ptr::NonNull};

/// A context that tasks, interrupts and CPUs share. It can be a `static`, and so can its children.
///
/// ```
/// use memcx::{AllocError, Config, Root, SharedContext, shared, source::StaticArena};
///
/// static ARENA: StaticArena<16384> = StaticArena::new();
/// static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
/// static NET: SharedContext = SYSTEM.child(Config::alloc_set("net").limit(4096));
///
/// let mut packet = shared::Vec::new_in(&NET); // any task or interrupt may drop it
/// packet.extend_from_slice(b"ping")?;
/// let request = Root::new(&NET, "request")?; // private and lock-free, but counted under "net"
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
/// | limits | It always has one, which is `usize::MAX` unless its `Config` sets one. While CPUs race, each may briefly hold one block that is not charged, and under a limit the room for a growth that is being tried counts as held. |
/// | as a source | It passes the real source's blocks on, and counts them as held here. Before it refuses one it [trims](Self::trim) itself. |
/// | [`WIPE`](crate::Flags::WIPE) | As in a private context. A context that draws on it has the flag too. |
/// | [`NO_GROW`](crate::Flags::NO_GROW) | Covers chunks, not lent blocks. Creation needs the source, so call `init` first. |
// The router keeps a mark in the lowest bit of its address, which AVR would not align.
#[repr(align(2))]
pub struct SharedContext<L: Lock + 'static = DefaultLock> {
    /// Null until it is created, and then never changed.
    ///
    /// Invariant: a live header with the cutter of `calls`, a limit of its own and the provenance
    /// of its keeper, whose parent is `parent`'s. The tree's lock guards all that changes in it.
    #[cfg(not(memcx_no_atomics))]
    header: AtomicPtr<Header>,
    #[cfg(memcx_no_atomics)]
    header: core::cell::Cell<*mut Header>,
    /// Invariant: it has a limit, and no `WIPE`. Only the size of that limit changes, under the
    /// lock.
    config: UnsafeCell<ErasedConfig>,
    /// `None` in a root, which may move. Only a root's `lock` is used.
    root: Option<&'static Self>,
    parent: Option<&'static Self>,
    /// Invariant: it is `Sync`, and is the same in a whole tree.
    source: SourceRef<'static>,
    /// It also makes the type invariant in `L`, a subtype of which could lock in another way.
    calls: &'static Calls<L>,
    /// Its config or an ancestor's has `WIPE`.
    asks_to_wipe: bool,
    /// It asks to, or its source does. It is written once, before the header is published.
    wipes: UnsafeCell<bool>,
    lock: L,
}

// SAFETY: the lock guards all that changes, and the source is `Sync`.
unsafe impl<L: Lock + Sync> Sync for SharedContext<L> {}
// SAFETY: as above. A child that is sent away still uses its root's lock, so that is `Sync` too.
unsafe impl<L: Lock + Send + Sync> Send for SharedContext<L> {}

impl<L: Lock> SharedContext<L> {
    /// The root of a shared tree. It takes nothing from `source` yet.
    pub const fn new<S: Sync, K: Kind>(source: &'static S, config: Config<K>) -> Self
    where
        &'static S: BlockSource,
    {
        Self::declare(None, SourceRef::of_static(source), config)
    }

    /// A child, under this context's limits and in its reports. It takes no memory yet.
    ///
    /// One that is made at run time, as for a process, can move, and can be dropped anywhere.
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

    const fn declare<K: Kind>(
        parent: Option<&'static Self>,
        source: SourceRef<'static>,
        config: Config<K>,
    ) -> Self {
        let (root, inherits_wipe) = match parent {
            Some(Self { root: root @ Some(_), asks_to_wipe, .. }) => (*root, *asks_to_wipe),
            Some(parent) => (Some(parent), parent.asks_to_wipe),
            None => (None, false),
        };
        let config = config.erase();
        let limit = Some(if let Some(max) = config.limit { max } else { usize::MAX });
        let status = config.status.without(Marks::WIPE);
        Self {
            #[cfg(not(memcx_no_atomics))]
            header: AtomicPtr::new(ptr::null_mut()),
            #[cfg(memcx_no_atomics)]
            header: core::cell::Cell::new(ptr::null_mut()),
            config: UnsafeCell::new(ErasedConfig { limit, status, ..config }),
            root,
            parent,
            source,
            calls: Calls::of::<K::Shared>(),
            asks_to_wipe: inherits_wipe || config.status.has(Marks::WIPE),
            wipes: UnsafeCell::new(false),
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

    /// Gives the source the empty block that the context may be keeping. It leaves the descendants
    /// alone.
    pub fn trim(&self) {
        self.release_spares();
    }

    /// Says whether there were any. They are all its empty blocks, since one with `NO_GROW` has
    /// never had more than its keeper.
    pub(super) fn release_spares(&self) -> bool {
        let (Some(header), mut outgoing) = (self.header(), Outgoing::NONE) else { return false };
        // SAFETY: the table is the context's own, and the lock is held.
        self.with_lock(|| unsafe { (self.calls.retire_spares)(header, &mut outgoing) });
        let had_any = !outgoing.is_empty();
        // SAFETY: the blocks have just left this context.
        unsafe { driver::release(header, self, outgoing) };
        had_any
    }

    /// Runs `work` under the tree's lock. It is to be short, and to call nothing outside this
    /// crate.
    #[inline(always)]
    pub(super) fn with_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        self.root.unwrap_or(self).lock.with(work)
    }

    /// The header, if the context has been created. What changes in it may be used only under the
    /// lock, which must not be held here.
    #[inline(always)]
    pub(super) fn header(&self) -> Option<&Header> {
        #[cfg(not(memcx_no_atomics))]
        // SAFETY: the header is live for as long as this handle.
        return unsafe { self.header.load(Ordering::Acquire).as_ref() };
        #[cfg(memcx_no_atomics)]
        // SAFETY: the lock is held.
        self.with_lock(|| unsafe { self.header_under_lock() })
    }

    /// # Safety
    /// The lock is held.
    #[inline(always)]
    pub(super) unsafe fn header_under_lock(&self) -> Option<&Header> {
        #[cfg(not(memcx_no_atomics))]
        return self.header();
        #[cfg(memcx_no_atomics)]
        // SAFETY: the header is live for as long as this handle.
        unsafe {
            self.header.get().as_ref()
        }
    }

    /// # Safety
    /// The lock is held, and the context has no header yet. This one meets the field's invariant.
    #[inline(always)]
    pub(super) unsafe fn publish(&self, header: NonNull<Header>, source_wipes: bool) {
        // SAFETY: nothing reads it until it has seen the header.
        unsafe { *self.wipes.get() = self.asks_to_wipe || source_wipes };
        #[cfg(not(memcx_no_atomics))]
        self.header.store(header.as_ptr(), Ordering::Release);
        #[cfg(memcx_no_atomics)]
        self.header.set(header.as_ptr());
    }

    /// # Safety
    /// The lock is held for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn config(&self) -> &ErasedConfig {
        // SAFETY: it changes only under the lock.
        unsafe { &*self.config.get() }
    }

    /// The name and the id, which need no lock.
    pub(super) fn label(&self) -> (&'static str, Option<u32>) {
        let config = self.config.get();
        // SAFETY: these fields never change.
        unsafe { ((*config).name, (*config).status.status().id()) }
    }

    #[inline(always)]
    pub(super) fn parent(&self) -> Option<&'static Self> {
        self.parent
    }

    #[inline(always)]
    pub(super) fn real_source(&self) -> SourceRef<'static> {
        self.source
    }

    #[inline(always)]
    pub(super) fn calls(&self) -> &'static Calls<L> {
        self.calls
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
