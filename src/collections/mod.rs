//! `Box`, `Vec`, `Deque` and `String` in a context.
//!
//! Those of the `alloc` crate demand a global allocator, and abort when it fails.

/// Gives a collection the traits of what it dereferences to, where its item has them.
macro_rules! like_target {
    ([$($generics:tt)*] $type:ty, $target:ty, $item:ty) => {
        impl<$($generics)*> core::fmt::Debug for $type
        where
            $item: core::fmt::Debug,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                <$target as core::fmt::Debug>::fmt(self, f)
            }
        }

        #[cfg(feature = "defmt")]
        impl<$($generics)*> defmt::Format for $type
        where
            $item: defmt::Format,
        {
            fn format(&self, f: defmt::Formatter<'_>) {
                <$target as defmt::Format>::format(self, f)
            }
        }

        impl<$($generics)*> Eq for $type where $item: Eq {}

        #[allow(clippy::non_canonical_partial_ord_impl, reason = "not every item is `Ord`")]
        impl<$($generics)*> PartialOrd for $type
        where
            $item: PartialOrd,
        {
            fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
                <$target as PartialOrd>::partial_cmp(self, other)
            }
        }

        impl<$($generics)*> Ord for $type
        where
            $item: Ord,
        {
            fn cmp(&self, other: &Self) -> core::cmp::Ordering {
                <$target as Ord>::cmp(self, other)
            }
        }

        impl<$($generics)*> core::hash::Hash for $type
        where
            $item: core::hash::Hash,
        {
            fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
                <$target as core::hash::Hash>::hash(self, state)
            }
        }

        impl<$($generics)*> AsRef<$target> for $type {
            fn as_ref(&self) -> &$target {
                self
            }
        }

        impl<$($generics)*> AsMut<$target> for $type {
            fn as_mut(&mut self) -> &mut $target {
                self
            }
        }

        impl<$($generics)*> core::borrow::Borrow<$target> for $type {
            fn borrow(&self) -> &$target {
                self
            }
        }

        impl<$($generics)*> core::borrow::BorrowMut<$target> for $type {
            fn borrow_mut(&mut self) -> &mut $target {
                self
            }
        }
    };
}

/// Implements `PartialEq` between pairs of types that both give a slice or a `str` for `[..]`.
macro_rules! equal_by_contents {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<$($generics)*> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                self[..] == other[..]
            }
        }
    )*};
}

mod boxed;
mod chunk;
mod deque;
mod items;
mod pool;
mod range;
mod string;
mod vec;

pub(crate) use boxed::FreeOnDrop;
pub use boxed::{Box, Uninit};
pub use deque::{Deque, DequeIntoIter};
pub(crate) use items::Items;
pub(crate) use pool::Chunks;
pub use pool::Pool;
pub use string::{DrainChars, FromUtf8Error, FromUtf16Error, String};
pub use vec::{Drain, IntoIter, Vec};
