//! A context's links to its parent, its siblings and its children.

use crate::base::list::{List, Node};
use core::{cell::Cell, iter, ptr::NonNull};

/// Invariants:
///
/// - A context with a `parent` is on that parent's `children`, and the parent outlives it.
/// - The links to children and siblings have the provenance of their whole keepers.
#[repr(C)]
pub struct Family {
    siblings: Node,
    parent: Cell<Option<NonNull<Family>>>,
    /// Newest first.
    children: List,
}

impl Family {
    #[inline(always)]
    pub const fn new() -> Self {
        Self { siblings: Node::new(), parent: Cell::new(None), children: List::new() }
    }

    #[inline(always)]
    pub fn parent(&self) -> Option<NonNull<Self>> {
        self.parent.get()
    }

    #[inline(always)]
    pub fn newest_child(&self) -> Option<NonNull<Self>> {
        self.children.first().map(NonNull::cast)
    }

    /// The children, newest first.
    ///
    /// # Safety
    /// None is deleted or moved while the iterator is in use.
    pub unsafe fn children(&self) -> impl Iterator<Item = NonNull<Self>> {
        iter::successors(self.newest_child(), |child| {
            // SAFETY: the child is still on the list, so it is live.
            unsafe { child.as_ref() }.siblings.next().map(NonNull::cast)
        })
    }

    /// The sibling that was linked right after this context.
    pub fn younger(&self) -> Option<NonNull<Self>> {
        // SAFETY: the parent outlives this context.
        let parent = unsafe { self.parent()?.as_ref() };
        self.siblings.previous(&parent.children).map(NonNull::cast)
    }

    /// Whether the list of children is whole, and each of them names this context as its parent.
    pub fn is_intact(&self) -> bool {
        // SAFETY: nothing is deleted here, and a child on a whole list is live.
        let names_this = |child: NonNull<Self>| unsafe { child.as_ref() }.parent();
        self.children.is_intact()
            // SAFETY: as above.
            && unsafe { self.children() }.all(|child| names_this(child) == Some(self.into()))
    }

    /// Makes `child` the newest child of `parent`.
    ///
    /// # Safety
    /// Both are live, and have the provenance of their keepers. `child` is on no list and is no
    /// ancestor of `parent`. It leaves before either is deleted.
    #[inline(always)]
    pub unsafe fn link(parent: NonNull<Self>, child: NonNull<Self>) {
        debug_assert!(parent != child);
        // SAFETY: both are live, and a family starts with its node.
        unsafe {
            child.as_ref().parent.set(Some(parent));
            parent.as_ref().children.push(child.cast());
        }
    }

    /// Takes the context off its parent's list.
    ///
    /// # Safety
    /// It has a parent. It is then linked again or deleted, before its links are read.
    #[inline(always)]
    pub unsafe fn leave(&self) {
        debug_assert!(self.parent().is_some());
        // SAFETY: a context with a parent is on that parent's list.
        unsafe { self.siblings.unlink() }
    }
}
