//! A list that grows in a context.
//!
//! | file | job |
//! |---|---|
//! | this one | the type, its capacity, and raw access |
//! | `add` | adding items, and undoing a call that fails halfway |
//! | `remove`, `drain` | taking items out |
//! | `gap` | closing up after that, even in a panic |
//! | `convert`, `into_iter` | making a list from something else, and something else from it |
//! | `traits`, `io` | the traits of a slice, and of a writer |

mod add;
mod convert;
mod drain;
mod gap;
mod into_iter;
mod io;
mod remove;
mod traits;

pub use drain::Drain;
pub use into_iter::IntoIter;

use super::{Pool, chunk::Chunk};
use crate::base::error::AllocError;
use core::{mem::MaybeUninit, ptr::NonNull, slice};

/// A list in a context. Dropping it drops its items and frees its chunk.
///
/// The methods have std's names, and one that makes a list takes the context last.
///
/// ```
/// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
/// let mut readings = memcx::Vec::new_in(&root);
/// readings.extend_from_slice(&[21, 22, 85])?;
/// readings.retain(|&celsius| celsius < 60);
/// assert_eq!(readings, [21, 22]);
/// # Ok::<(), memcx::AllocError>(())
/// ```
///
/// # Failure
///
/// Where std's methods would abort or panic, these return [`BadIndex`](AllocError::BadIndex) or an
/// error of [`Context::alloc_layout`](crate::Context::alloc_layout), and the list has the items
/// that it had. An item that was passed by value is dropped. To keep it for another try, call
/// [`reserve`](Self::reserve) first: adding to a list that has room cannot fail.
///
/// A call that cannot know its size in advance, such as [`extend`](Self::extend) or `push_fmt`, may
/// grow the list several times before it fails. The list then returns to its old capacity, perhaps
/// at a new address. The memory that it took meanwhile is freed like any chunk, so in a
/// [`Bump`](crate::Bump) or a [`Slab`](crate::Slab) some of it may wait for the reset.
pub struct Vec<'cx, T, C: Pool> {
    chunk: Chunk<'cx, T, C>,
    /// Invariant: this many items at the start of the chunk are valid, and the list owns them.
    len: usize,
}

impl<'cx, T, C: Pool> Vec<'cx, T, C> {
    /// An empty list, which takes no memory yet.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let list = memcx::Vec::<u32>::new_in(&root);
    /// assert_eq!(list.capacity(), 0);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub const fn new_in(context: &'cx C) -> Self {
        Self { chunk: Chunk::new(context), len: 0 }
    }

    /// An empty list with room for exactly `capacity` items.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let list = memcx::Vec::<u32>::with_capacity_in(10, &root)?;
    /// assert_eq!((list.len(), list.capacity()), (0, 10));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn with_capacity_in(capacity: usize, context: &'cx C) -> Result<Self, AllocError> {
        let mut list = Self::new_in(context);
        list.chunk.resize(capacity)?;
        Ok(list)
    }

    /// The context that holds the items.
    #[inline]
    pub const fn context(&self) -> &'cx C {
        self.chunk.context()
    }

    /// How many items fit without another allocation.
    #[inline]
    pub const fn capacity(&self) -> usize {
        self.chunk.capacity()
    }

    /// The items.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        self
    }

    /// The items.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }

    /// Where the items start. Unlike a slice's pointer, it also reaches the spare capacity.
    #[inline]
    pub const fn as_ptr(&self) -> *const T {
        self.chunk.start().as_ptr()
    }

    /// Like [`as_ptr`](Self::as_ptr), for writing.
    #[inline]
    pub const fn as_mut_ptr(&mut self) -> *mut T {
        self.chunk.start().as_ptr()
    }

    /// The room after the last item. Fill some of it, and then call [`set_len`](Self::set_len).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut frame = memcx::Vec::with_capacity_in(64, &root)?;
    /// frame.spare_capacity_mut()[0].write(0x7E_u8);
    /// // SAFETY: the first byte has just been written.
    /// unsafe { frame.set_len(1) };
    /// assert_eq!(frame, [0x7E]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn spare_capacity_mut(&mut self) -> &mut [MaybeUninit<T>] {
        // SAFETY: the slots from `len` to the capacity are the list's, and need hold nothing valid.
        unsafe { slice::from_raw_parts_mut(self.slot(self.len).cast(), self.capacity() - self.len) }
    }

    /// Changes the length, and neither writes nor drops any item.
    ///
    /// # Safety
    /// `len` is at most the capacity. The first `len` slots hold valid items that nothing else
    /// owns.
    #[inline]
    pub unsafe fn set_len(&mut self, len: usize) {
        debug_assert!(len <= self.capacity());
        self.len = len;
    }

    #[inline]
    fn items(&self) -> NonNull<[T]> {
        NonNull::slice_from_raw_parts(self.chunk.start(), self.len)
    }

    /// Where the item at `index` goes. May be read or written only below the capacity.
    #[inline]
    fn slot(&self, index: usize) -> *mut T {
        self.chunk.start().as_ptr().wrapping_add(index)
    }

    /// Makes room for `additional` more items. It tries to double the capacity, and where there is
    /// no memory for that, takes as much of the increase as there is.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2], &root)?;
    /// list.reserve(10)?;
    /// assert!(list.capacity() >= 12);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<(), AllocError> {
        if additional > self.capacity() - self.len {
            self.chunk.grow(self.len, additional)?;
        }
        Ok(())
    }

    /// Makes room for `additional` more items, and no more.
    pub fn reserve_exact(&mut self, additional: usize) -> Result<(), AllocError> {
        let need = self.len.checked_add(additional).ok_or(AllocError::TooLarge)?;
        self.chunk.resize(need.max(self.capacity()))
    }

    /// Gives up the spare capacity. That never fails for lack of memory.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2, 3], &root)?;
    /// list.truncate(1);
    /// list.shrink_to_fit()?;
    /// assert_eq!(list.capacity(), 1);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn shrink_to_fit(&mut self) -> Result<(), AllocError> {
        self.chunk.resize(self.len)
    }

    /// Like [`shrink_to_fit`](Self::shrink_to_fit), but keeps up to `capacity` of the capacity.
    pub fn shrink_to(&mut self, capacity: usize) -> Result<(), AllocError> {
        self.chunk.resize(capacity.min(self.capacity()).max(self.len))
    }
}

impl<T, C: Pool> Drop for Vec<'_, T, C> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the first `len` items are valid, and the list owns them.
        unsafe { self.items().drop_in_place() }
    }
}
