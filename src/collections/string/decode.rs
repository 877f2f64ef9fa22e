//! Making a string from bytes or UTF-16 that may not be text.

use super::String;
use crate::base::error::AllocError;
use crate::collections::{Pool, Vec};
use core::{error::Error, fmt, str, str::Utf8Error};

impl<'cx, C: Pool> String<'cx, C> {
    /// Turns a list of bytes into a string, with no copy.
    ///
    /// # Errors
    /// If the bytes are not UTF-8. The error gives them back.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use memcx::{String, Vec};
    ///
    /// assert_eq!(String::from_utf8(Vec::from_slice_in(b"ok", &root)?).unwrap(), "ok");
    /// let error = String::from_utf8(Vec::from_slice_in(b"ok\xFF", &root)?).unwrap_err();
    /// assert_eq!(error.utf8_error().valid_up_to(), 2);
    /// assert_eq!(error.into_bytes(), b"ok\xFF");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn from_utf8(bytes: Vec<'cx, u8, C>) -> Result<Self, FromUtf8Error<'cx, C>> {
        match str::from_utf8(&bytes) {
            Ok(_) => Ok(Self { bytes }),
            Err(error) => Err(FromUtf8Error { bytes, error }),
        }
    }

    /// Like [`from_utf8`](Self::from_utf8), in constant time.
    ///
    /// # Safety
    /// The bytes are UTF-8.
    #[inline]
    pub const unsafe fn from_utf8_unchecked(bytes: Vec<'cx, u8, C>) -> Self {
        Self { bytes }
    }

    /// A copy of `bytes`, with U+FFFD for each sequence that is not UTF-8.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// assert_eq!(memcx::String::from_utf8_lossy_in(b"a\xFFb", &root)?, "a\u{FFFD}b");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn from_utf8_lossy_in(bytes: &[u8], context: &'cx C) -> Result<Self, AllocError> {
        let pieces = bytes.utf8_chunks().flat_map(|chunk| {
            [chunk.valid(), if chunk.invalid().is_empty() { "" } else { "\u{FFFD}" }]
        });
        let len = pieces.clone().map(str::len).fold(0, usize::saturating_add);
        let mut string = Self::with_capacity_in(len, context)?;
        string.extend(pieces)?;
        Ok(string)
    }

    /// Decodes UTF-16. It checks and measures the text first, so it allocates at most once.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let name = memcx::String::from_utf16_in(&[0x55, 0x53, 0x42], &root).unwrap();
    /// assert_eq!(name, "USB");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn from_utf16_in(units: &[u16], context: &'cx C) -> Result<Self, FromUtf16Error> {
        let characters = || char::decode_utf16(units.iter().copied());
        let (mut index, mut len) = (0, 0_usize);
        for character in characters() {
            let character = character.map_err(|_| FromUtf16Error::LoneSurrogate { index })?;
            index += character.len_utf16();
            len = len.saturating_add(character.len_utf8());
        }
        let mut string = Self::with_capacity_in(len, context).map_err(FromUtf16Error::Alloc)?;
        string.extend(characters().flatten()).map_err(FromUtf16Error::Alloc)?;
        Ok(string)
    }
}

/// The bytes that [`String::from_utf8`] refused, and why.
pub struct FromUtf8Error<'cx, C: Pool> {
    bytes: Vec<'cx, u8, C>,
    error: Utf8Error,
}

impl<'cx, C: Pool> FromUtf8Error<'cx, C> {
    /// The bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The list that was given.
    pub fn into_bytes(self) -> Vec<'cx, u8, C> {
        self.bytes
    }

    /// Where the bytes stop being UTF-8.
    pub fn utf8_error(&self) -> Utf8Error {
        self.error
    }
}

impl<C: Pool> PartialEq for FromUtf8Error<'_, C> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl<C: Pool> Eq for FromUtf8Error<'_, C> {}

impl<C: Pool> fmt::Debug for FromUtf8Error<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromUtf8Error")
            .field("bytes", &self.bytes)
            .field("error", &self.error)
            .finish()
    }
}

#[cfg(feature = "defmt")]
impl<C: Pool> defmt::Format for FromUtf8Error<'_, C> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let (bytes, valid) = (self.as_bytes(), self.error.valid_up_to());
        defmt::write!(f, "FromUtf8Error {{ bytes: {=[u8]}, valid_up_to: {=usize} }}", bytes, valid);
    }
}

impl<C: Pool> fmt::Display for FromUtf8Error<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<C: Pool> Error for FromUtf8Error<'_, C> {}

/// Why [`String::from_utf16_in`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum FromUtf16Error {
    /// Half of a surrogate pair stands alone.
    LoneSurrogate {
        /// Where the first such unit is.
        index: usize,
    },
    /// The text is valid, and there is no memory for it.
    Alloc(AllocError),
}

impl fmt::Display for FromUtf16Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LoneSurrogate { index } => write!(f, "unit {index} is half of a surrogate pair"),
            Self::Alloc(error) => fmt::Display::fmt(error, f),
        }
    }
}

impl Error for FromUtf16Error {}
