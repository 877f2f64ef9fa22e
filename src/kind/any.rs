//! A context whose kind is decided at run time.
//!
//! Its fast paths are those of the kinds that most code uses. Any other cutter keeps the header's
//! cursor empty, so that they pass it by.

#[cfg(not(target_pointer_width = "64"))]
use super::bump;
#[cfg(target_pointer_width = "64")]
use super::classes::fast_path;
use super::cutter::{Body, Cutter};
use super::dispatch::{Dispatch, IS_MERGING_DIRECT, Kind, ops_of};
use super::driver;
use super::merging::Merging;
use crate::base::error::Result;
use crate::raw::blocks::Outgoing;
use crate::raw::header::Header;
use crate::raw::mode::AllocMode;
use crate::raw::ops::Private;
use crate::raw::status::Marks;
use core::{alloc::Layout, ptr::NonNull};

#[inline(always)]
fn is_direct(header: &Header) -> bool {
    IS_MERGING_DIRECT && header.status().any(Marks::MERGES)
}

/// The kind of a context that may be any of the four.
///
/// Every handle and every `&Context<K>` coerces to `&Context`, which is `&Context<AnyKind>`. The
/// common cases of an `AllocSet` and a `Bump` are inlined, and the rest is one call.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AnyKind;

impl Kind for AnyKind {}

/// It is not on the list of kinds, so it has no tag and no `Config`. A header is of this kind once
/// it has been through `erase`.
impl Dispatch for AnyKind {
    const NAME: &'static str = "AnyKind";

    // Nothing is created with these, and every method that would use them is replaced below.
    type Bounded = Merging;
    type Ample = Merging;
    type Shared = Merging;

    #[inline(always)]
    unsafe fn erase(_: &Header) {}

    #[inline]
    unsafe fn alloc(header: &Header, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>> {
        // SAFETY: the header merges, or else has its table.
        unsafe {
            if is_direct(header) {
                return driver::alloc::<Merging, _>(header, Private, layout, mode);
            }
            (header.ops().alloc)(header, Private, layout, mode)
        }
    }

    #[inline]
    unsafe fn free(header: &Header, ptr: NonNull<u8>, layout: Layout) {
        // SAFETY: the header merges, or else has its table. Both calls have this method's contract.
        unsafe {
            if is_direct(header) {
                return driver::free::<Merging, _>(header, Private, ptr, layout);
            }
            (header.ops().free)(header, Private, ptr, layout)
        }
    }

    #[inline]
    unsafe fn realloc(
        header: &Header,
        ptr: NonNull<u8>,
        [old, new]: [Layout; 2],
        mode: AllocMode,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the header merges, or else has its table. Both calls have this method's contract.
        unsafe {
            if is_direct(header) {
                return driver::realloc::<Merging, _>(header, Private, ptr, old, new, mode);
            }
            (header.ops().realloc)(header, Private, ptr, old, new, mode)
        }
    }

    #[inline(always)]
    unsafe fn alloc_fast(header: &Header, layout: Layout) -> Option<NonNull<u8>> {
        #[cfg(target_pointer_width = "64")]
        return fast_path::alloc(header, layout, true);
        #[cfg(not(target_pointer_width = "64"))]
        if header.status().any(Marks::MERGES) {
            // SAFETY: the status names this cutter.
            Merging::alloc_fast(unsafe { Body::around(header) }, layout)
        } else {
            bump::cut_small(header, layout)
        }
    }

    #[inline(always)]
    unsafe fn free_fast(header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
        #[cfg(target_pointer_width = "64")]
        // SAFETY: the fast path has this method's contract.
        return unsafe { fast_path::free(header, chunk, layout) };
        #[cfg(not(target_pointer_width = "64"))]
        // SAFETY: both have this method's contract, and the status says whether the context merges.
        unsafe {
            if header.status().any(Marks::MERGES) {
                Merging::free_fast(Body::around(header), chunk, layout)
            } else {
                bump::uncut(header, chunk, layout)
            }
        }
    }

    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    unsafe fn resize_fast(header: &Header, chunk: NonNull<u8>, old: Layout, new: Layout) -> bool {
        // SAFETY: the fast path has this method's contract.
        unsafe { fast_path::resize(header, chunk, old, new) }
    }

    #[inline]
    unsafe fn reset(header: &Header) {
        // SAFETY: the header merges, or else has its table. Both calls have this method's contract.
        unsafe {
            if is_direct(header) {
                return Merging::reset(Body::around(header));
            }
            (header.ops().reset)(header)
        }
    }

    #[inline]
    unsafe fn tidy(header: &Header) {
        if !is_direct(header) {
            // SAFETY: the header has its table.
            unsafe { (header.ops().tidy)(header, Private) }
        }
    }

    unsafe fn trim(header: &Header, out: &mut Outgoing) {
        super::trim(header, out);
    }
}

/// As `AnyKind`, but its slow paths always go through the header's table. Code that serves private and
/// shared contexts uses this, so that a program with only shared ones links no private driver.
pub(crate) struct Tabled;

impl Kind for Tabled {}

impl Tabled {
    /// Makes a header of `AnyKind` one of this kind too.
    #[inline(always)]
    pub fn admit(header: &Header) {
        if is_direct(header) {
            // SAFETY: the header merges.
            unsafe { header.set_ops(ops_of::<Merging>()) }
        }
    }
}

impl Dispatch for Tabled {
    const NAME: &'static str = AnyKind::NAME;

    type Bounded = Merging;
    type Ample = Merging;
    type Shared = Merging;

    #[inline(always)]
    unsafe fn erase(_: &Header) {}

    #[inline(always)]
    unsafe fn alloc(header: &Header, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>> {
        // SAFETY: the header has its table.
        unsafe { (header.ops().alloc)(header, Private, layout, mode) }
    }

    #[inline(always)]
    unsafe fn free(header: &Header, ptr: NonNull<u8>, layout: Layout) {
        // SAFETY: the header has its table, and the contract is the same.
        unsafe { (header.ops().free)(header, Private, ptr, layout) }
    }

    #[inline(always)]
    unsafe fn realloc(
        header: &Header,
        ptr: NonNull<u8>,
        [old, new]: [Layout; 2],
        mode: AllocMode,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the header has its table, and the contract is the same.
        unsafe { (header.ops().realloc)(header, Private, ptr, old, new, mode) }
    }

    #[inline(always)]
    unsafe fn alloc_fast(header: &Header, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the header is of that kind too.
        unsafe { AnyKind::alloc_fast(header, layout) }
    }

    #[inline(always)]
    unsafe fn free_fast(header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the header is of that kind too, and the contract is the same.
        unsafe { AnyKind::free_fast(header, chunk, layout) }
    }

    #[inline(always)]
    unsafe fn resize_fast(header: &Header, chunk: NonNull<u8>, old: Layout, new: Layout) -> bool {
        // SAFETY: the header is of that kind too, and the contract is the same.
        unsafe { AnyKind::resize_fast(header, chunk, old, new) }
    }

    unsafe fn reset(header: &Header) {
        // SAFETY: the header has its table, and the contract is the same.
        unsafe { (header.ops().reset)(header) }
    }

    unsafe fn tidy(header: &Header) {
        // SAFETY: the header has its table.
        unsafe { (header.ops().tidy)(header, Private) }
    }

    unsafe fn trim(header: &Header, out: &mut Outgoing) {
        super::trim(header, out);
    }
}
