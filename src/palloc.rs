//! Chunks that know their size and their context, for C code that frees by pointer alone.
//!
//! Each has a header of two words; no other chunk does. They are aligned to [`ALIGN`], as
//! PostgreSQL's are and as SQLite needs. For C types that need more, such as x86-64's
//! `long double`, use [`Context::alloc_layout`].
//!
//! A pointer is *live* from [`alloc()`] or [`realloc`] until it is freed or resized, or its context
//! is reset or deleted. Contexts are not `Sync`, so the C code must be on the thread that has the
//! context.
//!
//! ```
//! use memcx::palloc;
//!
//! # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "library")?;
//! let chunk = palloc::alloc(&root, 100)?;
//! // SAFETY: the chunk is live.
//! unsafe {
//!     assert_eq!((palloc::size(chunk), palloc::context(chunk).name()), (100, "library"));
//!     palloc::free(chunk);
//! }
//! # Ok::<(), memcx::AllocError>(())
//! ```

use crate::base::error::AllocError;
use crate::base::flags::AllocFlags;
use crate::context::Context;
use crate::raw::blocks::Terms;
use core::{alloc::Layout, ptr::NonNull};

/// The alignment of every chunk from this module.
pub const ALIGN: usize = 8;

#[repr(C, align(8))]
struct Prefix {
    /// The context, plus `SHRUNK`.
    context: *const Context,
    /// The bytes that follow.
    size: usize,
}

/// The user has given up the last of the bytes, but the kind could not take them back. The very last
/// then says how many: up to 255, or else zero, with the number in the word before it.
const SHRUNK: usize = 1;

const PREFIX: usize = size_of::<Prefix>();

const _: () = assert!(align_of::<Prefix>() == ALIGN);

#[inline]
fn layout(size: usize) -> Result<Layout, AllocError> {
    Layout::from_size_align(size.saturating_add(PREFIX), ALIGN).map_err(|_| AllocError::TooLarge)
}

/// Writes the header of a chunk, and returns the pointer for the user.
///
/// # Safety
/// `chunk` is a chunk of `context` with the layout for `size`.
#[inline]
unsafe fn label(chunk: NonNull<u8>, context: &Context, size: usize) -> NonNull<u8> {
    // SAFETY: the chunk is aligned, and has room for the prefix before its `size` bytes.
    unsafe {
        chunk.cast().write(Prefix { context, size });
        chunk.add(PREFIX)
    }
}

/// The chunk behind a user's pointer, its context, and its layout.
///
/// # Safety
/// `ptr` is live, and the context is used only while it is neither deleted nor borrowed mutably.
#[inline]
unsafe fn parts<'cx>(ptr: NonNull<u8>) -> (NonNull<u8>, &'cx Context, Layout) {
    // The pointer may cover only the payload. Each block's provenance is exposed, but Miri's strict
    // mode forbids that way, and the context that could search its blocks is not known yet.
    let exposed = || core::ptr::with_exposed_provenance_mut(ptr.addr().get());
    let ptr = if cfg!(miri) { ptr.as_ptr() } else { exposed() };
    // SAFETY: `label` wrote the header before the pointer, for a size that made a layout.
    unsafe {
        let chunk = NonNull::new_unchecked(ptr).sub(PREFIX);
        let Prefix { context, size } = chunk.cast().read();
        let context = &*context.map_addr(|addr| addr & !SHRUNK);
        (chunk, context, Layout::from_size_align_unchecked(size + PREFIX, ALIGN))
    }
}

/// Notes that the user has given up the last `spare` bytes of a chunk.
///
/// # Safety
/// `chunk` is live with this layout, and nothing uses those bytes, none of which is in the prefix.
#[cold]
unsafe fn note_spare(chunk: NonNull<u8>, layout: Layout, spare: usize) {
    // SAFETY: a byte is written only if one is spare, and a word before it only if 256 are.
    unsafe {
        let (prefix, last) = (chunk.cast::<Prefix>().as_mut(), chunk.add(layout.size() - 1));
        prefix.context = prefix.context.map_addr(|addr| addr & !SHRUNK | usize::from(spare != 0));
        match u8::try_from(spare) {
            Ok(0) => {}
            Ok(few) => last.write(few),
            Err(_) => {
                last.write(0);
                last.cast::<usize>().sub(1).write_unaligned(spare);
            }
        }
    }
}

/// What `note_spare` noted, or zero.
///
/// # Safety
/// `chunk` is live with this layout.
#[inline]
unsafe fn spare(chunk: NonNull<u8>, layout: Layout) -> usize {
    // SAFETY: the prefix says whether the note is there.
    unsafe {
        if chunk.cast::<Prefix>().read().context.addr() & SHRUNK == 0 {
            return 0;
        }
        let last = chunk.add(layout.size() - 1);
        match last.read() {
            0 => last.cast::<usize>().sub(1).read_unaligned(),
            few => few.into(),
        }
    }
}

/// Allocates `size` bytes. Even size zero gives a pointer of its own.
///
/// # Errors
/// As for [`Context::alloc_layout`].
#[inline]
pub fn alloc(context: &Context, size: usize) -> Result<NonNull<u8>, AllocError> {
    alloc_with(context, size, AllocFlags::empty())
}

/// Like [`alloc()`], but zeroed, or without entering the source.
///
/// # Errors
/// As for [`Context::alloc_layout`].
#[inline]
pub fn alloc_with(
    context: &Context,
    size: usize,
    flags: AllocFlags,
) -> Result<NonNull<u8>, AllocError> {
    let chunk = context.alloc_layout_with(layout(size)?, flags)?;
    // SAFETY: the chunk was just allocated for `size`.
    Ok(unsafe { label(chunk, context, size) })
}

/// Frees a chunk.
///
/// # Safety
/// `ptr` is live, and this thread may use its context.
#[inline]
pub unsafe fn free(ptr: NonNull<u8>) {
    // SAFETY: the pointer is live, so `parts` gives a live chunk with its context and layout.
    unsafe {
        let (chunk, context, layout) = parts(ptr);
        context.free(chunk, layout);
    }
}

/// Resizes a chunk within its context. Shrinking never fails, in any kind.
///
/// # Errors
/// As for [`Context::realloc`]. The chunk is then intact, and still live.
///
/// # Safety
/// As for [`free`].
#[inline]
pub unsafe fn realloc(ptr: NonNull<u8>, size: usize) -> Result<NonNull<u8>, AllocError> {
    // SAFETY: the pointer is live, so `parts` gives a live chunk with its context and layout.
    let ((chunk, context, old), new) = (unsafe { parts(ptr) }, layout(size)?);
    let spare = old.size().checked_sub(new.size());
    let terms = if spare.is_some() { Terms::TENTATIVE } else { Terms::empty() };
    // SAFETY: the chunk is live, and after an error it still is, with the layout `old`.
    unsafe {
        match (context.realloc_on(chunk, old, new, terms), spare) {
            (Ok(resized), _) => Ok(label(resized, context, size)),
            (Err(error), None) | (Err(error @ AllocError::BadChunk), _) => Err(error),
            (Err(_), Some(spare)) => {
                note_spare(chunk, old, spare);
                Ok(chunk.add(PREFIX))
            }
        }
    }
}

/// The size that a chunk was allocated or last resized with.
///
/// # Safety
/// As for [`free`].
#[inline]
pub unsafe fn size(ptr: NonNull<u8>) -> usize {
    // SAFETY: the pointer is live, so `parts` gives a live chunk with its layout.
    unsafe {
        let (chunk, _, layout) = parts(ptr);
        layout.size() - PREFIX - spare(chunk, layout)
    }
}

/// The context that owns a chunk.
///
/// # Safety
/// As for [`free`]. During `'cx` the context is not reset, deleted, moved under another parent or
/// sent to another thread, and neither is an ancestor.
pub unsafe fn context<'cx>(ptr: NonNull<u8>) -> &'cx Context {
    // SAFETY: the pointer is live, so `parts` gives a live chunk with its context and layout.
    unsafe { parts(ptr) }.1
}
