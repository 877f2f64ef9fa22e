//! An arena's free memory: linked_list_allocator's list of holes, and what can be built on it.
//!
//! That heap gives the lowest hole that fits a request, from the hole's start. It keeps no record
//! of what it has granted, so any part of a block can be given back.

use crate::base::arith::{self, WORD};
use crate::base::poison;
use crate::source::Usage;
use core::{alloc::Layout, ptr::NonNull};
use linked_list_allocator::Heap;

/// The size of the heap's record of a hole. With the base and every size a multiple of it, no
/// remainder is too small for a record, so the heap never refuses a hole that is large enough.
pub const UNIT: usize = 2 * WORD;

/// Invariant: `heap` is empty, or covers whole `UNIT`s of memory that only it hands out.
pub struct Holes {
    heap: Heap,
    peak: usize,
    grants: u32,
}

/// Written at the start of memory that `Holes::resize` has taken, and will give back.
struct Held {
    size: usize,
    next: Option<NonNull<Held>>,
}

const _: () = assert!(size_of::<Held>() <= UNIT);

impl Holes {
    pub const EMPTY: Self = Self { heap: Heap::empty(), peak: 0, grants: 0 };

    /// Makes the heap cover `memory`, unless it already does.
    ///
    /// # Safety
    /// `memory` is valid and unused but for this heap's blocks. If the heap covered other memory,
    /// none of those blocks is used again.
    #[inline]
    pub unsafe fn cover(&mut self, memory: NonNull<[u8]>) -> &mut Self {
        let skip = arith::padding(memory.addr().get(), UNIT);
        let (base, len) =
            (memory.cast::<u8>().as_ptr().wrapping_add(skip), memory.len().saturating_sub(skip));
        if self.heap.bottom() != base && len >= UNIT {
            // SAFETY: the range is within `memory`. The heap would panic on less than a `UNIT`.
            unsafe { self.heap.init(base, arith::round_down(len, UNIT)) };
        }
        self
    }

    fn capacity(&self) -> usize {
        self.heap.top().addr() - self.heap.bottom().addr()
    }

    /// Takes `size` bytes, which are whole units, without counting them as a grant.
    #[inline]
    fn take(&mut self, size: usize, align: usize) -> Option<NonNull<u8>> {
        debug_assert!(size > 0 && size.is_multiple_of(UNIT));
        self.heap.allocate_first_fit(Layout::from_size_align(size, align).ok()?).ok()
    }

    #[inline]
    pub fn acquire(&mut self, layout: Layout) -> Option<NonNull<[u8]>> {
        // The heap adds to a hole's address without a check, which could wrap near the top of the
        // address space. It first sees that the hole has the size, so only padding can.
        if layout.align() > UNIT {
            self.heap.top().addr().checked_add(layout.align() + UNIT)?;
        }
        let size = arith::round_up(layout.size().max(1), UNIT);
        let block = self.take(size, layout.align())?;
        self.peak = self.peak.max(self.heap.used());
        self.grants = self.grants.wrapping_add(1);
        Some(NonNull::slice_from_raw_parts(block, size))
    }

    /// The caller's pointer may cover only its block, and the heap merges that with others.
    #[inline(always)]
    fn widen(&self, block: NonNull<u8>) -> NonNull<u8> {
        // SAFETY: the address is that of a `NonNull`.
        unsafe { NonNull::new_unchecked(self.heap.bottom().with_addr(block.addr().get())) }
    }

    /// # Safety
    /// `size`, rounded up, is one or more units at `block` that were taken from this heap. They are
    /// not used again.
    #[inline]
    pub unsafe fn release(&mut self, block: NonNull<u8>, size: usize) {
        debug_assert!(arith::is_within(
            block.addr().get(),
            self.heap.bottom().addr(),
            self.capacity()
        ));
        // SAFETY: units within the heap are no larger than an allocation can be.
        let units = unsafe { Layout::from_size_align_unchecked(arith::round_up(size, UNIT), 1) };
        // SAFETY: the heap granted these units, and it ignores the alignment.
        unsafe { self.heap.deallocate(self.widen(block), units) }
    }

    /// Resizes a block in place. Only growth can fail: if the memory above is not free, or if that
    /// is still unknown after `tries` requests.
    ///
    /// The heap cannot be asked for an address. So growth takes the holes below the block out of
    /// the way until the one above it comes up, and then gives them back. Freeing the block first
    /// would leave fewer holes to take, but the heap would write into it. After a failure the
    /// caller's pointer would then have lost its right to those bytes, even with their values back.
    ///
    /// # Safety
    /// `block` and `old` are as for `release`. `new` is one or more whole units. After `Some`,
    /// only `new` bytes are used.
    pub unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
        mut tries: Option<usize>,
    ) -> Option<NonNull<u8>> {
        debug_assert!(new > 0 && new.is_multiple_of(UNIT));
        let (block, old, free) = (self.widen(block), arith::round_up(old, UNIT), self.heap.free());
        let (end, extra) = (block.addr().get() + old, new.saturating_sub(old));
        // The bytes from `block` on that are taken, and the size of the next request.
        let (mut have, mut size) = (old, extra);
        let mut held = None;
        while have < new && extra <= free && tries != Some(0) {
            tries = tries.map(|tries| tries - 1);
            let (asked, taken) = (size, self.take(size, 1));
            match taken.map(|start| start.addr().get()) {
                Some(start) if start == end => {
                    have += size;
                    break;
                }
                // Taking a large hole in pieces of `extra` bytes could need thousands of requests.
                // So start again from the largest size, and halve it whenever it finds nothing.
                Some(start) if start < end => size = if held.is_none() { free } else { size },
                _ if size == extra => tries = Some(0),
                _ => size = arith::round_down(size / 2, UNIT).max(extra),
            }
            if let Some(start) = taken {
                // SAFETY: the units were just taken, and each is large enough and aligned for this.
                unsafe { start.cast().write(Held { size: asked, next: held }) };
                held = Some(start.cast());
            }
        }
        while let Some(start) = held {
            // SAFETY: the loop above wrote this, at the start of `size` bytes that it took.
            unsafe {
                let Held { size, next } = start.read();
                self.release(start.cast(), size);
                held = next;
            }
        }
        let surplus = have.checked_sub(new)?;
        if surplus > 0 {
            // SAFETY: `have` bytes at `block` are taken, and `new` is less.
            let tail = unsafe { block.add(new) };
            poison::open(tail, surplus);
            // SAFETY: the tail is whole units that are taken, and that the caller has no use for.
            unsafe { self.release(tail, surplus) };
        }
        self.peak = self.peak.max(self.heap.used());
        Some(block)
    }

    pub fn usage(&mut self) -> Usage {
        // The heap does not show its holes, so search for the largest request that succeeds.
        let (mut fits, mut most) = (0, (self.capacity() - self.heap.used()) / UNIT);
        while fits < most {
            let units = most - (most - fits) / 2;
            match self.take(units * UNIT, 1) {
                Some(block) => {
                    // SAFETY: the block was just taken.
                    unsafe { self.release(block, units * UNIT) };
                    fits = units;
                }
                None => most = units - 1,
            }
        }
        Usage {
            capacity: self.capacity(),
            used: self.heap.used(),
            peak: self.peak,
            largest_free: fits * UNIT,
            grants: self.grants,
        }
    }
}
