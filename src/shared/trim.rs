//! Giving back the empty blocks of shared contexts.

use super::annex::Annex;
use super::context::SharedContext;
use crate::kind::{self, driver};
use crate::lock::Lock;
use crate::raw::blocks::Outgoing;
use crate::raw::header::Header;
use crate::raw::source_ref::SourceRef;
use crate::tree::walk::subtree;

impl<L: Lock> SharedContext<L> {
    /// Gives back the empty block that this context, and each shared one below it, may be keeping.
    /// It holds the locks as [`report`](Self::report) does.
    pub fn trim(&self) {
        self.trim_tree();
        self.each_spawned(&mut |spawned, _| spawned.trim_tree());
    }

    /// Trims the contexts from this one down that have its lock, one source at a time.
    fn trim_tree(&self) {
        let (Some(header), mut last) = (self.header(), None) else { return };
        while let Some((source, outgoing)) = self.with_lock(|| retire_spares(header, last)) {
            let (_, bytes) = outgoing.census();
            // SAFETY: the blocks have just left contexts on this source, which wiped each chunk as
            // it was freed.
            unsafe { outgoing.release(source, false) };
            if let Some(above) = self.above().filter(|_| bytes != 0) {
                (above.discharge)(self, bytes);
            }
            last = Some(source.key());
        }
    }

    /// Trims only this context, and says whether that gave anything back. The spares are all its
    /// empty blocks, since one with `NO_GROW` has never had more than its keeper.
    pub(crate) fn release_spares(&self) -> bool {
        let (Some(header), mut outgoing) = (self.header(), Outgoing::NONE) else { return false };
        // SAFETY: the table is the context's own, and the lock is held.
        self.with_lock(|| unsafe { (self.calls().retire_spares)(header, &mut outgoing) });
        let had_any = !outgoing.is_empty();
        // SAFETY: the blocks have just left this context.
        unsafe { driver::release(header, self, outgoing) };
        had_any
    }
}

/// Retires the spares of each context in a locked subtree that draws on the source whose key is the
/// next after `last`.
fn retire_spares(
    top: &Header,
    last: Option<(usize, usize)>,
) -> Option<(SourceRef<'static>, Outgoing)> {
    // SAFETY: no user code runs, and each header is a shared context's.
    let contexts = || unsafe { subtree(top).map(|(header, _)| (header, Annex::of(header).source)) };
    let sources = contexts().map(|(_, source)| source).filter(|source| Some(source.key()) > last);
    let (next, mut outgoing) = (sources.min_by_key(|source| source.key())?, Outgoing::NONE);
    for (header, _) in contexts().filter(|(_, source)| source.key() == next.key()) {
        kind::retire_spares(header, &mut outgoing);
    }
    Some((next, outgoing))
}
