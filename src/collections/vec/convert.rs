//! Making a list from other things, and other things from a list.

use super::Vec;
use crate::base::error::AllocError;
use crate::collections::{Box, Pool};
use crate::raw::mode::AllocMode;
use core::{alloc::Layout, mem::ManuallyDrop, ptr::NonNull};

impl<'cx, T, C: Pool> Vec<'cx, T, C> {
    /// A list of a clone of each item, with no spare capacity.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let list = memcx::Vec::from_slice_in(b"ping", &root)?;
    /// assert_eq!(list, b"ping");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn from_slice_in(items: &[T], context: &'cx C) -> Result<Self, AllocError>
    where
        T: Clone,
    {
        let mut list = Self::with_capacity_in(items.len(), context)?;
        list.extend_from_slice(items)?;
        Ok(list)
    }

    /// Collects the items of an iterator or an array.
    ///
    /// # Errors
    /// As for [`extend`](Self::extend).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let even = memcx::Vec::from_iter_in((0..6).filter(|n| n % 2 == 0), &root)?;
    /// assert_eq!(even, [0, 2, 4]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn from_iter_in(
        items: impl IntoIterator<Item = T>,
        context: &'cx C,
    ) -> Result<Self, AllocError> {
        let mut list = Self::new_in(context);
        list.extend(items)?;
        Ok(list)
    }

    /// A clone in the same context. For another, use [`from_slice_in`](Self::from_slice_in).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let list = memcx::Vec::from_slice_in(&[1, 2], &root)?;
    /// assert_eq!(list.try_clone()?, list);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn try_clone(&self) -> Result<Self, AllocError>
    where
        T: Clone,
    {
        Self::from_slice_in(self, self.context())
    }

    /// Moves the items into an array, and frees the chunk.
    ///
    /// # Errors
    /// Gives the list back unless it has exactly `N` items.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let address = memcx::Vec::from_slice_in(&[10, 0, 0, 1], &root)?;
    /// assert_eq!(address.into_array(), Ok([10, 0, 0, 1]));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn into_array<const N: usize>(mut self) -> Result<[T; N], Self> {
        if self.len != N {
            return Err(self);
        }
        self.len = 0;
        // SAFETY: the chunk starts with `N` valid items, which the list no longer owns.
        Ok(unsafe { self.chunk.start().cast::<[T; N]>().read() })
    }

    /// Gives up the list. The items last until the context is reset, and are never dropped.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let primes: &[u8] = memcx::Vec::from_iter_in([2, 3, 5], &root)?.leak();
    /// assert_eq!(primes, [2, 3, 5]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn leak(self) -> &'cx mut [T] {
        // SAFETY: the items are valid, and nothing else has the chunk.
        unsafe { ManuallyDrop::new(self).items().as_mut() }
    }

    /// Turns the list into a box, with no spare capacity.
    ///
    /// # Errors
    /// Gives the list back if [`shrink_to_fit`](Self::shrink_to_fit) fails.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let list = memcx::Vec::from_slice_in(&[1, 2], &root)?;
    /// assert!(list.into_boxed_slice().is_ok_and(|boxed| *boxed == [1, 2]));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn into_boxed_slice(mut self) -> Result<Box<'cx, [T], C>, Self> {
        let context = self.context();
        // An empty chunk comes from the context too, since the box will free it there.
        let start = match self.shrink_to_fit() {
            Ok(()) if size_of_val(self.as_slice()) != 0 => Ok(self.chunk.start()),
            Ok(()) => context
                .alloc_on(Layout::for_value(self.as_slice()), AllocMode::empty())
                .map(NonNull::cast),
            Err(error) => Err(error),
        };
        let Ok(start) = start else { return Err(self) };
        // SAFETY: the chunk has the layout of the items, and the list gives both up.
        Ok(unsafe {
            Box::from_raw_in(
                NonNull::slice_from_raw_parts(start, ManuallyDrop::new(self).len),
                context,
            )
        })
    }
}
