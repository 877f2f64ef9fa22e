//! Visiting a subtree in linear time and constant stack.

use crate::base::list::Node;
use crate::header::{Header, recover};
use core::{iter, ptr::NonNull};

impl Header {
    /// This context and its descendants with their depths: parents first, then oldest first. A
    /// context's links are followed only when the item after it is asked for.
    ///
    /// # Safety
    /// No context is deleted or moved while the iterator or its items are in use. So no user code
    /// may run.
    pub unsafe fn subtree(&self) -> impl Iterator<Item = (&Header, usize)> {
        let mut last = None;
        iter::from_fn(move || {
            last = Some(match last {
                // SAFETY: the caller's promise.
                Some((at, depth)) => unsafe { Self::after(at, depth) }?,
                None => (self, 0),
            });
            last
        })
    }

    /// # Safety
    /// As for `subtree`.
    unsafe fn after(mut at: &Header, mut depth: usize) -> Option<(&Header, usize)> {
        // SAFETY: the caller's promise.
        if let Some(oldest) = unsafe { at.children() }.last() {
            return Some((oldest, depth + 1));
        }
        while depth > 0 {
            let parent = at.parent()?;
            if let Some(younger) = at.siblings.previous(&parent.children) {
                // SAFETY: a node on a list of children starts a live header.
                return Some((unsafe { recover(younger).cast().as_ref() }, depth));
            }
            (at, depth) = (parent, depth - 1);
        }
        None
    }

    /// The children, newest first.
    ///
    /// # Safety
    /// As for `subtree`.
    pub unsafe fn children(&self) -> impl Iterator<Item = &Header> {
        // SAFETY: a node on a list of children starts a live header.
        let header = |node: NonNull<Node>| unsafe { node.cast::<Header>().as_ref() };
        iter::successors(self.children.first().map(header), move |child| {
            child.siblings.next().map(header)
        })
    }
}
