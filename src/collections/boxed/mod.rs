//! One value in a context.

mod uninit;

pub use uninit::Uninit;

use super::pool::{Chunks, Pool};
use crate::base::error::AllocError;
use crate::raw::mode::AllocMode;
use core::ops::{Deref, DerefMut};
use core::{alloc::Layout, fmt, marker::PhantomData, mem::ManuallyDrop, pin::Pin, ptr::NonNull};
use stable_deref_trait::StableDeref;

/// A value in a context, which is dropped and freed with the box.
///
/// It can be [pinned](Self::pin_static) only in a context that lives for ever. Elsewhere, a
/// forgotten box's memory would be reused at the next reset, with the value never dropped.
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
    /// To keep it for another try, or to keep it off the stack, start with
    /// [`new_uninit_in`](Self::new_uninit_in).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut count = memcx::Box::new_in(1, &root)?;
    /// *count += 1;
    /// assert_eq!(*count, 2);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn new_in(value: T, context: &'cx C) -> Result<Self, AllocError> {
        let chunk = context.alloc_on(Layout::new::<T>(), AllocMode::empty())?.cast::<T>();
        // SAFETY: the chunk is new, and fits a `T`.
        unsafe { chunk.write(value) };
        Ok(Self { value: chunk, context, owns: PhantomData })
    }

    /// A clone of the value, in the same context. It is not a method, since that would hide a
    /// `try_clone` of the value's own.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use memcx::Box;
    ///
    /// let first = Box::new_in(7, &root)?;
    /// assert_eq!(Box::try_clone(&first)?, first);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn try_clone(this: &Self) -> Result<Self, AllocError>
    where
        T: Clone,
    {
        Ok(Box::write(Self::new_uninit_in(this.context)?, T::clone(this)))
    }

    /// Moves the value out, and frees its chunk.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use memcx::Box;
    ///
    /// assert_eq!(Box::into_inner(Box::new_in(7, &root)?), 7);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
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
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use memcx::Box;
    ///
    /// let count: &mut u32 = Box::leak(Box::new_in(7, &root)?);
    /// assert_eq!(*count, 7);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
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
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use memcx::Box;
    ///
    /// let raw = Box::into_raw(Box::new_in(7, &root)?);
    /// // SAFETY: it came from a box in this context, and is used only here.
    /// assert_eq!(*unsafe { Box::from_raw_in(raw, &root) }, 7);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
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
        // SAFETY: the box never moves its value, and frees the chunk only after dropping it.
        // Nothing can reset or delete a context that is borrowed for `'static`.
        unsafe { Pin::new_unchecked(this) }
    }
}

impl<T: ?Sized, C: Pool> Drop for Box<'_, T, C> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the box owns the value and its chunk, and drops the one before it frees the
        // other.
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

/// So embedded-dma takes a `Box<'static, _>` as a buffer. It demands `'static` because a box that
/// is forgotten during a transfer would otherwise let its context be reset.
// SAFETY: the value is in the chunk, which never moves, and which cannot be reset while the box is
// usable. The box has it by a raw pointer, so a move of the box claims no unique access.
unsafe impl<T: ?Sized, C: Pool> StableDeref for Box<'_, T, C> {}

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
