//! Raw chunks that check their own alignment and contents.

use super::layout;
use memcx::{AllocError, AllocFlags, AnyKind, Context, Kind};
use std::{alloc::Layout, cell::Cell, ptr::NonNull, slice};

const PERIOD: usize = 1021;

/// Each chunk repeats its own window of this. No byte is zero, so a wipe shows.
static NOISE: [u8; 2 * PERIOD] = {
    let (mut noise, mut at, mut state) = ([0; 2 * PERIOD], 0, 1_u32);
    while at < noise.len() {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        noise[at] = (state >> 24) as u8 | 1;
        at += 1;
    }
    noise
};

thread_local!(static NEXT_WINDOW: Cell<usize> = const { Cell::new(0) });

/// Dropping it checks the contents, and leaves the chunk to the next reset.
///
/// Invariant: `ptr` is a live chunk of `cx` with this layout, and is filled from `window`.
pub struct Chunk<'cx, K: Kind = AnyKind> {
    cx: &'cx Context<K>,
    ptr: NonNull<u8>,
    layout: Layout,
    window: &'static [u8],
}

impl<'cx, K: Kind> Chunk<'cx, K> {
    #[track_caller]
    pub fn new(cx: &'cx Context<K>, size: usize, align: usize) -> Self {
        Self::with(cx, layout(size, align), AllocFlags::empty()).unwrap()
    }

    pub fn with(
        cx: &'cx Context<K>,
        layout: Layout,
        flags: AllocFlags,
    ) -> Result<Self, AllocError> {
        let ptr = if flags.is_empty() {
            cx.alloc_layout(layout)?
        } else {
            cx.alloc_layout_with(layout, flags)?
        };
        let start = NEXT_WINDOW.replace((NEXT_WINDOW.get() + 1) % PERIOD);
        let mut chunk = Self { cx, ptr, layout, window: &NOISE[start..][..PERIOD] };
        if flags.contains(AllocFlags::ZERO) {
            assert!(chunk.bytes(layout.size()).iter().all(|&byte| byte == 0), "{layout:?}");
        }
        chunk.stamp();
        Ok(chunk)
    }

    pub fn addr(&self) -> usize {
        self.ptr.addr().get()
    }

    fn bytes(&self, len: usize) -> &[u8] {
        // SAFETY: the invariant. Each caller asks only for bytes that have been written.
        unsafe { slice::from_raw_parts(self.ptr.as_ptr(), len) }
    }

    fn stamp(&mut self) {
        assert_eq!(self.addr() % self.layout.align(), 0, "{:?} is misaligned", self.layout);
        for at in (0..self.layout.size()).step_by(PERIOD) {
            let len = PERIOD.min(self.layout.size() - at);
            // SAFETY: the range is within the chunk, and no longer than the window.
            unsafe { self.ptr.as_ptr().add(at).copy_from(self.window.as_ptr(), len) };
        }
    }

    fn verify(&self, len: usize) {
        let whole = self.bytes(len).chunks(PERIOD).all(|part| *part == self.window[..part.len()]);
        assert!(whole, "{:?} at {:p} lost its contents", self.layout, self.ptr);
    }

    pub fn resize(&mut self, size: usize, align: usize) -> Result<(), AllocError> {
        let (old, new) = (self.layout, layout(size, align));
        self.verify(old.size());
        // SAFETY: the invariant, which the next lines restore.
        self.ptr = unsafe { self.cx.realloc(self.ptr, old, new) }?;
        self.layout = new;
        self.verify(size.min(old.size()));
        self.stamp();
        Ok(())
    }

    pub fn free(self) {
        let (cx, ptr, layout) = (self.cx, self.ptr, self.layout);
        drop(self);
        // SAFETY: the invariant, and the only owner is gone.
        unsafe { cx.free(ptr, layout) };
    }
}

impl<K: Kind> Drop for Chunk<'_, K> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.verify(self.layout.size());
        }
    }
}

pub fn chunks(cx: &Context, count: usize, size: usize) -> Vec<Chunk<'_>> {
    (0..count).map(|_| Chunk::new(cx, size, 8)).collect()
}

/// Allocates chunks of one size until the context refuses.
pub fn fill(cx: &Context, size: usize) -> (Vec<Chunk<'_>>, AllocError) {
    let mut chunks = Vec::new();
    while chunks.len() < 1 << 20 {
        match Chunk::with(cx, layout(size, 8), AllocFlags::empty()) {
            Ok(chunk) => chunks.push(chunk),
            Err(error) => return (chunks, error),
        }
    }
    panic!("{cx:?} never refused");
}
