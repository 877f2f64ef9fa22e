//! The free ranges that carry their own bounds, and the lists that they wait on.
//!
//! ```text
//! listed:  | word | block | Node |    ...    | word |
//! short:   | word | ... | word |
//! ```
//!
//! Both words have the length, so either neighbour can find the other end. A hole that is too short
//! for a list is of no use until it has merged.

use super::word::{Tally, Word};
use crate::base::arith::{GRAIN, WORD, round_up};
use crate::base::fault::Fault;
use crate::base::list::{List, Node};
use crate::base::poison;
use crate::raw::audit::Audit;
use core::{iter, mem::offset_of, ptr::NonNull};

/// A range of one block. Both ends are multiples of `GRAIN`, and `start` has its provenance.
#[derive(Clone, Copy)]
pub struct Span {
    pub block: NonNull<Tally>,
    pub start: NonNull<u8>,
    pub end: usize,
}

impl Span {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.end - self.start.addr().get()
    }

    /// Tells the chunk before the span whether the run or a hole follows it.
    ///
    /// # Safety
    /// A live chunk's stride or a fence ends where the span starts.
    #[inline(always)]
    pub unsafe fn flag_word_before(self, flagged: bool) {
        // SAFETY: both end in a word, which points to the span's block.
        unsafe { Word::of_chunk(self.block, flagged).store_before(self.start) }
    }
}

/// How a listed hole begins. Only the node is open to the checking tools, since a `List` reads it
/// directly.
#[repr(C)]
struct Front {
    word: Word,
    block: NonNull<Tally>,
    node: Node,
}

/// The length of the shortest hole that is on a list.
pub const LISTED_MIN: usize = round_up(size_of::<Front>() + WORD, GRAIN);

/// Invariant: the pointer is to the start of a hole that `Holes::add` wrote, and has the provenance
/// of its block. Whoever has one promises not to use it, or a copy, after the hole is removed.
#[derive(Clone, Copy)]
pub struct Hole(NonNull<Front>);

impl Hole {
    /// # Safety
    /// A hole starts at `start`, which has the provenance of its block.
    #[inline(always)]
    pub unsafe fn at(start: NonNull<u8>) -> Self {
        Self(start.cast())
    }

    /// # Safety
    /// `node` is on a list of holes.
    #[inline(always)]
    unsafe fn of_node(node: NonNull<Node>) -> Self {
        // SAFETY: the node is this far into its hole.
        Self(unsafe { node.byte_sub(offset_of!(Front, node)) }.cast())
    }

    /// # Safety
    /// The hole has at least `LISTED_MIN` bytes.
    #[inline(always)]
    unsafe fn node(self) -> NonNull<Node> {
        // SAFETY: such a hole has room for a `Front`.
        unsafe { self.0.byte_add(offset_of!(Front, node)) }.cast()
    }

    /// # Safety
    /// As for `node`.
    #[inline(always)]
    unsafe fn block_field(self) -> NonNull<NonNull<Tally>> {
        // SAFETY: the hole has room for a `Front`.
        unsafe { self.0.byte_add(offset_of!(Front, block)) }.cast()
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        // SAFETY: every hole starts with a word.
        unsafe { poison::load(self.0.cast::<Word>()) }.len()
    }

    /// Ends the hole, and returns its length. Its memory is then the caller's.
    ///
    /// # Safety
    /// No copy of the hole is used again.
    #[inline(always)]
    pub unsafe fn dissolve(self) -> usize {
        let len = self.len();
        if len >= LISTED_MIN {
            // SAFETY: `add` put a hole of this length on a list.
            unsafe {
                self.node().as_ref().unlink();
                poison::close(self.node().cast(), size_of::<Node>());
            }
        }
        len
    }

    /// Like `dissolve`, for a hole whose block the caller does not know.
    ///
    /// # Safety
    /// As for `dissolve`, and the hole is on a list.
    #[inline(always)]
    pub unsafe fn remove(self) -> Span {
        let (start, len) = (self.0.cast::<u8>(), self.len());
        debug_assert!(len >= LISTED_MIN);
        // SAFETY: a hole on a list has a whole `Front`.
        unsafe {
            self.node().as_ref().unlink();
            poison::close(self.node().cast(), size_of::<Node>());
            Span { block: poison::load(self.block_field()), start, end: start.addr().get() + len }
        }
    }
}

/// How many holes of each list `search` looks at.
const SEARCH_DEPTH: usize = 16;

/// The holes of some blocks, on two lists.
///
/// A queue has one long hole, behind its oldest chunk, and the cursor must find that in constant
/// time among any number of short ones. So a new hole never goes before a longer one that heads its
/// list. Exact order would take a walk or a tree.
pub struct Holes {
    long_min: usize,
    long: List,
    short: List,
}

impl Holes {
    /// A hole of `long_min` bytes or more is long.
    pub const fn new(long_min: usize) -> Self {
        Self { long_min, long: List::new(), short: List::new() }
    }

    /// # Safety
    /// No hole that was added is used again.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        self.long.take();
        self.short.take();
    }

    /// Makes a hole of a span.
    ///
    /// # Safety
    /// The span is not empty. It is left alone until the hole is ended or the lists are cleared,
    /// and so is `self`.
    #[inline(always)]
    pub unsafe fn add(&self, span: Span) {
        let (hole, len) = (Hole(span.start.cast()), span.len());
        debug_assert!(len >= GRAIN);
        // SAFETY: the span is unused, and has room for a word. The two may be the same one.
        unsafe {
            poison::store(span.start.cast(), Word::of_hole(len));
            Word::of_hole(len).store_before(span.start.add(len));
        }
        if len < LISTED_MIN {
            return;
        }
        let mut list = if len < self.long_min { &self.short } else { &self.long };
        // SAFETY: the node is on a list of holes.
        if let Some(first) = list.first().filter(|&node| unsafe { Hole::of_node(node) }.len() > len)
        {
            // SAFETY: a node starts with the list of the nodes after it.
            list = unsafe { first.cast::<List>().as_ref() };
        }
        // SAFETY: the span has room for a `Front`, which stays until the node is unlinked.
        unsafe {
            poison::store(hole.block_field(), span.block);
            poison::open(hole.node().cast(), size_of::<Node>());
            hole.node().write(Node::new());
            list.push(hole.node());
        }
    }

    /// The hole that is likeliest to be the longest, if it has `need` bytes.
    #[inline(always)]
    pub fn longest(&self, need: usize) -> Option<Hole> {
        // SAFETY: the node is on a list of holes.
        let hole = unsafe { Hole::of_node(self.long.first().or_else(|| self.short.first())?) };
        (hole.len() >= need).then_some(hole)
    }

    /// A hole of `need` bytes among the first few of each list.
    pub fn search(&self, need: usize) -> Option<Hole> {
        [&self.long, &self.short].into_iter().find_map(|list| {
            // SAFETY: a node on a list is live.
            let nodes = iter::successors(list.first(), |node| unsafe { node.as_ref() }.next());
            // SAFETY: the node is on a list of holes.
            let holes = nodes.map(|node| unsafe { Hole::of_node(node) });
            holes.take(SEARCH_DEPTH).find(|hole| hole.len() >= need)
        })
    }

    /// Examines the lists, which a stray write may have damaged, and returns their bytes.
    pub fn survey(&self, audit: &mut Audit<'_>) -> Result<usize, Fault> {
        let mut bytes = 0;
        for list in [&self.long, &self.short] {
            let mut next = list.first();
            while let Some(node) = next {
                bytes += Self::vet(node, audit).ok_or(Fault::FreeList)?;
                // SAFETY: `vet` found the node within a block.
                next = unsafe { node.as_ref() }.next();
            }
            if !list.is_intact() {
                return Err(Fault::FreeList);
            }
        }
        Ok(bytes)
    }

    /// The length of the hole around `node`, if that lies in a block and its two words agree.
    fn vet(node: NonNull<Node>, audit: &mut Audit<'_>) -> Option<usize> {
        let addr = node.addr().get().wrapping_sub(offset_of!(Front, node));
        audit.contains(addr, LISTED_MIN).then_some(())?;
        // SAFETY: each word is read only once the audit has found it within a block.
        unsafe {
            let start = Hole::of_node(node).0.cast::<u8>();
            let word = poison::load(start.cast::<Word>());
            let len =
                word.hole_len().filter(|&len| len >= LISTED_MIN && len.is_multiple_of(GRAIN))?;
            (audit.accept(addr, len) && Word::load_before(start.add(len)) == word).then_some(len)
        }
    }
}
