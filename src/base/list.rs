//! The two intrusive lists: one with constant-time removal, and a stack of free chunks.

use super::poison;
use core::{cell::Cell, ptr::NonNull};

/// A list of `Node`s, newest first.
///
/// Invariant: every node on the list is live and stays in place, as does the list while it has
/// nodes. The pointers are those given to `push`, with their provenance.
#[repr(transparent)]
pub struct List(Cell<Option<NonNull<Node>>>);

/// The first field of whatever is kept on a `List`.
#[repr(C)]
pub struct Node {
    next: List,
    /// The list, or else the node before, which starts with its `next`. `None` until it is pushed.
    back: Cell<Option<NonNull<List>>>,
}

impl List {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline(always)]
    pub fn first(&self) -> Option<NonNull<Node>> {
        self.0.get()
    }

    /// Forgets every node, and returns the first.
    #[inline(always)]
    pub fn take(&self) -> Option<NonNull<Node>> {
        self.0.take()
    }

    /// # Safety
    /// `node` is on no list, and it and `self` stay live and in place until it is unlinked or
    /// forgotten.
    #[inline(always)]
    pub unsafe fn push(&self, node: NonNull<Node>) {
        // SAFETY: `node` is live.
        let Node { next, back } = unsafe { node.as_ref() };
        next.0.set(self.first());
        back.set(Some(NonNull::from(self)));
        // SAFETY: the node now holds what `List::node` gives.
        unsafe { self.commit(node) };
    }

    /// The first half of a `push`, for a node that is yet to be written. Writing it only once saves
    /// 4% of the instructions of creating and deleting a context.
    #[inline(always)]
    pub fn node(&self) -> Node {
        Node { next: Self(Cell::new(self.first())), back: Cell::new(Some(NonNull::from(self))) }
    }

    /// The second half of a `push`.
    ///
    /// # Safety
    /// As for `push`. `node` holds what `List::node` gave, and the list has not changed since.
    #[inline(always)]
    pub unsafe fn commit(&self, node: NonNull<Node>) {
        // SAFETY: `node` is live.
        let next = unsafe { node.as_ref() }.next();
        debug_assert!(next == self.first());
        if let Some(next) = next {
            // SAFETY: a node on the list is live.
            unsafe { next.as_ref() }.back.set(Some(node.cast()));
        }
        self.0.set(Some(node));
    }

    /// Whether each node points back at the one before. That also rules out a cycle.
    pub fn is_intact(&self) -> bool {
        let mut list = self;
        while let Some(node) = list.first() {
            if !node.is_aligned() {
                return false;
            }
            // SAFETY: a node on a list is live.
            let node = unsafe { node.as_ref() };
            if node.back.get() != Some(NonNull::from(list)) {
                return false;
            }
            list = &node.next;
        }
        true
    }
}

impl Node {
    #[inline(always)]
    pub const fn new() -> Self {
        Self { next: List::new(), back: Cell::new(None) }
    }

    #[inline(always)]
    pub fn next(&self) -> Option<NonNull<Node>> {
        self.next.first()
    }

    /// The nodes after this one. To push onto it inserts a node there.
    #[inline(always)]
    pub fn rest(&self) -> &List {
        &self.next
    }

    /// The node before this one on `list`.
    pub fn previous(&self, list: &List) -> Option<NonNull<Node>> {
        self.back.get().filter(|&back| back != NonNull::from(list)).map(NonNull::cast)
    }

    /// Takes the node off its list, and leaves its own fields stale.
    ///
    /// # Safety
    /// The node is on a list.
    #[inline(always)]
    pub unsafe fn unlink(&self) {
        let (next, back) = (self.next(), self.back.get());
        debug_assert!(back.is_some());
        // SAFETY: `push` set `back`, and the list's invariant keeps its target live.
        unsafe { back.unwrap_unchecked().as_ref() }.0.set(next);
        if let Some(next) = next {
            // SAFETY: a node on a list is live.
            unsafe { next.as_ref() }.back.set(back);
        }
    }

    /// Marks the node as on no list, after its list has forgotten it.
    #[inline]
    pub fn forget(&self) {
        self.back.set(None);
    }

    /// Takes the node off its list, if it is on one.
    ///
    /// # Safety
    /// The node has only ever left a list through this method, or been told by `forget`.
    #[inline]
    pub unsafe fn detach(&self) {
        if self.back.get().is_some() {
            // SAFETY: `back` is set, so by the caller's promise the node is on a list.
            unsafe { self.unlink() };
            self.forget();
        }
    }
}

/// The first word of a free chunk.
type Link = Option<NonNull<u8>>;

/// A stack of free chunks, linked through their first words.
///
/// Invariant: each chunk on it is word-aligned, at least a word long, and used by nobody.
#[repr(transparent)]
pub struct FreeList(Cell<Link>);

impl FreeList {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.0.set(None);
    }

    /// # Safety
    /// `chunk` meets the invariant until it is popped or the list is cleared.
    #[inline(always)]
    pub unsafe fn push(&self, chunk: NonNull<u8>) {
        debug_assert!(chunk.cast::<Link>().is_aligned());
        // SAFETY: the chunk is unused, and holds an aligned word.
        unsafe { poison::store(chunk.cast::<Link>(), self.0.replace(Some(chunk))) };
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<NonNull<u8>> {
        let chunk = self.0.get()?;
        // SAFETY: `push` wrote the link, and nothing has used the chunk since.
        self.0.set(unsafe { poison::load(chunk.cast::<Link>()) });
        Some(chunk)
    }

    /// Shows `keep` each chunk, and drops those that it refuses. The rest change their order.
    #[cfg(target_pointer_width = "64")]
    pub fn retain(&self, mut keep: impl FnMut(NonNull<u8>) -> bool) {
        let rest = Self(Cell::new(self.0.take()));
        while let Some(chunk) = rest.pop() {
            if keep(chunk) {
                // SAFETY: the chunk was on this list, and is still unused.
                unsafe { self.push(chunk) };
            }
        }
    }

    /// Counts the chunks. Gives `None` at the first one that `accept` refuses, without reading
    /// it, so that a list damaged by a stray write can be examined.
    pub fn count(&self, mut accept: impl FnMut(NonNull<u8>) -> bool) -> Option<usize> {
        let (mut next, mut count) = (self.0.get(), 0);
        while let Some(chunk) = next {
            if !accept(chunk) {
                return None;
            }
            // SAFETY: as in `pop`.
            next = unsafe { poison::load(chunk.cast::<Link>()) };
            count += 1;
        }
        Some(count)
    }
}
