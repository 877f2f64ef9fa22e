//! Counting a merging AllocSet's free bytes, and checking all that can be reached on the way.
//!
//! A used chunk does not say how long it is, so a block cannot be walked. The tags that can be
//! checked are those below a run or the cursor, and those of cached chunks.

use super::cache::weight;
use super::run::{Link, Run, SMALLEST};
use super::tag::Tag;
use super::{Body, Merging, State, stride};
use crate::base::arith::GRAIN;
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use core::ptr::NonNull;

impl Body<Merging> {
    pub(super) fn survey(&self, audit: &mut Audit<'_>) -> Result<usize, Fault> {
        let (cursor, State { runs, spare, .. }) = (self.own_cursor(), self.state());
        if !audit.covers(cursor) {
            return Err(Fault::Cursor);
        }
        if cursor.at() != self.blocks().keeper_start() {
            // SAFETY: the cursor is in a block, above its sentinel.
            verify_tag(unsafe { Tag::below(cursor.at()) }, false)?;
        }
        let (mut listed, is_strict) = (0, audit.is_strict());
        for list in runs.heads().filter(|_| is_strict) {
            // SAFETY: `heads` gives the starts of lists.
            listed += unsafe { survey_runs(list, audit) }?;
        }
        let (mut cached, mut load) = (0, 0);
        for (list, size) in self.cache().into_iter().flat_map(|cache| cache.lists()) {
            let mut tags = Ok(());
            let count = list.count(|chunk| {
                let accepted = audit.accept(chunk.addr().get(), stride(size));
                if accepted && tags.is_ok() {
                    // SAFETY: the audit found the whole stride in a block.
                    let tag = unsafe { Tag::below(chunk.add(stride(size))) };
                    tags = verify_tag(tag, tag.is_below_run());
                }
                accepted
            });
            let count = count.ok_or(Fault::FreeList)?;
            tags?;
            (cached, load) = (cached + count * stride(size), load + count * weight(size));
        }
        // The difference is the slivers.
        let adds_up =
            listed <= spare.get() && self.cache().is_none_or(|cache| cache.load() == load);
        if adds_up { Ok(cursor.room() + spare.get() + cached) } else { Err(Fault::FreeList) }
    }
}

fn verify_tag(tag: Tag, below_run: bool) -> Result<(), Fault> {
    if tag.is_whole() && tag.is_below_run() == below_run { Ok(()) } else { Err(Fault::Overrun) }
}

/// The bytes of the runs on a list. It reads nothing that the audit has not found in a block.
///
/// # Safety
/// `link` starts a list.
unsafe fn survey_runs(mut link: Link, audit: &mut Audit<'_>) -> Result<usize, Fault> {
    let ensure = |holds: bool| if holds { Ok(()) } else { Err(Fault::FreeList) };
    let below = |end: NonNull<u8>, len| end.addr().get().wrapping_sub(len);
    let mut bytes = 0;
    // SAFETY: the link is the head, or is in a run that the audit has found.
    while let Some(end) = unsafe { link.get() } {
        // Even the smallest run has a sentinel below it, which covers the word for the length.
        ensure(audit.contains(below(end, SMALLEST + GRAIN), SMALLEST + GRAIN))?;
        // SAFETY: the words at the end are in a block.
        let len = unsafe { Run::len_from_end(end) };
        ensure(len >= SMALLEST && audit.contains(below(end, len).wrapping_sub(GRAIN), GRAIN))?;
        ensure(audit.accept(below(end, len), len))?;
        // SAFETY: the whole run is in a block, with a grain below it, and it is no sliver.
        let (run, next, back) = unsafe {
            let run = Run::ending_at(end);
            ensure(Run::len_from_start(run.start()) == len)?;
            (run, run.next(), run.back().addr())
        };
        ensure(back == link.addr())?;
        // SAFETY: as above.
        verify_tag(unsafe { Tag::below(run.start()) }, true)?;
        (link, bytes) = (next, bytes + len);
    }
    Ok(bytes)
}
