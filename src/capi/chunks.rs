//! The functions for chunks, which are `palloc` with C's null pointers.

#![expect(clippy::missing_safety_doc, reason = "the header has each contract")]

use super::{Api, Handle, Target, fatal};
use crate::base::arith::WORD;
use crate::lock::Lock;
use crate::palloc::prefix::{Labelled, Shape};
use core::{ffi::c_void, ptr, ptr::NonNull};

/// `MEMCX_ALIGN`.
const ALIGN: usize = 2 * WORD;

/// `None` for null.
///
/// # Safety
/// As for `Labelled::at`, unless it is null.
#[inline(always)]
unsafe fn labelled(chunk: *const c_void) -> Option<Labelled> {
    let ptr = NonNull::new(chunk.cast_mut())?.cast();
    // SAFETY: the contract is the same.
    Some(
        unsafe { Labelled::at(ptr) }
            .unwrap_or_else(|| fatal(c"a pointer is not that of a live chunk")),
    )
}

impl<L: Lock + Send + Sync + 'static> Api<L> {
    #[inline(never)]
    pub unsafe fn alloc(cx: Handle, size: usize) -> *mut c_void {
        // SAFETY: the contract is the same.
        unsafe { Self::alloc_at(cx, ALIGN, size) }
    }

    pub unsafe fn calloc(cx: Handle, count: usize, size: usize) -> *mut c_void {
        let size = count.saturating_mul(size);
        // SAFETY: the contract is the same, and a new chunk has this size.
        unsafe {
            let chunk = Self::alloc(cx, size);
            if !chunk.is_null() {
                chunk.cast::<u8>().write_bytes(0, size);
            }
            chunk
        }
    }

    pub unsafe fn alloc_aligned(cx: Handle, align: usize, size: usize) -> *mut c_void {
        // A bad alignment fails as a size that is too large does.
        let (align, size) =
            if align.is_power_of_two() { (align, size) } else { (ALIGN, usize::MAX) };
        // SAFETY: the contract is the same.
        unsafe { Self::alloc_at(cx, align.max(ALIGN), size) }
    }

    /// # Safety
    /// As for `alloc`, and `align` is a power of two.
    #[inline(always)]
    unsafe fn alloc_at(cx: Handle, align: usize, size: usize) -> *mut c_void {
        let (Some(owner), shape) = (cx.owner(), Shape::new(size, align)) else {
            return ptr::null_mut();
        };
        // SAFETY: the context is there, and each chunk is new and has the shape's layout.
        unsafe {
            if let Ok(shape) = shape {
                let chunk = match cx.target::<L>() {
                    Target::Shared(shared) => shared.alloc_layout(shape.layout()).ok(),
                    Target::Private(private) => private.alloc_layout(shape.layout()).ok(),
                    Target::Null => None,
                };
                if let Some(chunk) = chunk {
                    return shape.label(chunk, owner).as_ptr().cast();
                }
            }
            Self::note_failure(cx, shape.is_ok());
        }
        ptr::null_mut()
    }

    pub unsafe fn realloc(cx: Handle, chunk: *mut c_void, size: usize) -> *mut c_void {
        // SAFETY: the chunk is null or live, and is given up unless this fails.
        unsafe {
            if size == 0 {
                Self::free(chunk);
                return ptr::null_mut();
            }
            let Some(old) = labelled(chunk) else { return Self::alloc(cx, size) };
            let (owner, shape) = (old.owner(), old.shape().resized(size));
            if let Ok(resized) = shape.and_then(|shape| old.resize(shape)) {
                return resized.as_ptr().cast();
            }
            Self::note_failure(Handle::of(owner), shape.is_ok());
        }
        ptr::null_mut()
    }

    #[inline(never)]
    pub unsafe fn free(chunk: *mut c_void) {
        // SAFETY: the chunk is null or live, and is given up.
        unsafe {
            if let Some(chunk) = labelled(chunk) {
                chunk.free();
            }
        }
    }

    pub unsafe fn size(chunk: *const c_void) -> usize {
        // SAFETY: the chunk is null or live.
        unsafe { labelled(chunk) }.map_or(0, |chunk| chunk.shape().size())
    }

    pub unsafe fn owner(chunk: *const c_void) -> Handle {
        // SAFETY: the chunk is null or live.
        unsafe { labelled(chunk) }.map_or(Handle::NULL, |chunk| Handle::of(chunk.owner()))
    }
}
