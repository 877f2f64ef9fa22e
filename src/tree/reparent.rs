//! Moving a subtree, and what a subtree inherits.

use super::walk::subtree;
use crate::base::flags::Flags;
use crate::raw::blocks::Refusal;
use crate::raw::family::Family;
use crate::raw::header::Header;
use crate::raw::status::Marks;

/// Makes a context a child of `new`, if the sources and the limits allow it.
///
/// # Safety
/// `new` is not the context or a descendant, and nothing relies on the old parent to keep the
/// context alive.
#[inline]
pub unsafe fn move_to(context: &Header, new: &Header) -> bool {
    let Some(old) = context.family().parent() else { return false };
    if old.blocks().stored() != new.blocks().stored() {
        return false;
    }
    // SAFETY: the context is about to become a child of `new`, which is outside its subtree.
    if old.blocks().limits() != new.blocks().limits() && !unsafe { move_charge(context, old, new) }
    {
        return false;
    }
    if new.status().any(Marks::WIPE) && !context.status().any(Marks::WIPE) {
        spread_wipe(context);
    }
    // SAFETY: the context has a parent. It now uses the source and limits of `new`, of which it is
    // no ancestor.
    unsafe { Family::transfer(context, new) };
    true
}

/// Moves a subtree and its bytes from the limits of `old` to those of `new`, if they have room.
///
/// # Safety
/// `old` is the parent of `top`, and `new` is outside its subtree. After `true`, it moves to `new`.
#[cold]
unsafe fn move_charge(top: &Header, old: &Header, new: &Header) -> bool {
    let (from, to) = (old.blocks().limits(), new.blocks().limits());
    // SAFETY: nothing here changes the tree's shape.
    let members = || unsafe { subtree(top) }.map(|(header, _)| header.blocks());
    let bytes = members().map(|blocks| blocks.held()).sum();
    // The bytes come off first, so that a limit above both parents does not count them twice.
    from.discharge(bytes);
    if !to.try_charge(bytes) {
        new.blocks().refuse(Refusal::by_limit(bytes), bytes);
        from.charge(bytes);
        return false;
    }
    for blocks in members() {
        if blocks.outer_limits() == from {
            // SAFETY: the new limits are those of the future ancestors, none of them in the
            // subtree.
            unsafe { blocks.set_outer_limits(to) };
        }
        if blocks.limits().nearest().is_some() {
            blocks.status().note_limited();
        }
    }
    true
}

/// Replaces a context's flags, except that it keeps `WIPE`.
pub fn set_flags(context: &Header, mut flags: Flags) {
    if context.status().any(Marks::WIPE) {
        flags |= Flags::WIPE;
    } else if flags.contains(Flags::WIPE) {
        spread_wipe(context);
    }
    context.status().set_flags(flags);
}

/// Keeps the rule that a context with `WIPE` has only descendants with `WIPE`.
#[cold]
fn spread_wipe(top: &Header) {
    // SAFETY: nothing here changes the tree's shape.
    for (header, _) in unsafe { subtree(top) } {
        header.status().set_flags(header.status().flags() | Flags::WIPE);
    }
}
