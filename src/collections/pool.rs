//! What a collection needs from the context that it is in.

use crate::base::error::Result;
use crate::context::Context;
use crate::kind::Kind;
use crate::raw::mode::AllocMode;
use core::{alloc::Layout, ptr::NonNull};

/// Where a collection can live: a [`Context`] or a [`SharedContext`](crate::SharedContext). The
/// trait is sealed.
#[expect(private_bounds, reason = "seals the trait, and keeps the supertrait's methods private")]
pub trait Pool: Chunks {}

impl Pool for Context {}

/// # Safety
/// Each method does what `Context`'s of that name does. A chunk lasts until it is freed, or for as
/// long as the pool is borrowed. If the pool is `Sync`, any thread may use and free it.
pub(crate) unsafe trait Chunks {
    /// Allocates only if that is quick. It counts no refusal.
    fn alloc_at_once(&self, layout: Layout) -> Option<NonNull<u8>>;

    fn alloc_on(&self, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>>;

    /// # Safety
    /// As for `Context::free`.
    unsafe fn free(&self, chunk: NonNull<u8>, layout: Layout);

    /// # Safety
    /// As for `Context::realloc`.
    unsafe fn realloc_on(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
        mode: AllocMode,
    ) -> Result<NonNull<u8>>;

    /// Follows a call that has grown a list, failed, and given the growth up again.
    fn tidy(&self) {}
}

// SAFETY: these are the context's own methods. A reset needs the handle that a `&Context` borrows,
// and a context is not `Sync`.
unsafe impl<K: Kind> Chunks for Context<K> {
    #[inline(always)]
    fn alloc_at_once(&self, layout: Layout) -> Option<NonNull<u8>> {
        Context::alloc_at_once(self, layout)
    }

    #[inline(always)]
    fn alloc_on(&self, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>> {
        Context::alloc_on(self, layout, mode)
    }

    #[inline(always)]
    unsafe fn free(&self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { Context::free(self, chunk, layout) }
    }

    #[inline(always)]
    unsafe fn realloc_on(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
        mode: AllocMode,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the contract is the same.
        unsafe { Context::realloc_on(self, chunk, old, new, mode) }
    }

    #[inline(always)]
    fn tidy(&self) {
        // SAFETY: the header is of this kind.
        unsafe { K::tidy(self.header()) }
    }
}
