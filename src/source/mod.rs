//! Where memory comes from.
//!
//! | source | memory | shared between threads |
//! |---|---|---|
//! | [`StaticArena`] | a `static` of fixed size | yes |
//! | [`Arena`] | a lent slice, which a `static` one can be given later | yes |
//! | [`FirstFit`] | a `'static` slice, with no tags between blocks | yes |
//! | [`Pages`] | a lent slice, in whole pages | yes |
//! | [`Banks`] | `'static` slices that are added at any time, in whole pages | yes |
//! | [`Buffer`] | a lent slice, as one block | no |
//! | `Malloc` | libc's heap | yes |
//! | [`Heap`] | any `GlobalAlloc` | yes |
//! | a [`Context`](crate::Context) | its chunks | no |
//! | [`Recycle`] | another source, with a cache of blocks | no |
//! | `Quota` | another source, under a budget | yes |
//! | [`Fallback`] | one source, then another | yes |
//!
//! To share a source between roots, give each a reference to it.

/// Implements `Debug` and `defmt::Format` with one figure, which must be readable without a lock.
macro_rules! describe {
    ([$($generics:tt)*] $type:ty, $name:literal, |$this:ident| $field:literal: $value:expr) => {
        impl<$($generics)*> core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                let $this = self;
                f.debug_struct($name).field($field, &$value).finish_non_exhaustive()
            }
        }

        #[cfg(feature = "defmt")]
        impl<$($generics)*> defmt::Format for $type {
            fn format(&self, f: defmt::Formatter<'_>) {
                let $this = self;
                defmt::write!(f, "{=str} {{ {=str}: {=usize} }}", $name, $field, $value);
            }
        }
    };
}

mod arena;
mod banks;
mod buffer;
pub(crate) mod contract;
mod fallback;
mod first_fit;
mod heap;
#[cfg(all(feature = "libc", any(unix, windows)))]
mod malloc;
mod pages;
#[cfg(target_has_atomic = "ptr")]
mod quota;
mod recycle;
mod request;

pub use arena::{Arena, StaticArena};
pub use banks::Banks;
pub use buffer::Buffer;
pub use contract::{Bounds, Region};
pub use fallback::Fallback;
pub use first_fit::FirstFit;
pub use heap::Heap;
#[cfg(all(feature = "libc", any(unix, windows)))]
pub use malloc::Malloc;
pub use pages::Pages;
#[cfg(target_has_atomic = "ptr")]
pub use quota::Quota;
pub use recycle::Recycle;
pub use request::Request;

/// How full an arena or [`Pages`] is. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Usage {
    /// All that the source can grant.
    pub capacity: usize,
    /// What it has granted and not had back.
    pub used: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// The largest block that it could grant now.
    pub largest_free: usize,
    /// The blocks that it has granted so far. It wraps round.
    pub grants: u32,
}
