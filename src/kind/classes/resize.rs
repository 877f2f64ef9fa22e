//! Resizing a chunk where it is.

use super::aligned::Inset;
use super::{Body, Class, Classes};
use crate::base::arith::{GRAIN, round_up};
use crate::kind::cutter::{Resize, Resized};
use crate::raw::blocks::Lifted;
use core::ptr::NonNull;

impl Body<Classes> {
    /// Resizes the newest chunk, unless its new class has a free one. Taking that instead keeps the
    /// chunks of a class from outnumbering the most that were live at once.
    ///
    /// # Safety
    /// As for `Cursor::recut`, if the result is `true`.
    #[inline(always)]
    unsafe fn recut(&self, chunk: NonNull<u8>, old: usize, new: usize, to: Option<Class>) -> bool {
        let has_free = || to.is_some_and(|class| self.has_free(class));
        // SAFETY: the contract is the same.
        old == new || !has_free() && unsafe { self.cursor().recut(chunk, old, new) }
    }

    /// # Safety
    /// As for `Cutter::resize`.
    #[inline]
    pub(super) unsafe fn resize(&self, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let Resize { old, new, must_shrink_in_place, .. } = resize;
        let (was, will_be) = (self.outer_class(old), self.outer_class(new));
        let inside = new.align() > GRAIN && will_be.is_some();
        let takes = |class: Option<Class>, size| class.map_or(round_up(size, GRAIN), Class::size);
        let new_len = if inside { Inset::need(new.size()) } else { takes(will_be, new.size()) };
        if old.align() > GRAIN && was.is_some() {
            // SAFETY: the chunk is inside another.
            let inset = unsafe { Inset::read(chunk, old.size()) };
            let fits = inside
                && new_len <= inset.rest()
                && (must_shrink_in_place || new.size() > old.size() / 2);
            if !fits {
                return Resized::No;
            }
            resize.close_tail(chunk);
            // SAFETY: the chunk stays where it is, and fits.
            unsafe { inset.write(chunk, new.size()) };
            return Resized::At(chunk);
        }
        let (old_len, own) = (takes(was, old.size()), !self.blocks().in_keeper(chunk));
        if own && was.is_none() {
            if will_be.is_some() && !must_shrink_in_place {
                return Resized::No;
            }
            // With its whole class, an adopted chunk can serve the next such request once it is
            // freed.
            let new_len = will_be.map(Class::size).filter(|&len| len <= old_len).unwrap_or(new_len);
            // SAFETY: a large chunk outside the keeper has a block of its own. Its rounded size is
            // at least a grain above that of any chunk of its alignment that has a class, which
            // leaves room for an inset.
            let lifted = unsafe { self.blocks().lift_own(chunk, old_len, new_len) };
            return Resized::WithBlock(Lifted { is_to_be_adopted: will_be.is_some(), ..lifted });
        }
        if own && will_be.is_none() {
            return Resized::No;
        }
        // SAFETY: the chunk is live, and takes `old_len` bytes.
        if !inside && unsafe { self.recut(chunk, old_len, new_len, will_be) } {
            resize.close_tail(chunk);
            return Resized::At(chunk);
        }
        // The parts of a chunk are never merged again, so it is split only as a last resort.
        if !must_shrink_in_place {
            return Resized::No;
        }
        // SAFETY: the chunk is shrinking, so it takes no more bytes, and the rest are unused.
        unsafe {
            resize.close_tail(chunk);
            self.keep(chunk.add(new_len), old_len - new_len);
            if inside {
                Inset::flush(new_len).write(chunk, new.size());
            }
        }
        Resized::At(chunk)
    }
}
