//! Giving a chunk a new size or alignment.

use super::Context;
use crate::base::arith::GRAIN;
use crate::base::error::{AllocError, Result};
use crate::base::poison;
use crate::kind::Kind;
use crate::raw::blocks::Terms;
use crate::raw::ops::{Resize, Resized};
use core::{alloc::Layout, ptr::NonNull};

impl<K: Kind> Context<K> {
    /// Gives a chunk a new size or alignment, and keeps as many of its bytes as both sizes hold.
    ///
    /// The chunk stays in place if it can, as when it is the newest and its block has room.
    /// Otherwise this is an allocation, a copy and a free, so in a [`Bump`](crate::Bump) the old
    /// place usually waits for the reset.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The chunk is then intact, and still has the
    /// layout `old`. Shrinking at the same alignment never fails in an
    /// [`AllocSet`](crate::AllocSet) or a `Bump`.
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
        unsafe { self.realloc_on(ptr, old, new, Terms::empty()) }
    }

    /// # Safety
    /// As for `realloc`.
    #[inline]
    pub(crate) unsafe fn realloc_on(
        &self,
        ptr: NonNull<u8>,
        old: Layout,
        new: Layout,
        terms: Terms,
    ) -> Result<NonNull<u8>> {
        let chunk = self.0.blocks().recover(ptr);
        if !poison::ACTIVE
            && !cfg!(memcx_small)
            // SAFETY: the chunk is live with the layout `old`, which no tool has padded.
            && unsafe { K::resize_fast(&self.0, chunk, old, new) }
        {
            return Ok(chunk);
        }
        // SAFETY: the contract is the same.
        unsafe { self.realloc_slow(chunk, old, new, terms) }
    }

    /// # Safety
    /// As for `realloc`, with a recovered pointer.
    #[inline(never)]
    unsafe fn realloc_slow(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
        terms: Terms,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the chunk is live with the layout `old`, and is as it was if `resize` refuses.
        unsafe {
            let resize = self.begin_resize(chunk, old, new, terms)?;
            let result = match self.resize(chunk, resize) {
                Some(resized) => Ok(resized),
                None => self.relocate(chunk, resize, old.size().min(new.size()), terms),
            };
            self.end_resize(chunk, result.ok(), [old, new], resize);
            result
        }
    }

    /// Takes a chunk from the checking tools, and pads both layouts.
    ///
    /// # Safety
    /// As for `realloc_slow`. After `Ok`, `end_resize` is called before the user has the chunk again.
    #[inline(always)]
    pub(crate) unsafe fn begin_resize(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
        terms: Terms,
    ) -> Result<Resize> {
        let header = self.header();
        let new_padded = poison::pad(new).map_err(|error| header.blocks().refuse(error, terms))?;
        let old_padded = header.ledger().strike(header, chunk, old).ok_or(AllocError::BadChunk)?;
        // A source's `resize` may copy the whole block.
        poison::open_tail(chunk, old.size(), old_padded.size());
        Ok(Resize { old: old_padded, new: new_padded, insist: false, may_slide: true })
    }

    /// Gives the checking tools the chunk that is live now.
    ///
    /// # Safety
    /// `begin_resize` gave `padded` for these layouts. `resized` is live with the new one, or else
    /// `chunk` with the old one.
    #[inline(always)]
    pub(crate) unsafe fn end_resize(
        &self,
        chunk: NonNull<u8>,
        resized: Option<NonNull<u8>>,
        [old, new]: [Layout; 2],
        padded: Resize,
    ) {
        let (live, layout, padded) =
            resized.map_or((chunk, old, padded.old), |resized| (resized, new, padded.new));
        poison::open_tail(live, old.size(), layout.size());
        poison::close_tail(live, layout.size(), padded.size());
        // SAFETY: that chunk is live with that layout, and `begin_resize` took out its entry.
        unsafe { self.header().ledger().enter(live, layout) };
    }

    /// Resizes a chunk without allocating another.
    ///
    /// # Safety
    /// As for `realloc`, with padded layouts and a recovered pointer.
    #[inline]
    pub(crate) unsafe fn resize(&self, chunk: NonNull<u8>, resize: Resize) -> Option<NonNull<u8>> {
        let Resize { old, new, insist, .. } = resize;
        if old.size() == 0 || new.size() == 0 || old.align().max(GRAIN) != new.align().max(GRAIN) {
            return None;
        }
        // SAFETY: the chunk is live with the layout `old`, and the layouts passed the test above.
        match unsafe { K::resize(&self.0, chunk, resize) } {
            Resized::InPlace => {
                resize.close_tail(chunk);
                Some(chunk)
            }
            Resized::At(resized) => Some(resized),
            // SAFETY: the kind says that the chunk has a block of its own. If it is shrinking, then
            // `relocate` insists in the end, so its last bytes are given up whatever happens here.
            Resized::OwnBlock => unsafe {
                self.0.blocks().resize_own(chunk, old.size(), new.size(), insist)
            },
            Resized::No => None,
        }
    }

    /// Copies the first `kept` bytes of a chunk to a new one. If there is no memory for that, a
    /// chunk that is shrinking stays where it is.
    ///
    /// # Safety
    /// As for `resize`. Both layouts have `kept` bytes.
    #[inline(always)]
    unsafe fn relocate(
        &self,
        chunk: NonNull<u8>,
        resize: Resize,
        kept: usize,
        terms: Terms,
    ) -> Result<NonNull<u8>> {
        let shrinks = resize.new.size() <= resize.old.size();
        let mut extra = if shrinks { Terms::TENTATIVE } else { Terms::GROWING };
        loop {
            match self.alloc_padded(resize.new, terms | extra) {
                // SAFETY: two live chunks do not overlap, and the caller gives up the old one.
                Ok(moved) => unsafe {
                    poison::open(moved, kept);
                    moved.copy_from_nonoverlapping(chunk, kept);
                    self.free_padded(chunk, resize.old);
                    return Ok(moved);
                },
                Err(error) if !extra.contains(Terms::TENTATIVE) => return Err(error),
                // SAFETY: the chunk is still live, and is shrinking.
                Err(_) => match unsafe { self.resize(chunk, Resize { insist: true, ..resize }) } {
                    Some(resized) => return Ok(resized),
                    // It asks once more, so that the limit that refuses counts it.
                    None => extra = Terms::empty(),
                },
            }
        }
    }
}
