//! A context as its users see it, and raw allocation in it.

mod source;

use crate::base::error::Result;
use crate::base::flags::{AllocFlags, Flags};
use crate::base::poison;
use crate::kind::{self, Kind, any::AnyKind, driver};
use crate::raw::blocks::Outgoing;
use crate::raw::header::Header;
use crate::raw::mode::AllocMode;
use crate::raw::ops::Private;
use crate::raw::status::Marks;
use crate::tree::reparent;
use core::{alloc::Layout, fmt, marker::PhantomData, ops::Deref, ptr::NonNull};

/// A named owner of memory, and a node in a tree. Like `str`, it is only ever seen behind a
/// reference: a [`Root`](crate::Root) or a [`Child`](crate::Child) owns it and dereferences to it.
///
/// A function that takes `&Context` accepts every kind. It has the common cases of an `AllocSet`
/// and a `Bump` inlined. For a `Slab` or a `Generation` in a hot loop, name the kind, as in
/// `&Context<Slab>`.
///
/// A context is not `Sync`. Give another CPU or an interrupt a `Root` of its own, or use a
/// [`SharedContext`](crate::SharedContext).
// Invariant: the header is that of a private context of the kind `K`.
#[repr(transparent)]
pub struct Context<K: Kind = AnyKind>(Header, PhantomData<K>);

macro_rules! deref_to_any {
    ($($module:ident::$kind:ident,)*) => {$(
        impl Deref for Context<kind::$module::$kind> {
            type Target = Context;

            #[inline(always)]
            fn deref(&self) -> &Context {
                self.as_any()
            }
        }
    )*};
}

kind::for_each_kind!(deref_to_any);

impl<K: Kind> Context<K> {
    #[inline(always)]
    pub(crate) fn header(&self) -> &Header {
        &self.0
    }

    /// This context without its kind. Only generic code needs this: a known kind coerces.
    #[inline(always)]
    pub fn as_any(&self) -> &Context {
        // SAFETY: the header is of this kind, and then of any. A `Context` is a transparent wrapper
        // of it.
        unsafe {
            K::erase(&self.0);
            NonNull::from(self).cast().as_ref()
        }
    }

    /// The name from the context's [`Config`](crate::Config).
    #[inline]
    pub fn name(&self) -> &'static str {
        self.header().name()
    }

    /// The number from [`Config::id`](crate::Config::id), if there was one.
    #[inline]
    pub fn id(&self) -> Option<u32> {
        self.header().status().id()
    }

    /// The flags in force, inherited ones included.
    #[inline]
    pub fn flags(&self) -> Flags {
        self.header().status().flags()
    }

    /// Replaces the flags.
    ///
    /// Setting `WIPE` also sets it on every descendant, in linear time, and it is never cleared,
    /// since live chunks may rely on it. Clearing `NO_GROW` also [trims](Self::trim) the context, to give
    /// back the blocks that became empty under it.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// use memcx::{AllocError, Flags};
    ///
    /// root.set_flags(root.flags() | Flags::NO_GROW);
    /// assert_eq!(root.alloc([0_u8; 10_000]), Err(AllocError::WouldGrow));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn set_flags(&self, flags: Flags) {
        let thaws = self.flags().difference(flags).contains(Flags::NO_GROW);
        reparent::set_flags(self.header(), flags);
        if thaws {
            self.trim();
        }
    }

    /// Changes the context's own [limit](crate::Config::limit), and says whether it has one. A
    /// context that was created with none cannot get one: create it with `limit(usize::MAX)`.
    ///
    /// A limit below what is held takes nothing away, and refuses growth until there is room.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// use memcx::{AllocError, Config};
    ///
    /// let cache = root.child_with(Config::alloc_set("cache").limit(64 * 1024))?;
    /// assert!(cache.set_limit(8 * 1024));
    /// assert_eq!(cache.alloc([0_u8; 10_000]), Err(AllocError::LimitExceeded));
    /// # Ok::<(), AllocError>(())
    /// ```
    #[must_use = "a context that was created with no limit still has none"]
    pub fn set_limit(&self, bytes: usize) -> bool {
        self.0.blocks().own_limit().map(|limit| limit.set_max(bytes)).is_some()
    }

    /// Gives the source each block that has no live chunk. With no live chunk, only the keeper
    /// stays. It does so even under `NO_GROW`, and leaves the descendants alone.
    ///
    /// Where memory is bounded, `free` already gives back all but one small block. A
    /// [`Bump`](crate::Bump) that has any live chunk gives back at most its newest block.
    ///
    /// Takes time linear in the blocks. Where memory is ample, an [`AllocSet`](crate::AllocSet)
    /// also visits each free chunk twice for every 64 blocks.
    ///
    /// ```
    /// use memcx::{Box, Root, source::StaticArena};
    ///
    /// static ARENA: StaticArena<65536> = StaticArena::new();
    ///
    /// let script = Root::new(&ARENA, "script")?;
    /// let idle = ARENA.usage().used;
    /// let values: Vec<_> = (0..1000).map(|n| Box::new_in(n, &script)).collect();
    /// drop(values);
    /// script.trim();
    /// assert_eq!(ARENA.usage().used, idle);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn trim(&self) {
        let mut outgoing = Outgoing::NONE;
        self.0.blocks().retire_abandoned(&mut outgoing);
        // SAFETY: the header is of this kind, and the blocks that leave were its own.
        unsafe {
            K::trim(&self.0, &mut outgoing);
            driver::release(&self.0, Private, outgoing);
        }
    }

    /// Allocates uninitialised memory, which lasts until it is freed or the context is reset or
    /// deleted. Size zero takes no memory, and always succeeds.
    ///
    /// Takes a bounded number of steps. If it needs a block, add the source's time, and a step for
    /// each limit. With size classes, a request that would fail first [trims](Self::trim) the context.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// use core::alloc::Layout;
    ///
    /// let (small, large) = (Layout::new::<[u32; 4]>(), Layout::new::<[u32; 400]>());
    /// let chunk = root.alloc_layout(small)?;
    /// // SAFETY: each call is given the live chunk, with the layout that it has then.
    /// unsafe {
    ///     chunk.cast().write([7_u32; 4]);
    ///     let chunk = root.realloc(chunk, small, large)?;
    ///     assert_eq!(chunk.cast::<u32>().read(), 7);
    ///     root.free(chunk, large);
    /// }
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// The source's own error, or [`LimitExceeded`](crate::AllocError::LimitExceeded),
    /// [`WouldGrow`](crate::AllocError::WouldGrow) or [`TooLarge`](crate::AllocError::TooLarge).
    #[inline]
    pub fn alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>> {
        self.alloc_on(layout, AllocMode::empty())
    }

    /// Like [`alloc_layout`](Self::alloc_layout), but zeroed, or without entering the source.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// use core::alloc::Layout;
    /// use memcx::{AllocError, AllocFlags};
    ///
    /// let large = root.alloc_layout_with(Layout::new::<[u8; 10_000]>(), AllocFlags::NO_GROW);
    /// assert_eq!(large, Err(AllocError::WouldGrow));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// As for `alloc_layout`.
    #[inline]
    pub fn alloc_layout_with(&self, layout: Layout, flags: AllocFlags) -> Result<NonNull<u8>> {
        let no_grow = flags.contains(AllocFlags::NO_GROW);
        let chunk =
            self.alloc_on(layout, if no_grow { AllocMode::NO_GROW } else { AllocMode::empty() })?;
        if flags.contains(AllocFlags::ZERO) {
            // SAFETY: the chunk is new, and has this size.
            unsafe { chunk.write_bytes(0, layout.size()) };
        }
        Ok(chunk)
    }

    #[inline(always)]
    pub(crate) fn alloc_on(&self, layout: Layout, mode: AllocMode) -> Result<NonNull<u8>> {
        if let Some(chunk) = self.alloc_at_once(layout) {
            return Ok(chunk);
        }
        // Without the opaque step on the error, the compiler merges this result with the `Ok`
        // above, and the caller then tests that on every allocation: two more instructions on
        // eight.
        // SAFETY: the header is of this kind.
        match unsafe { K::alloc(&self.0, layout, mode) } {
            Ok(chunk) => Ok(chunk),
            Err(error) if usize::BITS >= 64 => Err(core::hint::black_box(error)),
            Err(error) => Err(error),
        }
    }

    /// Allocates only if the kind's inlined path can. That path knows nothing of the checking
    /// tools.
    #[inline(always)]
    pub(crate) fn alloc_at_once(&self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the header is of this kind.
        if poison::ACTIVE { None } else { unsafe { K::alloc_fast(&self.0, layout) } }
    }

    /// Frees one chunk, in bounded time plus the source's if a block goes back. What can be
    /// reused before the next reset depends on the [`Kind`].
    ///
    /// # Safety
    /// `ptr` is a live chunk of this context, and `layout` is the one that it was allocated or
    /// last resized with. The chunk is not used again, and did not come from
    /// [`manage`](Self::manage).
    #[inline]
    pub unsafe fn free(&self, ptr: NonNull<u8>, layout: Layout) {
        // SAFETY: the header is of this kind. The chunk is live, and goes to one of the three.
        unsafe {
            if self.0.status().any(Marks::WIPE) {
                return self.wipe_and_free(ptr, layout);
            }
            if poison::ACTIVE || !K::free_fast(&self.0, self.0.blocks().recover(ptr), layout) {
                K::free(&self.0, ptr, layout);
            }
        }
    }

    /// # Safety
    /// As for `free`.
    #[cold]
    #[inline(never)]
    unsafe fn wipe_and_free(&self, ptr: NonNull<u8>, layout: Layout) {
        // SAFETY: the header is of this kind, and the chunk is given up.
        unsafe {
            driver::wipe_from(&self.0, Private, ptr, layout, 0);
            K::free(&self.0, ptr, layout);
        }
    }

    /// Gives a chunk a new size or alignment, and keeps as many of its bytes as both sizes hold.
    ///
    /// The chunk stays in place if it can, as when it is the newest and its block has room.
    /// Otherwise this is an allocation, a copy and a free, so in a [`Bump`](crate::Bump) the old
    /// place usually waits for the reset.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The chunk is then intact, and still has the
    /// layout `old`. Shrinking at the same alignment never fails.
    ///
    /// # Safety
    /// `ptr` and `old` are as for [`free`](Self::free). On success, only the returned pointer is
    /// used.
    #[inline]
    pub unsafe fn realloc(
        &self,
        ptr: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the contract is the same.
        unsafe { self.realloc_on(ptr, old, new, AllocMode::empty()) }
    }

    /// # Safety
    /// As for `realloc`.
    #[inline]
    pub(crate) unsafe fn realloc_on(
        &self,
        ptr: NonNull<u8>,
        old: Layout,
        new: Layout,
        mode: AllocMode,
    ) -> Result<NonNull<u8>> {
        let chunk = self.0.blocks().recover(ptr);
        // SAFETY: the header is of this kind, and the chunk is live with the layout `old`.
        unsafe {
            let must_wipe = new.size() < old.size() && self.0.status().any(Marks::WIPE);
            if !poison::ACTIVE && !must_wipe && K::resize_fast(&self.0, chunk, old, new) {
                return Ok(chunk);
            }
            K::realloc(&self.0, ptr, [old, new], mode)
        }
    }
}

impl<K: Kind> fmt::Debug for Context<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("name", &self.name())
            .field("id", &self.id())
            .field("kind", &kind::name_of(self.header()))
            .field("held", &self.0.blocks().held())
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "defmt")]
impl<K: Kind> defmt::Format for Context<K> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let (kind, held) = (kind::name_of(self.header()), self.0.blocks().held());
        defmt::write!(f, "Context {{ name: {=str}, id: {}, ", self.name(), self.id());
        defmt::write!(f, "kind: {=str}, held: {=usize} }}", kind, held);
    }
}
