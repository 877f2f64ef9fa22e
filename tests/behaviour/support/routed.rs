//! Memory from a `GlobalAlloc`, by direct calls.

use super::layout;
use std::alloc::{GlobalAlloc, Layout};
use std::{ptr::NonNull, slice};

const BYTE: u8 = 0xA7;

/// Dropping it checks its contents, and frees it.
///
/// Invariant: `ptr` is a live allocation of `heap` with this layout, and is full of `BYTE`.
pub struct Routed<'a, A: GlobalAlloc> {
    heap: &'a A,
    ptr: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its memory, which a `Sync` allocator takes back on any thread.
unsafe impl<A: GlobalAlloc + Sync> Send for Routed<'_, A> {}

impl<'a, A: GlobalAlloc> Routed<'a, A> {
    pub fn new(heap: &'a A, size: usize, align: usize) -> Self {
        assert_ne!(size, 0);
        let layout = layout(size, align);
        // SAFETY: the size is not zero.
        let ptr = NonNull::new(unsafe { heap.alloc(layout) }).unwrap();
        let this = Self { heap, ptr, layout };
        this.refill(0);
        this
    }

    pub fn resize(&mut self, size: usize) {
        assert_ne!(size, 0);
        let (old, new) = (self.layout, layout(size, self.layout.align()));
        // SAFETY: the allocation is live with the layout `old`, and `size` is not zero.
        self.ptr =
            NonNull::new(unsafe { self.heap.realloc(self.ptr.as_ptr(), old, size) }).unwrap();
        self.layout = new;
        self.refill(size.min(old.size()));
    }

    /// Checks the alignment and the first `kept` bytes, and writes them all.
    fn refill(&self, kept: usize) {
        assert_eq!(self.ptr.addr().get() % self.layout.align(), 0);
        // SAFETY: the allocation is live, and its first `kept` bytes were written.
        unsafe {
            assert!(slice::from_raw_parts(self.ptr.as_ptr(), kept) == vec![BYTE; kept]);
            self.ptr.write_bytes(BYTE, self.layout.size());
        }
    }
}

impl<A: GlobalAlloc> Drop for Routed<'_, A> {
    fn drop(&mut self) {
        self.refill(self.layout.size());
        // SAFETY: the allocation is live with this layout, and its only owner is going.
        unsafe { self.heap.dealloc(self.ptr.as_ptr(), self.layout) };
    }
}
