//! The real source of a shared tree, with its type erased.

use crate::base::error::Result;
use crate::source::contract::{BlockSource, Bounds, Hints};
use core::{alloc::Layout, ptr, ptr::NonNull};

pub type Source = &'static (dyn BlockSource + Sync);

pub const fn erase<S: Sync>(source: &'static S) -> Source
where
    &'static S: BlockSource,
{
    // SAFETY: a `ByRef` is a transparent wrapper, and this one is borrowed for `'static`.
    unsafe { &*ptr::from_ref(source).cast::<ByRef<S>>() }
}

/// Lets an `S` be a `dyn BlockSource`, although only a `&'static S` is a source.
///
/// Invariant: it is only ever borrowed for `'static`.
#[repr(transparent)]
struct ByRef<S>(S);

impl<S> ByRef<S> {
    #[inline(always)]
    fn get(&self) -> &'static S {
        // SAFETY: the value is borrowed for `'static`.
        unsafe { NonNull::from(&self.0).as_ref() }
    }
}

// SAFETY: each call goes to a copy of one reference, and a source's blocks survive its move.
unsafe impl<S: 'static> BlockSource for ByRef<S>
where
    &'static S: BlockSource,
{
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>> {
        self.get().acquire(layout)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is that source's, and the arguments are unchanged.
        unsafe { self.get().release(block, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: as above.
        unsafe { self.get().resize_within(block, old, bounds) }
    }

    unsafe fn join_blocks(
        &self,
        lower: NonNull<[u8]>,
        upper: NonNull<[u8]>,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: as above.
        unsafe { self.get().join_blocks(lower, upper) }
    }

    fn hints(&self) -> Hints {
        self.get().hints()
    }
}
