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

/// Written at the start of memory that `Holes::take_at` has taken, and will give back.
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

    /// Takes `size` bytes at any address, without counting them as a grant.
    ///
    /// # Safety
    /// `size` is one or more whole units, and is at most the capacity.
    #[inline]
    unsafe fn take(&mut self, size: usize) -> Option<NonNull<u8>> {
        debug_assert!((1..=self.capacity()).contains(&size) && size.is_multiple_of(UNIT));
        // SAFETY: the capacity is the size of part of an allocation, so it makes a layout.
        self.heap.allocate_first_fit(unsafe { Layout::from_size_align_unchecked(size, 1) }).ok()
    }

    #[inline]
    pub fn acquire(&mut self, layout: Layout) -> Option<NonNull<[u8]>> {
        let (size, align) = (arith::round_up(layout.size().max(1), UNIT), layout.align());
        // The heap adds to a hole's address without a check, which could wrap near the top of the
        // address space. It first sees that the hole has the size, so only padding can.
        if align > UNIT {
            self.heap.top().addr().checked_add(align + UNIT)?;
        }
        if size > isize::MAX as usize - (align - 1) {
            return None;
        }
        // SAFETY: the alignment is a layout's, and the size has just passed a layout's test.
        let units = unsafe { Layout::from_size_align_unchecked(size, align) };
        let block = self.heap.allocate_first_fit(units).ok()?;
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
    /// # Safety
    /// `block` and `old` are as for `release`. `new` is one or more whole units. After `Some`,
    /// only `new` bytes are used.
    pub unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
        tries: Option<usize>,
    ) -> Option<NonNull<u8>> {
        debug_assert!(new > 0 && new.is_multiple_of(UNIT));
        let (block, mut size) = (self.widen(block), arith::round_up(old, UNIT));
        if size < new {
            // SAFETY: both sizes are whole units, and they differ.
            size += unsafe { self.take_at(block.addr().get() + size, new - size, tries) };
        }
        let surplus = size.checked_sub(new)?;
        if surplus > 0 {
            // SAFETY: `size` bytes at `block` are taken, and `new` is less.
            let tail = unsafe { block.add(new) };
            poison::open(tail, surplus);
            // SAFETY: the tail is whole units that are taken, and that the caller has no use for.
            unsafe { self.release(tail, surplus) };
        }
        self.peak = self.peak.max(self.heap.used());
        Some(block)
    }

    /// Takes `least` bytes or more from the hole that starts at `addr`, and returns how many. Zero
    /// means that there is no such hole, that it is too small, or that the `tries` ran out.
    ///
    /// The heap cannot be asked for an address. So this takes the holes below out of the way until
    /// the right one comes up, and then gives them back. Freeing the growing block first, and asking
    /// for its whole new size, would leave fewer holes to take. But the heap would write into the
    /// block, and after a failure a pointer that came from a `&mut` or a `Box` would have lost its
    /// right to those bytes, even with their values put back.
    ///
    /// # Safety
    /// `least` is one or more whole units.
    #[inline]
    unsafe fn take_at(&mut self, addr: usize, least: usize, mut tries: Option<usize>) -> usize {
        let free = self.heap.free();
        if least > free {
            return 0;
        }
        let (mut size, mut held) = (least, None);
        let taken = loop {
            if let Some(left) = &mut tries {
                let Some(fewer) = left.checked_sub(1) else { break 0 };
                *left = fewer;
            }
            // SAFETY: `size` stays in whole units, from `least` up to `free`.
            if let Some(start) = unsafe { self.take(size) } {
                if start.addr().get() == addr {
                    break size;
                }
                // SAFETY: the units were just taken, and one has the size and alignment for this.
                unsafe { start.cast().write(Held { size, next: held }) };
                let is_first = held.replace(start.cast()).is_none();
                if start.addr().get() < addr {
                    // Taking a large hole `least` bytes at a time could need thousands of requests.
                    // So start again from the largest size, and halve it whenever it is too large.
                    size = if is_first { free } else { size };
                    continue;
                }
            }
            if size == least {
                break 0;
            }
            size = arith::round_down(size / 2, UNIT).max(least);
        };
        while let Some(start) = held {
            // SAFETY: the loop above wrote this.
            let Held { size, next } = unsafe { start.read() };
            // SAFETY: it also took these bytes, and nothing else has used them.
            unsafe { self.release(start.cast(), size) };
            held = next;
        }
        taken
    }

    pub fn usage(&mut self) -> Usage {
        // The heap does not show its holes, so search for the largest request that succeeds.
        let (mut fits, mut most) = (0, (self.capacity() - self.heap.used()) / UNIT);
        while fits < most {
            let units = most - (most - fits) / 2;
            // SAFETY: `units` is above `fits`, so not zero, and at most what is free.
            match unsafe { self.take(units * UNIT) } {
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
