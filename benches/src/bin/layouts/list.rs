//! The baseline's two intrusive lists.

use std::{cell::Cell, ptr::NonNull};

/// The head of a doubly linked list, or a node's link to the next.
///
/// Invariant: the head and every node are live, and stay in place.
#[derive(Default)]
pub struct Link(Cell<Option<NonNull<Node>>>);

/// The first field of a header or a block.
#[derive(Default)]
pub struct Node {
    next: Link,
    back: Cell<Option<NonNull<Link>>>,
}

impl Link {
    #[inline(always)]
    pub fn get(&self) -> Option<NonNull<Node>> {
        self.0.get()
    }

    /// # Safety
    /// The node is on no list, and meets the invariant until it is unlinked.
    #[inline(always)]
    pub unsafe fn push(&self, node: NonNull<Node>) {
        let next = self.0.replace(Some(node));
        // SAFETY: the caller's promise.
        let node = unsafe { node.as_ref() };
        node.next.0.set(next);
        node.back.set(Some(self.into()));
        node.next.point_back(Some((&node.next).into()));
    }

    #[inline(always)]
    fn point_back(&self, back: Option<NonNull<Link>>) {
        if let Some(node) = self.get() {
            // SAFETY: the invariant.
            unsafe { node.as_ref() }.back.set(back);
        }
    }
}

impl Node {
    /// # Safety
    /// The node is on a list.
    #[inline(always)]
    pub unsafe fn unlink(&self) {
        let (next, back) = (Link(self.next.0.clone()), self.back.get());
        // SAFETY: `push` set `back`, and the invariant keeps its target live.
        unsafe { back.unwrap_unchecked().as_ref() }.0.set(next.get());
        next.point_back(back);
    }
}

/// A stack of free chunks. All zeros is empty.
///
/// Invariant: each chunk is unused, and its first word leads to the next.
#[repr(transparent)]
pub struct Stack(Cell<Option<NonNull<u8>>>);

impl Stack {
    /// # Safety
    /// The chunk is an aligned word or more, and is unused until it is popped.
    #[inline(always)]
    pub unsafe fn push(&self, chunk: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { chunk.cast().write(self.0.replace(Some(chunk))) }
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<NonNull<u8>> {
        // SAFETY: the invariant.
        self.0.get().inspect(|chunk| self.0.set(unsafe { chunk.cast().read() }))
    }
}
