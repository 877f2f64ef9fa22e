//! Why a request failed.

use core::fmt;

pub(crate) type Result<T> = core::result::Result<T, AllocError>;

/// Why a request failed. A failed request leaks nothing, and leaves every chunk as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
// A whole word, so that a `Result` of a pointer comes back in registers. `Reply` relies on it.
#[repr(usize)]
pub enum AllocError {
    /// The source has no block that is large enough.
    OutOfMemory,
    /// A context's [limit](crate::Config::limit), or a source's quota, has no room.
    LimitExceeded,
    /// The request needs another block, and `NO_GROW` forbids that.
    WouldGrow,
    /// The size, with its alignment and bookkeeping, is more than `isize::MAX`.
    TooLarge,
    /// No block could hold the chunk given to [`Config::slab`](crate::Config::slab).
    BadSlabChunk,
    /// The size given to [`Pages::new`](crate::source::Pages::new) is not a power of two.
    BadPageSize,
    /// The memory given to a source has no room for its bookkeeping and one block.
    RegionTooSmall,
    /// The memory given to [`Banks::add`](crate::source::Banks::add) is part of one of its banks.
    RegionOverlaps,
    /// [`Arena::init`](crate::source::Arena::init) was called on an arena that has memory.
    AlreadyInitialized,
    /// An index is past the end of a collection, or inside a character.
    BadIndex,
    /// The `checks` feature refused to resize a chunk. [`check`](crate::Context::check) says why.
    BadChunk,
    /// A value's `Display` or `Debug` returned an error of its own.
    Format,
}

impl AllocError {
    /// Whether the request might succeed once memory has been freed elsewhere.
    #[inline(always)]
    pub(crate) fn is_lack_of_room(self) -> bool {
        matches!(self, Self::OutOfMemory | Self::LimitExceeded)
    }
}

impl fmt::Display for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfMemory => "the source is out of memory",
            Self::LimitExceeded => "a memory limit would be exceeded",
            Self::WouldGrow => "the context is full and NO_GROW forbids another block",
            Self::TooLarge => "the size is too large for any block",
            Self::BadSlabChunk => "the slab's chunk is too large for any block",
            Self::BadPageSize => "the page size is not a power of two",
            Self::RegionTooSmall => "the region is too small for a block",
            Self::RegionOverlaps => "the region is part of a bank already",
            Self::AlreadyInitialized => "the arena has its memory already",
            Self::BadIndex => "the index is past the end or inside a character",
            Self::BadChunk => "the pointer and layout are not those of a live chunk",
            Self::Format => "a value failed to format itself",
        })
    }
}

impl core::error::Error for AllocError {}
