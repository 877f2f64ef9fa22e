//! Shared contexts whose lock and source keep watch on each other, and chunks in them.

use super::{Spy, layout};
use memcx::lock::{Lock, Spin};
use memcx::source::{Bounds, Request};
use memcx::{AllocError, BlockSource, Hints, SharedContext, SharedRef};
use std::sync::{Mutex, atomic::AtomicPtr};
use std::{alloc::Layout, cell::Cell, process, ptr, ptr::NonNull, slice, thread};

pub type Shared = SharedContext<Watchful>;
pub type Spawned = SharedRef<Watchful>;

thread_local! {
    static IS_LOCKED: Cell<bool> = const { Cell::new(false) };
    static HOLDS: Cell<usize> = const { Cell::new(0) };
    /// Set by a test: this thread gives way to the others each time that it unlocks.
    pub static GIVES_WAY: Cell<bool> = const { Cell::new(false) };
}

/// Aborts if this thread holds a `Watchful` lock. Neither a lock nor a source may unwind.
pub fn assert_unlocked(who: &str) {
    if IS_LOCKED.get() {
        eprintln!("{who} was called under a shared context's lock");
        process::abort();
    }
}

/// How often this thread has taken a `Watchful` lock since this was last asked.
pub fn holds() -> usize {
    HOLDS.take()
}

/// A spinlock that detects nesting.
pub struct Watchful(Spin);

// SAFETY: it forwards to another lock.
unsafe impl Lock for Watchful {
    const INIT: Self = Self(Spin::INIT);

    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        assert_unlocked("a lock");
        HOLDS.set(HOLDS.get() + 1);
        IS_LOCKED.set(true);
        let result = self.0.with(f);
        IS_LOCKED.set(false);
        if GIVES_WAY.get() {
            thread::yield_now();
        }
        result
    }
}

/// A source that must never be called under a `Watchful` lock.
pub struct Outside<S = Spy>(pub S);

// SAFETY: it forwards to another source.
unsafe impl<S: BlockSource> BlockSource for Outside<S> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        assert_unlocked("acquire");
        self.0.acquire(layout)
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        assert_unlocked("acquire_within");
        self.0.acquire_within(request)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        assert_unlocked("release");
        // SAFETY: the block is the inner source's.
        unsafe { self.0.release(block, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        assert_unlocked("resize_within");
        // SAFETY: the block is the inner source's.
        unsafe { self.0.resize_within(block, old, bounds) }
    }

    fn hints(&self) -> Hints {
        assert_unlocked("hints");
        self.0.hints()
    }
}

/// Stands for a `static`. The value stays reachable, so that no tool calls it a leak.
pub fn forever<T>(value: T) -> &'static mut T {
    static KEPT: Mutex<Vec<AtomicPtr<()>>> = Mutex::new(Vec::new());
    let value = Box::leak(Box::new(value));
    KEPT.lock().unwrap().push(AtomicPtr::new(ptr::from_mut(value).cast()));
    value
}

/// The bytes that a context and all below it hold.
pub fn in_subtree(cx: &Shared) -> usize {
    cx.stats().limit.unwrap().held
}

/// A new `Spy` for a shared tree.
pub fn spy() -> &'static Outside {
    forever(Outside(Spy::new()))
}

/// A chunk of a shared context, which is full of one byte. Dropping it checks that, and frees it.
///
/// Invariant: `ptr` is a live chunk of `cx` with this layout.
pub struct Parcel<'cx> {
    cx: &'cx Shared,
    ptr: NonNull<u8>,
    layout: Layout,
    byte: u8,
}

// SAFETY: it owns its chunk, which any thread may free.
unsafe impl Send for Parcel<'_> {}

impl<'cx> Parcel<'cx> {
    pub fn new(cx: &'cx Shared, size: usize, align: usize) -> Result<Self, AllocError> {
        let layout = layout(size, align);
        let ptr = cx.alloc_layout(layout)?;
        let parcel = Self { cx, ptr, layout, byte: (ptr.addr().get() / 8 + size) as u8 | 1 };
        parcel.stamp();
        Ok(parcel)
    }

    fn stamp(&self) {
        assert_eq!(self.ptr.addr().get() % self.layout.align(), 0, "{:?}", self.layout);
        // SAFETY: the chunk is live, and has this size.
        unsafe { self.ptr.write_bytes(self.byte, self.layout.size()) };
    }

    fn verify(&self, len: usize) {
        // SAFETY: the chunk is live, and each caller asks only for bytes that were written.
        let bytes = unsafe { slice::from_raw_parts(self.ptr.as_ptr(), len) };
        assert!(bytes == vec![self.byte; len], "{:?} lost its contents", self.layout);
    }

    pub fn resize(&mut self, size: usize, align: usize) -> Result<(), AllocError> {
        let (old, new) = (self.layout, layout(size, align));
        // SAFETY: the chunk is live with this layout, and is replaced at once.
        self.ptr = unsafe { self.cx.realloc(self.ptr, old, new) }?;
        self.layout = new;
        self.verify(size.min(old.size()));
        self.stamp();
        Ok(())
    }
}

impl Drop for Parcel<'_> {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.verify(self.layout.size());
        }
        // SAFETY: the chunk is live with this layout, and its only owner is going.
        unsafe { self.cx.free(self.ptr, self.layout) };
    }
}

/// Allocates chunks of one size until the context refuses.
pub fn fill_shared(cx: &Shared, size: usize) -> (Vec<Parcel<'_>>, AllocError) {
    let mut parcels = Vec::new();
    loop {
        match Parcel::new(cx, size, 8) {
            Ok(parcel) => parcels.push(parcel),
            Err(error) => return (parcels, error),
        }
    }
}
