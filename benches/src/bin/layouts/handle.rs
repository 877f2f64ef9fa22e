//! What the work needs from a context, so that one loop serves every layout.

use memcx::{AllocSet, BlockSource, Child, Config, Context, Root, source::Malloc};
use memcx_benches::{bytes, forever};
use std::{hint::black_box, ptr::NonNull};

/// The sizes of a context's first block, and of its largest.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub first: usize,
    pub max: usize,
}

impl Blocks {
    /// What memcx chooses on `Malloc`.
    pub const DEFAULT: Self = Self { first: 8192, max: 1 << 20 };
}

/// Owns an AllocSet, and deletes it when dropped. Running out of memory panics.
pub trait Handle {
    /// The size of the context's header.
    fn header_size() -> usize;

    /// Calls `work` with an empty context of the default sizes, in a new tree on `source`.
    fn with_top(source: impl BlockSource, work: &dyn Fn(&Self));

    /// # Safety
    /// The child is dropped before `self` is reset or dropped.
    unsafe fn child(&self, blocks: Blocks) -> Self;

    /// `size` is not zero.
    fn alloc(&self, size: u32) -> NonNull<u8>;

    /// # Safety
    /// The chunk is live in this context with this size, and is not used again.
    unsafe fn free(&self, chunk: NonNull<u8>, size: u32);

    fn reset(&mut self);

    /// Keeps the optimiser from assuming anything about the header.
    fn escape(&self);
}

#[inline(always)]
fn config(Blocks { first, max }: Blocks) -> Config<AllocSet> {
    Config::alloc_set("layouts").keeper(first).blocks(first, max)
}

impl Handle for Child<'static> {
    fn header_size() -> usize {
        let root = Root::new(Malloc, "root").unwrap();
        let stats = root.child_with(config(Blocks::DEFAULT)).unwrap().stats();
        stats.held - stats.free
    }

    fn with_top(source: impl BlockSource, work: &dyn Fn(&Self)) {
        let root = Root::new(source, "root").unwrap();
        // SAFETY: the child is dropped before `root`.
        let top = unsafe { forever(&root) }.child_with(config(Blocks::DEFAULT)).unwrap();
        work(&top);
    }

    #[inline(always)]
    unsafe fn child(&self, blocks: Blocks) -> Self {
        // SAFETY: the caller's promise.
        unsafe { forever(self) }.child_with(config(blocks)).unwrap()
    }

    #[inline(always)]
    fn alloc(&self, size: u32) -> NonNull<u8> {
        self.alloc_layout(bytes(size)).unwrap()
    }

    #[inline(always)]
    unsafe fn free(&self, chunk: NonNull<u8>, size: u32) {
        // SAFETY: the caller's promise.
        unsafe { Context::free(self, chunk, bytes(size)) }
    }

    #[inline(always)]
    fn reset(&mut self) {
        Child::reset(self);
    }

    #[inline(always)]
    fn escape(&self) {
        black_box(&**self);
    }
}
