//! When a context has a cache, how much that may hold, and emptying it.

use super::cache::{self, Cache};
use super::gate::GATED;
use super::{Body, Merging, stride};
use crate::base::arith::GRAIN;
use crate::raw::blocks::Terms;
use core::ptr::NonNull;

impl Body<Merging> {
    /// The result must not be kept across a call of the source.
    #[inline(always)]
    pub(super) fn cache(&self) -> Option<&Cache> {
        // SAFETY: the field is cleared before the cache's memory is freed.
        self.state().cache.get().map(|cache| unsafe { cache.as_ref() })
    }

    /// # Safety
    /// The context has no cache. This one is empty, and lasts until `lose_cache` or the deletion.
    #[inline(always)]
    pub(super) unsafe fn use_cache(&self, cache: NonNull<Cache>) {
        self.state().cache.set(Some(cache));
        if GATED {
            // SAFETY: the cache has a list for each size up to this.
            unsafe { self.header().list(cache::SIZE_MAX) };
        }
    }

    /// Any chunk in the cache stays used.
    #[inline(always)]
    pub(super) fn lose_cache(&self) {
        self.state().cache.set(None);
        if GATED {
            self.header().unlist();
        }
    }

    /// Keeps the cache from pinning memory that is otherwise free. What is cached, and the runs,
    /// may together take the keeper and three quarters of the other blocks.
    #[inline(never)]
    pub(super) fn size_cache(&self) {
        let blocks = self.blocks();
        if let Some(cache) = self.cache()
            && !blocks.is_frozen(Terms::empty())
            && !cache.share(blocks.held() - blocks.grown() / 4, self.state().spare.get())
        {
            self.close_cache();
            // The cached chunks may have been all that kept the cursor up.
            self.shed_room();
        }
    }

    /// Has the next slow `free` size the cache again, since the context is about to hold less.
    #[inline(always)]
    pub(super) fn stir_cache(&self) {
        if let Some(cache) = self.cache() {
            cache.stir();
        }
    }

    /// Empties the cache, and has it take no chunk until `size_cache` finds room.
    #[inline]
    pub(super) fn close_cache(&self) {
        self.flush_cache();
        if let Some(cache) = self.cache() {
            cache.share(0, 0);
        }
    }

    #[inline(always)]
    pub(super) fn has_cached(&self) -> bool {
        self.cache().is_some_and(|cache| cache.load() != 0)
    }

    /// Merges every cached chunk.
    #[inline(never)]
    pub(super) fn flush_cache(&self) {
        for size in (0..cache::LISTS).map(|list| list * GRAIN) {
            while let Some(chunk) = self.cache().and_then(|cache| cache.pop(size)) {
                // SAFETY: a cached chunk is a used one with this stride, which nobody has.
                unsafe { self.merge(chunk, stride(size)) };
            }
        }
    }
}
