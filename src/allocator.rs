//! `Allocator` from allocator-api2, for collections such as hashbrown's.
//!
//! It is for references only. A handle that a collection owned could be reset under it.

use crate::base::flags::AllocFlags;
use crate::context::Context;
use crate::handle::{Child, Root};
use crate::kind::Kind;
use allocator_api2::alloc::{AllocError, Allocator};
use core::{alloc::Layout, ptr::NonNull};

type Granted = Result<NonNull<[u8]>, AllocError>;

/// Reports the size asked for. A chunk must be freed with its own layout, and the trait would let
/// the caller give any size up to the one reported.
#[inline]
fn granted(chunk: Result<NonNull<u8>, crate::base::error::AllocError>, layout: Layout) -> Granted {
    chunk.map(|chunk| NonNull::slice_from_raw_parts(chunk, layout.size())).map_err(|_| AllocError)
}

macro_rules! allocator {
    ([$($param:tt)*] $reference:ty) => {
        // SAFETY: chunks last until a reset or delete, which cannot happen while any copy of this
        // reference lives. Every copy reaches the same context.
        unsafe impl<$($param)* K: Kind> Allocator for $reference {
            #[inline]
            fn allocate(&self, layout: Layout) -> Granted {
                granted(self.alloc_layout(layout), layout)
            }

            #[inline]
            fn allocate_zeroed(&self, layout: Layout) -> Granted {
                granted(self.alloc_layout_with(layout, AllocFlags::ZERO), layout)
            }

            #[inline]
            unsafe fn deallocate(&self, ptr: NonNull<u8>, layout: Layout) {
                // SAFETY: the chunk is live, and only its own layout fits it.
                unsafe { self.free(ptr, layout) }
            }

            #[inline]
            unsafe fn grow(&self, ptr: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                // SAFETY: as in `deallocate`.
                granted(unsafe { self.realloc(ptr, old, new) }, new)
            }

            #[inline]
            unsafe fn grow_zeroed(&self, ptr: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                // SAFETY: the chunk is live with the layout `old`, and `new` is no smaller.
                unsafe {
                    let chunk = self.grow(ptr, old, new)?;
                    chunk.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
                    Ok(chunk)
                }
            }

            #[inline]
            unsafe fn shrink(&self, ptr: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                // SAFETY: as in `deallocate`.
                granted(unsafe { self.realloc(ptr, old, new) }, new)
            }
        }
    };
}

allocator!([] &Context<K>);
allocator!([S,] &Root<S, K>);
allocator!([] &Child<'_, K>);
