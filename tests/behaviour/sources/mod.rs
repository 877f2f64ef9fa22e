//! The sources: the contract that they share, and each one's own rules.

mod arena;
mod buffer;
mod contract;
mod fallback;
mod heap;
mod locks;
mod pages;
mod quota;
mod recycle;
mod threads;

use crate::support::layout;
use memcx::{AllocError, BlockSource};
use std::{alloc::Layout, ptr::NonNull, slice};

/// A block that is filled with one byte. Dropping it checks the bytes and releases it.
///
/// Invariant: a live block of `source`, with the layout to release it with.
struct Block<'source> {
    source: &'source dyn BlockSource,
    ptr: NonNull<u8>,
    layout: Layout,
    byte: u8,
}

impl<'source> Block<'source> {
    fn new(
        source: &'source dyn BlockSource,
        size: usize,
        align: usize,
    ) -> Result<Self, AllocError> {
        thread_local!(static BYTES: std::cell::RefCell<fastrand::Rng> = fastrand::Rng::with_seed(6).into());
        Self::marked(source, size, align, BYTES.with_borrow_mut(|rng| rng.u8(1..)))
    }

    fn marked(
        source: &'source dyn BlockSource,
        size: usize,
        align: usize,
        byte: u8,
    ) -> Result<Self, AllocError> {
        let granted = source.acquire(layout(size, align))?;
        assert!(granted.len() >= size && granted.addr().get() % align == 0, "({size}, {align})");
        // SAFETY: the block is new.
        unsafe { granted.cast::<u8>().write_bytes(byte, granted.len()) };
        Ok(Self { source, ptr: granted.cast(), layout: layout(granted.len(), align), byte })
    }

    fn addr(&self) -> usize {
        self.ptr.addr().get()
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        // SAFETY: the invariant, and `marked` wrote every byte.
        let bytes = unsafe { slice::from_raw_parts(self.ptr.as_ptr(), self.layout.size()) };
        let whole = bytes == vec![self.byte; bytes.len()];
        assert!(whole || std::thread::panicking(), "{:?} lost its contents", self.layout);
        // SAFETY: the invariant.
        unsafe { self.source.release(self.ptr, self.layout) };
    }
}

/// Takes blocks of one size until the source refuses.
fn drain(source: &dyn BlockSource, size: usize) -> Vec<Block<'_>> {
    std::iter::from_fn(|| Block::new(source, size, 8).ok()).collect()
}

/// Takes and releases blocks at random, often up to a refusal, and releases them all.
/// `watch` is given the bytes that are out after each step.
fn churn(source: &dyn BlockSource, most: usize, mut watch: impl FnMut(usize)) {
    let (mut live, mut rng) = (Vec::<Block<'_>>::new(), fastrand::Rng::with_seed(31));
    for _ in 0..crate::support::many(2000) {
        if rng.usize(..5) < 3 {
            live.extend(Block::new(source, rng.usize(..=most), 1 << rng.usize(..14)));
        } else if !live.is_empty() {
            live.swap_remove(rng.usize(..live.len()));
        }
        watch(live.iter().map(|block| block.layout.size()).sum());
    }
}
