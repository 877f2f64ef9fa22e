//! What a context is created from.

use crate::base::flags::Flags;
use crate::kind::{
    InitArgs, Kind, Listed, alloc_set::AllocSet, bump::Bump, generation::Generation, slab::Slab,
};
use crate::raw::growth::Growth;
use crate::raw::status::{InitialStatus, Marks};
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
    /// Invariant: its status has the tag of `K`, and no mark but the flags and `HAS_ID`.
    erased: ErasedConfig,
    kind: PhantomData<K>,
}

/// A `Config` with no type for its kind. `None` asks for the default.
///
/// The name and the chunk lie between the fields that are often zero, so that the compiler does not
/// clear those with `memset`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct ErasedConfig {
    pub keeper: Option<NonZero<usize>>,
    pub growth: Option<Growth>,
    pub name: &'static str,
    pub status: InitialStatus,
    /// Read by `Slab` alone.
    pub chunk: Layout,
    pub limit: Option<usize>,
}

impl ErasedConfig {
    /// The size that it gives the keeper, or zero.
    #[inline(always)]
    pub fn keeper_asked(&self) -> usize {
        self.keeper.map_or(0, NonZero::get)
    }

    #[inline(always)]
    pub fn init_args(&self, longest_run: usize) -> InitArgs {
        let is_queue = self.status.status().tag() == Generation::TAG;
        InitArgs { chunk: self.chunk, longest_run, is_queue }
    }

    /// The bounds on later blocks. A large keeper raises the default, since it shows that memory is
    /// not scarce.
    #[inline(always)]
    pub fn growth_or(&self, default: Growth) -> Growth {
        let keeper = self.keeper.map_or(0, NonZero::get);
        self.growth.unwrap_or_else(|| default.reaching(keeper))
    }

    #[inline(always)]
    pub fn can_grow(&self) -> bool {
        !self.status.has(Marks::NO_GROW)
    }

    /// Whether the context's memory can run out whatever its source.
    #[inline(always)]
    pub fn is_bounded(&self) -> bool {
        self.limit.is_some() || !self.can_grow()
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
        let status = InitialStatus::new(K::TAG);
        let erased = ErasedConfig { name, keeper: None, growth: None, status, chunk, limit: None };
        Self { erased, kind: PhantomData }
    }

    #[inline(always)]
    pub(crate) const fn erase(self) -> ErasedConfig {
        self.erased
    }

    /// The size of the first block, header included. A size too small for the header is rounded
    /// up.
    ///
    /// By default the source chooses: its [hint](crate::Hints), or on an arena up to 128 words.
    /// That shrinks to what the source or a limit has left. Beyond 128 words it is at most an
    /// eighth of a limit, to leave room for children.
    pub const fn keeper(mut self, bytes: usize) -> Self {
        self.erased.keeper = NonZero::new(if bytes == 0 { 1 } else { bytes });
        self
    }

    /// Bounds on the size of later blocks, which grow from `first` to `max` with what the
    /// context holds. A `max` below `first` is raised to it.
    ///
    /// A block is smaller than `first` when there is no room for more, and is larger when one chunk
    /// needs that. A context that merges goes beyond `first` only where its source says that it has
    /// plenty, as an arena can. By default `first` is the source's hint.
    pub const fn blocks(mut self, first: usize, max: usize) -> Self {
        self.erased.growth = Some(Growth::new(first, max));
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
        self.erased.limit = Some(bytes);
        self
    }

    /// A number that tells contexts of one name apart in reports.
    pub const fn id(mut self, number: u32) -> Self {
        self.erased.status = self.erased.status.with_id(number);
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
        self.erased.status = self.erased.status.with_flags(flags);
        self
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
        let ErasedConfig { name, keeper, growth, status, limit, .. } = self.erased;
        Settings {
            name,
            id: status.status().id(),
            keeper: keeper.map(NonZero::get),
            blocks: growth.map(|growth| (growth.first(), growth.max())),
            limit,
            flags: status.status().flags(),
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
