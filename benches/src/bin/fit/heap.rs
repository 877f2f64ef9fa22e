//! One interface to memcx and the general heaps.

use memcx::{AnyKind, Child, Context};
use memcx_benches::trace::slot;
use std::alloc::{GlobalAlloc, Layout};
use std::{mem::MaybeUninit, ptr::NonNull};

pub type Ptr = NonNull<u8>;
pub type Talc = talc::TalcCell<talc::source::Manual>;
/// Blocks of up to 1 MiB on 32 bits, with 16 lists for each power of two.
pub type Rlsf<'pool> = rlsf::Tlsf<'pool, u16, u16, 16, 16>;
pub type LinkedList = linked_list_allocator::LockedHeap;

/// `None` is a refusal. A heap that has no contexts ignores `cx`.
///
/// Each method's caller keeps a `Trace`'s invariant: it names only live contexts and chunks, gives
/// each chunk's own layout, asks for no size of zero, and deletes a context after its children.
pub trait Heap {
    unsafe fn alloc(&mut self, cx: u32, layout: Layout) -> Option<Ptr>;
    unsafe fn free(&mut self, cx: u32, chunk: Ptr, layout: Layout);
    unsafe fn realloc(&mut self, cx: u32, chunk: Ptr, old: Layout, new: Layout) -> Option<Ptr>;

    unsafe fn create(&mut self, _cx: u32, _parent: u32) -> Option<()> {
        unreachable!("this heap has no contexts")
    }

    unsafe fn delete(&mut self, _cx: u32) {
        unreachable!("this heap has no contexts")
    }
}

/// Contexts by number, with the root at 0. Those that a failed replay leaves go with the root.
pub struct Tree<'root> {
    /// Invariant: has an entry for each of the trace's contexts. That of a live one points to it.
    contexts: Vec<*const Context>,
    /// Invariant: as long as `contexts`, and initialised for each live context but the root.
    handles: Box<[MaybeUninit<Child<'root, AnyKind>>]>,
}

impl<'root> Tree<'root> {
    pub fn new(root: &'root Context, contexts: usize) -> Self {
        Self { contexts: vec![root; contexts], handles: Box::new_uninit_slice(contexts) }
    }

    /// # Safety
    /// `cx` is live for as long as the result is used.
    #[inline(always)]
    unsafe fn context(&mut self, cx: u32) -> &'root Context {
        // SAFETY: a live context has an entry, which points to it.
        unsafe { &**slot(&mut self.contexts, cx) }
    }
}

impl Heap for Tree<'_> {
    unsafe fn alloc(&mut self, cx: u32, layout: Layout) -> Option<Ptr> {
        // SAFETY: `cx` is live.
        unsafe { self.context(cx) }.alloc_layout(layout).ok()
    }

    unsafe fn free(&mut self, cx: u32, chunk: Ptr, layout: Layout) {
        // SAFETY: the chunk is live in `cx`, with this layout.
        unsafe { self.context(cx).free(chunk, layout) }
    }

    unsafe fn realloc(&mut self, cx: u32, chunk: Ptr, old: Layout, new: Layout) -> Option<Ptr> {
        // SAFETY: the chunk is live in `cx`, with the layout `old`.
        unsafe { self.context(cx).realloc(chunk, old, new) }.ok()
    }

    unsafe fn create(&mut self, cx: u32, parent: u32) -> Option<()> {
        // SAFETY: the parent is live, and is deleted after the child.
        let child = unsafe { self.context(parent) }.child("child").ok()?.into_any();
        self.contexts[cx as usize] = &raw const **self.handles[cx as usize].write(child);
        Some(())
    }

    unsafe fn delete(&mut self, cx: u32) {
        // SAFETY: `cx` is live and is not the root, so `create` wrote its handle.
        unsafe { self.handles[cx as usize].assume_init_drop() }
    }
}

pub struct Global<A>(pub A);

impl<A: GlobalAlloc> Heap for Global<A> {
    unsafe fn alloc(&mut self, _: u32, layout: Layout) -> Option<Ptr> {
        // SAFETY: the size is not zero.
        NonNull::new(unsafe { self.0.alloc(layout) })
    }

    unsafe fn free(&mut self, _: u32, chunk: Ptr, layout: Layout) {
        // SAFETY: the chunk is live, with this layout.
        unsafe { self.0.dealloc(chunk.as_ptr(), layout) }
    }

    unsafe fn realloc(&mut self, _: u32, chunk: Ptr, old: Layout, new: Layout) -> Option<Ptr> {
        // SAFETY: the chunk is live with the layout `old`, and the new size is a layout's, not zero.
        NonNull::new(unsafe { self.0.realloc(chunk.as_ptr(), old, new.size()) })
    }
}

impl Heap for Rlsf<'_> {
    unsafe fn alloc(&mut self, _: u32, layout: Layout) -> Option<Ptr> {
        self.allocate(layout)
    }

    unsafe fn free(&mut self, _: u32, chunk: Ptr, layout: Layout) {
        // SAFETY: the chunk is live, with this alignment.
        unsafe { self.deallocate(chunk, layout.align()) }
    }

    unsafe fn realloc(&mut self, _: u32, chunk: Ptr, _: Layout, new: Layout) -> Option<Ptr> {
        // SAFETY: the chunk is live, and every layout of a replay has the same alignment.
        unsafe { self.reallocate(chunk, new) }
    }
}
