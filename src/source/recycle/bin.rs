//! The kept blocks of one doubling of size: a stack for each layout, the one used last in front.

use crate::base::poison;
use core::{alloc::Layout, cell::Cell, mem::offset_of, ptr::NonNull};

type Link = Option<NonNull<Kept>>;

/// Written at the start of a kept block.
#[derive(Clone, Copy)]
struct Kept {
    below: Link,
    /// The top of the next stack. Stale in a block that is not a top.
    next_stack: Link,
    layout: Layout,
}

/// Invariant: each block is live and unused, and starts with its `Kept`.
pub struct Bin(Cell<Link>);

impl Bin {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline(always)]
    pub fn can_hold(block: NonNull<u8>, layout: Layout) -> bool {
        block.cast::<Kept>().is_aligned() && layout.size() >= size_of::<Kept>()
    }

    /// The top block of the first stack.
    #[inline(always)]
    fn front(&self) -> Option<(NonNull<Kept>, Kept)> {
        // SAFETY: each block in the bin starts with its `Kept`.
        self.0.get().map(|top| (top, unsafe { poison::load(top) }))
    }

    /// Whether the layout's stack is the first, or else there is at most one other.
    #[inline(always)]
    pub fn is_ready_for(&self, layout: Layout) -> bool {
        self.front().is_none_or(|(_, kept)| kept.layout == layout || kept.next_stack.is_none())
    }

    /// Moves the first stack that `suits` to the front, and returns its layout. `suits` is given
    /// each stack's layout and its place. If there is none, this fails with the number of stacks.
    #[inline]
    pub fn bring_forward(&self, suits: impl Fn(Layout, usize) -> bool) -> Result<Layout, usize> {
        let (mut before, mut next, mut place) = (None::<NonNull<Kept>>, self.0.get(), 0);
        while let Some(top) = next {
            // SAFETY: each block in the bin starts with its `Kept`.
            let kept = unsafe { poison::load(top) };
            if suits(kept.layout, place) {
                if let Some(before) = before {
                    // SAFETY: each block in the bin starts with its `Kept`.
                    unsafe {
                        set_next_stack(before, kept.next_stack);
                        set_next_stack(top, self.0.replace(Some(top)));
                    }
                }
                return Ok(kept.layout);
            }
            (before, next, place) = (Some(top), kept.next_stack, place + 1);
        }
        Err(place)
    }

    /// Takes the block in front, if it has this layout.
    #[inline(always)]
    pub fn pop(&self, layout: Layout) -> Option<NonNull<u8>> {
        let top = self.0.get()?;
        // SAFETY: a block in the bin starts with its `Kept`.
        let kept = unsafe { poison::load(top) };
        if kept.layout != layout {
            return None;
        }
        if let Some(below) = kept.below {
            // SAFETY: each block in the bin starts with its `Kept`.
            unsafe { set_next_stack(below, kept.next_stack) };
        }
        self.0.set(kept.below.or(kept.next_stack));
        poison::open(top.cast(), layout.size());
        Some(top.cast())
    }

    /// Puts a block on the first stack if that has its layout, or else starts a stack in front.
    ///
    /// # Safety
    /// The block has the layout, passes `can_hold`, and is live and unused until it is popped.
    #[inline(always)]
    pub unsafe fn push(&self, block: NonNull<u8>, layout: Layout) {
        let (below, next_stack) = match self.front() {
            Some((top, kept)) if kept.layout == layout => (Some(top), kept.next_stack),
            _ => (None, self.0.get()),
        };
        poison::close(block, layout.size());
        // SAFETY: the block is unused, and can hold a `Kept`.
        unsafe { poison::store(block.cast(), Kept { below, next_stack, layout }) };
        self.0.set(Some(block.cast()));
    }
}

/// # Safety
/// `block` is in a bin.
#[inline(always)]
unsafe fn set_next_stack(block: NonNull<Kept>, next: Link) {
    // SAFETY: the field is in the `Kept` that the block starts with.
    unsafe { poison::store(block.byte_add(offset_of!(Kept, next_stack)).cast(), next) }
}
