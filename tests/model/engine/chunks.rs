//! A live chunk, and the bytes that it must hold.

use std::alloc::Layout;
use std::ptr::NonNull;

/// A prime, so that bytes copied from the wrong offset differ.
const PERIOD: usize = 1021;

static NOISE: [u8; PERIOD + 256] = {
    let (mut noise, mut state, mut at) = ([0; PERIOD + 256], 1_u32, 0);
    while at < noise.len() {
        state = state.wrapping_mul(747_796_405).wrapping_add(1);
        noise[at] = (state >> 24) as u8;
        at += 1;
    }
    noise
};

/// Invariant: `start` is a live chunk with this layout, filled from `NOISE` at `stamp`.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub start: NonNull<u8>,
    pub layout: Layout,
    stamp: u8,
}

impl Chunk {
    /// # Safety
    /// `start` is a live chunk with this layout, and stays so while the result is used.
    pub unsafe fn fill(start: NonNull<u8>, layout: Layout, stamp: u8) -> Self {
        for at in (0..layout.size()).step_by(PERIOD) {
            let noise = NonNull::from(&NOISE[stamp.into()..]).cast();
            // SAFETY: the range is within the chunk, and `NOISE` has a period after any stamp.
            unsafe { start.add(at).copy_from(noise, PERIOD.min(layout.size() - at)) };
        }
        Self { start, layout, stamp }
    }

    pub fn addr(&self) -> usize {
        self.start.addr().get()
    }

    /// Whether `bytes` are the first of those that the chunk was filled with.
    pub fn began_with(&self, bytes: &[u8]) -> bool {
        bytes.chunks(PERIOD).all(|piece| piece == &NOISE[self.stamp.into()..][..piece.len()])
    }

    pub fn assert_intact(&self) {
        // SAFETY: the invariant.
        let bytes =
            unsafe { NonNull::slice_from_raw_parts(self.start, self.layout.size()).as_ref() };
        assert!(self.began_with(bytes), "{self:?} was overwritten");
    }
}
