//! Decodes bytes into operations, runs them, and panics where the library and the shadow differ.
//! The random test and the fuzz target share it.

mod choices;
mod chunk_ops;
mod chunks;
mod meter;
mod shadow;
mod sources;
mod step;
mod subject;
mod tree_ops;

use choices::Choices;
use meter::Log;
use shadow::{Id, Shadow};
use sources::Supply;
use std::collections::BTreeMap;

// Where each operation on chunks starts, among the 128 values that choose one.
const ALLOC: usize = 0;
const ALLOC_MANY: usize = 36;
const FREE: usize = 41;
const FREE_MANY: usize = 66;
const REALLOC: usize = 70;

/// How often each outcome happened.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    fn count(&mut self, outcome: &'static str) {
        *self.0.entry(outcome).or_default() += 1;
    }

    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(outcome, n)| *self.0.entry(outcome).or_default() += n);
    }

    pub fn allocations(&self) -> u64 {
        self.0.get("alloc").copied().unwrap_or(0)
    }

    /// Guards against a change to the decoding that leaves part of the library untested.
    pub fn covers_everything(&self) -> bool {
        let outcomes = "root child child_in alloc free realloc reset delete leak move refused_move \
            set_flags callback granted overshot resized wiped \
            resized_under_limit extended truncated shrunk_without_memory \
            trim trimmed_to_keeper trimmed_around_chunks merging \
            OutOfMemory LimitExceeded WouldGrow TooLarge BadSlabChunk";
        let on_64_bits = (usize::BITS == 64).then_some("classes");
        outcomes.split_whitespace().chain(on_64_bits).all(|outcome| self.0.contains_key(outcome))
    }
}

struct Engine<'a> {
    choices: Choices<'a>,
    shadow: Shadow,
    supply: Supply,
    log: Log,
    /// The context that operations apply to. It changes seldom, so that contexts fill up.
    focus: Id,
    /// Whether this run makes sources fail.
    injects: bool,
    /// Whether this run stays long in each context, and gives it small blocks. Few chunks then
    /// fill, drain and reuse many blocks.
    churns: bool,
    trace: bool,
    steps: usize,
    tally: Tally,
}

pub fn run(bytes: &[u8], trace: bool) -> Tally {
    let mut choices = Choices::new(bytes);
    let mut engine = Engine {
        injects: choices.one_in(2),
        churns: choices.one_in(2),
        choices,
        shadow: Shadow::default(),
        supply: Supply::default(),
        log: Log::default(),
        focus: 0,
        trace,
        steps: 0,
        tally: Tally::default(),
    };
    while !engine.choices.is_empty() {
        engine.operate();
    }
    // An ancestor may be newer than its descendants, after a move.
    while let Some(root) = engine.shadow.nodes.keys().find(|&&id| engine.shadow.is_root(id)) {
        engine.delete(*root);
    }
    assert_eq!(engine.log.lock().sources, 0, "a source was not dropped exactly once");
    engine.supply.assert_all_returned();
    engine.tally
}

impl Engine<'_> {
    fn operate(&mut self) {
        if self.shadow.nodes.is_empty() {
            return self.create(None);
        }
        if !self.shadow.nodes.contains_key(&self.focus) {
            self.focus = self.any_context();
        }
        let id = self.focus;
        let operation = match self.churns && !self.choices.one_in(4) {
            true => self
                .choices
                .pick(&[ALLOC, ALLOC, ALLOC, ALLOC_MANY, FREE, FREE, FREE_MANY, REALLOC]),
            false => self.choices.below(128),
        };
        match operation {
            ALLOC..ALLOC_MANY => self.alloc_one(id),
            ALLOC_MANY..FREE => self.alloc_many(id),
            FREE..FREE_MANY => self.free_one(id),
            FREE_MANY..REALLOC => self.free_many(id),
            REALLOC..91 => self.realloc(id),
            91..94 => self.trim(id),
            94..102 => self.focus = self.any_context(),
            102..111 => self.create(Some(id)),
            111 => self.create(None),
            112..115 => self.reset(id),
            115 => self.delete(id),
            116 => self.leak(id),
            117..122 => self.move_to(id),
            122..125 => self.set_flags(id),
            _ => self.add_callback(id),
        }
    }

    fn any_context(&mut self) -> Id {
        let ids: Vec<_> = self.shadow.nodes.keys().copied().collect();
        self.choices.pick(&ids)
    }
}
