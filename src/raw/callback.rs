//! The work that a context does at its next reset or delete.

use core::{alloc::Layout, cell::Cell, mem::offset_of, ptr::NonNull};

/// The start of an `Entry<T>`, whatever its `T`.
struct Link {
    next: Option<NonNull<Link>>,
    /// Consumes the entry's value.
    run: unsafe fn(NonNull<Link>),
}

#[repr(C)]
struct Entry<T> {
    link: Link,
    value: T,
}

/// What is done with a value when its turn comes.
pub trait Ending<T> {
    /// # Safety
    /// `value` is valid, and is not used again.
    unsafe fn end(value: NonNull<T>);
}

/// A stack of values that are each ended once.
///
/// Invariant: each link starts a live `Entry<T>` whose `T` is valid, `Send` and `'static`.
pub struct Callbacks(Cell<Option<NonNull<Link>>>);

impl Callbacks {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    /// The chunk that `push` needs for a `T`.
    pub const fn layout<T>() -> Layout {
        Layout::new::<Entry<T>>()
    }

    /// Moves `value` into `chunk`, for `E` to end, and returns its new place.
    ///
    /// # Safety
    /// `chunk` is unused, has `layout::<T>()`, and stays live until the entry has run.
    pub unsafe fn push<T: Send + 'static, E: Ending<T>>(
        &self,
        chunk: NonNull<u8>,
        value: T,
    ) -> NonNull<T> {
        debug_assert!(chunk.cast::<Entry<T>>().is_aligned());
        // SAFETY: `run_newest` gives this the entry below, once, when the value is no longer used.
        let run = |link| unsafe { E::end(value_of(link)) };
        let link = Link { next: self.0.replace(Some(chunk.cast())), run };
        // SAFETY: the chunk is unused, and has the entry's layout.
        unsafe {
            chunk.cast().write(Entry { link, value });
            value_of(chunk.cast())
        }
    }

    /// Unlinks the newest entry and runs it. Returns whether there was one.
    ///
    /// # Safety
    /// That entry's value is not used again.
    #[inline]
    pub unsafe fn run_newest(&self) -> bool {
        let Some(link) = self.0.get() else { return false };
        // SAFETY: a link on the stack is live.
        let Link { next, run } = unsafe { link.read() };
        self.0.set(next);
        // SAFETY: the entry is unlinked, so this is its only run.
        unsafe { run(link) };
        true
    }
}

/// # Safety
/// `link` starts a live `Entry<T>`.
unsafe fn value_of<T>(link: NonNull<Link>) -> NonNull<T> {
    // SAFETY: the field is within the entry.
    unsafe { link.byte_add(offset_of!(Entry<T>, value)) }.cast()
}
