//! The type of a shared context, and the way to what its lock guards.

use super::relay::{Errand, Order, Relay, Returns};
use super::source::{self, Source};
use crate::base::error::Result;
use crate::config::{Config, Recipe};
use crate::context::Context;
use crate::kind::Kind;
use crate::lock::{DefaultLock, Lock};
use crate::raw::header::Header;
use crate::source::contract::BlockSource;
use crate::tree::create;
use core::{cell::Cell, iter, marker::PhantomData, ptr::NonNull};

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
/// | the lock `L` | Each call takes it briefly. The source, copies and wipes run outside it, and so does all of your code. Which contexts share a lock is not promised. |
/// | creation | At first use or at [`init`](Self::init). Until then it takes no memory, and is in no report. |
/// | limits | It always has one, which is `usize::MAX` unless its `Config` sets one. While CPUs race, each may briefly hold one block that is not charged, and under a limit the room for a growth that is being tried counts as held. |
/// | as a source | It passes the real source's blocks on, and counts them as held here. Before it refuses one it [trims](Self::trim) itself, unless it has `NO_GROW`. It counts each block that it refuses, even if the `Root` then makes do with a smaller one. |
/// | [`WIPE`](crate::Flags::WIPE) | Zeroes each chunk when it is freed, and each lent block when it comes back. |
/// | [`NO_GROW`](crate::Flags::NO_GROW) | Covers chunks, not lent blocks. Creation needs the source, so call `init` first. |
pub struct SharedContext<L: Lock + 'static = DefaultLock> {
    /// Invariant: a live context whose stored source is a `Relay`, and whose parent is `parent`'s
    /// context. It has its table of operations, a limit of its own, and the provenance of its keeper.
    /// The tree's lock guards this field, `max`, and all the tree's contexts.
    context: Cell<Option<NonNull<Context>>>,
    /// The limit, which is needed before there is a context to hold it.
    max: Cell<usize>,
    /// `None` in a root, which may move. Only a root's `lock` is used.
    root: Option<&'static Self>,
    parent: Option<&'static Self>,
    /// Invariant: the same in a whole tree.
    source: Source,
    recipe: Recipe,
    /// Invariant: made for the kind of `recipe`.
    create: Create,
    wipe: bool,
    lock: L,
    /// A subtype of `L` could lock in another way.
    invariant: PhantomData<fn(L) -> L>,
}

type Create = unsafe fn(Option<&Header>, Relay, Recipe, usize) -> Result<NonNull<Context>>;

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
        Self::declare(None, source::erase(source), config)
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
    /// drop(process); // frees even what it leaked
    /// assert_eq!(USER.report::<4>().total().contexts, 1);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub const fn child<K: Kind>(&'static self, config: Config<K>) -> Self {
        Self::declare(Some(self), self.source, config)
    }

    const fn declare<K: Kind>(
        parent: Option<&'static Self>,
        source: Source,
        config: Config<K>,
    ) -> Self {
        let (root, inherits_wipe) = match parent {
            Some(Self { root: root @ Some(_), wipe, .. }) => (*root, *wipe),
            Some(parent) => (Some(parent), parent.wipe),
            None => (None, false),
        };
        let (recipe, max, wipe) = config.into_parts();
        Self {
            context: Cell::new(None),
            max: Cell::new(max),
            root,
            parent,
            source,
            recipe,
            create: create_kind::<K>,
            wipe: wipe || inherits_wipe,
            lock: L::INIT,
            invariant: PhantomData,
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
        self.locked(|this| {
            this.0.max.set(bytes);
            this.context().map(|context| context.set_limit(bytes))
        });
    }

    /// Gives the source each block that has no live chunk, even under `NO_GROW`. It leaves the
    /// descendants alone, and holds the lock for time linear in the blocks.
    pub fn trim(&self) {
        // SAFETY: there is no order, and `trim` does not unwind.
        unsafe { self.serve(None, |context| context.trim()) };
    }

    #[inline(always)]
    pub(super) fn source(&self) -> Source {
        self.source
    }

    #[inline(always)]
    pub(super) fn recipe(&self) -> Recipe {
        self.recipe
    }

    /// The context's own status never has `WIPE`, or it would wipe under the lock.
    #[inline(always)]
    pub(super) fn wipes(&self) -> bool {
        self.wipe
    }

    /// Runs `work` under the tree's lock. It is to be short, and to call nothing outside this crate.
    /// The context gets no block meanwhile, and must give none back.
    #[inline(always)]
    pub(super) fn locked<T>(&self, work: impl FnOnce(Held<'_, L>) -> T) -> T {
        self.root.unwrap_or(self).lock.with(|| work(Held(self, PhantomData)))
    }

    /// Gives the source the blocks that came back under the lock.
    ///
    /// # Safety
    /// They are from this tree.
    #[inline(always)]
    pub(super) unsafe fn give_back(&self, returns: Returns) {
        // SAFETY: a tree has one source.
        unsafe { returns.release(&self.source, false) }
    }

    /// Runs `work` on the context under the lock, if it has been created. It may give blocks back,
    /// and take the one that `order` offers.
    ///
    /// # Safety
    /// As for `on_errand`.
    #[inline(always)]
    pub(super) unsafe fn serve<T>(
        &self,
        order: Option<&Order>,
        work: impl FnOnce(&Context) -> T,
    ) -> Option<T> {
        // SAFETY: the context is a shared one, the blocks are its own, and the rest is passed on.
        unsafe {
            let (result, returns) =
                self.locked(|this| Some(on_errand(this.context()?, order, work)))?;
            self.give_back(returns);
            Some(result)
        }
    }

    /// Gives up the context, which is then the caller's to delete.
    pub(super) fn take_context(&mut self) -> Option<NonNull<Context>> {
        self.context.take()
    }
}

/// A shared context whose tree is locked.
pub(super) struct Held<'a, L: Lock + 'static>(&'a SharedContext<L>, PhantomData<*const ()>);

impl<'a, L: Lock> Held<'a, L> {
    #[inline(always)]
    pub fn context(&self) -> Option<&'a Context> {
        // SAFETY: the context is live, and the lock keeps other threads from it for `'a`.
        self.0.context.get().map(|context| unsafe { context.as_ref() })
    }

    /// The context, and its stored source.
    #[inline(always)]
    pub fn parts(&self) -> Option<(&'a Context, &'a Relay)> {
        // SAFETY: it is a shared context's.
        self.context().map(|context| (context, unsafe { relay_of(context.header()) }))
    }

    pub fn max(&self) -> usize {
        self.0.max.get()
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.parent.map(|parent| Self(parent, PhantomData))
    }

    /// This context, and then each ancestor.
    pub fn lineage(&self) -> impl Iterator<Item = Self> {
        iter::successors(Some(Self(self.0, PhantomData)), Self::parent)
    }

    /// Creates the context from this `recipe`, with the block that the errand's order offers.
    ///
    /// # Safety
    /// It has not been created, and its parent has. `recipe` is its own, but for the sizes.
    pub unsafe fn create(&self, recipe: Recipe, errand: &Errand<'_>) -> Result<()> {
        let parent = self.parent().and_then(|parent| parent.context()).map(Context::header);
        // SAFETY: `create` is for the recipe's kind. The relay is dropped if that fails, and else
        // loses its errand here.
        unsafe {
            let context = (self.0.create)(parent, Relay::new(errand), recipe, self.max())?;
            relay_of(context.as_ref().header()).set_errand(None);
            self.0.context.set(Some(context));
        }
        Ok(())
    }

    pub fn recipe(&self) -> Recipe {
        self.0.recipe
    }
}

/// Runs `work` while the context's relay has an errand, and returns the blocks that came back too.
///
/// # Safety
/// The context is a shared one, and `order` is filled only by its tree's source. `work` does not
/// unwind.
#[inline(always)]
pub(super) unsafe fn on_errand<T>(
    context: &Context,
    order: Option<&Order>,
    work: impl FnOnce(&Context) -> T,
) -> (T, Returns) {
    let errand = Errand::new(order);
    // SAFETY: the context has a relay. It loses the errand again, since nothing in between unwinds.
    let result = unsafe {
        let relay = relay_of(context.header());
        relay.set_errand(Some(&errand));
        let result = work(context);
        relay.set_errand(None);
        result
    };
    (result, errand.finish())
}

/// # Safety
/// The header is a shared context's.
#[inline(always)]
pub(super) unsafe fn relay_of(header: &Header) -> &Relay {
    // SAFETY: each shared context stores a `Relay`.
    unsafe { header.blocks().supply().source() }
}

/// # Safety
/// The recipe is from a `Config<K>`.
unsafe fn create_kind<K: Kind>(
    parent: Option<&Header>,
    relay: Relay,
    recipe: Recipe,
    max: usize,
) -> Result<NonNull<Context>> {
    // SAFETY: the recipe is for this kind.
    let config = unsafe { recipe.config::<K>() }.limit(max);
    // Speed is not worth more than a 20th of a budget.
    let room = parent.map_or(max, |parent| parent.blocks().limits().room().min(max));
    let body = create::with_source_and_extra(parent, relay, config, K::SHARED_EXTRA <= room / 20)?;
    // SAFETY: the context is new.
    unsafe { body.as_ref() }.erase();
    Ok(body.cast())
}
