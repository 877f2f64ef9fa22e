//! Allocating, freeing and resizing in a shared context.

use super::context::{SharedContext, on_errand, relay_of};
use super::relay::{Order, Returns};
use crate::base::arith::{GRAIN, dangling};
use crate::base::error::{AllocError, Result};
use crate::collections::{Chunks, Pool};
use crate::context::Context;
use crate::kind;
use crate::lock::Lock;
use crate::raw::blocks::{Lifted, Terms};
use crate::raw::ops::Resize;
use crate::raw::scrub::wipe;
use crate::source::contract::Bounds;
use core::alloc::{GlobalAlloc, Layout};
use core::{ptr, ptr::NonNull};

impl<L: Lock> SharedContext<L> {
    /// Allocates uninitialised memory, which lasts until it is freed or the context is dropped. Size
    /// zero takes no memory, and always succeeds.
    ///
    /// # Errors
    /// As for [`Context::alloc_layout`] and [`init`](Self::init).
    #[inline]
    pub fn alloc_layout(&self, layout: Layout) -> core::result::Result<NonNull<u8>, AllocError> {
        self.alloc_on(layout, Terms::empty())
    }

    /// Frees one chunk, on any thread.
    ///
    /// # Safety
    /// As for [`Context::free`].
    #[inline]
    pub unsafe fn free(&self, ptr: NonNull<u8>, layout: Layout) {
        if layout.size() == 0 {
            return;
        }
        if self.wipes() {
            // SAFETY: the chunk has this layout, and is given up.
            unsafe { self.wipe_from(ptr, layout, 0) };
        }
        // SAFETY: the chunk is live and given up, and goes to one of the two.
        let returns = self.locked(|this| unsafe {
            let Some(context) = this.context() else { return Returns::NONE };
            if context.free_at_once(ptr, layout) {
                Returns::NONE
            } else {
                free_slow(context, ptr, layout)
            }
        });
        // SAFETY: the blocks were this context's.
        unsafe { self.give_back(returns) };
    }

    /// Gives a chunk a new size or alignment, and keeps as many of its bytes as both sizes hold.
    ///
    /// # Errors
    /// As for [`Context::realloc`].
    ///
    /// # Safety
    /// As for `Context::realloc`.
    #[inline]
    pub unsafe fn realloc(
        &self,
        ptr: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> core::result::Result<NonNull<u8>, AllocError> {
        // SAFETY: the contract is the same.
        unsafe { self.realloc_on(ptr, old, new, Terms::empty()) }
    }

    /// Wipes a chunk from the byte `from` on, unless the `checks` feature finds it to be no chunk.
    ///
    /// # Safety
    /// As for `free`, but only those bytes are given up.
    #[inline]
    unsafe fn wipe_from(&self, ptr: NonNull<u8>, layout: Layout, from: usize) {
        let vet =
            |context: &Context| context.header().ledger().vouches(context.header(), ptr, layout);
        if !cfg!(feature = "checks") || self.locked(|this| this.context().is_some_and(vet)) {
            // SAFETY: the bytes are within the chunk, and are given up.
            unsafe { wipe(ptr.add(from), layout.size() - from) };
        }
    }

    /// Allocates a chunk that `alloc_at_once` did not. This is what may call the source.
    #[cold]
    #[inline(never)]
    pub(crate) fn alloc_slow(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let order = Order::new();
        loop {
            let attempt = |context: &Context| {
                let header = context.header();
                let chunk =
                    order.attempt(Some(header.status()), || context.alloc_on(layout, terms));
                kind::keep_calls_short(header);
                // SAFETY: the context is a shared one.
                unsafe { relay_of(header) }.note_peak(header.blocks().held());
                chunk
            };
            // SAFETY: only this tree's source fills the order, and allocating does not unwind.
            let tried = unsafe { self.serve(Some(&order), attempt) };
            match tried {
                None => self.create_lineage()?,
                // SAFETY: a tree has one source.
                Some(chunk) if unsafe { order.follow_up(self.source(), chunk.is_err()) } => {}
                Some(chunk) => return chunk,
            }
        }
    }

    /// Resizes a chunk without allocating another. `insist` is as in `Resize`.
    ///
    /// A chunk that has a block of its own is the caller's alone, so the source can resize that block
    /// outside the lock. The context counts it as lent meanwhile.
    ///
    /// # Safety
    /// As for `realloc`, and `old` has a size. After `Ok(None)` for a chunk that is shrinking at the
    /// same alignment, its last bytes are given up all the same.
    #[inline(never)]
    unsafe fn resize(
        &self,
        ptr: NonNull<u8>,
        [old, new]: [Layout; 2],
        insist: bool,
        terms: Terms,
    ) -> Result<Option<NonNull<u8>>> {
        let order = Order::new();
        // SAFETY: the chunk is live, and the resize that begins here ends here or below.
        let begin = |context: &Context| unsafe {
            let chunk = context.header().blocks().recover(ptr);
            let resize = Resize {
                insist,
                may_slide: false,
                ..context.begin_resize(chunk, old, new, terms)?
            };
            let resized = context.resize(chunk, resize);
            let bounds = order.resize_of(chunk);
            let detour = bounds.and_then(|it| Detour::begin(context, chunk, resize, resized, it));
            if detour.is_none() {
                context.end_resize(chunk, resized, [old, new], resize);
            }
            Ok((resized, detour))
        };
        // SAFETY: nothing fills the order, and resizing does not unwind.
        let (resized, detour) =
            unsafe { self.serve(Some(&order), begin) }.ok_or(AllocError::BadChunk)??;
        let Some(Detour { block, bounds, resize }) = detour else { return Ok(resized) };
        let (start, layout) = block.extent();
        // SAFETY: the block is the source's and is lent. The bounds cover its chunk and its record.
        let granted = unsafe { self.resize_lent(start, layout, bounds) };
        // SAFETY: the block is as it was, or is `granted`. A chunk that was waiting to grow now finds
        // the room in its block, so it cannot stay unchanged at a new address.
        let end = |context: &Context| unsafe {
            let header = context.header();
            let now = granted.unwrap_or(NonNull::slice_from_raw_parts(start, layout.size()));
            relay_of(header).take_back(now.len(), 1);
            let chunk = header.blocks().restore_own(block, now);
            let resized = match resized {
                Some(_) => Some(chunk),
                None => granted.and_then(|_| context.resize(chunk, resize)),
            };
            debug_assert!(resized.is_some() || chunk == ptr);
            context.end_resize(chunk, resized, [old, new], resize);
            resized
        };
        // SAFETY: there is no order, and resizing does not unwind.
        Ok(unsafe { self.serve(None, end) }.flatten())
    }
}

/// # Safety
/// As for `Context::free_rest`, and the context is a shared one.
#[inline(never)]
unsafe fn free_slow(context: &Context, ptr: NonNull<u8>, layout: Layout) -> Returns {
    // SAFETY: the contract is the same. There is no order, and freeing does not unwind.
    unsafe { on_errand(context, None, |context| context.free_rest(ptr, layout)) }.1
}

/// A resize that waits for the source.
struct Detour {
    block: Lifted,
    bounds: Bounds,
    resize: Resize,
}

impl Detour {
    /// Takes a chunk's own block out of the context, unless the chunk is better copied.
    ///
    /// # Safety
    /// The context is a shared one, and has just answered `resize` with `resized`. It wanted the block
    /// at `chunk` within these `bounds`.
    unsafe fn begin(
        context: &Context,
        chunk: NonNull<u8>,
        resize: Resize,
        resized: Option<NonNull<u8>>,
        bounds: Bounds,
    ) -> Option<Self> {
        let size = match resized {
            Some(_) => resize.new.size(),
            None if resize.new.size() > resize.old.size() => resize.old.size(),
            None => return None,
        };
        // SAFETY: the chunk is live with this size, and the caller restores its block.
        let (block, relay) = unsafe {
            (context.header().blocks().lift_own(chunk, size)?, relay_of(context.header()))
        };
        relay.lend(block.extent().1.size(), 1);
        Some(Self { block, bounds, resize })
    }
}

impl<L: Lock> Pool for SharedContext<L> {}

// SAFETY: each method is the context's, under the lock. Only dropping this handle deletes it.
unsafe impl<L: Lock> Chunks for SharedContext<L> {
    #[inline]
    fn alloc_at_once(&self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return Some(dangling(layout.align()));
        }
        self.locked(|this| this.context()?.alloc_on(layout, Terms::NO_GROW | Terms::TENTATIVE).ok())
    }

    #[inline]
    fn alloc_on(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        self.alloc_at_once(layout).map_or_else(|| self.alloc_slow(layout, terms), Ok)
    }

    #[inline(always)]
    unsafe fn free(&self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { SharedContext::free(self, chunk, layout) }
    }

    /// The steps of `Context::realloc`, with the copy and the wipe between holds of the lock.
    #[inline(never)]
    unsafe fn realloc_on(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
        terms: Terms,
    ) -> Result<NonNull<u8>> {
        let has_sizes = old.size() != 0 && new.size() != 0;
        let mut may_stay = has_sizes && old.align().max(GRAIN) == new.align().max(GRAIN);
        let shrinks = may_stay && new.size() < old.size();
        if shrinks && self.wipes() {
            // The tail must be wiped before another CPU can have it, and kept if the call fails.
            may_stay = kind::always_shrinks(self.recipe().tag());
            if may_stay {
                // SAFETY: the tail is within the chunk, and is surely given up.
                unsafe { self.wipe_from(chunk, old, new.size()) };
            }
        }
        // SAFETY: the chunk is live with the layout `old`. If it is shrinking, this insists in the end.
        let resize = |insist| unsafe { self.resize(chunk, [old, new], insist, terms) };
        if may_stay && let Some(resized) = resize(false)? {
            return Ok(resized);
        }
        let moved = if !(shrinks && may_stay) {
            let grows = new.size() > old.size();
            self.alloc_on(new, if grows { terms | Terms::GROWING } else { terms })?
        } else if let Ok(moved) = self.alloc_on(new, terms | Terms::TENTATIVE) {
            moved
        } else if let Some(resized) = resize(true)? {
            return Ok(resized);
        } else {
            // It asks once more, so that the limit that refuses counts it.
            self.alloc_on(new, terms)?
        };
        // SAFETY: two live chunks do not overlap, and the caller gives up the old one.
        unsafe {
            moved.copy_from_nonoverlapping(chunk, old.size().min(new.size()));
            SharedContext::free(self, chunk, old);
        }
        Ok(moved)
    }
}

/// It can be the `#[global_allocator]`, or the heap of a [`Router`](crate::router::Router), as long
/// as its source is not that same allocator.
// No method is inlined, for the reason given on the router's: each touches bytes beside the chunk.
//
// SAFETY: chunks have their layouts, and last until they are freed. Neither the lock nor the source
// unwinds.
unsafe impl<L: Lock> GlobalAlloc for SharedContext<L> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.alloc_layout(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline(never)]
    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: `ptr` is a live chunk of this context, with this layout.
        unsafe { self.free(NonNull::new_unchecked(ptr), layout) }
    }

    #[inline(never)]
    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `dealloc`, and `size` makes a layout with this alignment.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, layout.align());
            SharedContext::realloc(self, NonNull::new_unchecked(ptr), layout, new)
        }
        .map_or(ptr::null_mut(), NonNull::as_ptr)
    }
}
