//! The owners of contexts.
//!
//! The borrow checker guards the tree: a chunk borrows its context's handle, a child borrows its
//! parent's, and reset takes `&mut`. No `&mut Context` ever exists, or two headers could be
//! swapped.

use crate::base::error::AllocError;
use crate::config::Config;
use crate::context::Context;
use crate::kind::{Kind, alloc_set::AllocSet, any::AnyKind};
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use crate::tree::{create, reparent, teardown};
use core::{alloc::Layout, fmt, marker::PhantomData, mem::ManuallyDrop, ops::Deref, ptr::NonNull};

/// Owns a tree of contexts and their source. Dropping it deletes them all.
///
/// It is one pointer, and is `Send` if the source is.
pub struct Root<S, K: Kind = AllocSet> {
    /// Invariant: a live context with no parent, with the provenance of its keeper.
    context: NonNull<Context<K>>,
    /// Owns an `S`, and is invariant in it: the stored calls were made for exactly that type.
    source: PhantomData<(S, *mut S)>,
}

/// Owns a context and its descendants. Dropping it deletes them.
///
/// It is one pointer, and is never `Send`. If it is forgotten, the context lives until its parent
/// is reset or deleted.
pub struct Child<'parent, K: Kind = AllocSet> {
    /// Invariant: a live context, with the provenance of its keeper, whose parent is not reset or
    /// deleted during `'parent`.
    context: NonNull<Context<K>>,
    parent: PhantomData<&'parent Context>,
}

/// A [`Root`] or a [`Child`]. The trait is sealed.
#[expect(private_bounds, reason = "seals the trait")]
pub trait Handle: Deref<Target = Context<Self::Kind>> + Sealed {
    /// The kind of the context that the handle owns.
    type Kind: Kind;
}

/// Implemented only for types whose context stays in place when they move.
trait Sealed {}

// SAFETY: whatever borrows the tree also borrows this handle, so it all moves together. What the
// tree owns is `S`, and callbacks and `child_in` sources, which are `Send`.
unsafe impl<S: Send, K: Kind> Send for Root<S, K> {}

impl<S: BlockSource> Root<S> {
    /// Creates an [`AllocSet`] with default sizes, in one request to `source`.
    ///
    /// ```
    /// use memcx::{Root, source::StaticArena};
    ///
    /// static ARENA: StaticArena<8192> = StaticArena::new();
    ///
    /// let root = Root::new(&ARENA, "firmware")?;
    /// assert_eq!(root.alloc_str("ready")?, "ready");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// The source's.
    #[inline]
    pub fn new(source: S, name: &'static str) -> Result<Self, AllocError> {
        Self::with(source, Config::alloc_set(name))
    }
}

impl<S: BlockSource, K: Kind> Root<S, K> {
    /// Creates a context in one request to `source`, and stores the source in its keeper.
    ///
    /// ```
    /// use memcx::{Config, Root, source::StaticArena};
    ///
    /// static ARENA: StaticArena<8192> = StaticArena::new();
    ///
    /// let frame = Root::with(&ARENA, Config::bump("frame").keeper(2048))?;
    /// assert_eq!(frame.stats().held, 2048);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Context::child_with`]. The source is then dropped.
    #[inline]
    pub fn with(source: S, config: Config<K>) -> Result<Self, AllocError> {
        Ok(Self { context: create::with_source(None, source, config)?.cast(), source: PhantomData })
    }
}

impl<S, K: Kind> Root<S, K> {
    /// The source, which the root has owned since it was created.
    ///
    /// ```
    /// use memcx::{Root, source::{Heap, Quota}};
    ///
    /// let root = Root::new(Quota::new(Heap::new(&std::alloc::System), 64 * 1024), "process")?;
    /// assert_eq!(root.source().used(), root.stats().held);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn source(&self) -> &S {
        // SAFETY: a root's stored source is the `S` that it was created with, and the type is
        // invariant.
        unsafe { self.header().blocks().stored().downcast() }
    }

    /// Gives up the handle, so that the tree lives for ever.
    ///
    /// ```
    /// use memcx::{Context, Root, source::StaticArena};
    ///
    /// static ARENA: StaticArena<8192> = StaticArena::new();
    ///
    /// let boot: &'static Context = Root::new(&ARENA, "boot")?.leak();
    /// let serial: &'static str = boot.alloc_fmt(format_args!("SN{:06}", 42))?;
    /// assert_eq!(serial, "SN000042");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn leak(self) -> &'static Context<K>
    where
        S: 'static,
    {
        // SAFETY: without its handle, nothing resets or deletes the context.
        unsafe { ManuallyDrop::new(self).context.as_ref() }
    }

    /// Drops the kind from the type, so that one table can hold roots of several kinds.
    #[inline]
    pub fn into_any(self) -> Root<S, AnyKind> {
        self.as_any();
        Root { context: ManuallyDrop::new(self).context.cast(), source: PhantomData }
    }
}

impl<S, K: Kind> Drop for Root<S, K> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: every chunk and descendant borrowed this handle.
        unsafe { teardown::delete(self.context.cast()) }
    }
}

impl<K: Kind> Context<K> {
    /// Creates a child [`AllocSet`] with default sizes.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// let request = root.child("request")?;
    /// request.alloc([0_u8; 100])?;
    /// drop(request); // frees all that it holds
    /// assert_eq!(root.report::<2>().total().contexts, 1);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`child_with`](Self::child_with).
    #[inline]
    pub fn child(&self, name: &'static str) -> Result<Child<'_>, AllocError> {
        self.child_with(Config::alloc_set(name))
    }

    /// Creates a child, in one request to this context's source. Takes constant time, plus the
    /// source's time and a step for each limit above.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// use core::alloc::Layout;
    /// use memcx::{Box, Config};
    ///
    /// let timers = root.child_with(Config::slab("timers", Layout::new::<u64>()).limit(16 * 1024))?;
    /// let deadline = Box::new_in(1500_u64, &timers)?;
    /// assert_eq!(*deadline, 1500);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// The source's own error, or [`LimitExceeded`](AllocError::LimitExceeded),
    /// [`TooLarge`](AllocError::TooLarge) or [`BadSlabChunk`](AllocError::BadSlabChunk).
    #[inline]
    pub fn child_with<J: Kind>(&self, config: Config<J>) -> Result<Child<'_, J>, AllocError> {
        Ok(Child { context: create::child(self.header(), config)?.cast(), parent: PhantomData })
    }

    /// Creates a child whose whole subtree lives in other memory, such as DMA RAM. This context's
    /// limits still cover it.
    ///
    /// `S` is `'static` and `Send` because a forgotten child lives on, perhaps in another thread,
    /// until its root goes.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// use memcx::{Config, source::StaticArena};
    ///
    /// static DMA_RAM: StaticArena<8192> = StaticArena::new();
    ///
    /// let dma = root.child_in(&DMA_RAM, Config::alloc_set("dma"))?;
    /// assert_eq!(DMA_RAM.usage().used, dma.stats().held);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`child_with`](Self::child_with). The source is then dropped.
    #[inline]
    pub fn child_in<S, J>(&self, source: S, config: Config<J>) -> Result<Child<'_, J>, AllocError>
    where
        S: BlockSource + Send + 'static,
        J: Kind,
    {
        Ok(Child {
            context: create::with_source(Some(self.header()), source, config)?.cast(),
            parent: PhantomData,
        })
    }
}

impl<'parent, K: Kind> Child<'parent, K> {
    /// Gives up the handle. The context lives until its parent is reset or deleted.
    #[inline]
    pub fn leak(self) -> &'parent Context<K> {
        // SAFETY: the context is live for `'parent`: without its handle, only the parent can delete
        // the context.
        unsafe { ManuallyDrop::new(self).context.as_ref() }
    }

    /// Moves the context and its descendants under another parent. No memory moves, so raw
    /// pointers stay valid.
    ///
    /// Takes constant time, unless the parents are under different limits or the subtree must
    /// inherit `WIPE`. Then it is linear in the subtree.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// let cache = root.child("cache")?;
    /// let kept = {
    ///     let request = root.child("request")?;
    ///     let plan = request.child("plan")?;
    ///     plan.move_to(&cache).ok() // it now outlives the request
    /// };
    /// assert!(kept.is_some() && cache.report::<2>().total().contexts == 2);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// Gives the handle back if the new parent's limits have no room, or if the two parents do not
    /// draw on the same stored source. Two roots never do, even on one arena.
    #[inline]
    pub fn move_to<'new, J: Kind>(self, parent: &'new Context<J>) -> Result<Child<'new, K>, Self> {
        // SAFETY: a reference into this subtree would borrow the handle, which was moved here.
        // The returned handle borrows the new parent.
        if unsafe { reparent::move_to(self.header(), parent.header()) } {
            Ok(Child { context: ManuallyDrop::new(self).context, parent: PhantomData })
        } else {
            Err(self)
        }
    }

    /// Drops the kind from the type, so that one table can hold children of several kinds.
    #[inline]
    pub fn into_any(self) -> Child<'parent, AnyKind> {
        self.as_any();
        Child { context: ManuallyDrop::new(self).context.cast(), parent: PhantomData }
    }
}

impl<K: Kind> Drop for Child<'_, K> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: every chunk and descendant borrowed this handle.
        unsafe { teardown::delete_child(self.context.cast()) }
    }
}

macro_rules! handle {
    ([$($param:tt)*] $handle:ty) => {
        impl<$($param)*, K: Kind> $handle {
            /// Deletes the descendants, runs the callbacks, and frees every chunk. Only the keeper
            /// is kept.
            ///
            /// Takes time linear in the contexts, callbacks and blocks that go, with a step for
            /// each limit above each context. The number of chunks does not matter.
            ///
            /// ```
            /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
            /// let mut frame = root.child("frame")?;
            /// for _ in 0..3 {
            ///     frame.alloc([0_u8; 10_000])?;
            ///     frame.reset();
            ///     assert_eq!(frame.stats().blocks, 1);
            /// }
            /// # Ok::<(), memcx::AllocError>(())
            /// ```
            #[inline]
            pub fn reset(&mut self) {
                // SAFETY: every chunk and descendant borrowed this handle.
                unsafe { teardown::reset::<K>(self.header()) }
            }
        }

        impl<$($param)*, K: Kind> Deref for $handle {
            type Target = Context<K>;

            #[inline(always)]
            fn deref(&self) -> &Context<K> {
                // SAFETY: the context is live for as long as its handle.
                unsafe { self.context.as_ref() }
            }
        }

        impl<$($param)*, K: Kind> Sealed for $handle {}

        impl<$($param)*, K: Kind> Handle for $handle {
            type Kind = K;
        }

        // SAFETY: as for `Context`. Its blocks do not move with the handle, and whoever holds the
        // handle as a source decides whether it is reset.
        unsafe impl<$($param)*, K: Kind> BlockSource for $handle {
            #[inline]
            fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
                (**self).acquire(layout)
            }

            #[inline]
            fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
                (**self).acquire_within(request)
            }

            #[inline]
            unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: the block came from this same context.
                unsafe { (**self).release(block, layout) }
            }

            unsafe fn resize_within(
                &self,
                block: NonNull<u8>,
                old: Layout,
                bounds: Bounds,
            ) -> Option<NonNull<[u8]>> {
                // SAFETY: the block came from this same context.
                unsafe { (**self).resize_within(block, old, bounds) }
            }

            fn hints(&self) -> Hints {
                (**self).hints()
            }
        }

        impl<$($param)*, K: Kind> fmt::Debug for $handle {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }

        #[cfg(feature = "defmt")]
        impl<$($param)*, K: Kind> defmt::Format for $handle {
            fn format(&self, f: defmt::Formatter<'_>) {
                (**self).format(f)
            }
        }
    };
}

handle!([S] Root<S, K>);
handle!(['parent] Child<'parent, K>);
