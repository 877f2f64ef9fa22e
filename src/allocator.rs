//! `Allocator`, for the standard collections and for hashbrown's. One implementation serves the
//! trait in `core` and its forerunner in allocator-api2.
//!
//! A private context has it only by reference. A handle that a collection owned could be reset under
//! it.

#![allow(clippy::incompatible_msrv, reason = "the trait in `core` is used only where it is stable")]

use crate::base::error::AllocError;
use crate::context::Context;
use crate::handle::{Child, Root};
use crate::kind::Kind;
use crate::lock::Lock;
use crate::shared::context::SharedContext;
#[cfg(target_has_atomic = "ptr")]
use crate::shared::spawned::SharedRef;
use core::{alloc::Layout, ptr::NonNull};

/// Reports the size asked for. A chunk must be freed with its own layout, and the trait would let
/// the caller give any size up to the one reported.
#[inline]
fn granted(chunk: Result<NonNull<u8>, AllocError>, layout: Layout) -> Option<NonNull<[u8]>> {
    chunk.ok().map(|chunk| NonNull::slice_from_raw_parts(chunk, layout.size()))
}

/// Implements the `Allocator` of the module `$api` for each reference to a context.
macro_rules! allocators {
    ($api:ident $(where $($bound:tt)*)?) => {
        allocators!($api, [K: Kind] &Context<K>, [$($($bound)*)?]);
        allocators!($api, [S, K: Kind] &Root<S, K>, [$($($bound)*)?]);
        allocators!($api, [K: Kind] &Child<'_, K>, [$($($bound)*)?]);
        allocators!($api, [L: Lock] &SharedContext<L>, [$($($bound)*)?]);
        #[cfg(target_has_atomic = "ptr")]
        allocators!($api, [L: Lock] SharedRef<L>, [$($($bound)*)?]);
    };
    ($api:ident, [$($generics:tt)*] $reference:ty, [$($bound:tt)*]) => {
        // SAFETY: these are the rules of both traits.
        // - A chunk lasts until a reset or delete. Neither can happen within the lifetime of this
        //   reference, or through it, and every copy reaches the same context.
        // - The context's records are outside the size that is reported, so it touches no live
        //   byte.
        // - A failed resize leaves every byte as it was.
        // - Nothing unwinds: no source or lock may, these calls run no callback, and a panic in the
        //   drop of a `SharedRef` aborts.
        unsafe impl<$($generics)*> $api::Allocator for $reference where $($bound)* {
            #[inline]
            fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, $api::AllocError> {
                granted(self.alloc_layout(layout), layout).ok_or($api::AllocError)
            }

            #[inline]
            unsafe fn deallocate(&self, ptr: NonNull<u8>, layout: Layout) {
                // SAFETY: the chunk is live, and only its own layout fits it.
                unsafe { self.free(ptr, layout) }
            }

            #[inline]
            unsafe fn grow(
                &self,
                ptr: NonNull<u8>,
                old: Layout,
                new: Layout,
            ) -> Result<NonNull<[u8]>, $api::AllocError> {
                // SAFETY: as in `deallocate`.
                granted(unsafe { self.realloc(ptr, old, new) }, new).ok_or($api::AllocError)
            }

            #[inline]
            unsafe fn grow_zeroed(
                &self,
                ptr: NonNull<u8>,
                old: Layout,
                new: Layout,
            ) -> Result<NonNull<[u8]>, $api::AllocError> {
                // SAFETY: the chunk is live with the layout `old`, and `new` is no smaller.
                unsafe {
                    let chunk = $api::Allocator::grow(self, ptr, old, new)?;
                    chunk.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
                    Ok(chunk)
                }
            }

            #[inline]
            unsafe fn shrink(
                &self,
                ptr: NonNull<u8>,
                old: Layout,
                new: Layout,
            ) -> Result<NonNull<[u8]>, $api::AllocError> {
                // SAFETY: as in `deallocate`.
                granted(unsafe { self.realloc(ptr, old, new) }, new).ok_or($api::AllocError)
            }
        }
    };
}

#[cfg(feature = "allocator-api2-02")]
use allocator_api2::alloc as api2;
#[cfg(memcx_allocator)]
use core::alloc as standard;

#[cfg(all(memcx_allocator, not(feature = "allocator-api2-02")))]
allocators!(standard);

#[cfg(all(feature = "allocator-api2-02", not(memcx_allocator)))]
allocators!(api2);

/// Any crate in a build can turn on allocator-api2's feature `nightly`, which makes its trait the
/// one in `core`. No `cfg` tells of that, so a bound leaves the second implementation out.
#[cfg(all(feature = "allocator-api2-02", memcx_allocator))]
#[allow(dead_code, reason = "each build uses one of the two constants")]
const _: () = {
    struct Error<E>(E);

    /// An inherent constant hides the trait's.
    impl Error<standard::AllocError> {
        const IS_STANDARD: bool = true;
    }

    trait Otherwise {
        const IS_STANDARD: bool = false;
    }

    impl<E> Otherwise for Error<E> {}

    struct Is<const ANSWER: bool>;

    trait Says {
        type Answer;
    }

    impl<const ANSWER: bool> Says for Is<ANSWER> {
        type Answer = Self;
    }

    // The first bound always holds. If the traits are one, the second denies it, so the compiler
    // sees that the two never both apply. `for` keeps a false bound from being an error.
    allocators!(standard where for<'a> Is<true>: Says<Answer = Is<true>>);
    allocators!(api2 where
        for<'a> Is<{ Error::<api2::AllocError>::IS_STANDARD }>: Says<Answer = Is<false>>);
};
