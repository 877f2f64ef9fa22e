//! Allocating, freeing and resizing.

use super::Engine;
use super::choices::PlannedKind;
use super::chunks::Chunk;
use super::meter::{Call, is_zero};
use super::shadow::Id;
use memcx::{AllocFlags, Flags};
use std::alloc::Layout;
use std::ptr::NonNull;

/// Bounds the time of a step.
const MAX_CHUNKS: usize = 200;
const MAX_BURST: usize = if cfg!(miri) { 24 } else { 48 };

impl Engine<'_> {
    /// Often the layout that a Slab is for, or that of a live chunk, so that chunks are reused.
    fn layout_for(&mut self, id: Id) -> Layout {
        let node = &self.shadow.nodes[&id];
        match node.plan.kind {
            PlannedKind::Slab(chunk) if !self.choices.one_in(3) => chunk,
            _ if !node.chunks.is_empty() && self.choices.one_in(4) => {
                self.choices.pick(&node.chunks).layout
            }
            _ => self.choices.layout(),
        }
    }

    pub fn alloc_one(&mut self, id: Id) {
        let (layout, flags) = (self.layout_for(id), self.choices.alloc_flags());
        self.alloc(id, layout, flags);
    }

    pub fn alloc_many(&mut self, id: Id) {
        let (layout, flags) = (self.layout_for(id), self.choices.alloc_flags());
        let most = if layout.size().max(layout.align()) > 2048 { 4 } else { MAX_BURST };
        (0..self.choices.below(most)).for_each(|_| self.alloc(id, layout, flags));
    }

    fn alloc(&mut self, id: Id, layout: Layout, flags: AllocFlags) {
        if self.shadow.nodes[&id].chunks.len() == MAX_CHUNKS {
            self.free_one(id);
        }
        self.begin("alloc", id, format_args!("{layout:?}, {flags:?}"));
        let request = self.request(id, span(layout), flags.contains(AllocFlags::NO_GROW));
        self.count_way(id);
        let result = self.shadow.nodes[&id].typed().allocate(layout, flags);
        let calls = self.settle_unless(id, request.no_grow || layout.size() == 0);
        match result {
            Ok(start) => self.accept(id, start, layout, |chunk| {
                // SAFETY: the chunk is live, and `ZERO` has written it.
                !flags.contains(AllocFlags::ZERO) || is_zero(unsafe { chunk.as_ref() })
            }),
            Err(error) => {
                assert_ne!(layout.size(), 0, "size zero failed with {error:?}");
                self.refused(&request, error, &calls);
            }
        }
        self.end();
    }

    /// Tallies how an AllocSet is about to cut a chunk.
    fn count_way(&mut self, id: Id) {
        let node = &self.shadow.nodes[&id];
        if matches!(node.plan.kind, PlannedKind::AllocSet) {
            self.tally.count(if node.merges { "merging" } else { "classes" });
        }
    }

    pub fn free_one(&mut self, id: Id) {
        if let Some(index) = self.any_chunk(id) {
            self.free(id, index);
        }
    }

    /// Frees the oldest chunks, the newest, or every second or third.
    pub fn free_many(&mut self, id: Id) {
        let stride = self.choices.below(4);
        for freed in 0..self.choices.below(2 * MAX_BURST) {
            let live = self.shadow.nodes[&id].chunks.len();
            let Some(newest) = live.checked_sub(1) else { return };
            self.free(id, if stride == 3 { newest } else { freed * stride % live });
        }
    }

    fn free(&mut self, id: Id, index: usize) {
        let chunk = self.take_chunk(id, index);
        self.begin("free", id, format_args!("{chunk:?}"));
        let node = &self.shadow.nodes[&id];
        // SAFETY: the chunk is this context's, and the shadow has forgotten it.
        unsafe { node.typed().deallocate(chunk.start, chunk.layout) };
        let calls = self.settle_unless(id, node.flags.contains(Flags::NO_GROW));
        assert!(calls.iter().all(Call::gives_back), "{calls:?}");
        self.end();
    }

    pub fn realloc(&mut self, id: Id) {
        let Some(index) = self.any_chunk(id) else { return };
        let old = self.take_chunk(id, index);
        let new = self.choices.relayout(old.layout);
        self.begin("realloc", id, format_args!("{old:?} to {new:?}"));
        let request = self.request(id, span(new), false);
        // SAFETY: the chunk is this context's, and is used again only after an error.
        let result =
            unsafe { self.shadow.nodes[&id].typed().reallocate(old.start, old.layout, new) };
        let calls = self.settle_unless(id, request.no_grow);
        let (start, layout) = result.map_or((old.start, old.layout), |start| (start, new));
        let kept = old.layout.size().min(layout.size());
        self.accept(id, start, layout, |_| {
            // SAFETY: the chunk is live, and has kept this many bytes.
            old.began_with(unsafe { NonNull::slice_from_raw_parts(start, kept).as_ref() })
        });
        let must_succeed = new.align() == old.layout.align() && new.size() <= old.layout.size();
        if let Err(error) = result {
            assert!(!must_succeed, "shrinking failed with {error:?}");
            self.refused(&request, error, &calls);
        } else if must_succeed && (request.no_grow || calls.iter().any(Call::is_idle)) {
            self.tally.count("shrunk_without_memory");
        }
        self.end();
    }

    /// Half of the time it frees every chunk first.
    pub fn trim(&mut self, id: Id) {
        if self.choices.one_in(2) {
            (0..self.shadow.nodes[&id].chunks.len()).for_each(|_| self.free_one(id));
        }
        self.begin("trim", id, format_args!(""));
        self.shadow.nodes[&id].any().trim();
        let calls = self.settle(id);
        assert!(calls.iter().all(Call::gives_back), "{calls:?}");
        let node = &self.shadow.nodes[&id];
        let is_idle = node.chunks.is_empty() && node.callbacks.is_empty();
        assert!(!is_idle || node.blocks == 1, "{} blocks are left", node.blocks);
        if calls.iter().any(|call| !call.is_idle()) {
            self.tally.count(if is_idle { "trimmed_to_keeper" } else { "trimmed_around_chunks" });
        }
        self.end();
    }

    /// Often the newest, which the kinds treat apart.
    fn any_chunk(&mut self, id: Id) -> Option<usize> {
        let newest = self.shadow.nodes[&id].chunks.len().checked_sub(1)?;
        Some(if self.choices.one_in(3) { newest } else { self.choices.below(newest + 1) })
    }

    fn take_chunk(&mut self, id: Id, index: usize) -> Chunk {
        let chunk = self.shadow.node(id).chunks.remove(index);
        self.shadow.disclaim(chunk);
        chunk
    }

    /// Like `settle`, for a step that must stay out of the source if `barred`.
    pub fn settle_unless(&mut self, id: Id, barred: bool) -> Vec<Call> {
        let calls = self.settle(id);
        assert!(!barred || calls.is_empty(), "entered the source: {calls:?}");
        calls
    }

    /// Checks where a chunk lies and what it holds, then fills it and puts it in the shadow.
    fn accept(
        &mut self,
        id: Id,
        start: NonNull<u8>,
        layout: Layout,
        is_right: impl FnOnce(NonNull<[u8]>) -> bool,
    ) {
        self.shadow.claim(id, start.addr().get(), layout);
        assert!(is_right(NonNull::slice_from_raw_parts(start, layout.size())), "wrong contents");
        // SAFETY: the chunk is live, and leaves the shadow before it is freed.
        let chunk = unsafe { Chunk::fill(start, layout, self.steps as u8) };
        self.shadow.node(id).chunks.push(chunk);
    }
}

fn span(layout: Layout) -> usize {
    layout.size() + layout.align()
}
