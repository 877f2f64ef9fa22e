//! One value in a context.

use crate::base::error::AllocError;
use crate::context::Context;
use crate::kind::Kind;
use core::ops::{Deref, DerefMut};
use core::{alloc::Layout, fmt, marker::PhantomData, mem::ManuallyDrop, ptr::NonNull};

/// A value in a context, which is dropped and freed with the box.
///
/// There is no way to pin it: a forgotten box's memory is reused at the next reset, with the value
/// never dropped.
pub struct Box<'cx, T: ?Sized> {
    /// Invariant: a valid `T` that the box owns, in a chunk of `context` with the value's layout.
    value: NonNull<T>,
    context: &'cx Context,
    owns: PhantomData<T>,
}

/// Frees a chunk, even if the destructor of something in it panics.
pub struct FreeOnDrop<'cx, K: Kind>(&'cx Context<K>, NonNull<u8>, Layout);

impl<'cx, K: Kind> FreeOnDrop<'cx, K> {
    /// # Safety
    /// If this is dropped, the arguments are then as `Context::free` needs them.
    #[inline]
    pub unsafe fn new(context: &'cx Context<K>, chunk: NonNull<u8>, layout: Layout) -> Self {
        Self(context, chunk, layout)
    }
}

impl<K: Kind> Drop for FreeOnDrop<'_, K> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: whoever made this promised that the chunk could be freed now.
        unsafe { self.0.free(self.1, self.2) }
    }
}

impl<'cx, T> Box<'cx, T> {
    /// Moves `value` into the context.
    ///
    /// # Errors
    /// As for [`Context::alloc_layout`]. The value is then dropped.
    #[inline]
    pub fn new_in(value: T, context: &'cx Context) -> Result<Self, AllocError> {
        let value = NonNull::from(context.alloc(value)?);
        Ok(Self { value, context, owns: PhantomData })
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

impl<'cx, T: ?Sized> Box<'cx, T> {
    /// The context that holds the value.
    pub fn context(this: &Self) -> &'cx Context {
        this.context
    }

    /// Gives up the box. The value lasts until the context is reset, and is never dropped.
    pub fn leak(this: Self) -> &'cx mut T {
        // SAFETY: the value is valid, and nothing else has the chunk.
        unsafe { Self::into_raw(this).as_mut() }
    }

    /// Gives up the box, for [`from_raw_in`](Self::from_raw_in) to rebuild. In between, the pointer
    /// can be coerced to a `dyn Trait`.
    pub fn into_raw(this: Self) -> NonNull<T> {
        ManuallyDrop::new(this).value
    }

    /// Makes a box that owns a value and its chunk.
    ///
    /// # Safety
    /// `value` points to a valid `T` that nothing else uses or drops. It is a live chunk of
    /// `context`, and has the layout of that value.
    pub unsafe fn from_raw_in(value: NonNull<T>, context: &'cx Context) -> Self {
        Self { value, context, owns: PhantomData }
    }
}

impl<T: ?Sized> Drop for Box<'_, T> {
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

impl<T: ?Sized> Deref for Box<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the value is valid, and the box owns it and its chunk.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Box<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the value is valid, and the box owns it and its chunk.
        unsafe { self.value.as_mut() }
    }
}

impl<T: ?Sized + PartialEq> PartialEq<Box<'_, T>> for Box<'_, T> {
    fn eq(&self, other: &Box<'_, T>) -> bool {
        **self == **other
    }
}

impl<T: ?Sized + fmt::Display> fmt::Display for Box<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

like_target!([T: ?Sized] Box<'_, T>, T, T);
