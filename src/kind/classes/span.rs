//! Free ranges that belong to no class: blocks' tails, and large chunks freed in the keeper.

use crate::base::arith::SMALL_MAX;
use crate::base::fault::Fault;
use crate::base::poison;
use crate::engine::Span;
use crate::raw::audit::Audit;
use core::{cell::Cell, ptr::NonNull};

/// How many spans a request looks at. A bound keeps the worst case fixed.
const PROBES: usize = 4;

#[derive(Clone, Copy)]
struct Node {
    next: Option<NonNull<Node>>,
    len: usize,
}

const _: () = assert!(size_of::<Node>() <= SMALL_MAX);

/// Invariant: each span is `len` unused bytes, aligned to `GRAIN`, that start with its `Node`.
pub struct Spans(Cell<Option<NonNull<Node>>>);

impl Spans {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.0.set(None);
    }

    /// # Safety
    /// The range is above `SMALL_MAX` bytes, aligned to `GRAIN`, and unused until it is taken.
    #[inline(always)]
    pub unsafe fn push(&self, start: NonNull<u8>, len: usize) {
        debug_assert!(len > SMALL_MAX);
        // SAFETY: the range is unused, and has room for its `Node`.
        unsafe {
            poison::store(start.cast(), Node { next: self.0.replace(Some(start.cast())), len })
        };
    }

    /// Takes one of the newest spans, of at least `size` bytes and at an address that `suits`.
    #[inline]
    pub fn take(&self, size: usize, suits: impl Fn(NonNull<u8>) -> bool) -> Option<Span> {
        let (mut before, mut at) = (None::<(NonNull<Node>, usize)>, self.0.get()?);
        for _ in 0..PROBES {
            // SAFETY: a span on the list starts with its `Node`.
            let Node { next, len } = unsafe { poison::load(at) };
            if len >= size && suits(at.cast()) {
                match before {
                    // SAFETY: a span on the list starts with its `Node`.
                    Some((before, len)) => unsafe { poison::store(before, Node { next, len }) },
                    None => self.0.set(next),
                }
                // SAFETY: `push` was given these whole grains.
                return Some(unsafe { Span::new(at.cast(), len) });
            }
            (before, at) = (Some((at, len)), next?);
        }
        None
    }

    /// Shows `keep` each span with its length, and drops those that it refuses.
    pub fn retain(&self, mut keep: impl FnMut(NonNull<u8>, usize) -> bool) {
        let mut rest = self.0.take();
        while let Some(at) = rest {
            // SAFETY: a span that was on the list starts with its `Node`.
            let Node { next, len } = unsafe { poison::load(at) };
            rest = next;
            if keep(at.cast(), len) {
                // SAFETY: it is still an unused span.
                unsafe { self.push(at.cast(), len) };
            }
        }
    }

    pub fn survey(&self, audit: &mut Audit<'_>) -> Result<usize, Fault> {
        let (mut next, mut free) = (self.0.get(), 0);
        while let Some(at) = next {
            if !audit.contains(at.addr().get(), SMALL_MAX) {
                return Err(Fault::FreeList);
            }
            // SAFETY: a span on the list starts with its `Node`.
            let span = unsafe { poison::load(at) };
            if span.len <= SMALL_MAX || !audit.accept(at.addr().get(), span.len) {
                return Err(Fault::FreeList);
            }
            (next, free) = (span.next, free + span.len);
        }
        Ok(free)
    }
}
