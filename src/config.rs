//! What a context is created from.

use crate::base::flags::Flags;
use crate::kind::{
    Kind, Listed, alloc_set::AllocSet, bump::Bump, generation::Generation, slab::Slab,
};
use crate::raw::growth::{Growth, at_least_one};
use crate::raw::site::NewLimit;
use crate::raw::status::{Marks, Seed};
use crate::raw::supply::Supply;
use crate::source::contract::Hints;
use core::{alloc::Layout, fmt, marker::PhantomData, num::NonZero};

/// The kind, name and sizes of a context to create. Only the kind and the name are required.
///
/// ```
/// use memcx::{Bump, Config};
///
/// const REQUEST: Config<Bump> = Config::bump("request").keeper(512).limit(4096);
/// ```
#[must_use]
pub struct Config<K> {
    /// Invariant: its seed has the tag of `K`, and no mark but the flags and `HAS_ID`.
    spec: Spec,
    limit: Option<NewLimit>,
    /// Read by `Slab` alone.
    chunk: Layout,
    kind: PhantomData<K>,
}

/// The part of a `Config` that goes into the header. `None` asks for the default.
///
/// The name lies between the fields that are often zero, so that a small program needs no `memset`
/// for them.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Spec {
    pub keeper: Option<NonZero<usize>>,
    pub growth: Option<Growth>,
    pub name: &'static str,
    pub seed: Seed,
}

impl Spec {
    /// The bounds on later blocks. A large keeper raises the default, since it shows that memory is
    /// not scarce.
    #[inline(always)]
    pub fn growth_or(&self, default: Growth) -> Growth {
        let keeper = self.keeper.map_or(0, NonZero::get);
        self.growth.unwrap_or_else(|| default.reaching(keeper))
    }

    /// Whether each chunk gets a block of its own. A context that cannot grow is exempt, since it
    /// would have no memory at all.
    #[inline(always)]
    pub fn block_per_chunk_on(&self, supply: Supply<'_>) -> bool {
        supply.growth().block_per_chunk() && !self.seed.has(Marks::NO_GROW)
    }
}

impl Config<AllocSet> {
    /// An [`AllocSet`]: chunks of any size, freed in any order.
    #[inline]
    pub const fn alloc_set(name: &'static str) -> Self {
        Self::new(name, Layout::new::<()>())
    }
}

impl Config<Bump> {
    /// A [`Bump`]: chunks that are freed together.
    #[inline]
    pub const fn bump(name: &'static str) -> Self {
        Self::new(name, Layout::new::<()>())
    }
}

impl Config<Generation> {
    /// A [`Generation`]: chunks that are freed in about the order of their allocation.
    #[inline]
    pub const fn generation(name: &'static str) -> Self {
        Self::new(name, Layout::new::<()>())
    }
}

impl Config<Slab> {
    /// A [`Slab`]: chunks of the layout `chunk`, freed in any order.
    #[inline]
    pub const fn slab(name: &'static str, chunk: Layout) -> Self {
        Self::new(name, chunk)
    }
}

impl<K> Config<K> {
    const fn new(name: &'static str, chunk: Layout) -> Self
    where
        K: Listed,
    {
        let spec = Spec { name, keeper: None, growth: None, seed: Seed::new(K::TAG) };
        Self { spec, limit: None, chunk, kind: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn spec(&self) -> Spec {
        self.spec
    }

    #[inline(always)]
    pub(crate) fn new_limit(&self) -> Option<NewLimit> {
        self.limit
    }

    /// Whether the context's memory can run out whatever its source.
    #[inline(always)]
    pub(crate) fn is_bounded(&self) -> bool {
        self.limit.is_some() || self.spec.seed.has(Marks::NO_GROW)
    }

    #[inline(always)]
    pub(crate) fn chunk(&self) -> Layout {
        self.chunk
    }

    /// The size of the first block, header included. A size too small for the header is rounded
    /// up.
    ///
    /// The default is the source's [hint](crate::Hints). Under a limit it is at most an eighth of
    /// that, unless the limit is tiny or one default keeper would fill it exactly, and it shrinks
    /// to the room that is left.
    pub const fn keeper(mut self, bytes: usize) -> Self {
        self.spec.keeper = Some(at_least_one(bytes));
        self
    }

    /// Bounds on the size of later blocks, which grow from `first` to `max` with what the
    /// context holds. A `max` below `first` is raised to it.
    ///
    /// A block is smaller than `first` when there is no room for more, and a chunk too large for
    /// these blocks gets one of its own. By default `first` is the default keeper's size, or half of
    /// that in an `AllocSet` that merges.
    pub const fn blocks(mut self, first: usize, max: usize) -> Self {
        self.spec.growth = Some(Growth::new(first, max));
        self
    }

    /// A limit on the bytes of all blocks that the context and its descendants hold, keepers
    /// included. A request that would pass it gets
    /// [`LimitExceeded`](crate::AllocError::LimitExceeded).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// use memcx::{AllocError, Config};
    ///
    /// let network = root.child_with(Config::alloc_set("network").limit(8192))?;
    /// let socket = network.child("socket")?;
    /// assert_eq!(socket.alloc([0_u8; 8000]), Err(AllocError::LimitExceeded));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub const fn limit(mut self, bytes: usize) -> Self {
        self.limit = Some(NewLimit::new(bytes));
        self
    }

    /// A number that tells contexts of one name apart in reports.
    pub const fn id(mut self, number: u32) -> Self {
        self.spec.seed = self.spec.seed.with_id(number);
        self
    }

    /// The flags that the context starts with.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// use memcx::{Config, Flags};
    ///
    /// // All its memory is taken now, so that an interrupt never waits for the source.
    /// let reserve = root.child_with(Config::bump("irq").keeper(1024).flags(Flags::NO_GROW))?;
    /// assert_eq!(reserve.alloc_str("overflow")?, "overflow");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub const fn flags(mut self, flags: Flags) -> Self {
        self.spec.seed = self.spec.seed.with_flags(flags);
        self
    }
}

/// A `Config` with no type for its kind, no limit and no `WIPE`, as a shared context keeps it.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    spec: Spec,
    chunk: Layout,
}

impl<K> Config<K> {
    /// The recipe, the limit or else `usize::MAX`, and whether `WIPE` is set.
    pub(crate) const fn into_parts(self) -> (Recipe, usize, bool) {
        let spec = Spec { seed: self.spec.seed.without(Marks::WIPE), ..self.spec };
        let max = if let Some(limit) = self.limit { limit.max() } else { usize::MAX };
        (Recipe { spec, chunk: self.chunk }, max, self.spec.seed.has(Marks::WIPE))
    }
}

impl Recipe {
    /// # Safety
    /// It is from a `Config<K>`.
    pub unsafe fn config<K>(self) -> Config<K> {
        Config { spec: self.spec, limit: None, chunk: self.chunk, kind: PhantomData }
    }

    /// Unless it bounds the blocks itself, they start at the hint, and not at half of that.
    pub fn or_whole_steps(mut self, hints: Hints) -> Self {
        self.spec.growth = Some(self.spec.growth_or(Growth::hinted(hints)));
        self
    }

    pub fn name(self) -> &'static str {
        self.spec.name
    }

    pub fn id(self) -> Option<u32> {
        self.spec.seed.status().id()
    }

    pub fn tag(self) -> u32 {
        self.spec.seed.status().tag()
    }

    pub fn can_grow(self) -> bool {
        !self.spec.seed.has(Marks::NO_GROW)
    }
}

impl<K> Clone for Config<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Config<K> {}

/// A `Config` as it is logged, with `None` for each default.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[allow(dead_code, reason = "only the derived code reads the fields")]
struct Settings {
    name: &'static str,
    id: Option<u32>,
    keeper: Option<usize>,
    blocks: Option<(usize, usize)>,
    limit: Option<usize>,
    flags: Flags,
}

impl<K> Config<K> {
    fn settings(&self) -> Settings {
        let Spec { name, keeper, growth, seed } = self.spec;
        Settings {
            name,
            id: seed.status().id(),
            keeper: keeper.map(NonZero::get),
            blocks: growth.map(|growth| (growth.first(), growth.max())),
            limit: self.limit.map(NewLimit::max),
            flags: seed.status().flags(),
        }
    }
}

impl<K: Kind> fmt::Debug for Config<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Config").field(&K::NAME).field(&self.settings()).finish()
    }
}

#[cfg(feature = "defmt")]
impl<K: Kind> defmt::Format for Config<K> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Config({=str}, {})", K::NAME, self.settings());
    }
}
