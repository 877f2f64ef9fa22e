//! Checking a range that the user gave.

#![forbid(unsafe_code)]

use crate::base::error::{AllocError, Result};
use core::ops::{Bound, Range, RangeBounds};

/// The indices that `range` stands for among `len` items. The result does not run backwards, and
/// ends at or before `len`.
///
/// Each bound is read once, since a user's `RangeBounds` need not give the same answer twice.
#[inline]
pub fn within(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Unbounded => Some(0),
        Bound::Included(&first) => Some(first),
        Bound::Excluded(&before) => before.checked_add(1),
    };
    let end = match range.end_bound() {
        Bound::Unbounded => Some(len),
        Bound::Included(&last) => last.checked_add(1),
        Bound::Excluded(&after) => Some(after),
    };
    match (start, end) {
        (Some(start), Some(end)) if start <= end && end <= len => Ok(start..end),
        _ => Err(AllocError::BadIndex),
    }
}

/// Like `within`, for bytes of `text`. Neither end of the result is inside a character.
#[inline]
pub fn of_text(range: impl RangeBounds<usize>, text: &str) -> Result<Range<usize>> {
    let range = within(range, text.len())?;
    text.get(range.clone()).map(|_| range).ok_or(AllocError::BadIndex)
}
