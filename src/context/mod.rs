//! A context as its users see it, and raw allocation in it.

mod resize;
mod source;

use crate::base::arith::dangling;
use crate::base::error::Result;
use crate::base::flags::{AllocFlags, Flags};
use crate::base::poison;
use crate::kind::{self, Body, Kind, any::AnyKind};
use crate::raw::blocks::Terms;
use crate::raw::header::Header;
use crate::tree::reparent;
use core::{alloc::Layout, fmt, ops::Deref, ptr::NonNull};

/// A named owner of memory, and a node in a tree. Like `str`, it is only ever seen behind a
/// reference: a [`Root`](crate::Root) or a [`Child`](crate::Child) owns it and dereferences to it.
///
/// A function that takes `&Context` accepts every kind. It has the common cases of an
/// `AllocSet` and a `Bump` inlined. For a `Slab` or a `Generation` in a hot loop, name the kind, as in
/// `&Context<Slab>`.
///
/// A context is not `Sync`. Give another CPU or an interrupt a `Root` of its own, or use a
/// [`SharedContext`](crate::SharedContext).
#[repr(transparent)]
pub struct Context<K: Kind = AnyKind>(Body<K>);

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
    pub(crate) fn body(&self) -> &Body<K> {
        &self.0
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> &Header {
        self.0.header()
    }

    /// This context without its kind. Only generic code needs this: a known kind coerces.
    #[inline(always)]
    pub fn as_any(&self) -> &Context {
        // SAFETY: a `Context` is a transparent wrapper of its body.
        unsafe { NonNull::from(self.0.erase()).cast().as_ref() }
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
    /// Setting `WIPE` also sets it on every descendant, in linear time, and it cannot be cleared
    /// while the parent has it. Clearing `NO_GROW` gives back the blocks that became empty under
    /// it, in time linear in the blocks.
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
        let changes = self.flags().symmetric_difference(flags).contains(Flags::NO_GROW);
        reparent::set_flags(self.header(), flags);
        if changes {
            if !flags.contains(Flags::NO_GROW) {
                self.0.blocks().release_abandoned();
            }
            K::follow_no_grow(&self.0);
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

    /// Gives the source what this context can spare: each block that has no live chunk, and where
    /// the source can take it, the unused end of a block. With no live chunk, only the keeper stays.
    /// It does so even under `NO_GROW`, and leaves the descendants alone.
    ///
    /// Where memory is bounded, `free` already gives most of that back. A [`Bump`](crate::Bump)
    /// that has any live chunk gives back only what is unused of its newest block.
    ///
    /// Takes time linear in the blocks. Where memory is ample, an [`AllocSet`](crate::AllocSet) also
    /// visits each free chunk twice for every 64 blocks.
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
        let (status, frozen) = (self.header().status(), self.flags() & Flags::NO_GROW);
        status.set_flags(status.flags() - frozen);
        self.0.blocks().release_abandoned();
        K::trim(&self.0);
        status.set_flags(status.flags() | frozen);
    }

    /// Allocates uninitialised memory, which lasts until it is freed or the context is reset or
    /// deleted. Size zero takes no memory, and always succeeds.
    ///
    /// Takes constant time unless the context needs a block. Then it first looks through its free
    /// memory of about that size, and adds the source's time and a step for each limit.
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
        self.alloc_on(layout, Terms::empty())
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
        let chunk = self.alloc_on(layout, if no_grow { Terms::NO_GROW } else { Terms::empty() })?;
        if flags.contains(AllocFlags::ZERO) {
            // SAFETY: the chunk is new, and has this size.
            unsafe { chunk.write_bytes(0, layout.size()) };
        }
        Ok(chunk)
    }

    #[inline(always)]
    pub(crate) fn alloc_on(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let padded = poison::pad(layout).map_err(|error| self.0.blocks().refuse(error, terms))?;
        let chunk = self.alloc_padded(padded, terms)?;
        poison::open(chunk, layout.size());
        // SAFETY: the chunk is new, and has the padded size.
        unsafe { self.header().ledger().enter(chunk, layout) };
        Ok(chunk)
    }

    /// Allocates only if the kind's inlined path can.
    #[inline(always)]
    pub(crate) fn alloc_at_once(&self, layout: Layout) -> Option<NonNull<u8>> {
        if poison::ACTIVE { None } else { K::alloc_fast(&self.0, layout) }
    }

    #[inline(always)]
    fn alloc_padded(&self, padded: Layout, terms: Terms) -> Result<NonNull<u8>> {
        // A kind may answer size zero with its cursor, which a tool would take for the next chunk.
        if poison::ACTIVE && padded.size() == 0 {
            return Ok(dangling(padded.align()));
        }
        K::alloc(&self.0, padded, terms)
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
        if let Some(padded) = self.header().ledger().strike(self.header(), ptr, layout) {
            // SAFETY: the chunk is live and given up, and `strike` padded its layout.
            unsafe { self.free_padded(self.0.blocks().recover(ptr), padded) };
        }
    }

    /// Frees a chunk only if the kind's inlined path can, which never calls the source. Says whether
    /// it did.
    ///
    /// # Safety
    /// As for `free`, if the result is `true`.
    #[inline(always)]
    pub(crate) unsafe fn free_at_once(&self, ptr: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the chunk is live and given up, and no tool has padded its layout.
        !poison::ACTIVE && unsafe { K::free_fast(&self.0, self.0.blocks().recover(ptr), layout) }
    }

    /// # Safety
    /// As for `free`, and `free_at_once` has just refused the chunk.
    #[inline(always)]
    pub(crate) unsafe fn free_rest(&self, ptr: NonNull<u8>, layout: Layout) {
        // SAFETY: the chunk is live and given up. With no tool on, `free_fast` has refused it.
        unsafe {
            match poison::ACTIVE {
                true => self.free(ptr, layout),
                false => K::free_slow(&self.0, self.0.blocks().recover(ptr), layout),
            }
        }
    }

    /// # Safety
    /// As for `free`, with a recovered pointer and the layout that `poison::pad` gave.
    #[inline(always)]
    unsafe fn free_padded(&self, chunk: NonNull<u8>, padded: Layout) {
        // SAFETY: the chunk is this context's, has this layout, and is not used again.
        unsafe {
            poison::fill(chunk, padded.size());
            poison::close(chunk, padded.size());
            K::free(&self.0, chunk, padded);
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
