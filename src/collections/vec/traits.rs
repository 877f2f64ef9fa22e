//! The traits that make a list stand in for a slice.

use super::Vec;
use crate::collections::Pool;
use core::ops::{Deref, DerefMut};
use core::slice;
use stable_deref_trait::StableDeref;

impl<T, C: Pool> Deref for Vec<'_, T, C> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are valid, and the list owns them.
        unsafe { self.items().as_ref() }
    }
}

impl<T, C: Pool> DerefMut for Vec<'_, T, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are valid, and the list owns them.
        unsafe { self.items().as_mut() }
    }
}

/// So embedded-dma takes a `Vec<'static, _>` as a buffer. That covers the items, not the capacity.
// SAFETY: the items are in the chunk, which only a method that takes the list mutably or by value
// can move, and which cannot be reset while the list is usable. The list has it by a raw pointer,
// so a move of the list claims no unique access.
unsafe impl<T, C: Pool> StableDeref for Vec<'_, T, C> {}

impl<'a, T, C: Pool> IntoIterator for &'a Vec<'_, T, C> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> slice::Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T, C: Pool> IntoIterator for &'a mut Vec<'_, T, C> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> slice::IterMut<'a, T> {
        self.iter_mut()
    }
}

like_target!([T, C: Pool] Vec<'_, T, C>, [T], T);

equal_by_contents! {
    [T: PartialEq<U>, U, C: Pool, D: Pool] Vec<'_, T, C>, Vec<'_, U, D>;
    [T: PartialEq<U>, U, C: Pool] Vec<'_, T, C>, [U];
    [T: PartialEq<U>, U, C: Pool] Vec<'_, T, C>, &[U];
    [T: PartialEq<U>, U, C: Pool] [T], Vec<'_, U, C>;
    [T: PartialEq<U>, U, C: Pool] &[T], Vec<'_, U, C>;
    [T: PartialEq<U>, U, C: Pool, const N: usize] Vec<'_, T, C>, [U; N];
    [T: PartialEq<U>, U, C: Pool, const N: usize] Vec<'_, T, C>, &[U; N];
    [T: PartialEq<U>, U, C: Pool] Vec<'_, T, C>, &mut [U];
    [T: PartialEq<U>, U, C: Pool] &mut [T], Vec<'_, U, C>;
    [T: PartialEq<U>, U, C: Pool, const N: usize] [T; N], Vec<'_, U, C>;
    [T: PartialEq<U>, U, C: Pool, const N: usize] &[T; N], Vec<'_, U, C>;
}
