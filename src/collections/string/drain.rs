//! Taking a range of text out of a string, a character at a time.

use super::String;
use crate::base::error::AllocError;
use crate::collections::{Drain, Pool, range};
use core::{fmt, iter::FusedIterator, ops::RangeBounds, str};

/// The characters that [`String::drain`] removes. Dropping it closes the gap.
pub struct DrainChars<'a> {
    /// Invariant: the bytes that are left are UTF-8, and so are those on each side of the gap.
    bytes: Drain<'a, u8>,
}

impl<C: Pool> String<'_, C> {
    /// Removes the bytes in `range`, and returns their characters. The string keeps its capacity.
    ///
    /// If the iterator is forgotten, the string ends where the range began.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("OK\nERR", &root)?;
    /// assert_eq!(text.drain(..3)?.as_str(), "OK\n");
    /// assert_eq!(text, "ERR");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn drain(&mut self, range: impl RangeBounds<usize>) -> Result<DrainChars<'_>, AllocError> {
        Ok(DrainChars { bytes: self.bytes.drain(range::of_text(range, self)?)? })
    }
}

impl DrainChars<'_> {
    /// The text that is left.
    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: the range held whole characters, and only whole ones have been taken.
        unsafe { str::from_utf8_unchecked(self.bytes.as_slice()) }
    }
}

impl Iterator for DrainChars<'_> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        let character = self.as_str().chars().next()?;
        self.bytes.nth(character.len_utf8() - 1);
        Some(character)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.as_str().chars().size_hint()
    }
}

impl DoubleEndedIterator for DrainChars<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<char> {
        let character = self.as_str().chars().next_back()?;
        self.bytes.nth_back(character.len_utf8() - 1);
        Some(character)
    }
}

impl FusedIterator for DrainChars<'_> {}

impl AsRef<str> for DrainChars<'_> {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<[u8]> for DrainChars<'_> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_slice()
    }
}

impl fmt::Debug for DrainChars<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DrainChars").field(&self.as_str()).finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for DrainChars<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "DrainChars({=str})", self.as_str());
    }
}
