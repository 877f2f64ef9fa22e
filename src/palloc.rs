//! Chunks that know their size and their context, for C code that frees by pointer alone.
//!
//! Each has a header of two words; no other chunk does. Those from [`alloc()`] are aligned to
//! [`ALIGN`], as PostgreSQL's are and as SQLite needs. C may count on more from a `malloc`, such as
//! 16 for `__int128` or `long double`, so a hook that stands in for one calls [`alloc_layout`].
//!
//! A pointer is *live* from its allocation until it is freed or resized, or its context
//! is reset or deleted. Contexts are not `Sync`, so the C code must be on the thread that has the
//! context. The feature `checks` cannot report a pointer that is no longer live, since only its
//! header names the context to ask. AddressSanitizer and the feature `valgrind` do.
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

use crate::base::arith::GRAIN;
use crate::base::error::AllocError;
use crate::base::flags::AllocFlags;
use crate::context::Context;
use core::{alloc::Layout, ptr::NonNull};

/// The alignment that every chunk from this module has at least.
pub const ALIGN: usize = 8;

#[repr(C, align(8))]
struct Prefix {
    /// The context, plus its `MARKS`.
    context: *const Context,
    /// The bytes that follow.
    size: usize,
}

/// The chunk is aligned to twice `ALIGN`. On 64 bits that leaves no room before the prefix.
const DOUBLE: usize = 2;

/// The chunk is aligned to still more, which the word before the prefix gives.
const WIDE: usize = 4;

const MARKS: usize = DOUBLE | WIDE;

const PREFIX: usize = size_of::<Prefix>();

const _: () = assert!(align_of::<Prefix>() == ALIGN && MARKS < GRAIN && PREFIX <= 2 * ALIGN);

/// The layout of a chunk that gives its user `size` bytes. `align` is at least `ALIGN`.
#[inline]
fn layout(size: usize, align: usize) -> Result<Layout, AllocError> {
    Layout::from_size_align(size.saturating_add(PREFIX.max(align)), align)
        .map_err(|_| AllocError::TooLarge)
}

/// The bytes of a chunk that come before the user's. The prefix is the last of them.
#[inline(always)]
fn front(layout: Layout) -> usize {
    PREFIX.max(layout.align())
}

/// # Safety
/// `chunk` is a chunk with this layout, which is from `layout`.
#[inline(always)]
unsafe fn prefix_of(chunk: NonNull<u8>, layout: Layout) -> NonNull<Prefix> {
    // SAFETY: the chunk has room for its front.
    unsafe { chunk.add(front(layout) - PREFIX) }.cast()
}

/// Writes the header of a chunk, and returns the pointer for the user.
///
/// # Safety
/// `chunk` is a chunk of `context` with this layout, which is from `layout`.
#[inline]
unsafe fn label(chunk: NonNull<u8>, context: &Context, layout: Layout) -> NonNull<u8> {
    let mark = (layout.align() / ALIGN).min(WIDE) & (DOUBLE | WIDE);
    let context = core::ptr::from_ref(context).map_addr(|addr| addr | mark);
    // SAFETY: the front is aligned, and has room for the prefix. A `WIDE` one has a word more.
    unsafe {
        let prefix = prefix_of(chunk, layout);
        prefix.write(Prefix { context, size: layout.size() - front(layout) });
        if mark == WIDE {
            prefix.cast::<usize>().sub(1).write(layout.align());
        }
        prefix.add(1).cast()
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
    // SAFETY: `label` wrote the header before the pointer, from the chunk's layout.
    unsafe {
        let prefix = ptr.cast::<Prefix>().sub(1);
        let Prefix { context, size } = prefix.read();
        let align = match context.addr() & (DOUBLE | WIDE) {
            0 => ALIGN,
            DOUBLE => 2 * ALIGN,
            _ => prefix.cast::<usize>().sub(1).read(),
        };
        let front = PREFIX.max(align);
        let layout = Layout::from_size_align_unchecked(front + size, align);
        (NonNull::new_unchecked(ptr).sub(front), &*context.map_addr(|addr| addr & !MARKS), layout)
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
    let layout = layout(size, ALIGN)?;
    // SAFETY: the chunk is new, and has that layout.
    Ok(unsafe { label(context.alloc_layout_with(layout, flags)?, context, layout) })
}

/// Like [`alloc()`], with any alignment, which [`realloc`] then keeps. An alignment above two words
/// takes that many bytes for the header.
///
/// Many C libraries take one hook of this shape in place of `malloc`, `realloc` and `free`:
///
/// ```
/// use core::{alloc::Layout, ffi::c_void, ptr, ptr::NonNull};
/// use memcx::{Context, palloc};
///
/// /// That of `max_align_t` on x86-64 and AArch64. On Cortex-M, 8 will do.
/// const MAX_ALIGN: usize = 16;
///
/// /// `user` is a `&Context`, and `old` is null or live. Size zero frees.
/// unsafe extern "C" fn hook(user: *mut c_void, old: *mut c_void, size: usize) -> *mut c_void {
///     // SAFETY: the library passes on the pointers that it was given.
///     let chunk = unsafe {
///         match (NonNull::new(old.cast()), size) {
///             (None, 0) => None,
///             (Some(old), 0) => {
///                 palloc::free(old);
///                 None
///             }
///             (Some(old), _) => palloc::realloc(old, size).ok(),
///             (None, _) => Layout::from_size_align(size, MAX_ALIGN)
///                 .ok()
///                 .and_then(|layout| palloc::alloc_layout(&*user.cast::<Context>(), layout).ok()),
///         }
///     };
///     chunk.map_or(ptr::null_mut(), |chunk| chunk.as_ptr().cast())
/// }
/// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "library")?;
///
/// let user = ptr::from_ref(root.as_any()).cast_mut().cast();
/// // SAFETY: the context outlives the calls, and each is given the pointer from the last.
/// unsafe {
///     let chunk = hook(user, hook(user, ptr::null_mut(), 24), 5000);
///     assert!(!chunk.is_null() && chunk.addr() % MAX_ALIGN == 0);
///     hook(user, chunk, 0);
/// }
/// # Ok::<(), memcx::AllocError>(())
/// ```
///
/// # Errors
/// As for [`Context::alloc_layout`].
#[inline]
pub fn alloc_layout(context: &Context, layout: Layout) -> Result<NonNull<u8>, AllocError> {
    let layout = self::layout(layout.size(), layout.align().max(ALIGN))?;
    // SAFETY: the chunk is new, and has that layout.
    Ok(unsafe { label(context.alloc_layout(layout)?, context, layout) })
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

/// Resizes a chunk within its context, at the same alignment. Shrinking never fails, in any kind.
///
/// # Errors
/// As for [`Context::realloc`]. The chunk is then intact, and still live.
///
/// # Safety
/// As for [`free`].
#[inline]
pub unsafe fn realloc(ptr: NonNull<u8>, size: usize) -> Result<NonNull<u8>, AllocError> {
    // SAFETY: the pointer is live, so `parts` gives a live chunk with its context and layout.
    let (chunk, context, old) = unsafe { parts(ptr) };
    let new = layout(size, old.align())?;
    // SAFETY: the chunk is live with the layout `old`, and then has the layout `new`.
    Ok(unsafe { label(context.realloc(chunk, old, new)?, context, new) })
}

/// The size that a chunk was allocated or last resized with.
///
/// # Safety
/// As for [`free`].
#[inline]
pub unsafe fn size(ptr: NonNull<u8>) -> usize {
    // SAFETY: the pointer is live.
    let (_, _, layout) = unsafe { parts(ptr) };
    layout.size() - front(layout)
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
