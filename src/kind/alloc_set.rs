//! AllocSet, for chunks of any size that are freed in any order.
//!
//! It merges where memory is bounded. Where memory is ample, merging would take about a third more
//! instructions for the same peak, so it keeps a freed chunk for the next of its size.

#[cfg(target_pointer_width = "64")]
use super::classes::{Classes, fast_path};
use super::dispatch::Dispatch;
use super::merging::Merging;
#[cfg(target_pointer_width = "64")]
use crate::raw::header::Header;
#[cfg(target_pointer_width = "64")]
use core::{alloc::Layout, ptr::NonNull};

/// The general kind: chunks of any size, freed in any order.
///
/// Where memory is bounded, as it is on a device or under a limit, free neighbours merge and empty
/// blocks go back to the source, so what is freed serves any size and any context. Elsewhere a freed
/// chunk waits for the next request of its size class, which is faster. The manual's page on budgets
/// says which is which, and what a chunk costs.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AllocSet;

#[cfg(not(target_pointer_width = "64"))]
impl Dispatch for AllocSet {
    const NAME: &'static str = "AllocSet";

    type Bounded = Merging;
    type Ample = Merging;
    type Shared = Merging;
}

/// Only the classes' fast paths are inlined. They find nothing in a context that merges.
#[cfg(target_pointer_width = "64")]
impl Dispatch for AllocSet {
    const NAME: &'static str = "AllocSet";

    type Bounded = Merging;
    type Ample = Classes;
    type Shared = Merging;

    #[inline(always)]
    unsafe fn alloc_fast(header: &Header, layout: Layout) -> Option<NonNull<u8>> {
        fast_path::alloc(header, layout, false)
    }

    #[inline(always)]
    unsafe fn free_fast(header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the fast path has this method's contract.
        unsafe { fast_path::free(header, chunk, layout) }
    }

    #[inline(always)]
    unsafe fn resize_fast(header: &Header, chunk: NonNull<u8>, old: Layout, new: Layout) -> bool {
        // SAFETY: the fast path has this method's contract.
        unsafe { fast_path::resize(header, chunk, old, new) }
    }
}
