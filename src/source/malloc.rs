//! libc's heap as a source.

use super::contract::{BlockSource, Hints};
use crate::base::arith::GRAIN;
use crate::base::error::AllocError;
use core::{alloc::Layout, ffi::c_void, ptr::NonNull};

/// libc's `malloc`, on Unix and Windows, with the feature `libc`. Keepers are 8 KiB by default.
///
/// On targets of less than 64 bits it asks libc for each block's alignment, and resizes no block:
/// a context copies instead.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Malloc;

/// Whether `malloc` and `realloc` are sure to give this alignment, to a block of at least `GRAIN`
/// bytes.
///
/// On a 64-bit target they are, or the block could not hold a pointer. Elsewhere the C standard's
/// promise is not always kept: ESP-IDF aligns to 4. Testing each address would not do for
/// `realloc`, which has freed the old block by the time that it returns a misaligned one.
#[inline(always)]
fn is_plain(layout: Layout) -> bool {
    align_of::<*mut c_void>() >= GRAIN && layout.align() <= GRAIN
}

#[cfg(unix)]
#[cfg_attr(target_pointer_width = "64", cold)]
fn alloc_aligned(size: usize, align: usize) -> *mut c_void {
    let mut block = core::ptr::null_mut();
    // SAFETY: `block` can be written, and the alignment is a power of two, of a word or more.
    if unsafe { libc::posix_memalign(&mut block, align.max(GRAIN), size) } == 0 {
        block
    } else {
        core::ptr::null_mut()
    }
}

#[cfg(windows)]
#[cfg_attr(target_pointer_width = "64", cold)]
fn alloc_aligned(size: usize, align: usize) -> *mut c_void {
    // SAFETY: the alignment is a power of two, and the size is not zero.
    unsafe { libc::aligned_malloc(size, align) }
}

// SAFETY: libc's blocks are distinct, and last until they are freed on any thread. Each has its
// alignment, either by `is_plain` or because libc was asked for it.
unsafe impl BlockSource for Malloc {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = if is_plain(layout) {
            // SAFETY: `malloc` takes any size.
            unsafe { libc::malloc(layout.size().max(GRAIN)) }
        } else {
            // The greatest alignment makes a layout only with size zero.
            Layout::from_size_align(layout.size().max(GRAIN), layout.align())
                .map_or(core::ptr::null_mut(), |layout| {
                    alloc_aligned(layout.size(), layout.align())
                })
        };
        let block = NonNull::new(block.cast()).ok_or(AllocError::OutOfMemory)?;
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, _layout: Layout) {
        #[cfg(windows)]
        if !is_plain(_layout) {
            // SAFETY: the block is from `aligned_malloc`.
            return unsafe { libc::aligned_free(block.as_ptr().cast()) };
        }
        // SAFETY: the block is from `malloc`, `realloc` or `posix_memalign`.
        unsafe { libc::free(block.as_ptr().cast()) }
    }

    /// By `realloc`, so only where the block may move.
    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: super::Bounds,
    ) -> Option<NonNull<[u8]>> {
        if !bounds.suit_realloc() || !is_plain(old) {
            return None;
        }
        // SAFETY: a plain block is from `malloc` or `realloc`, which keeps that alignment.
        let block = unsafe { libc::realloc(block.as_ptr().cast(), bounds.least.max(GRAIN)) };
        Some(NonNull::slice_from_raw_parts(NonNull::new(block.cast())?, bounds.least))
    }

    #[inline]
    fn hints(&self) -> Hints {
        Hints::new().with_block_size(8192)
    }
}
