//! What a check can find wrong.

use core::{ffi::CStr, fmt};

/// What [`check`](crate::Context::check) found, and in which context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Corruption {
    /// The context's name.
    pub name: &'static str,
    /// The context's id, if it has one.
    pub id: Option<u32>,
    /// What is wrong.
    pub fault: Fault,
}

/// What is wrong with a context. Only `unsafe` code can cause one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Fault {
    /// The links to its children are broken.
    Tree,
    /// Its list of blocks is broken, or does not add up to the bytes held.
    BlockList,
    /// A block's count of live chunks is wrong.
    BlockCount,
    /// The place for the next chunk is outside its blocks.
    Cursor,
    /// A free list leaves its blocks or loops, as after a write to a freed chunk or a double free.
    FreeList,
    /// A limit's count of bytes is wrong.
    Limit,
    /// With the `checks` feature: a pointer into this context was freed, but is no live chunk.
    DoubleFree,
    /// With the `checks` feature: a chunk was freed or resized with another layout than its own.
    WrongLayout,
    /// With the `checks` feature: a pointer from elsewhere was freed or resized here.
    ForeignChunk,
    /// Something wrote past the end of a chunk. The `checks` feature finds that in any chunk.
    /// Without it, an `AllocSet` that merges finds it in a chunk that free memory follows.
    Overrun,
}

impl Fault {
    pub(crate) fn text(self) -> &'static CStr {
        match self {
            Self::Tree => c"the links to its children are broken",
            Self::BlockList => c"its list of blocks is broken",
            Self::BlockCount => c"a block's count of live chunks is wrong",
            Self::Cursor => c"the place for the next chunk is outside its blocks",
            Self::FreeList => c"a free list is broken",
            Self::Limit => c"a limit's count of bytes is wrong",
            Self::DoubleFree => c"a chunk was freed twice",
            Self::WrongLayout => c"a chunk was freed or resized with the wrong layout",
            Self::ForeignChunk => c"it was given a chunk of another context",
            Self::Overrun => c"something wrote past the end of a chunk",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text().to_str().unwrap_or_default())
    }
}

impl fmt::Display for Corruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "context {}", self.name)?;
        if let Some(id) = self.id {
            write!(f, " #{id}")?;
        }
        write!(f, ": {}", self.fault)
    }
}

impl core::error::Error for Corruption {}
