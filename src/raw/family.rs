//! A context's links to its parent, its siblings and its children.

use super::header::Header;
use crate::base::list::{List, Node};
use core::{cell::Cell, iter, ptr::NonNull};

/// Invariants, which hold from `announce` on:
///
/// - A context with a `parent` is on that parent's `children`, and the parent outlives it.
/// - Each node on `children` is the `siblings` of a live header, with the provenance of its keeper.
#[repr(C)]
pub struct Family {
    siblings: Node,
    /// Its provenance may cover only the header.
    parent: Cell<Option<NonNull<Header>>>,
    /// Newest first.
    children: List,
}

impl Family {
    /// The links of a new context. Its parent does not know of it yet.
    ///
    /// # Safety
    /// If there is a parent, `announce` is called before the links are read or its children change.
    #[inline(always)]
    pub unsafe fn new(parent: Option<&Header>) -> Self {
        Self {
            siblings: parent.map_or(Node::new(), |parent| parent.family().children.node()),
            parent: Cell::new(parent.map(NonNull::from)),
            children: List::new(),
        }
    }

    /// Puts a new context on its parent's list.
    ///
    /// # Safety
    /// `child` is whole, and has the provenance of its keeper. Its links are from `Family::new`
    /// with this parent, which it leaves before either is deleted.
    #[inline(always)]
    pub unsafe fn announce(child: NonNull<Header>, parent: &Header) {
        // SAFETY: the node is the one that `new` took from this list, which has not changed since.
        unsafe { parent.family().children.commit(node_of(child)) };
        parent.status().set_needs_teardown();
    }

    /// Makes a context the newest child of another parent.
    ///
    /// # Safety
    /// `child` has a parent. It is no ancestor of the new one, which it leaves before either is
    /// deleted.
    #[inline(always)]
    pub unsafe fn transfer(child: &Header, parent: &Header) {
        debug_assert!(child.pointer() != parent.pointer());
        // SAFETY: the child has a parent, and is live until it leaves the new one.
        unsafe {
            child.family().leave();
            parent.family().children.push(node_of(child.pointer()));
        }
        child.family().parent.set(Some(NonNull::from(parent)));
        parent.status().set_needs_teardown();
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

    #[inline(always)]
    pub fn parent(&self) -> Option<&Header> {
        // SAFETY: the parent outlives this context.
        self.parent.get().map(|parent| unsafe { parent.as_ref() })
    }

    #[inline(always)]
    pub fn newest_child(&self) -> Option<NonNull<Header>> {
        // SAFETY: the node is on a list of children.
        self.children.first().map(|node| unsafe { header_of(node) })
    }

    /// The sibling that was linked right after this context.
    pub fn younger(&self) -> Option<NonNull<Header>> {
        let node = self.siblings.previous(&self.parent()?.family().children)?;
        // SAFETY: the node is on a list of children.
        Some(unsafe { header_of(node) })
    }

    /// The children, newest first.
    ///
    /// # Safety
    /// None is deleted or moved while the iterator or its items are in use.
    pub unsafe fn children(&self) -> impl Iterator<Item = &Header> {
        // SAFETY: the node is on the list of children, and stays there.
        let header = |node| unsafe { header_of(node).as_ref() };
        iter::successors(self.children.first().map(header), move |child| {
            child.family().siblings.next().map(header)
        })
    }

    /// Whether a context's list of children is whole, and each names it as its parent.
    pub fn is_intact(header: &Header) -> bool {
        let names_it = |child: &Header| child.family().parent.get() == Some(NonNull::from(header));
        // SAFETY: nothing is deleted or moved here.
        header.family().children.is_intact() && unsafe { header.family().children() }.all(names_it)
    }
}

/// # Safety
/// `header` is live, and has the provenance of its keeper.
#[inline(always)]
unsafe fn node_of(header: NonNull<Header>) -> NonNull<Node> {
    // SAFETY: the family is within the header, and starts with its node.
    unsafe { header.byte_add(Header::FAMILY_OFFSET) }.cast()
}

/// # Safety
/// `node` is on a list of children.
#[inline(always)]
unsafe fn header_of(node: NonNull<Node>) -> NonNull<Header> {
    // SAFETY: `node_of` made the pointer from its header's.
    unsafe { node.byte_sub(Header::FAMILY_OFFSET) }.cast()
}
