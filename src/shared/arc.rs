//! A value with several owners.

use super::context::SharedContext;
use super::count::Count;
use crate::base::error::AllocError;
use crate::collections::{FreeOnDrop, Items};
use crate::lock::{DefaultLock, Lock};
use core::{alloc::Layout, fmt, marker::PhantomData, mem, ops::Deref, ptr, ptr::NonNull};

/// A value in a [`SharedContext`] that its clones share, such as one packet for several subscribers. The
/// last of them drops it and frees it, in any task or interrupt.
///
/// ```
/// use memcx::{Config, SharedContext, shared, source::StaticArena};
///
/// static ARENA: StaticArena<8192> = StaticArena::new();
/// static NET: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("net"));
///
/// let packet = shared::Arc::from_slice_in(b"21.5 C", &NET)?;
/// let subscribers = [packet.clone(), packet].map(|packet| std::thread::spawn(move || packet.len()));
/// assert_eq!(subscribers.map(|thread| thread.join().unwrap()), [6, 6]);
/// # Ok::<(), memcx::AllocError>(())
/// ```
///
/// It takes one chunk, with two words before the value, and a clone allocates nothing. The count is
/// atomic. With no compare-and-swap, as on Cortex-M0, it is under the context's lock instead. One that
/// reaches `usize::MAX` stays there, and the value is then never dropped.
pub struct Arc<'cx, T: ?Sized, L: Lock + 'static = DefaultLock> {
    /// Invariant: it is a chunk of its context with its own layout, and this handle is in its count.
    inner: NonNull<Inner<'cx, T, L>>,
    owns: PhantomData<T>,
}

#[repr(C)]
struct Inner<'cx, T: ?Sized, L: Lock + 'static> {
    count: Count,
    context: &'cx SharedContext<L>,
    value: T,
}

// SAFETY: any holder may read the value, drop it, and free its chunk under the context's lock.
unsafe impl<T: ?Sized + Send + Sync, L: Lock + Sync> Send for Arc<'_, T, L> {}
// SAFETY: as above, since a reference can be cloned.
unsafe impl<T: ?Sized + Send + Sync, L: Lock + Sync> Sync for Arc<'_, T, L> {}

/// The value stays in place when a handle moves.
impl<T: ?Sized, L: Lock> Unpin for Arc<'_, T, L> {}

impl<'cx, T, L: Lock> Arc<'cx, T, L> {
    /// Moves `value` into the context.
    ///
    /// # Errors
    /// As for [`SharedContext::alloc_layout`]. The value is then dropped.
    pub fn new_in(value: T, context: &'cx SharedContext<L>) -> Result<Self, AllocError> {
        let inner = context.alloc_layout(Layout::new::<Inner<'cx, T, L>>())?.cast();
        // SAFETY: the chunk is new, and has that layout.
        unsafe { inner.write(Inner { count: Count::one(), context, value }) };
        Ok(Self { inner, owns: PhantomData })
    }
}

impl<'cx, T: Clone, L: Lock> Arc<'cx, [T], L> {
    /// A slice of a clone of each item.
    ///
    /// # Errors
    /// As for [`SharedContext::alloc_layout`].
    pub fn from_slice_in(items: &[T], context: &'cx SharedContext<L>) -> Result<Self, AllocError> {
        let whole = Layout::new::<Inner<'cx, (), L>>().extend(Layout::for_value(items));
        let (layout, offset) = whole.map_err(|_| AllocError::TooLarge)?;
        let chunk = context.alloc_layout(layout.pad_to_align())?;
        // SAFETY: the chunk is new, and is laid out as `repr(C)` lays out an `Inner` with these items.
        unsafe {
            let unused = FreeOnDrop::new(context, chunk, layout.pad_to_align());
            let mut written = Items::none_at(chunk.add(offset).cast::<T>());
            for item in items {
                written.push(item.clone());
            }
            mem::forget((written, unused));
            chunk.cast().write(Inner { count: Count::one(), context, value: () });
            let inner = ptr::slice_from_raw_parts_mut(chunk.as_ptr(), items.len());
            Ok(Self {
                inner: NonNull::new_unchecked(inner as *mut Inner<'cx, [T], L>),
                owns: PhantomData,
            })
        }
    }
}

impl<'cx, T: ?Sized, L: Lock> Arc<'cx, T, L> {
    fn inner(&self) -> &Inner<'cx, T, L> {
        // SAFETY: it is live while it has a handle.
        unsafe { self.inner.as_ref() }
    }
}

impl<T: ?Sized, L: Lock> Clone for Arc<'_, T, L> {
    fn clone(&self) -> Self {
        self.inner().count.add(self.inner().context);
        Self { inner: self.inner, owns: PhantomData }
    }
}

impl<T: ?Sized, L: Lock> Drop for Arc<'_, T, L> {
    fn drop(&mut self) {
        let (context, layout) = (self.inner().context, Layout::for_value(self.inner()));
        // SAFETY: the context outlives each handle. The chunk is used after the count is taken down
        // only if this handle was the last.
        unsafe {
            if (*self.inner.as_ptr()).count.remove(NonNull::from(context)) {
                let _chunk = FreeOnDrop::new(context, self.inner.cast(), layout);
                (&raw mut (*self.inner.as_ptr()).value).drop_in_place();
            }
        }
    }
}

impl<T: ?Sized, L: Lock> Deref for Arc<'_, T, L> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner().value
    }
}

impl<T: ?Sized, L: Lock> AsRef<T> for Arc<'_, T, L> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T: ?Sized + PartialEq, L: Lock> PartialEq for Arc<'_, T, L> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: ?Sized + Eq, L: Lock> Eq for Arc<'_, T, L> {}

impl<T: ?Sized + fmt::Debug, L: Lock> fmt::Debug for Arc<'_, T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: ?Sized + fmt::Display, L: Lock> fmt::Display for Arc<'_, T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

#[cfg(feature = "defmt")]
impl<T: ?Sized + defmt::Format, L: Lock> defmt::Format for Arc<'_, T, L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        T::format(self, f);
    }
}
