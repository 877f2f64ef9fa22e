//! Moving a subtree, and what a subtree inherits.

use super::Limit;
use crate::base::flags::Flags;
use crate::header::{Header, bit};
use core::ptr::NonNull;

impl Header {
    /// Makes this context a child of `new`, if the sources and the limits allow it.
    ///
    /// # Safety
    /// `new` is not this context or a descendant, and nothing relies on the old parent to keep
    /// this context alive.
    #[inline]
    pub unsafe fn move_to(&self, new: &Header) -> bool {
        let Some(old) = self.parent().filter(|old| old.source == new.source) else { return false };
        if old.limit.get() != new.limit.get() && !self.move_charge(old, new) {
            return false;
        }
        if new.has(bit::WIPE) && !self.has(bit::WIPE) {
            self.spread_wipe();
        }
        // SAFETY: a context with a parent is on that parent's list. The subtree now uses the
        // source and limits of `new`, and by the caller's promise no cycle forms.
        unsafe {
            self.siblings.unlink();
            new.children.push(self.keeper().cast());
        }
        self.parent.set(Some(NonNull::from(new)));
        new.set(bit::DEPENDANTS);
        true
    }

    /// Moves the subtree's bytes from the limits of `old` to those of `new`.
    #[cold]
    fn move_charge(&self, old: &Header, new: &Header) -> bool {
        // SAFETY: nothing here changes the tree's shape.
        let subtree = || unsafe { self.subtree() }.map(|(header, _)| header);
        let bytes = subtree().map(Header::held).sum();
        // Taken off first, so that a limit above both parents does not count the bytes twice.
        Limit::discharge(old.limit(), bytes);
        if let Some(refuser) = Limit::refuser(new.limit(), bytes) {
            new.refuse(refuser.refuse());
            Limit::charge(old.limit(), bytes);
            return false;
        }
        Limit::charge(new.limit(), bytes);
        for header in subtree() {
            let nearest_above = header.own_limit().map_or(&header.limit, |own| &own.outer);
            if nearest_above.get() == old.limit.get() {
                nearest_above.set(new.limit.get());
            }
            if header.limit().is_some() {
                header.set(bit::WATCHED);
            }
        }
        true
    }

    pub fn set_flags(&self, flags: Flags) {
        if flags.contains(Flags::WIPE) {
            if !self.has(bit::WIPE) {
                self.spread_wipe();
            }
        } else if !self.parent().is_some_and(|parent| parent.has(bit::WIPE)) {
            self.unset(bit::WIPE);
        }
        if flags.contains(Flags::NO_GROW) {
            self.set(bit::NO_GROW);
        } else {
            self.unset(bit::NO_GROW);
        }
    }

    /// Keeps the rule that a context with `WIPE` has only descendants with `WIPE`.
    #[cold]
    fn spread_wipe(&self) {
        // SAFETY: nothing here changes the tree's shape.
        unsafe { self.subtree() }.for_each(|(header, _)| header.set(bit::WIPE));
    }
}
