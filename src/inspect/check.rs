//! Verifying a subtree's bookkeeping.

use crate::base::fault::{Corruption, Fault};
use crate::context::Context;
use crate::kind::{self, Kind};
use crate::raw::audit::Audit;
use crate::raw::family::Family;
use crate::raw::header::Header;
use crate::tree::walk::subtree;

impl<K: Kind> Context<K> {
    /// Verifies the links, blocks, free lists and limits of this context and its descendants.
    ///
    /// With the `checks` feature it also verifies each live chunk's guard, and reports the first
    /// misuse of `free` or `realloc`, even in a descendant that has since been deleted.
    ///
    /// Takes constant stack, and time linear in the contexts, blocks and free chunks. But an
    /// AllocSet's free chunks are each looked up among its blocks, which at worst multiplies the
    /// two.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// root.child("request")?.alloc(7)?;
    /// assert_eq!(root.check(), Ok(()));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// The first fault found.
    pub fn check(&self) -> Result<(), Corruption> {
        subtree_of(self.header(), false)
    }
}

/// `has_guests` says that limits may also be charged for blocks that no context in this tree holds.
pub(crate) fn subtree_of(top: &Header, has_guests: bool) -> Result<(), Corruption> {
    // The walk follows a context's children only after it has yielded that context, so a broken
    // list is reported before it is followed.
    let mut held = 0_usize;
    // SAFETY: no user code runs.
    for (header, _) in unsafe { subtree(top) } {
        header.ledger().verify(header)?;
        verify(header).map_err(|fault| header.blame(fault))?;
        held = held.wrapping_add(header.blocks().held());
    }
    match top.blocks().own_limit() {
        Some(limit) if limit.held() < held || limit.held() > held && !has_guests => {
            Err(top.blame(Fault::Limit))
        }
        _ => Ok(()),
    }
}

fn verify(header: &Header) -> Result<(), Fault> {
    let ensure = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
    let blocks = header.blocks();
    ensure(Family::is_intact(header), Fault::Tree)?;
    // SAFETY: no user code runs.
    for child in unsafe { header.family().children() } {
        ensure(child.blocks().outer_limits() == blocks.limits(), Fault::Limit)?;
    }
    let nearest = blocks.limits().nearest();
    let within = nearest.is_none_or(|it| it.is_kept() && blocks.held() <= it.held());
    ensure(within, Fault::Limit)?;
    ensure(blocks.is_intact(), Fault::BlockList)?;
    kind::survey(header, &mut Audit::new(blocks))
}
