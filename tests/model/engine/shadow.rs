//! What the trees should be, worked out from the operations and the sources' calls alone.

use super::choices::Plan;
use super::chunks::Chunk;
use super::meter::Block;
use super::subject::{Cutting, Owner};
use memcx::{Context, Flags};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

pub type Id = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gauge {
    pub held: usize,
    pub peak: usize,
}

impl Gauge {
    fn add(&mut self, bytes: isize) {
        self.held = self.held.checked_add_signed(bytes).unwrap();
        self.peak = self.peak.max(self.held);
    }
}

/// Invariant: `context` is live while the node is in the shadow.
pub struct Node {
    /// `None` once leaked. Not dropped by a panic, when the tree may be corrupt.
    pub owner: Option<ManuallyDrop<Box<dyn Owner>>>,
    context: NonNull<dyn Cutting>,
    pub plan: Plan,
    pub parent: Option<Id>,
    /// The `id` of the meter that it draws on.
    pub source: usize,
    pub flags: Flags,
    /// Whether it is an AllocSet that was created where memory is bounded.
    pub merges: bool,
    pub blocks: usize,
    pub own: Gauge,
    pub subtree: Gauge,
    pub refusals: u32,
    /// The requests that its own limit refused.
    pub limit_refusals: u32,
    /// `Stats::free` when it was new.
    pub free_at_first: usize,
    /// Oldest first, as are the callbacks.
    pub chunks: Vec<Chunk>,
    pub callbacks: Vec<usize>,
}

impl Node {
    pub fn new(owner: Box<dyn Owner>, plan: Plan, parent: Option<Id>, source: usize) -> Self {
        let mut node = Self {
            context: owner.context(),
            owner: Some(ManuallyDrop::new(owner)),
            plan,
            parent,
            source,
            flags: plan.flags,
            merges: false,
            blocks: 0,
            own: Gauge::default(),
            subtree: Gauge::default(),
            refusals: 0,
            limit_refusals: 0,
            free_at_first: 0,
            chunks: Vec::new(),
            callbacks: Vec::new(),
        };
        node.free_at_first = node.any().stats().free;
        node
    }

    /// The engine uses the result only while the node is in the shadow.
    pub fn typed(&self) -> &'static dyn Cutting {
        // SAFETY: the invariant.
        unsafe { self.context.as_ref() }
    }

    pub fn any(&self) -> &'static Context {
        self.typed().any()
    }

    pub fn take_owner(&mut self) -> Option<Box<dyn Owner>> {
        self.owner.take().map(ManuallyDrop::into_inner)
    }

    /// The bytes that its own limit has left.
    pub fn room(&self) -> usize {
        self.plan.limit.map_or(usize::MAX, |max| max - self.subtree.held)
    }
}

#[derive(Default)]
pub struct Shadow {
    pub nodes: BTreeMap<Id, Node>,
    /// Each live block and its holder, by address.
    pub blocks: BTreeMap<usize, (Block, Id)>,
    /// The `id` of each meter that says that its memory is bounded.
    pub bounded: BTreeSet<usize>,
    /// The end of each live chunk that has a size, by its start.
    extents: BTreeMap<usize, usize>,
}

impl Shadow {
    pub fn node(&mut self, id: Id) -> &mut Node {
        self.nodes.get_mut(&id).unwrap()
    }

    pub fn is_root(&self, id: Id) -> bool {
        self.nodes[&id].parent.is_none()
    }

    /// `id`, and then its ancestors.
    pub fn lineage(&self, id: Id) -> Vec<Id> {
        std::iter::successors(Some(id), |id| self.nodes[id].parent).collect()
    }

    /// Whether a context that has just been created counts its memory as bounded.
    pub fn is_bounded(&self, id: Id) -> bool {
        let node = &self.nodes[&id];
        usize::BITS < 64
            || self.bounded.contains(&node.source)
            || node.plan.flags.contains(Flags::NO_GROW)
            || self.lineage(id).iter().any(|id| self.nodes[id].plan.limit.is_some())
    }

    /// `top` and its descendants.
    pub fn subtree(&self, top: Id) -> Vec<Id> {
        self.nodes.keys().copied().filter(|&id| self.lineage(id).contains(&top)).collect()
    }

    /// Counts bytes into the subtree of each of `ids`, none of which may pass its limit.
    pub fn charge(&mut self, ids: &[Id], bytes: isize) {
        for &id in ids {
            let node = self.node(id);
            node.subtree.add(bytes);
            assert!(
                node.plan.limit.is_none_or(|max| node.subtree.held <= max),
                "{id} passed its limit"
            );
        }
    }

    pub fn add_block(&mut self, id: Id, block: Block) {
        let (start, end) = (block.addr, block.addr + block.layout.size());
        assert!(start.is_multiple_of(block.layout.align()), "{block:?} is misaligned");
        if let Some((_, (last, _))) = self.blocks.range(..end).next_back() {
            assert!(last.addr + last.layout.size() <= start, "{block:?} overlaps {last:?}");
        }
        assert_eq!(block.source, self.nodes[&id].source, "{id} drew on another's source");
        self.blocks.insert(start, (block, id));
        self.count_block(id, 1, block);
    }

    /// Returns the block's holder.
    pub fn remove_block(&mut self, block: Block) -> Id {
        self.remove_block_but(block, 0)
    }

    /// Like `remove_block`, for a block whose first `kept` bytes may still have live chunks.
    pub fn remove_block_but(&mut self, block: Block, kept: usize) -> Id {
        let (granted, id) = self.blocks.remove(&block.addr).expect("no such block is live");
        assert_eq!(block, granted, "a block came back otherwise than it was granted");
        let last = self.extents.range(block.addr..block.addr + block.layout.size()).next_back();
        assert!(
            last.is_none_or(|(_, &end)| end <= block.addr + kept),
            "{block:?} came back from {kept} on, with the live chunk {last:?}"
        );
        self.count_block(id, -1, block);
        id
    }

    fn count_block(&mut self, id: Id, sign: isize, block: Block) {
        let (node, bytes) = (self.node(id), sign * block.layout.size() as isize);
        node.blocks = node.blocks.checked_add_signed(sign).unwrap();
        node.own.add(bytes);
        self.charge(&self.lineage(id), bytes);
    }

    /// Asserts that a new chunk is aligned, in a block of its context, and clear of all others.
    pub fn claim(&mut self, id: Id, start: usize, layout: std::alloc::Layout) {
        assert!(start.is_multiple_of(layout.align()), "{start:#x} is not aligned for {layout:?}");
        if layout.size() == 0 {
            return;
        }
        let end = start + layout.size();
        let (_, &(block, holder)) = self.blocks.range(..=start).next_back().expect("in no block");
        assert!(holder == id && end <= block.addr + block.layout.size(), "outside its blocks");
        let header = std::ptr::from_ref(self.nodes[&id].any()).addr();
        assert!(end <= header || header + size_of::<Context>() <= start, "on the header");
        let before = self.extents.range(..end).next_back();
        assert!(
            before.is_none_or(|(_, &last)| last <= start),
            "{start}..{end} overlaps {before:?}"
        );
        self.extents.insert(start, end);
    }

    /// Verifies a chunk for the last time, and forgets where it is.
    pub fn disclaim(&mut self, chunk: Chunk) {
        chunk.assert_intact();
        if chunk.layout.size() != 0 {
            self.extents.remove(&chunk.addr());
        }
    }

    pub fn spread_wipe(&mut self, top: Id) {
        self.subtree(top).into_iter().for_each(|id| self.node(id).flags |= Flags::WIPE);
    }

    pub fn inherits_wipe(&self, id: Id) -> bool {
        self.nodes[&id].parent.is_some_and(|parent| self.nodes[&parent].flags.contains(Flags::WIPE))
    }

    pub fn assert_contents(&self) {
        self.nodes.values().flat_map(|node| &node.chunks).for_each(Chunk::assert_intact);
    }

    /// Compares every context with its node.
    pub fn assert_figures(&self) {
        for (&id, node) in &self.nodes {
            let (context, stats) = (node.any(), node.any().stats());
            if node.parent.is_none() {
                assert_eq!(context.check(), Ok(()));
            }
            assert_eq!((context.id(), context.flags()), (Some(id as u32), node.flags));
            assert_eq!(
                (stats.blocks, Gauge { held: stats.held, peak: stats.peak }, stats.refusals),
                (node.blocks, node.own, node.refusals),
                "the blocks, bytes and refusals of {id}",
            );
            assert_eq!(
                stats.limit.map(|it| (it.max, Gauge { held: it.held, peak: it.peak }, it.refusals)),
                node.plan.limit.map(|max| (max, node.subtree, node.limit_refusals)),
                "the limit of {id}",
            );
            let live: usize = node.chunks.iter().map(|chunk| chunk.layout.size()).sum();
            assert!(
                stats.free + live + size_of::<Context>() <= stats.held,
                "{id}: {stats:?}, {live} live"
            );
        }
    }
}
