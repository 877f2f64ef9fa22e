//! Visiting a subtree in linear time and constant stack.

use crate::raw::header::Header;
use core::iter;

/// A context and its descendants with their depths: parents first, then oldest first. A context's
/// links are followed only when the item after it is asked for.
///
/// # Safety
/// No context is deleted or moved while the iterator or its items are in use. So no user code may
/// run.
pub unsafe fn subtree(top: &Header) -> impl Iterator<Item = (&Header, usize)> {
    let mut last = None;
    iter::from_fn(move || {
        last = Some(match last {
            // SAFETY: the tree keeps its shape, and `depth` is that of `at` below `top`.
            Some((at, depth)) => unsafe { after(at, depth) }?,
            None => (top, 0),
        });
        last
    })
}

/// # Safety
/// As for `subtree`.
unsafe fn after(mut at: &Header, mut depth: usize) -> Option<(&Header, usize)> {
    // SAFETY: no child is deleted or moved.
    if let Some(oldest) = unsafe { at.family().children() }.last() {
        return Some((oldest, depth + 1));
    }
    while depth > 0 {
        if let Some(younger) = at.family().younger() {
            // SAFETY: the sibling is not deleted while the item is in use.
            return Some((unsafe { younger.as_ref() }, depth));
        }
        (at, depth) = (at.family().parent()?, depth - 1);
    }
    None
}
