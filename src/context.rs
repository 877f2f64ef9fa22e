//! A context as its users see it, and raw allocation in it.

use crate::base::arith::{GRAIN, dangling};
use crate::base::error::{AllocError, Result};
use crate::base::flags::{AllocFlags, Flags};
use crate::base::poison;
use crate::kind::{self, Body, Kind, any::AnyKind};
use crate::raw::blocks::Terms;
use crate::raw::header::Header;
use crate::raw::ops::Resized;
use crate::source::contract::{BlockSource, Hints};
use crate::tree::reparent;
use core::{alloc::Layout, fmt, ops::Deref, ptr::NonNull};

/// A named owner of memory, and a node in a tree. Like `str`, it is only ever seen behind a
/// reference: a [`Root`](crate::Root) or a [`Child`](crate::Child) owns it and dereferences to it.
///
/// A function that takes `&Context` accepts every kind. One that names the kind, as in
/// `&Context<Bump>`, has the kind's fast paths inlined.
///
/// A context is not `Sync`. To give another CPU or an interrupt memory, give it a `Root` of its
/// own on a shared source.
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
    #[inline]
    pub fn set_flags(&self, flags: Flags) {
        let thawed = self.flags().difference(flags).contains(Flags::NO_GROW);
        reparent::set_flags(self.header(), flags);
        if thawed {
            self.0.blocks().release_abandoned();
            K::trim(&self.0);
        }
    }

    /// Allocates uninitialised memory, which lasts until it is freed or the context is reset or
    /// deleted. Size zero takes no memory, and always succeeds.
    ///
    /// Takes constant time, plus the source's time and a step for each limit when the context
    /// needs a block.
    ///
    /// # Errors
    /// The source's own error, or [`LimitExceeded`](AllocError::LimitExceeded),
    /// [`WouldGrow`](AllocError::WouldGrow) or [`TooLarge`](AllocError::TooLarge).
    #[inline]
    pub fn alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>> {
        self.alloc_chunk(layout, Terms::empty())
    }

    /// Like [`alloc_layout`](Self::alloc_layout), but zeroed, or without entering the source.
    ///
    /// # Errors
    /// As for `alloc_layout`.
    #[inline]
    pub fn alloc_layout_with(&self, layout: Layout, flags: AllocFlags) -> Result<NonNull<u8>> {
        let no_grow = flags.contains(AllocFlags::NO_GROW);
        let chunk =
            self.alloc_chunk(layout, if no_grow { Terms::NO_GROW } else { Terms::empty() })?;
        if flags.contains(AllocFlags::ZERO) {
            // SAFETY: the chunk is new, and has this size.
            unsafe { chunk.write_bytes(0, layout.size()) };
        }
        Ok(chunk)
    }

    #[inline(always)]
    fn alloc_chunk(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let padded = poison::pad(layout).map_err(|error| self.0.blocks().refuse(error, terms))?;
        let chunk = self.alloc_padded(padded, terms)?;
        poison::open(chunk, layout.size());
        // SAFETY: the chunk is new, and has the padded size.
        unsafe { self.header().ledger().enter(chunk, layout) };
        Ok(chunk)
    }

    #[inline(always)]
    fn alloc_padded(&self, padded: Layout, terms: Terms) -> Result<NonNull<u8>> {
        // A kind may answer size zero with its cursor, which a tool would take for the next chunk.
        if poison::ACTIVE && padded.size() == 0 {
            return Ok(dangling(padded.align()));
        }
        K::alloc(&self.0, padded, terms)
    }

    /// Frees one chunk, in constant time plus the source's if a block goes back. What can be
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

    /// Gives a chunk a new size or alignment, and keeps as many of its bytes as both sizes hold.
    ///
    /// The chunk stays in place if it can, as when it is the newest and its block has room.
    /// Otherwise this is an allocation, a copy and a free, so in a [`Bump`](crate::Bump) the old
    /// place usually waits for the reset.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout), even when shrinking. The chunk is then
    /// intact, and still has the layout `old`.
    ///
    /// # Safety
    /// `ptr` and `old` are as for [`free`](Self::free). On success, only the returned pointer is
    /// used.
    pub unsafe fn realloc(
        &self,
        ptr: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<u8>> {
        let header = self.header();
        let new_padded = poison::pad(new).map_err(|error| header.status().refuse(error))?;
        let old_padded = header.ledger().strike(header, ptr, old).ok_or(AllocError::BadChunk)?;
        let chunk = header.blocks().recover(ptr);
        // A source's `resize` may copy the whole block.
        poison::open_tail(chunk, old.size(), old_padded.size());
        // SAFETY: the chunk is live with the layout `old`, which `strike` padded.
        let result = match unsafe { self.resize(chunk, old_padded, new_padded) } {
            Some(resized) => {
                poison::open_tail(resized, old.size(), new.size());
                Ok(resized)
            }
            None => self.alloc_padded(new_padded, Terms::empty()).inspect(|&moved| {
                poison::open(moved, new.size());
                // SAFETY: two live chunks do not overlap, and each holds this many bytes. The
                // caller gives up the old one.
                unsafe {
                    moved.copy_from_nonoverlapping(chunk, old.size().min(new.size()));
                    self.free_padded(chunk, old_padded);
                }
            }),
        };
        let (live, layout, padded) =
            result.map_or((chunk, old, old_padded), |resized| (resized, new, new_padded));
        poison::close_tail(live, layout.size(), padded.size());
        // SAFETY: that chunk is live with that layout, and `strike` took out its entry.
        unsafe { header.ledger().enter(live, layout) };
        result
    }

    /// Resizes a chunk without allocating another.
    ///
    /// # Safety
    /// As for `realloc`, with padded layouts and a recovered pointer.
    #[inline(always)]
    unsafe fn resize(&self, chunk: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<u8>> {
        if old.size() == 0 || new.size() == 0 || old.align().max(GRAIN) != new.align().max(GRAIN) {
            return None;
        }
        // SAFETY: the chunk is live with the layout `old`, and the layouts passed the test above.
        match unsafe { K::resize(&self.0, chunk, old, new) } {
            Resized::InPlace => {
                poison::close_tail(chunk, new.size(), old.size());
                Some(chunk)
            }
            // SAFETY: the kind says that the chunk has a block of its own.
            Resized::OwnBlock => unsafe {
                self.0.blocks().resize_own(chunk, old.size(), new.size())
            },
            Resized::No => None,
        }
    }
}

/// A sub-arena: each block is a chunk of this context, so a whole tree can live inside it.
// SAFETY: chunks are aligned, distinct and as large as asked. They last until a reset or delete,
// which needs the handle that this reference borrows. Allocation runs no user code.
unsafe impl<K: Kind> BlockSource for Context<K> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>> {
        Ok(NonNull::slice_from_raw_parts(self.alloc_layout(layout)?, layout.size()))
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the size granted is the size that was allocated.
        unsafe { self.free(block, layout) }
    }

    fn hints(&self) -> Hints {
        Hints::new()
            .with_block_size(128 * size_of::<usize>())
            .with_block_per_chunk(self.0.blocks().growth().block_per_chunk())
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
