//! talc as the global allocator, behind the critical section that memcx takes by default.

use core::alloc::{GlobalAlloc, Layout};
use core::{cell::UnsafeCell, mem::MaybeUninit, ptr, ptr::NonNull};

type Talc = talc::base::Talc<talc::source::Manual, talc::DefaultBinning>;

/// Invariant: the heap is touched only in a critical section, and has no other user of `memory`.
pub struct LockedTalc {
    heap: UnsafeCell<Talc>,
    memory: UnsafeCell<MaybeUninit<[u64; 8 * 1024]>>,
}

// SAFETY: the critical section gives the heap to one caller at a time.
unsafe impl Sync for LockedTalc {}

impl LockedTalc {
    pub const fn new() -> Self {
        let heap = UnsafeCell::new(Talc::new(talc::source::Manual));
        Self { heap, memory: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// # Safety
    /// This is the first call of it.
    pub unsafe fn claim(&'static self) {
        let (start, len) = (self.memory.get().cast(), size_of_val(&self.memory));
        // SAFETY: the memory lasts for ever, and has not been claimed.
        self.with(|heap| unsafe { heap.claim(start, len) }).expect("talc's memory");
    }

    #[inline(always)]
    fn with<T>(&self, work: impl FnOnce(&mut Talc) -> T) -> T {
        // SAFETY: the critical section is held, and no `work` comes back here.
        critical_section::with(|_| work(unsafe { &mut *self.heap.get() }))
    }
}

// SAFETY: each call is talc's.
unsafe impl GlobalAlloc for LockedTalc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `alloc` is never given a size of zero.
        self.with(|heap| unsafe { heap.allocate(layout) }).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    unsafe fn dealloc(&self, chunk: *mut u8, layout: Layout) {
        // SAFETY: `dealloc` is given a live chunk of this heap, with its layout.
        self.with(|heap| unsafe { heap.deallocate(chunk, layout) })
    }
}
