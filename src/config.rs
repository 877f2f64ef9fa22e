//! What a context is created from.

use crate::{AllocSet, Bump, Flags, Generation, Kind, Slab};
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
    /// Read by `Slab` alone.
    pub(crate) chunk: Layout,
    kind: PhantomData<K>,
}

/// The part of a `Config` that is the same for every kind. `None` asks for the default.
#[derive(Clone, Copy)]
pub(crate) struct Spec {
    pub name: &'static str,
    pub keeper: Option<usize>,
    /// `1 <= first <= max`.
    pub blocks: Option<(usize, usize)>,
    pub limit: Option<usize>,
    pub id: Option<u32>,
    pub flags: Flags,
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
        let flags = Flags::empty();
        let spec = Spec { name, keeper: None, blocks: None, limit: None, id: None, flags };
        Self { spec, chunk, kind: PhantomData }
    }

    /// The size of the first block, header included. A size too small for the header is rounded
    /// up.
    ///
    /// The default is the source's [hint](crate::Hints), or the room under the limits if that
    /// is less.
    pub const fn keeper(mut self, bytes: usize) -> Self {
        self.spec.keeper = Some(bytes);
        self
    }

    /// Bounds on the size of later blocks, which grow from `first` to `max` with what the
    /// context holds. A `max` below `first` is raised to it.
    ///
    /// A block is smaller than `first` when there is no room for more, and a chunk too large for
    /// these blocks gets one of its own. By default `first` is the source's hint.
    pub const fn blocks(mut self, first: usize, max: usize) -> Self {
        let first = if first == 0 { 1 } else { first };
        self.spec.blocks = Some((first, if max < first { first } else { max }));
        self
    }

    /// A limit on the bytes of all blocks that the context and its descendants hold, keepers
    /// included. A request that would pass it gets
    /// [`LimitExceeded`](crate::AllocError::LimitExceeded).
    pub const fn limit(mut self, bytes: usize) -> Self {
        self.spec.limit = Some(bytes);
        self
    }

    /// A number that tells contexts of one name apart in reports.
    pub const fn id(mut self, number: u32) -> Self {
        self.spec.id = Some(number);
        self
    }

    /// The flags that the context starts with.
    pub const fn flags(mut self, flags: Flags) -> Self {
        self.spec.flags = flags;
        self
    }
}

impl<K> Clone for Config<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Config<K> {}

impl<K: Kind> fmt::Debug for Config<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spec { name, keeper, blocks, limit, id, flags } = &self.spec;
        f.debug_struct("Config")
            .field("name", name)
            .field("kind", &K::NAME)
            .field("id", id)
            .field("keeper", keeper)
            .field("blocks", blocks)
            .field("limit", limit)
            .field("flags", flags)
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "defmt")]
impl<K: Kind> defmt::Format for Config<K> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let Spec { name, keeper, blocks, limit, id, flags } = &self.spec;
        defmt::write!(f, "Config {{ name: {=str}, kind: {=str}, id: {}, ", name, K::NAME, id);
        defmt::write!(f, "keeper: {}, blocks: {}, ", keeper, blocks);
        defmt::write!(f, "limit: {}, flags: {} }}", limit, flags);
    }
}
