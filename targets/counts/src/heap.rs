//! One interface to the allocators under test.

use crate::store::Memory;
use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use memcx::{Context, SharedContext, lock::Lock};

pub type Ptr = NonNull<u8>;

/// `owner` picks one of several contexts. A general heap ignores it.
pub trait Heap {
    /// # Safety
    /// The size is not zero.
    unsafe fn allocate(&mut self, owner: usize, layout: Layout) -> Option<Ptr>;

    /// # Safety
    /// `chunk` is live in this heap, with this owner and layout. It is not used again.
    unsafe fn free(&mut self, owner: usize, chunk: Ptr, layout: Layout);
}

pub trait Resize: Heap {
    /// # Safety
    /// As for `free`, but the chunk stays live after `None`. `new` has the same alignment, and a
    /// size that is not zero.
    unsafe fn resize(&mut self, owner: usize, chunk: Ptr, old: Layout, new: Layout) -> Option<Ptr>;
}

macro_rules! contexts {
    ([$($generics:tt)*] $context:ty) => {
        impl<const N: usize, $($generics)*> Heap for [&$context; N] {
            #[inline(always)]
            unsafe fn allocate(&mut self, owner: usize, layout: Layout) -> Option<Ptr> {
                self[owner % N].alloc_layout(layout).ok()
            }

            #[inline(always)]
            unsafe fn free(&mut self, owner: usize, chunk: Ptr, layout: Layout) {
                // SAFETY: the owner's context has this live chunk.
                unsafe { self[owner % N].free(chunk, layout) }
            }
        }

        impl<const N: usize, $($generics)*> Resize for [&$context; N] {
            unsafe fn resize(&mut self, owner: usize, chunk: Ptr, old: Layout, new: Layout) -> Option<Ptr> {
                // SAFETY: the owner's context has this live chunk.
                unsafe { self[owner % N].realloc(chunk, old, new) }.ok()
            }
        }
    };
}

contexts!([] Context);
contexts!([L: Lock] SharedContext<L>);

/// A general heap to compare with. It takes no lock.
pub trait Peer: Heap {
    const NAME: &str;

    fn on(memory: &'static mut Memory) -> Self;
}

pub type Talc = talc::TalcCell<talc::source::Manual>;

impl Peer for Talc {
    const NAME: &str = "talc";

    fn on(memory: &'static mut Memory) -> Self {
        let heap = Talc::new(talc::source::Manual);
        // SAFETY: the memory is the heap's for ever.
        unsafe { heap.claim(memory.as_mut_ptr().cast(), memory.len()) }.expect("talc's memory");
        heap
    }
}

impl Heap for Talc {
    #[inline(always)]
    unsafe fn allocate(&mut self, _: usize, layout: Layout) -> Option<Ptr> {
        // SAFETY: the size is not zero.
        NonNull::new(unsafe { self.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn free(&mut self, _: usize, chunk: Ptr, layout: Layout) {
        // SAFETY: the chunk is live with this layout.
        unsafe { self.dealloc(chunk.as_ptr(), layout) }
    }
}

impl Resize for Talc {
    unsafe fn resize(&mut self, _: usize, chunk: Ptr, old: Layout, new: Layout) -> Option<Ptr> {
        // SAFETY: the chunk is live with the layout `old`, and the new size makes a layout too.
        NonNull::new(unsafe { self.realloc(chunk.as_ptr(), old, new.size()) })
    }
}

/// These parameters cover 1 MiB.
pub type Rlsf = rlsf::Tlsf<'static, u16, u16, 16, 16>;

impl Peer for Rlsf {
    const NAME: &str = "rlsf";

    fn on(memory: &'static mut Memory) -> Self {
        let mut heap = Rlsf::new();
        heap.insert_free_block(memory);
        heap
    }
}

impl Heap for Rlsf {
    #[inline(always)]
    unsafe fn allocate(&mut self, _: usize, layout: Layout) -> Option<Ptr> {
        Rlsf::allocate(self, layout)
    }

    #[inline(always)]
    unsafe fn free(&mut self, _: usize, chunk: Ptr, layout: Layout) {
        // SAFETY: the chunk is live with this alignment.
        unsafe { self.deallocate(chunk, layout.align()) }
    }
}

impl Resize for Rlsf {
    unsafe fn resize(&mut self, _: usize, chunk: Ptr, _: Layout, new: Layout) -> Option<Ptr> {
        // SAFETY: the chunk is live, and keeps its alignment.
        unsafe { self.reallocate(chunk, new) }
    }
}

pub type LinkedList = linked_list_allocator::Heap;

impl Peer for LinkedList {
    const NAME: &str = "linked_list_allocator";

    fn on(memory: &'static mut Memory) -> Self {
        LinkedList::from_slice(memory)
    }
}

impl Heap for LinkedList {
    #[inline(always)]
    unsafe fn allocate(&mut self, _: usize, layout: Layout) -> Option<Ptr> {
        self.allocate_first_fit(layout).ok()
    }

    #[inline(always)]
    unsafe fn free(&mut self, _: usize, chunk: Ptr, layout: Layout) {
        // SAFETY: the chunk is live with this layout.
        unsafe { self.deallocate(chunk, layout) }
    }
}
