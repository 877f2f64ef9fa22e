//! What a context is created from.

use crate::base::flags::Flags;
use crate::header::bit;
use crate::tree::create::LimitSpec;
use crate::{AllocSet, Bump, Generation, Kind, Slab};
use core::{alloc::Layout, fmt, marker::PhantomData};

/// The kind, name and sizes of a context to create. Only the kind and the name are required.
///
/// ```
/// use memcx::{Bump, Config};
///
/// const REQUEST: Config<Bump> = Config::bump("request").keeper(512).limit(4096);
/// ```
#[must_use]
pub struct Config<K> {
    pub(crate) spec: Spec,
    pub(crate) limit: Option<LimitSpec>,
    /// Read by `Slab` alone.
    pub(crate) chunk: Layout,
    kind: PhantomData<K>,
}

/// The part of a `Config` that every creation reads. A size of zero asks for the default.
///
/// The name splits the zeros, so that a small program needs no `memset` for them.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Spec {
    pub keeper: usize,
    /// The first and the largest, in that order of size.
    pub blocks: (usize, usize),
    pub name: &'static str,
    pub id: u32,
    /// The flags and `HAS_ID`, as the header keeps them.
    pub state: u32,
}

const fn at_least(least: usize, value: usize) -> usize {
    if value < least { least } else { value }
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
    const fn new(name: &'static str, chunk: Layout) -> Self {
        let spec = Spec { name, keeper: 0, blocks: (0, 0), id: 0, state: 0 };
        Self { spec, limit: None, chunk, kind: PhantomData }
    }

    /// The size of the first block, header included. A size too small for the header is rounded
    /// up.
    ///
    /// The default is the source's [hint](crate::Hints), or the largest power of two that the
    /// limits have room for, if that is less.
    pub const fn keeper(mut self, bytes: usize) -> Self {
        self.spec.keeper = at_least(1, bytes);
        self
    }

    /// Bounds on the size of later blocks, which grow from `first` to `max` with what the
    /// context holds. A `max` below `first` is raised to it.
    ///
    /// A block is smaller than `first` when there is no room for more, and a chunk too large for
    /// these blocks gets one of its own. By default `first` is the source's hint.
    pub const fn blocks(mut self, first: usize, max: usize) -> Self {
        let first = at_least(1, first);
        self.spec.blocks = (first, at_least(first, max));
        self
    }

    /// A limit on the bytes of all blocks that the context and its descendants hold, keepers
    /// included. A request that would pass it gets
    /// [`LimitExceeded`](crate::AllocError::LimitExceeded).
    pub const fn limit(mut self, bytes: usize) -> Self {
        self.limit = Some(LimitSpec::new(bytes));
        self
    }

    /// A number that tells contexts of one name apart in reports.
    pub const fn id(mut self, number: u32) -> Self {
        self.spec.id = number;
        self.spec.state |= bit::HAS_ID;
        self
    }

    /// The flags that the context starts with.
    pub const fn flags(mut self, flags: Flags) -> Self {
        self.spec.state = self.spec.state & bit::HAS_ID | flags.intersection(Flags::all()).bits();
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
        let Spec { name, keeper, blocks, id, state } = self.spec;
        Settings {
            name,
            id: (state & bit::HAS_ID != 0).then_some(id),
            keeper: (keeper != 0).then_some(keeper),
            blocks: (blocks.0 != 0).then_some(blocks),
            limit: self.limit.map(|limit| limit.max),
            flags: Flags::from_bits_truncate(state),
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
