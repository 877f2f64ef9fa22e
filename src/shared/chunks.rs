//! Allocating, freeing and resizing in a shared context.

use super::context::SharedContext;
use crate::base::arith::dangling;
use crate::base::error::{AllocError, Result};
use crate::collections::{Chunks, Pool};
use crate::lock::Lock;
use crate::raw::blocks::Refusal;
use crate::raw::mode::AllocMode;
use core::alloc::{GlobalAlloc, Layout};
use core::{ptr, ptr::NonNull};

impl<L: Lock> SharedContext<L> {
    /// Allocates uninitialised memory, which lasts until it is freed or the context is dropped.
    /// Size zero takes no memory, and always succeeds.
    ///
    /// # Errors
    /// As for [`Context::alloc_layout`](crate::Context::alloc_layout) and [`init`](Self::init).
    #[inline]
    pub fn alloc_layout(&self, layout: Layout) -> core::result::Result<NonNull<u8>, AllocError> {
        self.alloc_on(layout, AllocMode::empty())
    }

    /// Frees one chunk, on any thread.
    ///
    /// # Safety
    /// As for [`Context::free`](crate::Context::free).
    #[inline]
    pub unsafe fn free(&self, ptr: NonNull<u8>, layout: Layout) {
        if let Some(header) = self.header().filter(|_| layout.size() != 0) {
            // SAFETY: the table and the header are the context's own, and the chunk is given up.
            unsafe { (self.calls().free)(header, self.erase(), ptr, layout) }
        }
    }

    /// Gives a chunk a new size or alignment, and keeps as many of its bytes as both sizes hold.
    ///
    /// # Errors
    /// As for [`Context::realloc`](crate::Context::realloc).
    ///
    /// # Safety
    /// As for `Context::realloc`.
    #[inline]
    pub unsafe fn realloc(
        &self,
        ptr: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> core::result::Result<NonNull<u8>, AllocError> {
        // SAFETY: the contract is the same.
        unsafe { self.realloc_on(ptr, old, new, AllocMode::empty()) }
    }

    /// Counts a request that failed before it was made.
    pub(crate) fn count_failure(&self, refusal: Refusal) {
        if let Some(header) = self.header() {
            self.with_lock(|| header.blocks().refuse(refusal, 0));
        }
    }

    /// Allocates a chunk that `alloc_at_once` did not. This is what may ask the source for a block.
    #[cold]
    #[inline(never)]
    pub(crate) fn alloc_slow(&self, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>> {
        let is_new = self.header().is_none();
        let header = self.header_for(layout.size())?;
        if is_new && let Some(chunk) = self.alloc_at_once(layout) {
            return Ok(chunk);
        }
        // SAFETY: the table and the header are the context's own, and the layout has a size.
        unsafe { (self.calls().grow)(header, self.erase(), layout, mode) }
    }
}

impl<L: Lock> Pool for SharedContext<L> {}

// SAFETY: each method is the context's, under the lock. Only dropping this handle deletes it.
unsafe impl<L: Lock> Chunks for SharedContext<L> {
    #[inline]
    fn alloc_at_once(&self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return Some(dangling(layout.align()));
        }
        // SAFETY: the table and the header are the context's own.
        unsafe { (self.calls().take)(self.header()?, self.erase(), layout) }
    }

    #[inline]
    fn alloc_on(&self, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>> {
        self.alloc_at_once(layout).map_or_else(|| self.alloc_slow(layout, mode), Ok)
    }

    #[inline(always)]
    unsafe fn free(&self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { SharedContext::free(self, chunk, layout) }
    }

    #[inline]
    unsafe fn realloc_on(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
        mode: AllocMode,
    ) -> Result<NonNull<u8>> {
        match self.header() {
            // SAFETY: the table and the header are the context's own, and the contract is the same.
            Some(header) if old.size() != 0 => unsafe {
                (self.calls().realloc)(header, self.erase(), chunk, old, new, mode)
            },
            _ => self.alloc_on(new, mode),
        }
    }
}

/// It can be the `#[global_allocator]`, or the heap of a [`Router`](crate::router::Router), as long
/// as its source is not that same allocator.
// No method is inlined, for the reason given on the router's: each touches bytes beside the chunk.
//
// SAFETY: chunks have their layouts, and last until they are freed. Neither the lock nor the source
// unwinds.
unsafe impl<L: Lock> GlobalAlloc for SharedContext<L> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.alloc_layout(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline(never)]
    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: `ptr` is a live chunk of this context, with this layout.
        unsafe { self.free(NonNull::new_unchecked(ptr), layout) }
    }

    #[inline(never)]
    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `dealloc`, and `size` makes a layout with this alignment.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, layout.align());
            SharedContext::realloc(self, NonNull::new_unchecked(ptr), layout, new)
        }
        .map_or(ptr::null_mut(), NonNull::as_ptr)
    }
}
