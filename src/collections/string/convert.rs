//! Making a string from other text, and other things from a string.

use super::{String, edit::Piece};
use crate::base::error::AllocError;
use crate::collections::{Box, Pool, Vec};
use core::{ptr::NonNull, str};

impl<'cx, C: Pool> String<'cx, C> {
    /// A copy of `text`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// assert_eq!(memcx::String::from_str_in("pump", &root)?, "pump");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn from_str_in(text: &str, context: &'cx C) -> Result<Self, AllocError> {
        let mut string = Self::with_capacity_in(text.len(), context)?;
        string.push_str(text)?;
        Ok(string)
    }

    /// Collects the pieces of an iterator, which are as for [`extend`](Self::extend).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let text = memcx::String::from_iter_in("pump".chars().rev(), &root)?;
    /// assert_eq!(text, "pmup");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[expect(
        private_bounds,
        reason = "the doc lists the pieces, and no user needs to name the trait"
    )]
    pub fn from_iter_in<P: Piece>(
        pieces: impl IntoIterator<Item = P>,
        context: &'cx C,
    ) -> Result<Self, AllocError> {
        let mut string = Self::new_in(context);
        string.extend(pieces)?;
        Ok(string)
    }

    /// A copy in the same context. For another, use [`from_str_in`](Self::from_str_in).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let text = memcx::String::from_str_in("pump", &root)?;
    /// assert_eq!(text.try_clone()?, text);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn try_clone(&self) -> Result<Self, AllocError> {
        Self::from_str_in(self, self.context())
    }

    /// Gives up the string. The text lasts until the context is reset.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let name: &str = memcx::String::from_str_in("pump", &root)?.leak();
    /// assert_eq!(name, "pump");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn leak(self) -> &'cx mut str {
        // SAFETY: the bytes are always UTF-8.
        unsafe { str::from_utf8_unchecked_mut(self.bytes.leak()) }
    }

    /// The bytes of the text.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// assert_eq!(memcx::String::from_str_in("ok", &root)?.into_bytes(), b"ok");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn into_bytes(self) -> Vec<'cx, u8, C> {
        self.bytes
    }

    /// Turns the string into a box, with no spare capacity.
    ///
    /// # Errors
    /// Gives the string back if [`shrink_to_fit`](Self::shrink_to_fit) fails.
    pub fn into_boxed_str(self) -> Result<Box<'cx, str, C>, Self> {
        let context = self.context();
        let bytes = Box::into_raw(self.bytes.into_boxed_slice().map_err(|bytes| Self { bytes })?);
        // SAFETY: the bytes are UTF-8, and a `str` has their layout.
        Ok(unsafe { Box::from_raw_in(NonNull::new_unchecked(bytes.as_ptr() as *mut str), context) })
    }
}
