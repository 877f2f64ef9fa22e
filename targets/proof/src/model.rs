//! The chunks that should be live, and what each should hold.

use core::{alloc::Layout, ptr::NonNull, slice};

/// Invariant: a live chunk, whose bytes are all `fill`.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub ptr: NonNull<u8>,
    pub layout: Layout,
    /// The place of its context in the caller's table.
    pub owner: usize,
    pub fill: u8,
}

impl Chunk {
    fn overlaps(&self, other: &Self) -> bool {
        let end = |chunk: &Self| chunk.ptr.addr().get() + chunk.layout.size();
        self.ptr.max(other.ptr).addr().get() < end(self).min(end(other))
    }

    fn verify(&self) {
        // SAFETY: the invariant.
        unsafe { assert_filled(self.ptr, self.layout.size(), self.fill) };
    }
}

/// # Safety
/// `ptr` has `len` initialised bytes.
pub unsafe fn assert_filled(ptr: NonNull<u8>, len: usize, fill: u8) {
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice::from_raw_parts(ptr.as_ptr(), len) };
    assert!(bytes.iter().all(|&byte| byte == fill), "the chunk at {ptr:p} is not all {fill}");
}

#[derive(Default)]
pub struct Model {
    chunks: heapless::Vec<Chunk, 200>,
    next_fill: u8,
}

impl Model {
    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    pub fn is_full(&self) -> bool {
        self.chunks.is_full()
    }

    pub fn has_chunk_of(&self, owner: usize) -> bool {
        self.chunks.iter().any(|chunk| chunk.owner == owner)
    }

    /// Checks that a chunk is aligned and overlaps no other, and fills it.
    ///
    /// # Safety
    /// It has this layout, and stays live until `take` or `release` removes it.
    pub unsafe fn add(&mut self, owner: usize, ptr: NonNull<u8>, layout: Layout) {
        assert!(ptr.addr().get().is_multiple_of(layout.align()), "{ptr:p} for {layout:?}");
        self.next_fill = self.next_fill % u8::MAX + 1;
        let chunk = Chunk { ptr, layout, owner, fill: self.next_fill };
        assert!(!self.chunks.iter().any(|other| other.overlaps(&chunk)), "{ptr:p} is in use");
        // SAFETY: the caller's promise.
        unsafe { ptr.write_bytes(chunk.fill, layout.size()) };
        assert!(self.chunks.push(chunk).is_ok(), "the model is full");
    }

    /// Checks a chunk's bytes, and removes it.
    pub fn take(&mut self, index: usize) -> Chunk {
        self.chunks[index].verify();
        self.chunks.swap_remove(index)
    }

    /// Checks and removes all of a context's chunks, before it is reset or deleted.
    pub fn release(&mut self, owner: usize) {
        self.chunks.iter().filter(|chunk| chunk.owner == owner).for_each(Chunk::verify);
        self.chunks.retain(|chunk| chunk.owner != owner);
    }
}
