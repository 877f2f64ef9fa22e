//! Adding text to a string, and taking it out.

use super::String;
use crate::base::error::AllocError;
use crate::collections::{Pool, range};
use core::{fmt, ops::RangeBounds, str};

impl<C: Pool> String<'_, C> {
    /// Adds a character at the end.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("21", &root)?;
    /// text.push('°')?;
    /// assert_eq!(text, "21°");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn push(&mut self, character: char) -> Result<(), AllocError> {
        if character.is_ascii() {
            return self.bytes.push(character as u8);
        }
        self.push_str(character.encode_utf8(&mut [0; 4]))
    }

    /// Adds text at the end.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("pump", &root)?;
    /// text.push_str(" on")?;
    /// assert_eq!(text, "pump on");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn push_str(&mut self, text: &str) -> Result<(), AllocError> {
        self.bytes.append_bytes(text.as_bytes())
    }

    /// Adds formatted text at the end, all of it or none. Unlike `write!`, it tells why it failed.
    ///
    /// # Errors
    /// The allocation's, or [`Format`](AllocError::Format) if a value fails to format itself. It
    /// then [gives back](crate::pool::Vec#failure) the memory that it took.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("id=", &root)?;
    /// text.push_fmt(format_args!("{:#x}", 255))?;
    /// assert_eq!(text, "id=0xff");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn push_fmt(&mut self, args: fmt::Arguments<'_>) -> Result<(), AllocError> {
        self.bytes.append_fmt(args)
    }

    /// Adds each piece of an iterator, all of them or none. A piece is a `char`, a `&str` or a
    /// `String` in any context, or a reference to one of those.
    ///
    /// # Errors
    /// The allocation's. It then [gives back](crate::pool::Vec#failure) the memory that it took.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("a", &root)?;
    /// text.extend(['b', 'c'])?;
    /// text.extend("d e".split(' '))?;
    /// assert_eq!(text, "abcde");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[expect(
        private_bounds,
        reason = "the doc lists the pieces, and no user needs to name the trait"
    )]
    pub fn extend<P: Piece>(
        &mut self,
        pieces: impl IntoIterator<Item = P>,
    ) -> Result<(), AllocError> {
        self.bytes.all_or_none(|bytes| {
            let append = |piece: P| bytes.append_bytes(piece.text(&mut [0; 4]).as_bytes());
            pieces.into_iter().try_for_each(append)
        })
    }

    /// Adds a copy of the string's own bytes in `range`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("abc", &root)?;
    /// text.extend_from_within(1..)?;
    /// assert_eq!(text, "abcbc");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn extend_from_within(&mut self, range: impl RangeBounds<usize>) -> Result<(), AllocError> {
        self.bytes.extend_from_within(range::of_text(range, self)?)
    }

    /// Removes the last character.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("ok\n", &root)?;
    /// assert_eq!(text.pop(), Some('\n'));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn pop(&mut self) -> Option<char> {
        let (index, character) = self.char_indices().next_back()?;
        self.bytes.truncate(index);
        Some(character)
    }

    /// Adds a character at the byte `index`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("15", &root)?;
    /// text.insert(1, '.')?;
    /// assert_eq!(text, "1.5");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn insert(&mut self, index: usize, character: char) -> Result<(), AllocError> {
        self.insert_str(index, character.encode_utf8(&mut [0; 4]))
    }

    /// Adds text at the byte `index`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("pump", &root)?;
    /// text.insert_str(0, "main ")?;
    /// assert_eq!(text, "main pump");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn insert_str(&mut self, index: usize, text: &str) -> Result<(), AllocError> {
        self.replace_range(index..index, text)
    }

    /// Puts `text`, which may have any length, in place of the bytes in `range`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("pump on", &root)?;
    /// text.replace_range(5.., "off")?;
    /// assert_eq!(text, "pump off");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn replace_range(
        &mut self,
        range: impl RangeBounds<usize>,
        text: &str,
    ) -> Result<(), AllocError> {
        self.bytes.replace_bytes(range::of_text(range, self)?, text.as_bytes())
    }

    /// Removes the character at the byte `index`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("-5", &root)?;
    /// assert_eq!(text.remove(0)?, '-');
    /// assert_eq!(text, "5");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn remove(&mut self, index: usize) -> Result<char, AllocError> {
        let character =
            self.get(index..).and_then(|rest| rest.chars().next()).ok_or(AllocError::BadIndex)?;
        self.bytes.drain(index..index + character.len_utf8())?;
        Ok(character)
    }

    /// Moves the text from the byte `at` on to a new string in the same context.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("key=value", &root)?;
    /// assert_eq!(text.split_off(3)?, "=value");
    /// assert_eq!(text, "key");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn split_off(&mut self, at: usize) -> Result<Self, AllocError> {
        self.get(at..).ok_or(AllocError::BadIndex)?;
        Ok(Self { bytes: self.bytes.split_off(at)? })
    }

    /// Keeps the first `len` bytes, or all if there are fewer.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("21°C", &root)?;
    /// assert_eq!(text.truncate(3), Err(memcx::AllocError::BadIndex)); // inside the `°`
    /// text.truncate(2)?;
    /// assert_eq!(text, "21");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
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
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut text = memcx::String::from_str_in("1_000", &root)?;
    /// text.retain(|character| character != '_');
    /// assert_eq!(text, "1000");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn retain(&mut self, mut keep: impl FnMut(char) -> bool) {
        // `keep` runs only at a character's first byte, so a panic in it leaves whole characters.
        let mut kept = true;
        self.bytes.sweep(|_, rest| {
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
}

/// What `extend` can add to a string.
pub(super) trait Piece {
    /// The piece's text, which it may put in `buffer`.
    fn text<'a>(&'a self, buffer: &'a mut [u8; 4]) -> &'a str;
}

impl Piece for char {
    #[inline]
    fn text<'a>(&'a self, buffer: &'a mut [u8; 4]) -> &'a str {
        self.encode_utf8(buffer)
    }
}

impl Piece for str {
    #[inline]
    fn text<'a>(&'a self, _: &'a mut [u8; 4]) -> &'a str {
        self
    }
}

impl<C: Pool> Piece for String<'_, C> {
    #[inline]
    fn text<'a>(&'a self, _: &'a mut [u8; 4]) -> &'a str {
        self
    }
}

impl<P: Piece + ?Sized> Piece for &P {
    #[inline]
    fn text<'a>(&'a self, buffer: &'a mut [u8; 4]) -> &'a str {
        P::text(self, buffer)
    }
}
