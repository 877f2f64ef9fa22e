//! The sources: the contract that they share, and each one's own rules.

mod arena;
mod banks;
mod buffer;
mod contract;
mod fallback;
mod heap;
mod locks;
mod malloc;
mod pages;
mod quota;
mod recycle;
mod resizing;
mod threads;

use crate::support::layout;
use memcx::{AllocError, BlockSource, source::Bounds};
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

    fn size(&self) -> usize {
        self.layout.size()
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the invariant, and every byte has been written.
        unsafe { slice::from_raw_parts_mut(self.ptr.as_ptr(), self.size()) }
    }

    fn assert_whole(&mut self) {
        let expected = vec![self.byte; self.size()];
        let whole = *self.bytes() == expected;
        assert!(whole || std::thread::panicking(), "{:?} lost its contents", self.layout);
    }

    /// Says whether the source resized the block, and checks the result against the bounds.
    fn resize(&mut self, bounds: Bounds) -> bool {
        self.assert_whole();
        // One byte repeated would hide a copy that is out by a few pages.
        let (kept, byte) = (self.size().min(bounds.least), self.byte);
        let mut expected = vec![byte; kept];
        (0..kept).step_by(251).for_each(|at| expected[at] = (at / 251) as u8);
        self.bytes()[..kept].copy_from_slice(&expected);
        // SAFETY: the invariant, and tests ask for sizes that make layouts.
        let resized = unsafe { self.source.resize_within(self.ptr, self.layout, bounds) };
        if let Some(block) = resized {
            assert!((bounds.least..=bounds.most).contains(&block.len()), "{bounds:?}");
            assert!(block.cast() == self.ptr || !bounds.in_place, "{bounds:?}");
            assert_eq!(block.addr().get() % self.layout.align(), 0);
            (self.ptr, self.layout) = (block.cast(), layout(block.len(), self.layout.align()));
            // SAFETY: these bytes are within the new block.
            unsafe { self.ptr.add(kept).write_bytes(byte, block.len() - kept) };
        }
        assert!(self.bytes()[..kept] == expected, "{bounds:?} lost the contents");
        self.bytes()[..kept].copy_from_slice(&vec![byte; kept]);
        resized.is_some()
    }

    fn resize_in_place(&mut self, size: usize) -> bool {
        self.resize(Bounds::at_least(size).in_place())
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        self.assert_whole();
        // SAFETY: the invariant.
        unsafe { self.source.release(self.ptr, self.layout) };
    }
}

/// Takes blocks of these sizes, in order.
fn blocks<const N: usize>(source: &dyn BlockSource, sizes: [usize; N]) -> [Block<'_>; N] {
    sizes.map(|size| Block::new(source, size, 8).unwrap())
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
