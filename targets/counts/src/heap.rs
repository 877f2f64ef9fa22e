//! One interface to the allocators under test. Only a shared context takes a lock.

use core::{alloc::Layout, mem::MaybeUninit, ptr::NonNull};
use memcx::{Context, Kind, SharedContext, lock::Lock};

pub type Memory = [MaybeUninit<u8>];

pub trait Heap {
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>>;

    /// # Safety
    /// `chunk` is live, and came from `allocate` with this layout.
    unsafe fn free(&mut self, chunk: NonNull<u8>, layout: Layout);

    /// Sets or clears `NO_GROW`, which only a context has.
    fn freeze(&mut self, _frozen: bool) {}
}

/// A general heap to compare with.
pub trait Peer: Heap {
    const NAME: &str;

    /// # Safety
    /// Nothing else uses `memory` while the heap does.
    unsafe fn new(memory: &mut Memory) -> Self;
}

impl<K: Kind> Heap for &Context<K> {
    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.alloc_layout(layout).ok()
    }

    #[inline(always)]
    unsafe fn free(&mut self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { Context::free(self, chunk, layout) }
    }

    fn freeze(&mut self, frozen: bool) {
        self.set_flags(if frozen { memcx::Flags::NO_GROW } else { memcx::Flags::empty() });
    }
}

impl<L: Lock> Heap for &SharedContext<L> {
    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.alloc_layout(layout).ok()
    }

    #[inline(always)]
    unsafe fn free(&mut self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the chunk is this context's, with this layout.
        unsafe { SharedContext::free(self, chunk, layout) }
    }
}

pub type Talc = talc::base::Talc<talc::source::Manual, talc::DefaultBinning>;

impl Peer for Talc {
    const NAME: &str = "talc";

    unsafe fn new(memory: &mut Memory) -> Self {
        let mut heap = Talc::new(talc::source::Manual);
        // SAFETY: the caller's promise.
        unsafe { heap.claim(memory.as_mut_ptr().cast(), memory.len()) }.expect("talc's memory");
        heap
    }
}

impl Heap for Talc {
    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: no workload asks for zero bytes.
        unsafe { Talc::allocate(self, layout) }
    }

    #[inline(always)]
    unsafe fn free(&mut self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.deallocate(chunk.as_ptr(), layout) }
    }
}

/// The parameters of rlsf's own example, which cover 64 KiB.
pub type Rlsf = rlsf::Tlsf<'static, u16, u16, 12, 16>;

impl Peer for Rlsf {
    const NAME: &str = "rlsf";

    unsafe fn new(memory: &mut Memory) -> Self {
        let mut heap = Rlsf::new();
        let block = NonNull::slice_from_raw_parts(NonNull::from(&mut *memory).cast(), memory.len());
        // SAFETY: the caller's promise.
        unsafe { heap.insert_free_block_ptr(block) }.expect("rlsf's memory");
        heap
    }
}

impl Heap for Rlsf {
    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        Rlsf::allocate(self, layout)
    }

    #[inline(always)]
    unsafe fn free(&mut self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.deallocate(chunk, layout.align()) }
    }
}

pub type LinkedList = linked_list_allocator::Heap;

impl Peer for LinkedList {
    const NAME: &str = "linked_list_allocator";

    unsafe fn new(memory: &mut Memory) -> Self {
        // SAFETY: the caller's promise.
        unsafe { LinkedList::new(memory.as_mut_ptr().cast(), memory.len()) }
    }
}

impl Heap for LinkedList {
    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.allocate_first_fit(layout).ok()
    }

    #[inline(always)]
    unsafe fn free(&mut self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.deallocate(chunk, layout) }
    }
}
