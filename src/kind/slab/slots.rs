//! The slots of one block: which are free, and how many are live.

use super::shape::Shape;
use crate::base::arith::{self, GRAIN, round_up};
use crate::base::fault::Fault;
use crate::base::list::{FreeList, Node};
use crate::base::poison;
use core::{cell::Cell, ptr::NonNull};

/// Invariants:
///
/// - `fresh..end` is unused memory of the block, whose provenance `fresh` has. The slots below it
///   are live or on `free`.
/// - The node leaves a list only by `leave_bin` or `reset`.
#[repr(C)]
pub struct Slots {
    /// First, so that a node in a bin is also a pointer to its `Slots`.
    node: Node,
    free: FreeList,
    /// The first slot that has never been used. In a tiny keeper it may be past `end`.
    fresh: Cell<*mut u8>,
    end: Cell<usize>,
    /// The number of live chunks is `floor + countdown`, wrapping. It is split so that `put` has
    /// only a test for zero to learn that the block belongs in another bin.
    countdown: Cell<usize>,
    floor: Cell<usize>,
    /// Half the number of slots.
    half: usize,
}

/// The bytes that a `Slots` takes of its block.
pub const SLOTS: usize = round_up(size_of::<Slots>(), GRAIN);

/// A floor of minus one, which the number of live chunks never falls to.
pub const NEVER: usize = usize::MAX;

impl Slots {
    /// # Safety
    /// `start..end` is unused memory of one block, whose provenance `start` has.
    pub unsafe fn new(shape: Shape, start: NonNull<u8>, end: usize) -> Self {
        debug_assert!(start.addr().get() <= end);
        let count = (end - start.addr().get()).checked_div(shape.stride()).unwrap_or(0);
        Self {
            node: Node::new(),
            free: FreeList::new(),
            fresh: Cell::new(shape.first_slot(start)),
            end: Cell::new(end),
            countdown: Cell::new(1),
            floor: Cell::new(NEVER),
            half: count / 2,
        }
    }

    /// Forgets every chunk.
    ///
    /// # Safety
    /// The arguments are those of `new`. No chunk is used again, and no bin holds the block.
    #[inline]
    pub unsafe fn reset(&self, shape: Shape, start: NonNull<u8>, end: usize) {
        self.node.forget();
        self.end.set(end);
        self.countdown.set(1);
        self.floor.set(NEVER);
        // SAFETY: the shape and the start are those of `new`.
        unsafe { self.rewind_if_empty(shape, start) };
    }

    /// Makes every slot fresh, if none is live.
    ///
    /// # Safety
    /// The arguments are those of `new`.
    #[inline]
    pub unsafe fn rewind_if_empty(&self, shape: Shape, start: NonNull<u8>) {
        if self.live() == 0 {
            self.free.clear();
            self.fresh.set(shape.first_slot(start));
        }
    }

    #[inline(always)]
    pub fn live(&self) -> usize {
        self.floor.get().wrapping_add(self.countdown.get())
    }

    #[inline(always)]
    pub fn half(&self) -> usize {
        self.half
    }

    #[inline(always)]
    pub fn is_full(&self, shape: &Shape) -> bool {
        self.free.is_empty() && !self.has_fresh(shape)
    }

    #[inline(always)]
    fn has_fresh(&self, shape: &Shape) -> bool {
        !arith::is_past(self.fresh().wrapping_add(shape.stride()), self.end())
    }

    #[inline(always)]
    pub fn fresh(&self) -> usize {
        self.fresh.get().addr()
    }

    #[inline(always)]
    pub fn end(&self) -> usize {
        self.end.get()
    }

    /// The bytes that no slot has been cut from.
    #[inline(always)]
    pub fn fresh_bytes(&self) -> usize {
        self.end().saturating_sub(self.fresh())
    }

    /// Whether the next `put` will report.
    #[inline(always)]
    pub fn is_about_to_reach_floor(&self) -> bool {
        self.countdown.get() == 1
    }

    /// # Safety
    /// The memory from `fresh` up to `end` is in the block, and unused.
    #[inline(always)]
    pub unsafe fn set_end(&self, end: usize) {
        self.end.set(end);
    }

    /// Has `put` report when the number of live chunks falls to `floor`.
    #[inline(always)]
    pub fn watch_for(&self, floor: usize) {
        self.countdown.set(self.live().wrapping_sub(floor));
        self.floor.set(floor);
    }

    /// Takes the block out of its bin, if it is in one.
    #[inline(always)]
    pub fn leave_bin(&self) {
        // SAFETY: the node leaves a list only here or in `reset`, and both mark it as on none.
        unsafe { self.node.detach() }
    }

    /// Takes the slot that was freed last, or else a fresh one, and returns its chunk.
    ///
    /// # Safety
    /// `block` is live, and was made for `shape`, whose stride is not zero.
    #[inline(always)]
    pub unsafe fn take(block: NonNull<Self>, shape: &Shape) -> Option<NonNull<u8>> {
        debug_assert!(shape.stride() != 0);
        // SAFETY: the block is live.
        let slots = unsafe { block.as_ref() };
        let chunk = slots.free.pop().or_else(|| {
            slots.has_fresh(shape).then(|| {
                let slot = slots.fresh.replace(slots.fresh.get().wrapping_add(shape.stride()));
                // SAFETY: the slot ends by `end`, so it is unused memory of the block.
                unsafe {
                    let slot = NonNull::new_unchecked(slot);
                    if shape.has_words() {
                        poison::store(slot.cast(), block);
                    }
                    slot.add(shape.lead())
                }
            })
        })?;
        slots.countdown.set(slots.countdown.get() + 1);
        Some(chunk)
    }

    /// Takes a chunk back, and says whether that reached the floor.
    ///
    /// # Safety
    /// `take` gave the chunk from this block, and it is not used again.
    #[inline(always)]
    pub unsafe fn put(&self, chunk: NonNull<u8>) -> bool {
        // SAFETY: the chunk is unused, and every slot has room for an aligned word.
        unsafe { self.free.push(chunk) };
        self.countdown.set(self.countdown.get() - 1);
        self.countdown.get() == 0
    }

    /// Examines a block whose slots should lie in `start..end`, and returns its free bytes.
    pub fn survey(&self, shape: Shape, start: NonNull<u8>, end: usize) -> Result<usize, Fault> {
        let (first, stride) = (shape.first_slot(start).addr(), shape.stride());
        let used = self.fresh().wrapping_sub(first);
        if used > end.saturating_sub(first) || self.end() > end {
            return Err(Fault::Cursor);
        }
        let cut = used.checked_div(stride).unwrap_or(0);
        // A list with more entries than there are slots has a loop.
        let mut entries = 0..cut;
        let listed = self.free.count(|chunk| {
            let offset = chunk.addr().get().wrapping_sub(first).wrapping_sub(shape.lead());
            offset < used && offset.checked_rem(stride) == Some(0) && entries.next().is_some()
        });
        let listed = listed.ok_or(Fault::FreeList)?;
        if self.live() != cut - listed {
            return Err(Fault::BlockCount);
        }
        Ok(listed * stride + self.fresh_bytes())
    }
}
