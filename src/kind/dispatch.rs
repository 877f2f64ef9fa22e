//! From a kind, which is what users name, to the cutter that a context of that kind has.

use super::cutter::{Body, Cutter};
use super::driver;
use crate::base::{error::Result, poison};
use crate::raw::blocks::Outgoing;
use crate::raw::header::Header;
use crate::raw::mode::AllocMode;
use crate::raw::ops::{Ops, Private};
use crate::raw::status::Marks;
use core::{alloc::Layout, ptr::NonNull};

/// Whether a context that merges is called without a table. Below 64 bits nearly every context
/// does, and a direct call lets the compiler fold the alignment and the mode into the slow paths.
pub(super) const IS_MERGING_DIRECT: bool = usize::BITS < 64;

/// How a context cuts chunks: [`AllocSet`](crate::AllocSet), [`Slab`](crate::Slab),
/// [`Generation`](crate::Generation), [`Bump`](crate::Bump), or [`AnyKind`](crate::AnyKind) for one
/// that is decided at run time.
///
/// Every kind serves every [`Layout`]. The trait is sealed.
#[expect(private_bounds, reason = "seals the trait, and keeps the supertrait's methods private")]
pub trait Kind: Dispatch {}

/// Whether a caller that does not know the cutter has left its fast paths untried. Under the
/// checking tools the driver tries them.
#[inline(always)]
const fn owes_fast_path<C: Cutter>() -> bool {
    !C::IS_INLINED_FOR_ANY && !poison::ACTIVE
}

/// Allocates for a caller that does not know the cutter. It is apart from the driver so that the
/// fast path saves no register.
///
/// # Safety
/// As for `driver::alloc`.
unsafe fn alloc<C: Cutter>(
    header: &Header,
    _: Private,
    layout: Layout,
    mode: AllocMode,
) -> Result<NonNull<u8>> {
    // SAFETY: the header has this cutter.
    unsafe {
        if owes_fast_path::<C>()
            && let Some(chunk) = C::alloc_fast(Body::around(header), layout)
        {
            return Ok(chunk);
        }
        driver::alloc::<C, _>(header, Private, layout, mode)
    }
}

/// The same for a free.
///
/// # Safety
/// As for `driver::free`.
unsafe fn free<C: Cutter>(header: &Header, _: Private, ptr: NonNull<u8>, layout: Layout) {
    let chunk = header.blocks().recover(ptr);
    // SAFETY: the header has this cutter, and the chunk goes to one of the two.
    unsafe {
        if !(owes_fast_path::<C>() && C::free_fast(Body::around(header), chunk, layout)) {
            driver::free::<C, _>(header, Private, ptr, layout);
        }
    }
}

/// The table for a private context with the cutter `C`.
#[inline(always)]
pub(super) const fn ops_of<C: Cutter>() -> &'static Ops {
    &const {
        Ops {
            alloc: alloc::<C>,
            free: free::<C>,
            realloc: driver::realloc::<C, Private>,
            // SAFETY: the header has this cutter, and the entry has the cutter's contract.
            reset: |header| unsafe { C::reset(Body::around(header)) },
            tidy: driver::tidy::<C, Private>,
        }
    }
}

/// Calls a function of the driver, or a method of the cutter, for a header of the kind `Self`.
macro_rules! by_cutter {
    ($header:ident, driver::$function:ident($($argument:expr),*)) => {
        if Self::is_bounded($header) {
            driver::$function::<Self::Bounded, _>($header, Private, $($argument),*)
        } else {
            driver::$function::<Self::Ample, _>($header, Private, $($argument),*)
        }
    };
    ($header:ident, $method:ident($($argument:expr),*)) => {
        if Self::is_bounded($header) {
            Self::Bounded::$method(Body::around($header), $($argument),*)
        } else {
            Self::Ample::$method(Body::around($header), $($argument),*)
        }
    };
}

/// What a `Context<Self>` calls. Each method requires the header of a private context of this kind,
/// and otherwise has the contract of the driver's or the cutter's.
pub(crate) trait Dispatch: Sized + 'static {
    const NAME: &'static str;

    /// If the first two differ, then only `Bounded` merges.
    type Bounded: Cutter;
    type Ample: Cutter;
    type Shared: Cutter;

    /// Whether the header's cutter is `Bounded`.
    #[inline(always)]
    fn is_bounded(header: &Header) -> bool {
        Self::Bounded::MERGES == Self::Ample::MERGES || header.status().any(Marks::MERGES)
    }

    /// Makes the header one of `AnyKind` too.
    ///
    /// Creation could do that once, but would then link every operation of the kind into every
    /// program: over a KiB of flash, against a store for each coercion here.
    #[inline(always)]
    unsafe fn erase(header: &Header) {
        if !IS_MERGING_DIRECT || !Self::Ample::MERGES {
            let is_bounded = Self::is_bounded(header);
            let ops = if is_bounded { ops_of::<Self::Bounded>() } else { ops_of::<Self::Ample>() };
            // SAFETY: the table is that of the header's cutter.
            unsafe { header.set_ops(ops) }
        }
    }

    /// A kind with two cutters inlines only the fast paths of `Ample`.
    #[inline(always)]
    unsafe fn alloc(header: &Header, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>> {
        // SAFETY: the header is of this kind.
        unsafe {
            if Self::Ample::MERGES == Self::Bounded::MERGES || !Self::is_bounded(header) {
                return driver::alloc::<Self::Ample, _>(header, Private, layout, mode);
            }
            alloc::<Self::Bounded>(header, Private, layout, mode)
        }
    }

    #[inline(always)]
    unsafe fn free(header: &Header, ptr: NonNull<u8>, layout: Layout) {
        // SAFETY: the header is of this kind, and the contract is the driver's.
        unsafe {
            if Self::Ample::MERGES == Self::Bounded::MERGES || !Self::is_bounded(header) {
                return driver::free::<Self::Ample, _>(header, Private, ptr, layout);
            }
            free::<Self::Bounded>(header, Private, ptr, layout)
        }
    }

    #[inline(always)]
    unsafe fn realloc(
        header: &Header,
        ptr: NonNull<u8>,
        [old, new]: [Layout; 2],
        mode: AllocMode,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the header is of this kind, and the contract is the driver's.
        unsafe { by_cutter!(header, driver::realloc(ptr, old, new, mode)) }
    }

    #[inline(always)]
    unsafe fn alloc_fast(header: &Header, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the header is of this kind.
        unsafe { by_cutter!(header, alloc_fast(layout)) }
    }

    #[inline(always)]
    unsafe fn free_fast(header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the header is of this kind, and the contract is the cutter's.
        unsafe { by_cutter!(header, free_fast(chunk, layout)) }
    }

    /// Resizes a chunk where it is in the common case, and says whether it did.
    ///
    /// # Safety
    /// `chunk` is a live chunk of this context with the layout `old`.
    #[inline(always)]
    unsafe fn resize_fast(_: &Header, _chunk: NonNull<u8>, _old: Layout, _new: Layout) -> bool {
        false
    }

    #[inline(always)]
    unsafe fn reset(header: &Header) {
        // SAFETY: the header is of this kind, and the contract is the cutter's.
        unsafe { by_cutter!(header, reset()) }
    }

    #[inline(always)]
    unsafe fn tidy(header: &Header) {
        // SAFETY: the header is of this kind.
        unsafe { by_cutter!(header, driver::tidy()) }
    }

    unsafe fn trim(header: &Header, out: &mut Outgoing) {
        // SAFETY: the header is of this kind.
        unsafe { by_cutter!(header, trim(out)) }
    }
}
