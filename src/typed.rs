//! Allocating values, slices and text, and values that are ended at the reset.

#![expect(clippy::mut_from_ref, reason = "each call returns a new chunk")]

use crate::base::{bytes, error::AllocError, flags::AllocFlags};
use crate::collections::{FreeOnDrop, Items, String};
use crate::context::Context;
use crate::kind::Kind;
use crate::raw::callback::{Callbacks, Ending};
use core::{alloc::Layout, fmt, mem, mem::MaybeUninit, ptr::NonNull};

impl<K: Kind> Context<K> {
    /// Moves `value` into the context. Its destructor never runs: for that, use
    /// [`manage`](Self::manage) or a [`Box`](crate::Box).
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The value is then dropped. To keep it for
    /// another try, or to keep it off the stack, use [`alloc_uninit`](Self::alloc_uninit).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let point = root.alloc((3, 4))?;
    /// point.0 += 1;
    /// assert_eq!(*point, (4, 4));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc<T>(&self, value: T) -> Result<&mut T, AllocError> {
        let mut chunk = self.alloc_layout(Layout::new::<T>())?.cast::<T>();
        // SAFETY: the chunk is new, fits a `T`, and lasts as long as the borrow of the context.
        unsafe {
            chunk.write(value);
            Ok(chunk.as_mut())
        }
    }

    /// Copies a slice into the context.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let levels = root.alloc_slice_copy(&[3, 1, 2])?;
    /// levels.sort_unstable();
    /// assert_eq!(levels, [1, 2, 3]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_slice_copy<T: Copy>(&self, items: &[T]) -> Result<&mut [T], AllocError> {
        let chunk = self.alloc_layout(Layout::for_value(items))?.cast::<T>();
        // SAFETY: the chunk is new, fits the items, and lasts as long as the borrow of the context.
        unsafe {
            chunk.as_ptr().copy_from_nonoverlapping(items.as_ptr(), items.len());
            Ok(NonNull::slice_from_raw_parts(chunk, items.len()).as_mut())
        }
    }

    /// Copies a string into the context.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// assert_eq!(root.alloc_str("pump")?, "pump");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_str(&self, text: &str) -> Result<&mut str, AllocError> {
        let chunk = self.alloc_layout(Layout::for_value(text))?;
        // SAFETY: the chunk is new, fits the text, and lasts as long as the borrow of the context.
        unsafe {
            bytes::copy(text.as_ptr(), chunk.as_ptr(), text.len());
            Ok(str::from_utf8_unchecked_mut(
                NonNull::slice_from_raw_parts(chunk, text.len()).as_mut(),
            ))
        }
    }

    /// Formats text into the context, in one pass: `cx.alloc_fmt(format_args!("{x}"))`.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout), or [`Format`](AllocError::Format) if a value
    /// fails to format itself. The text so far is then freed, and its memory is given back
    /// [as far as the kind allows](crate::pool::Vec#failure).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let sensor = 7;
    /// assert_eq!(root.alloc_fmt(format_args!("sensors/{sensor}"))?, "sensors/7");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn alloc_fmt(&self, args: fmt::Arguments<'_>) -> Result<&mut str, AllocError> {
        if let Some(text) = args.as_str() {
            return self.alloc_str(text);
        }
        let mut text = String::new_in(self.as_any());
        text.push_fmt(args)?;
        // Spare capacity is no reason to lose the text.
        let _ = text.shrink_to_fit();
        Ok(text.leak())
    }

    /// Allocates a slice of `len` items, and fills it with `fill(index)`. The items' destructors
    /// run only if `fill` panics.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// assert_eq!(root.alloc_slice_fill_with(4, |n| n * n)?, [0, 1, 4, 9]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_slice_fill_with<T>(
        &self,
        len: usize,
        mut fill: impl FnMut(usize) -> T,
    ) -> Result<&mut [T], AllocError> {
        self.alloc_slice_with(len, |index| Ok(fill(index)))
    }

    /// Like [`alloc_slice_fill_with`](Self::alloc_slice_fill_with), for a `fill` that can fail.
    /// It may allocate in the same context.
    ///
    /// # Errors
    /// The allocation's, or the first from `fill`. The items so far are then dropped, and the
    /// chunk is freed, as by [`free`](Self::free). What `fill` allocated stays, and in a
    /// [`Bump`](crate::Bump) the slice's place may then wait for the reset.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let names = root.alloc_slice_with(2, |n| root.alloc_fmt(format_args!("uart{n}")))?;
    /// assert_eq!(names[1], "uart1");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_slice_with<T, E: From<AllocError>>(
        &self,
        len: usize,
        mut fill: impl FnMut(usize) -> Result<T, E>,
    ) -> Result<&mut [T], E> {
        let layout = self.array::<T>(len)?;
        let start = self.alloc_layout(layout)?.cast::<T>();
        // SAFETY: the chunk is new, and is freed only if it is not returned.
        let chunk = unsafe { FreeOnDrop::new(self, start.cast(), layout) };
        let mut written = Items::none_at(start);
        while written.len() < len {
            let item = fill(written.len())?;
            // SAFETY: the chunk has room for `len` items.
            unsafe { written.push(item) };
        }
        mem::forget((written, chunk));
        // SAFETY: every item is written, and the chunk lasts as long as the borrow of the context.
        Ok(unsafe { NonNull::slice_from_raw_parts(start, len).as_mut() })
    }

    /// The layout of `len` items. One that is too large counts as a refusal.
    #[inline]
    fn array<T>(&self, len: usize) -> Result<Layout, AllocError> {
        let refuse = |_| self.header().blocks().refuse(AllocError::TooLarge.into(), usize::MAX);
        Layout::array::<T>(len).map_err(refuse)
    }
}

impl<K: Kind> Context<K> {
    /// Room for a `T`. No value passes through the stack, and none is lost if this fails.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let reading = (21, "celsius");
    /// let room = root.alloc_uninit()?; // if this fails, the reading is still ours
    /// assert_eq!(*room.write(reading), (21, "celsius"));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_uninit<T>(&self) -> Result<&mut MaybeUninit<T>, AllocError> {
        self.room(AllocFlags::empty())
    }

    /// Like [`alloc_uninit`](Self::alloc_uninit), with every byte zero.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// // SAFETY: zeros are valid numbers.
    /// let frame = unsafe { root.alloc_zeroed::<[u16; 320 * 240]>()?.assume_init_mut() };
    /// frame[1] = 0xFFFF;
    /// assert_eq!(frame[..3], [0, 0xFFFF, 0]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_zeroed<T>(&self) -> Result<&mut MaybeUninit<T>, AllocError> {
        self.room(AllocFlags::ZERO)
    }

    /// Room for `len` items.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout).
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let memory = root.alloc_uninit_slice::<u8>(2048)?;
    /// let scratch = memcx::Root::new(memcx::source::Buffer::new(memory), "scratch")?;
    /// assert_eq!(scratch.alloc_str("inside")?, "inside");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_uninit_slice<T>(&self, len: usize) -> Result<&mut [MaybeUninit<T>], AllocError> {
        self.room_for_items(len, AllocFlags::empty())
    }

    /// Like [`alloc_uninit_slice`](Self::alloc_uninit_slice), with every byte zero.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let counts = root.alloc_zeroed_slice::<u32>(256)?;
    /// // SAFETY: zeros are valid numbers.
    /// assert_eq!(unsafe { counts[255].assume_init() }, 0);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn alloc_zeroed_slice<T>(&self, len: usize) -> Result<&mut [MaybeUninit<T>], AllocError> {
        self.room_for_items(len, AllocFlags::ZERO)
    }

    #[inline(always)]
    fn room<T>(&self, flags: AllocFlags) -> Result<&mut MaybeUninit<T>, AllocError> {
        let chunk = self.alloc_layout_with(Layout::new::<T>(), flags)?;
        // SAFETY: the chunk is new, fits a `T`, and lasts as long as the borrow of the context.
        Ok(unsafe { chunk.cast().as_mut() })
    }

    #[inline(always)]
    fn room_for_items<T>(
        &self,
        len: usize,
        flags: AllocFlags,
    ) -> Result<&mut [MaybeUninit<T>], AllocError> {
        let chunk = self.alloc_layout_with(self.array::<T>(len)?, flags)?;
        // SAFETY: the chunk is new, fits `len` items, and lasts as long as the borrow of the
        // context.
        Ok(unsafe { NonNull::slice_from_raw_parts(chunk.cast(), len).as_mut() })
    }
}

impl<K: Kind> Context<K> {
    /// Moves `value` into the context, and drops it at the next reset or delete.
    ///
    /// It takes its turn with the [`on_reset`](Self::on_reset) callbacks. `T` is `'static` and
    /// `Send` because a forgotten child lives on, perhaps in another thread, until its root goes.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The value is then dropped.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use std::sync::Arc;
    ///
    /// let (device, mut request) = (Arc::new("modem"), root.child("request")?);
    /// request.manage(device.clone())?;
    /// assert_eq!(Arc::strong_count(&device), 2);
    /// request.reset();
    /// assert_eq!(Arc::strong_count(&device), 1);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn manage<T: Send + 'static>(&self, value: T) -> Result<&mut T, AllocError> {
        let mut value = self.register::<T, Dropped>(value)?;
        // SAFETY: nothing else touches the value before the reset or delete that ends the borrow.
        Ok(unsafe { value.as_mut() })
    }

    /// Calls `callback` at the next reset or delete: after the descendants are deleted, and before
    /// this context's memory is freed.
    ///
    /// Children's callbacks run first, then the context's own, newest first, each once. If one
    /// panics, the rest still run and the memory is freed, as in a `Vec`'s drop. A second panic
    /// aborts.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The callback is then dropped, uncalled.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
    ///
    /// static BUSY: AtomicBool = AtomicBool::new(true);
    ///
    /// let request = root.child("request")?;
    /// request.on_reset(|| BUSY.store(false, Relaxed))?;
    /// drop(request);
    /// assert!(!BUSY.load(Relaxed));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn on_reset<F: FnOnce() + Send + 'static>(&self, callback: F) -> Result<(), AllocError> {
        self.register::<F, Called>(callback).map(drop)
    }

    fn register<T: Send + 'static, E: Ending<T>>(
        &self,
        value: T,
    ) -> Result<NonNull<T>, AllocError> {
        let chunk = self.alloc_layout(Callbacks::layout::<T>())?;
        // SAFETY: the chunk is new, has the layout for a `T`, and is never freed.
        Ok(unsafe { self.header().add_callback::<T, E>(chunk, value) })
    }
}

struct Dropped;

impl<T> Ending<T> for Dropped {
    unsafe fn end(value: NonNull<T>) {
        // SAFETY: the value is valid, and is not used again.
        unsafe { value.drop_in_place() }
    }
}

struct Called;

impl<F: FnOnce()> Ending<F> for Called {
    unsafe fn end(callback: NonNull<F>) {
        // SAFETY: the callback is valid, and is not used again.
        (unsafe { callback.read() })()
    }
}
