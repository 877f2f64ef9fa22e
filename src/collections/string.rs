//! Text that grows in a context.

use super::{Box, Pool, Vec};
use crate::base::error::AllocError;
use core::ops::{Deref, DerefMut};
use core::{fmt, ptr::NonNull, str};

/// UTF-8 text in a context. Dropping it frees its chunk.
///
/// The methods have std's names. Where std's would abort or panic, these return an error and leave
/// the text as it was: [`BadIndex`](AllocError::BadIndex), or one of [`Context::alloc_layout`](crate::Context::alloc_layout)'s.
pub struct String<'cx, C: Pool> {
    /// Invariant: UTF-8.
    bytes: Vec<'cx, u8, C>,
}

impl<'cx, C: Pool> String<'cx, C> {
    /// An empty string, which takes no memory yet.
    #[inline]
    pub const fn new_in(context: &'cx C) -> Self {
        Self { bytes: Vec::new_in(context) }
    }

    /// An empty string with room for exactly `capacity` bytes.
    #[inline]
    pub fn with_capacity_in(capacity: usize, context: &'cx C) -> Result<Self, AllocError> {
        Ok(Self { bytes: Vec::with_capacity_in(capacity, context)? })
    }

    /// A copy of `text`.
    #[inline]
    pub fn from_str_in(text: &str, context: &'cx C) -> Result<Self, AllocError> {
        let mut string = Self::with_capacity_in(text.len(), context)?;
        string.push_str(text)?;
        Ok(string)
    }

    /// The context that holds the text.
    #[inline]
    pub const fn context(&self) -> &'cx C {
        self.bytes.context()
    }

    /// How many bytes fit without another allocation.
    #[inline]
    pub const fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        self
    }

    /// Makes room for `additional` more bytes, as [`Vec::reserve`] does.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<(), AllocError> {
        self.bytes.reserve(additional)
    }

    /// Gives up the spare capacity, as [`Vec::shrink_to_fit`] does.
    #[inline]
    pub fn shrink_to_fit(&mut self) -> Result<(), AllocError> {
        self.bytes.shrink_to_fit()
    }

    /// Adds a character at the end.
    #[inline]
    pub fn push(&mut self, character: char) -> Result<(), AllocError> {
        if character.is_ascii() {
            return self.bytes.push(character as u8);
        }
        self.push_str(character.encode_utf8(&mut [0; 4]))
    }

    /// Adds text at the end.
    #[inline]
    pub fn push_str(&mut self, text: &str) -> Result<(), AllocError> {
        self.bytes.append_bytes(text.as_bytes())
    }

    /// Adds formatted text at the end, all of it or none. Unlike `write!`, it tells why it failed.
    ///
    /// # Errors
    /// The allocation's, or [`Format`](AllocError::Format) if a value fails to format itself.
    #[inline]
    pub fn push_fmt(&mut self, args: fmt::Arguments<'_>) -> Result<(), AllocError> {
        /// Keeps the first error, even if a value's `Display` drops it.
        struct Writer<'a, 'cx, C: Pool>(&'a mut String<'cx, C>, Result<(), AllocError>);

        impl<C: Pool> fmt::Write for Writer<'_, '_, C> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0.push_str(text).map_err(|error| {
                    self.1 = self.1.and(Err(error));
                    fmt::Error
                })
            }
        }

        let len = self.len();
        let mut writer = Writer(self, Ok(()));
        let formatted = fmt::write(&mut writer, args).map_err(|_| AllocError::Format);
        writer.1.and(formatted).inspect_err(|_| self.bytes.truncate(len))
    }

    /// Removes the last character.
    pub fn pop(&mut self) -> Option<char> {
        let (index, character) = self.char_indices().next_back()?;
        self.bytes.truncate(index);
        Some(character)
    }

    /// Adds a character at the byte `index`.
    pub fn insert(&mut self, index: usize, character: char) -> Result<(), AllocError> {
        self.insert_str(index, character.encode_utf8(&mut [0; 4]))
    }

    /// Adds text at the byte `index`.
    pub fn insert_str(&mut self, index: usize, text: &str) -> Result<(), AllocError> {
        self.get(index..).ok_or(AllocError::BadIndex)?;
        self.bytes.insert_copies(index, text.as_bytes())
    }

    /// Removes the character at the byte `index`.
    pub fn remove(&mut self, index: usize) -> Result<char, AllocError> {
        let character =
            self.get(index..).and_then(|rest| rest.chars().next()).ok_or(AllocError::BadIndex)?;
        self.bytes.remove_copies(index, character.len_utf8());
        Ok(character)
    }

    /// Keeps the first `len` bytes, or all if there are fewer.
    pub fn truncate(&mut self, len: usize) -> Result<(), AllocError> {
        self.get(len.min(self.len())..).ok_or(AllocError::BadIndex)?;
        self.bytes.truncate(len);
        Ok(())
    }

    /// Empties the string, and keeps the capacity.
    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    /// Removes the characters for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(char) -> bool) {
        // `keep` runs only at a character's first byte, so a panic in it leaves whole characters.
        let mut kept = true;
        self.bytes.retain_with_rest(|rest| {
            // SAFETY: from a first byte on, what is left of the text is UTF-8.
            let first = rest
                .first()
                .filter(|&&byte| byte & 0xC0 != 0x80)
                .map(|_| unsafe { str::from_utf8_unchecked(rest) });
            if let Some(character) = first.and_then(|rest| rest.chars().next()) {
                kept = keep(character);
            }
            kept
        });
    }

    /// Gives up the string. The text lasts until the context is reset.
    #[inline]
    pub fn leak(self) -> &'cx mut str {
        // SAFETY: the bytes are always UTF-8.
        unsafe { str::from_utf8_unchecked_mut(self.bytes.leak()) }
    }

    /// The bytes of the text.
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

impl<C: Pool> Deref for String<'_, C> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        // SAFETY: the bytes are always UTF-8.
        unsafe { str::from_utf8_unchecked(&self.bytes) }
    }
}

impl<C: Pool> DerefMut for String<'_, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut str {
        // SAFETY: the bytes are always UTF-8.
        unsafe { str::from_utf8_unchecked_mut(&mut self.bytes) }
    }
}

impl<C: Pool> fmt::Write for String<'_, C> {
    #[inline]
    fn write_char(&mut self, character: char) -> fmt::Result {
        self.push(character).map_err(|_| fmt::Error)
    }

    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text).map_err(|_| fmt::Error)
    }
}

impl<C: Pool> fmt::Display for String<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), f)
    }
}

impl<C: Pool> AsRef<[u8]> for String<'_, C> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

like_target!([C: Pool] String<'_, C>, str, str);

equal_by_contents! {
    [C: Pool, D: Pool] String<'_, C>, String<'_, D>;
    [C: Pool] String<'_, C>, str;
    [C: Pool] String<'_, C>, &str;
    [C: Pool] str, String<'_, C>;
    [C: Pool] &str, String<'_, C>;
}
