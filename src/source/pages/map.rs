//! Where the pages are, and the bit that each one has.

use crate::base::arith;
use core::{mem::MaybeUninit, ptr::NonNull};

/// Invariant: `count` pages of `1 << shift` bytes lie at `base`, aligned to their size, and a bit
/// for each at `bits`. All of it is lent to the source.
#[derive(Clone, Copy)]
pub struct Map {
    base: NonNull<u8>,
    bits: NonNull<u8>,
    count: usize,
    shift: u32,
}

// SAFETY: it stands for a `&mut [MaybeUninit<u8>]`, and only `Runs` writes through it.
unsafe impl Send for Map {}
// SAFETY: as above.
unsafe impl Sync for Map {}

impl Map {
    /// `page` is a power of two.
    pub fn new(memory: &mut [MaybeUninit<u8>], page: usize) -> Self {
        let (len, shift) = (memory.len(), page.trailing_zeros());
        let start = NonNull::from(memory).cast::<u8>();
        let skip = arith::padding(start.addr().get(), page).min(len);
        let mut count = (len - skip) >> shift;
        let bit_bytes = count.div_ceil(8);
        let mut bits_at = 0;
        if bit_bytes > skip {
            count = (len - skip - bit_bytes) >> shift;
            bits_at = skip + (count << shift);
        }
        // SAFETY: the bits are before the pages or after them, and both are within the memory.
        unsafe {
            start.add(bits_at).write_bytes(0, bit_bytes);
            Self { base: start.add(skip), bits: start.add(bits_at), count, shift }
        }
    }

    pub fn count(self) -> usize {
        self.count
    }

    pub fn memory(self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.base, self.bytes(self.count))
    }

    /// The pages that hold `size` bytes, which is a layout's.
    pub fn pages_for(self, size: usize) -> usize {
        (size.saturating_sub(1) >> self.shift) + 1
    }

    pub fn bytes(self, pages: usize) -> usize {
        pages << self.shift
    }

    /// The start of a page, or with `count` the end of the last one.
    pub fn page(self, page: usize) -> NonNull<u8> {
        debug_assert!(page <= self.count);
        self.base.map_addr(|base| base.saturating_add(self.bytes(page)))
    }

    pub fn index_of(self, block: NonNull<u8>) -> usize {
        (block.addr().get() - self.base.addr().get()) >> self.shift
    }

    /// The pages from `page` up to one that has the alignment.
    pub fn padding(self, page: usize, align: usize) -> usize {
        arith::padding(self.page(page).addr().get(), align) >> self.shift
    }

    /// Whether a page at the edge of a run or a block is free. One out of range is not.
    ///
    /// # Safety
    /// The caller has the `Runs`.
    pub unsafe fn is_free(self, page: usize) -> bool {
        // SAFETY: the page has a bit, which `new` initialised.
        page < self.count && unsafe { self.bits.add(page / 8).read() } >> (page % 8) & 1 != 0
    }

    /// Marks the first and the last of some pages.
    ///
    /// # Safety
    /// The caller has the `Runs`. The pages are in range, and there is at least one.
    pub unsafe fn mark(self, start: usize, pages: usize, free: bool) {
        debug_assert!(pages > 0 && start + pages <= self.count);
        for page in [start, start + pages - 1] {
            // SAFETY: a page in range has a bit, and only the holder of the `Runs` uses the bits.
            let byte = unsafe { self.bits.add(page / 8).as_mut() };
            *byte = *byte & !(1 << (page % 8)) | u8::from(free) << (page % 8);
        }
    }
}
