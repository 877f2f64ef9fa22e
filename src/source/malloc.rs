//! libc's heap as a source.

use super::contract::{BlockSource, Hints};
use crate::base::arith::GRAIN;
use crate::base::error::AllocError;
use core::{alloc::Layout, ffi::c_void, ptr::NonNull};

/// libc's `malloc`, on Unix and Windows, with the feature `libc`. Keepers are 8 KiB by default.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Malloc;

/// Whether `malloc` and `realloc` are sure to align a block of at least `GRAIN` bytes to that.
///
/// On a 64-bit target they are, or the block could not hold a pointer. Elsewhere the C standard's
/// promise is not always kept: ESP-IDF aligns to 4. A system that is not listed loses only
/// `SLACK` bytes for each block. musl is left out so that `tests/malloc` can try that way.
const MALLOC_ALIGNS: bool = align_of::<*mut c_void>() >= GRAIN
    || cfg!(any(
        windows,
        all(target_os = "linux", target_env = "gnu"),
        target_os = "android",
        target_os = "freebsd",
        target_os = "netbsd",
        target_os = "openbsd",
        target_vendor = "apple",
    ));

/// What is added to each request. Unless it is zero, a block starts at the first multiple of
/// `GRAIN` above the start of its allocation, and the byte before it has the distance.
const SLACK: usize = if MALLOC_ALIGNS { 0 } else { GRAIN };

/// Whether a block comes from `malloc`, and not from `alloc_aligned`.
#[inline(always)]
fn is_plain(layout: Layout) -> bool {
    layout.align() <= GRAIN
}

/// What to ask of `malloc` or `realloc` for a plain block, whose size is that of a layout.
#[inline(always)]
fn with_slack(size: usize) -> usize {
    size.max(GRAIN) + SLACK
}

/// Puts a plain block in an allocation. Its first `kept` bytes are now `old_offset` bytes into
/// that, where `realloc` has left them.
///
/// # Safety
/// The allocation has room for `kept` bytes and `SLACK`, and `old_offset` is at most `SLACK`.
#[inline(always)]
unsafe fn place(allocation: NonNull<u8>, old_offset: usize, kept: usize) -> NonNull<u8> {
    if MALLOC_ALIGNS {
        return allocation;
    }
    let offset = GRAIN - allocation.addr().get() % GRAIN;
    // SAFETY: neither offset is more than `SLACK`, and the new one is at least 1.
    unsafe {
        let block = allocation.add(offset);
        if offset != old_offset {
            block.copy_from(allocation.add(old_offset), kept);
        }
        block.sub(1).write(offset as u8);
        block
    }
}

/// The allocation that a block is in, and how far into that it is.
///
/// # Safety
/// The block is live, and is from `place`.
#[inline(always)]
unsafe fn allocation_of(block: NonNull<u8>) -> (*mut c_void, usize) {
    // SAFETY: `place` wrote the distance in the byte before the block.
    let offset = if MALLOC_ALIGNS { 0 } else { unsafe { block.sub(1).read() }.into() };
    (block.as_ptr().wrapping_sub(offset).cast(), offset)
}

#[cfg(unix)]
#[cold]
fn alloc_aligned(layout: Layout) -> *mut c_void {
    let mut block = core::ptr::null_mut();
    // SAFETY: `block` can be written, and the alignment is a power of two, of a word or more.
    if unsafe { libc::posix_memalign(&mut block, layout.align(), layout.size()) } == 0 {
        block
    } else {
        core::ptr::null_mut()
    }
}

#[cfg(windows)]
#[cold]
fn alloc_aligned(layout: Layout) -> *mut c_void {
    // SAFETY: the alignment is a power of two, and the size is not zero.
    unsafe { libc::aligned_malloc(layout.size(), layout.align()) }
}

// SAFETY: libc's blocks are distinct, and last until they are freed on any thread. Each has its
// alignment, either from `place` or because libc was asked for it.
unsafe impl BlockSource for Malloc {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = if is_plain(layout) {
            // SAFETY: `malloc` takes any size.
            let allocation = unsafe { libc::malloc(with_slack(layout.size())) };
            // SAFETY: it has the slack, and no byte is kept.
            NonNull::new(allocation.cast()).map(|allocation| unsafe { place(allocation, 0, 0) })
        } else {
            // The greatest alignment makes a layout only with size zero.
            let layout = Layout::from_size_align(layout.size().max(GRAIN), layout.align());
            layout.ok().and_then(|layout| NonNull::new(alloc_aligned(layout).cast()))
        };
        Ok(NonNull::slice_from_raw_parts(block.ok_or(AllocError::OutOfMemory)?, layout.size()))
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        if is_plain(layout) {
            // SAFETY: a plain block is from `place`, in an allocation of `malloc` or `realloc`.
            return unsafe { libc::free(allocation_of(block).0) };
        }
        #[cfg(windows)]
        use libc::aligned_free as free_aligned;
        #[cfg(unix)]
        use libc::free as free_aligned;
        // SAFETY: the block is from `alloc_aligned`.
        unsafe { free_aligned(block.as_ptr().cast()) }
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
        // SAFETY: a plain block is from `place`.
        let (allocation, offset) = unsafe { allocation_of(block) };
        // SAFETY: the allocation is from `malloc` or `realloc`.
        let allocation = unsafe { libc::realloc(allocation, with_slack(bounds.least)) };
        let kept = old.size().min(bounds.least);
        // SAFETY: the allocation has the new size and the slack, and `place` chose the offset.
        let block = unsafe { place(NonNull::new(allocation.cast())?, offset, kept) };
        Some(NonNull::slice_from_raw_parts(block, bounds.least))
    }

    #[inline]
    fn hints(&self) -> Hints {
        Hints::new().with_block_size(8192)
    }
}
