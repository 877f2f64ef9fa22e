//! Chunks that know their size and their context, for C code that frees by pointer alone.
//!
//! Each has a header of two words; no other chunk does. Those from [`alloc()`] are aligned to
//! [`ALIGN`], as PostgreSQL's are and as SQLite needs. C may count on more from a `malloc`, such as
//! 16 for `__int128` or `long double`, so a hook that stands in for one calls [`alloc_layout`].
//!
//! A pointer is *live* from its allocation until it is freed or resized, or its context is reset or
//! deleted. The chunks of a private context are for the thread that has it. Those from
//! [`alloc_shared`] are for any thread, and are live only while their context stays where it is.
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

pub(crate) mod owner;
pub(crate) mod prefix;

use crate::base::error::AllocError;
use crate::base::flags::AllocFlags;
use crate::context::Context;
use crate::lock::Lock;
use crate::shared::context::SharedContext;
use core::{alloc::Layout, ptr::NonNull};
use owner::Owner;
use prefix::{Labelled, Shape};

/// The alignment that every chunk from this module has at least.
pub const ALIGN: usize = 8;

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
    let shape = Shape::new(size, ALIGN)?;
    let chunk = context.alloc_layout_with(shape.layout(), flags)?;
    // SAFETY: the chunk is new, and has that layout.
    Ok(unsafe { shape.label(chunk, Owner::private(context)) })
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
    let shape = Shape::new(layout.size(), layout.align())?;
    // SAFETY: the chunk is new, and has that layout.
    Ok(unsafe { shape.label(context.alloc_layout(shape.layout())?, Owner::private(context)) })
}

/// Like [`alloc_layout`], in a shared context. Any thread or interrupt may then free or resize the chunk.
///
/// ```
/// use core::alloc::Layout;
/// use memcx::{Config, SharedContext, palloc, source::StaticArena};
///
/// static ARENA: StaticArena<8192> = StaticArena::new();
/// static JSON: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("json"));
///
/// let chunk = palloc::alloc_shared(&JSON, Layout::new::<[u8; 100]>())?;
/// // SAFETY: the chunk is live.
/// unsafe { palloc::free(palloc::realloc(chunk, 2000)?) };
/// # Ok::<(), memcx::AllocError>(())
/// ```
///
/// # Errors
/// As for [`SharedContext::alloc_layout`].
#[inline]
pub fn alloc_shared<L: Lock>(
    context: &SharedContext<L>,
    layout: Layout,
) -> Result<NonNull<u8>, AllocError> {
    let shape = Shape::new(layout.size(), layout.align())?;
    // SAFETY: the chunk is new, and has that layout.
    Ok(unsafe { shape.label(context.alloc_layout(shape.layout())?, Owner::shared(context)) })
}

/// Frees a chunk.
///
/// A pointer that has just been freed is left alone, and the feature `checks` reports it. That is an aid
/// to debugging, and no promise.
///
/// # Safety
/// `ptr` is live, and this thread may use its context.
#[inline]
pub unsafe fn free(ptr: NonNull<u8>) {
    // SAFETY: the pointer is live, and is given up.
    unsafe {
        if let Some(chunk) = Labelled::at(ptr) {
            chunk.free();
        }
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
    // SAFETY: the pointer is live, and is given up after a success.
    unsafe {
        let chunk = Labelled::at(ptr).ok_or(AllocError::BadChunk)?;
        let shape = chunk.shape().resized(size)?;
        chunk.resize(shape)
    }
}

/// The size that a chunk was allocated or last resized with.
///
/// # Safety
/// As for [`free`].
#[inline]
pub unsafe fn size(ptr: NonNull<u8>) -> usize {
    // SAFETY: the pointer is live.
    unsafe { Labelled::at(ptr) }.map_or(0, |chunk| chunk.shape().size())
}

/// The private context that owns a chunk.
///
/// # Safety
/// As for [`free`], and the chunk is not from [`alloc_shared`]. During `'cx` the context is not reset,
/// deleted, moved under another parent or sent to another thread, and neither is an ancestor.
pub unsafe fn context<'cx>(ptr: NonNull<u8>) -> &'cx Context {
    // SAFETY: the pointer is live, and its owner is private.
    unsafe { prefix::owner_of(ptr).as_private().as_any() }
}
