//! A heap with its live chunks. It counts each call, and checks the ends of each chunk.

use super::copies;
use crate::counter::{Samples, since};
use crate::heap::{Ptr, Resize};
use crate::{SEED, layout};
use core::{alloc::Layout, hint::black_box};
use riscv::register::minstret;

/// The two sizes of memory.
pub const SMALL: usize = 32 * 1024;
pub const LARGE: usize = 10 * SMALL;

/// No chunk takes less than 8 bytes.
const SLOTS: usize = LARGE / 8;

#[derive(Clone, Copy)]
struct Chunk {
    owner: usize,
    ptr: Ptr,
    layout: Layout,
}

/// Invariant: each chunk in a slot is live in `heap`. It has a size, and its first and last bytes
/// have been given the slot's number.
pub struct Run<'a> {
    heap: &'a mut dyn Resize,
    slots: &'a mut [Option<Chunk>],
    bytes: usize,
    random: u32,
    calls: Samples,
}

impl Run<'_> {
    /// Does `work` on a heap of `bytes` bytes, and frees what it leaves. Refused calls count too.
    pub fn count(heap: &mut dyn Resize, bytes: usize, work: impl FnOnce(&mut Run)) -> Samples {
        let slots = &mut [None; SLOTS][..bytes / 8];
        let random = SEED.wrapping_mul(0x2545_f491) | 1;
        let mut run = Run { heap, slots, bytes, random, calls: Samples::default() };
        work(&mut run);
        run.free_all();
        run.calls
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Leaves the calls so far out of the result.
    pub fn forget_calls(&mut self) {
        self.calls = Samples::default();
    }

    /// A random number below `end`, by xorshift.
    pub fn below(&mut self, end: usize) -> usize {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 17;
        self.random ^= self.random << 5;
        self.random as usize % end
    }

    pub fn is_live(&self, slot: usize) -> bool {
        self.slots[slot].is_some()
    }

    /// Fills an empty slot, and says whether the heap had room.
    pub fn allocate(&mut self, slot: usize, owner: usize, size: usize, align: usize) -> bool {
        assert!(size != 0 && !self.is_live(slot));
        let layout = layout(size, align);
        // SAFETY: the size is not zero.
        let ptr = self.call(|heap| unsafe { heap.allocate(owner, layout) });
        if let Some(ptr) = ptr {
            // SAFETY: the heap has just granted it.
            unsafe { self.keep(slot, Chunk { owner, ptr, layout }) };
        }
        ptr.is_some()
    }

    /// Does nothing for an empty slot.
    pub fn free(&mut self, slot: usize) {
        let Some(Chunk { owner, ptr, layout }) = self.checked(slot) else { return };
        // SAFETY: the chunk is live, and its slot forgets it.
        self.call(|heap| unsafe { heap.free(owner, ptr, layout) });
        self.slots[slot] = None;
    }

    pub fn free_all(&mut self) {
        (0..self.slots.len()).for_each(|slot| self.free(slot));
    }

    /// Does nothing for an empty slot.
    pub fn resize(&mut self, slot: usize, size: usize) {
        assert!(size != 0);
        let Some(Chunk { owner, ptr, layout: old }) = self.checked(slot) else { return };
        let new = layout(size, old.align());
        // SAFETY: the chunk is live, and its slot gets whichever is live afterwards.
        let Some(ptr) = self.call(|heap| unsafe { heap.resize(owner, ptr, old, new) }) else {
            return;
        };
        // SAFETY: a resize keeps the first byte.
        assert!(unsafe { ptr.read() } == slot as u8, "a resize lost a byte");
        // SAFETY: the heap has just granted it.
        unsafe { self.keep(slot, Chunk { owner, ptr, layout: new }) };
    }

    #[inline(always)]
    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Resize) -> T) -> T {
        copies::take_spent();
        let (heap, start) = (black_box(&mut *self.heap), minstret::read());
        let result = call(heap);
        let spent = since(start);
        self.calls.add(spent - copies::take_spent());
        result
    }

    /// # Safety
    /// The chunk is live in the heap, has a size, and is in no other slot.
    unsafe fn keep(&mut self, slot: usize, chunk: Chunk) {
        let Chunk { ptr, layout, .. } = chunk;
        assert!(ptr.addr().get().is_multiple_of(layout.align()), "a chunk is misaligned");
        for at in [0, layout.size() - 1] {
            // SAFETY: the byte is within the chunk.
            unsafe { ptr.add(at).write(slot as u8) };
        }
        self.slots[slot] = Some(chunk);
    }

    fn checked(&self, slot: usize) -> Option<Chunk> {
        let chunk = self.slots[slot]?;
        for at in [0, chunk.layout.size() - 1] {
            // SAFETY: the chunk is live, and `keep` wrote this byte.
            assert!(unsafe { chunk.ptr.add(at).read() } == slot as u8, "a chunk has changed");
        }
        Some(chunk)
    }
}
