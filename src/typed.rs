//! Allocating values, slices and text.

#![expect(clippy::mut_from_ref, reason = "each call returns a new chunk")]

use crate::base::error::AllocError;
use crate::collections::FreeOnDrop;
use crate::{Context, Kind, String};
use core::{alloc::Layout, fmt, mem, ptr::NonNull};

impl<K: Kind> Context<K> {
    /// Moves `value` into the context. Its destructor never runs: for that, use
    /// [`manage`](Self::manage) or a [`Box`](crate::Box).
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The value is then dropped.
    #[inline]
    pub fn alloc<T>(&self, value: T) -> Result<&mut T, AllocError> {
        let mut chunk = self.alloc_layout(Layout::new::<T>())?.cast::<T>();
        // SAFETY: the chunk is new, fits a `T`, and lasts as long as the borrow of the context.
        unsafe {
            chunk.write(value);
            Ok(chunk.as_mut())
        }
    }

    /// Copies a slice into the context.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    #[inline]
    pub fn alloc_slice_copy<T: Copy>(&self, items: &[T]) -> Result<&mut [T], AllocError> {
        let chunk = self.alloc_layout(Layout::for_value(items))?.cast::<T>();
        // SAFETY: the chunk is new, fits the items, and lasts as long as the borrow of the context.
        unsafe {
            chunk.as_ptr().copy_from_nonoverlapping(items.as_ptr(), items.len());
            Ok(NonNull::slice_from_raw_parts(chunk, items.len()).as_mut())
        }
    }

    /// Copies a string into the context.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    #[inline]
    pub fn alloc_str(&self, text: &str) -> Result<&mut str, AllocError> {
        let bytes = self.alloc_slice_copy(text.as_bytes())?;
        // SAFETY: a copy of a `str`.
        Ok(unsafe { core::str::from_utf8_unchecked_mut(bytes) })
    }

    /// Formats text into the context, in one pass: `cx.alloc_fmt(format_args!("{x}"))`.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout), or [`Format`](AllocError::Format) if a value
    /// fails to format itself. The text so far is then freed.
    pub fn alloc_fmt(&self, args: fmt::Arguments<'_>) -> Result<&mut str, AllocError> {
        if let Some(text) = args.as_str() {
            return self.alloc_str(text);
        }
        let mut text = String::new_in(self.as_any());
        text.push_fmt(args)?;
        // Spare capacity is no reason to lose the text.
        let _ = text.shrink_to_fit();
        Ok(text.leak())
    }

    /// Allocates a slice of `len` items, and fills it with `fill(index)`. The items' destructors
    /// run only if `fill` panics.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    #[inline]
    pub fn alloc_slice_fill_with<T>(
        &self,
        len: usize,
        mut fill: impl FnMut(usize) -> T,
    ) -> Result<&mut [T], AllocError> {
        self.alloc_slice_with(len, |index| Ok(fill(index)))
    }

    /// Like [`alloc_slice_fill_with`](Self::alloc_slice_fill_with), for a `fill` that can fail.
    /// It may allocate in the same context.
    ///
    /// # Errors
    /// The allocation's, or the first from `fill`. The items so far are then dropped, and the
    /// chunk is freed.
    #[inline]
    pub fn alloc_slice_with<T, E: From<AllocError>>(
        &self,
        len: usize,
        mut fill: impl FnMut(usize) -> Result<T, E>,
    ) -> Result<&mut [T], E> {
        let layout =
            Layout::array::<T>(len).map_err(|_| self.header.refuse(AllocError::TooLarge))?;
        let start = self.alloc_layout(layout)?.cast::<T>();
        // SAFETY: the chunk is new, and is freed only if it is not returned.
        let chunk = unsafe { FreeOnDrop::new(self, start.cast(), layout) };
        let mut written = Written { start, len: 0 };
        while written.len < len {
            let item = fill(written.len)?;
            // SAFETY: the chunk has room for `len` items.
            unsafe { start.add(written.len).write(item) };
            written.len += 1;
        }
        mem::forget((written, chunk));
        // SAFETY: every item is written, and the chunk lasts as long as the borrow of the context.
        Ok(unsafe { NonNull::slice_from_raw_parts(start, len).as_mut() })
    }
}

/// Invariant: owns the `len` items at `start`.
struct Written<T> {
    start: NonNull<T>,
    len: usize,
}

impl<T> Drop for Written<T> {
    fn drop(&mut self) {
        // SAFETY: the invariant.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).drop_in_place() }
    }
}
