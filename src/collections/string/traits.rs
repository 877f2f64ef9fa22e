//! The traits that make a string stand in for a `str`, and for a writer.

use super::String;
use crate::collections::Pool;
use core::ops::{Deref, DerefMut};
use core::{fmt, str};
use stable_deref_trait::StableDeref;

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

// SAFETY: it dereferences to the items of its list, which is `StableDeref`.
unsafe impl<C: Pool> StableDeref for String<'_, C> {}

/// A `write!` adds all of its text or none, as [`push_fmt`](String::push_fmt) does.
impl<C: Pool> fmt::Write for String<'_, C> {
    #[inline]
    fn write_char(&mut self, character: char) -> fmt::Result {
        self.push(character).map_err(|_| fmt::Error)
    }

    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text).map_err(|_| fmt::Error)
    }

    #[inline]
    fn write_fmt(&mut self, args: fmt::Arguments<'_>) -> fmt::Result {
        self.push_fmt(args).map_err(|_| fmt::Error)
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
