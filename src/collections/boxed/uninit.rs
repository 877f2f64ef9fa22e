//! Boxes that get their memory first and their value later.

use super::Box;
use crate::base::error::AllocError;
use crate::collections::Pool;
use crate::raw::mode::AllocMode;
use core::ops::{Deref, DerefMut};
use core::{alloc::Layout, fmt, marker::PhantomData, mem::MaybeUninit, ptr::NonNull};

/// The room for a `T` in a [`Box`] from [`new_uninit_in`](Box::new_uninit_in). It dereferences to a
/// `MaybeUninit<T>`.
///
/// It is a type of its own because `assume_init` on a `Box<MaybeUninit<T>>` is the value's method,
/// which copies the value out of the box. On a `Box<Uninit<T>>` it gives a `Box<T>`, in place.
#[repr(transparent)]
pub struct Uninit<T>(MaybeUninit<T>);

impl<'cx, T, C: Pool> Box<'cx, T, C> {
    /// A box with room for a `T`. No value passes through the stack, and none is lost if this
    /// fails.
    ///
    /// # Errors
    /// As for [`Context::alloc_layout`](crate::Context::alloc_layout).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use memcx::Box;
    ///
    /// let reading = (21, "celsius");
    /// let room = Box::new_uninit_in(&root)?; // if this fails, the reading is still ours
    /// assert_eq!(*Box::write(room, reading), (21, "celsius"));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn new_uninit_in(context: &'cx C) -> Result<Box<'cx, Uninit<T>, C>, AllocError> {
        let value = context.alloc_on(Layout::new::<T>(), AllocMode::empty())?.cast();
        Ok(Box { value, context, owns: PhantomData })
    }

    /// Like [`new_uninit_in`](Self::new_uninit_in), with every byte zero.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let frame = memcx::Box::<[u16; 320 * 240]>::new_zeroed_in(&root)?;
    /// // SAFETY: zeros are valid numbers.
    /// let mut frame = unsafe { frame.assume_init() };
    /// frame[1] = 0xFFFF;
    /// assert_eq!(frame[..3], [0, 0xFFFF, 0]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn new_zeroed_in(context: &'cx C) -> Result<Box<'cx, Uninit<T>, C>, AllocError> {
        let room = Self::new_uninit_in(context)?;
        // SAFETY: the chunk has room for one value, and any bytes are a valid `Uninit`.
        unsafe { room.value.write_bytes(0, 1) };
        Ok(room)
    }
}

impl<'cx, T, C: Pool> Box<'cx, [T], C> {
    /// A box with room for `len` items.
    ///
    /// # Errors
    /// As for [`Context::alloc_layout`](crate::Context::alloc_layout).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut table = memcx::Box::<[usize]>::new_uninit_slice_in(3, &root)?;
    /// for (n, slot) in table.iter_mut().enumerate() {
    ///     slot.write(n * n);
    /// }
    /// // SAFETY: every item has been written.
    /// assert_eq!(*unsafe { table.assume_init() }, [0, 1, 4]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn new_uninit_slice_in(
        len: usize,
        context: &'cx C,
    ) -> Result<Box<'cx, [MaybeUninit<T>], C>, AllocError> {
        let layout = Layout::array::<T>(len).map_err(|_| AllocError::TooLarge)?;
        let start = context.alloc_on(layout, AllocMode::empty())?.cast();
        Ok(Box { value: NonNull::slice_from_raw_parts(start, len), context, owns: PhantomData })
    }

    /// Like [`new_uninit_slice_in`](Self::new_uninit_slice_in), with every byte zero.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let samples = memcx::Box::<[i16]>::new_zeroed_slice_in(4, &root)?;
    /// // SAFETY: zeros are valid numbers.
    /// assert_eq!(*unsafe { samples.assume_init() }, [0; 4]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn new_zeroed_slice_in(
        len: usize,
        context: &'cx C,
    ) -> Result<Box<'cx, [MaybeUninit<T>], C>, AllocError> {
        let room = Self::new_uninit_slice_in(len, context)?;
        // SAFETY: the chunk has room for `len` items, and any bytes are a valid `MaybeUninit`.
        unsafe { room.value.cast::<T>().write_bytes(0, len) };
        Ok(room)
    }
}

impl<'cx, T, C: Pool> Box<'cx, Uninit<T>, C> {
    /// Puts `value` in the room, which cannot fail. See [`new_uninit_in`](Box::new_uninit_in).
    #[inline]
    pub fn write(mut this: Self, value: T) -> Box<'cx, T, C> {
        this.0.write(value);
        // SAFETY: the value has just been written.
        unsafe { this.assume_init() }
    }

    /// Takes the room for a value, in place. See [`new_zeroed_in`](Box::new_zeroed_in).
    ///
    /// # Safety
    /// It holds a valid `T`.
    #[inline]
    pub unsafe fn assume_init(self) -> Box<'cx, T, C> {
        let context = self.context;
        Box { value: Self::into_raw(self).cast(), context, owns: PhantomData }
    }
}

impl<'cx, T, C: Pool> Box<'cx, [MaybeUninit<T>], C> {
    /// Takes the room for items, in place. See [`new_uninit_slice_in`](Box::new_uninit_slice_in).
    ///
    /// # Safety
    /// Each slot holds a valid `T`.
    #[inline]
    pub unsafe fn assume_init(self) -> Box<'cx, [T], C> {
        let (context, room) = (self.context, Self::into_raw(self));
        let value = NonNull::slice_from_raw_parts(room.cast(), room.len());
        Box { value, context, owns: PhantomData }
    }
}

impl<T> Deref for Uninit<T> {
    type Target = MaybeUninit<T>;

    #[inline]
    fn deref(&self) -> &MaybeUninit<T> {
        &self.0
    }
}

impl<T> DerefMut for Uninit<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut MaybeUninit<T> {
        &mut self.0
    }
}

impl<T> fmt::Debug for Uninit<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Uninit")
    }
}

#[cfg(feature = "defmt")]
impl<T> defmt::Format for Uninit<T> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Uninit");
    }
}
