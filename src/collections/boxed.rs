//! One value in a context.

use super::pool::{Chunks, Pool};
use crate::base::error::AllocError;
use crate::raw::blocks::Terms;
use core::ops::{Deref, DerefMut};
use core::{alloc::Layout, fmt, marker::PhantomData, mem::ManuallyDrop, pin::Pin, ptr::NonNull};

/// A value in a context, which is dropped and freed with the box.
///
/// It can be [pinned](Self::pin_static) only in a context that lives for ever. Elsewhere, a forgotten
/// box's memory would be reused at the next reset, with the value never dropped.
pub struct Box<'cx, T: ?Sized, C: Pool> {
    /// Invariant: a valid `T` that the box owns, in a chunk of `context` with the value's layout.
    value: NonNull<T>,
    context: &'cx C,
    owns: PhantomData<T>,
}

// SAFETY: it owns its value, and a `Sync` pool lets any thread free the chunk.
unsafe impl<T: ?Sized + Send, C: Pool + Sync> Send for Box<'_, T, C> {}
// SAFETY: a reference to it leads only to references to the value and the pool.
unsafe impl<T: ?Sized + Sync, C: Pool + Sync> Sync for Box<'_, T, C> {}

/// The value stays in place when the box moves.
impl<T: ?Sized, C: Pool> Unpin for Box<'_, T, C> {}

/// Frees a chunk, even if the destructor of something in it panics.
pub(crate) struct FreeOnDrop<'cx, C: Chunks>(&'cx C, NonNull<u8>, Layout);

impl<'cx, C: Chunks> FreeOnDrop<'cx, C> {
    /// # Safety
    /// If this is dropped, the arguments are then as `Context::free` needs them.
    #[inline]
    pub unsafe fn new(context: &'cx C, chunk: NonNull<u8>, layout: Layout) -> Self {
        Self(context, chunk, layout)
    }
}

impl<C: Chunks> Drop for FreeOnDrop<'_, C> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: whoever made this promised that the chunk could be freed now.
        unsafe { self.0.free(self.1, self.2) }
    }
}

impl<'cx, T, C: Pool> Box<'cx, T, C> {
    /// Moves `value` into the context.
    ///
    /// # Errors
    /// As for [`Context::alloc_layout`](crate::Context::alloc_layout). The value is then dropped.
    #[inline]
    pub fn new_in(value: T, context: &'cx C) -> Result<Self, AllocError> {
        let chunk = context.alloc_on(Layout::new::<T>(), Terms::empty())?.cast::<T>();
        // SAFETY: the chunk is new, and fits a `T`.
        unsafe { chunk.write(value) };
        Ok(Self { value: chunk, context, owns: PhantomData })
    }

    /// Moves the value out, and frees its chunk.
    pub fn into_inner(this: Self) -> T {
        let this = ManuallyDrop::new(this);
        // SAFETY: the box owns the value, and will not drop it. It is read before the free.
        unsafe {
            let _chunk = FreeOnDrop::new(this.context, this.value.cast(), Layout::new::<T>());
            this.value.read()
        }
    }
}

impl<'cx, T: ?Sized, C: Pool> Box<'cx, T, C> {
    /// The context that holds the value.
    pub fn context(this: &Self) -> &'cx C {
        this.context
    }

    /// Gives up the box. The value lasts until the context is reset, and is never dropped.
    pub fn leak(this: Self) -> &'cx mut T {
        // SAFETY: the value is valid, and nothing else has the chunk.
        unsafe { Self::into_raw(this).as_mut() }
    }

    /// Gives up the box, for [`from_raw_in`](Self::from_raw_in) to rebuild.
    pub fn into_raw(this: Self) -> NonNull<T> {
        ManuallyDrop::new(this).value
    }

    /// Makes a box that owns a value and its chunk.
    ///
    /// # Safety
    /// `value` points to a valid `T` that nothing else uses or drops. It is a live chunk of
    /// `context`, and has the layout of that value.
    pub unsafe fn from_raw_in(value: NonNull<T>, context: &'cx C) -> Self {
        Self { value, context, owns: PhantomData }
    }
}

impl<T: ?Sized, C: Pool> Box<'static, T, C> {
    /// Pins the value, as a future needs. Its context is borrowed for ever, so the memory is not
    /// reused before the value has been dropped.
    ///
    /// ```
    /// use core::pin::Pin;
    /// use memcx::{Config, SharedContext, shared, source::StaticArena, unsize};
    ///
    /// static ARENA: StaticArena<8192> = StaticArena::new();
    /// static TASKS: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("tasks"));
    ///
    /// let task = shared::Box::new_in(async { 7 }, &TASKS)?;
    /// let task: Pin<shared::Box<dyn Future<Output = u8>>> = shared::Box::pin_static(unsize!(task));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn pin_static(this: Self) -> Pin<Self> {
        // SAFETY: the box never moves its value, and frees the chunk only after dropping it. Nothing
        // can reset or delete a context that is borrowed for `'static`.
        unsafe { Pin::new_unchecked(this) }
    }
}

impl<T: ?Sized, C: Pool> Drop for Box<'_, T, C> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the box owns the value and its chunk, and drops the one before it frees the other.
        unsafe {
            let _chunk =
                FreeOnDrop::new(self.context, self.value.cast(), Layout::for_value::<T>(self));
            self.value.drop_in_place();
        }
    }
}

impl<T: ?Sized, C: Pool> Deref for Box<'_, T, C> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the value is valid, and the box owns it and its chunk.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized, C: Pool> DerefMut for Box<'_, T, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the value is valid, and the box owns it and its chunk.
        unsafe { self.value.as_mut() }
    }
}

impl<T: ?Sized + PartialEq, C: Pool, D: Pool> PartialEq<Box<'_, T, D>> for Box<'_, T, C> {
    fn eq(&self, other: &Box<'_, T, D>) -> bool {
        **self == **other
    }
}

impl<T: ?Sized + fmt::Display, C: Pool> fmt::Display for Box<'_, T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

like_target!([T: ?Sized, C: Pool] Box<'_, T, C>, T, T);
