//! What every operation begins and ends with.

use super::Engine;
use super::choices::{HUGE, PlannedKind};
use super::meter::Call;
use super::shadow::Id;
use memcx::{AllocError, Flags};
use std::fmt::Arguments;

/// More than any header and its padding.
const OVERHEAD: usize = 1024;

/// Reading every context's figures is most of a step's work. Miri is there to watch the operations,
/// so it reads them seldom.
const STEPS_PER_COMPARISON: usize = if cfg!(miri) { 32 } else { 1 };

/// What a failed request asked for.
pub struct Request {
    /// The context that counts the refusal. A root that was not created has none.
    pub context: Option<Id>,
    /// The size and the alignment together.
    pub bytes: usize,
    pub no_grow: bool,
    /// The limit of the context that was to be created.
    pub own_limit: Option<usize>,
    /// `Stats::free` before the request, except under Miri.
    pub free: Option<usize>,
}

impl Engine<'_> {
    /// Starts a step, and chooses which of its requests the sources will refuse.
    pub fn begin(&mut self, name: &'static str, id: Id, details: Arguments) {
        let failures = match self.injects && self.choices.one_in(6) {
            true => self.choices.pick(&[1, -1, 0b11, 0b1111, -2, 0b10]),
            false => 0,
        };
        if self.trace {
            eprintln!("{}: {name} in {id}: {details}; failures {failures:#b}", self.steps);
        }
        self.tally.count(name);
        let mut log = self.log.lock();
        log.failures = failures;
        let secret = |id: &Id| self.shadow.nodes[id].flags.contains(Flags::WIPE);
        log.secret = self
            .shadow
            .blocks
            .iter()
            .filter(|(_, (_, id))| secret(id))
            .map(|(&at, _)| at)
            .collect();
    }

    /// Applies the step's calls to the shadow, and returns them. New blocks are `id`'s.
    pub fn settle(&mut self, id: Id) -> Vec<Call> {
        let calls = std::mem::take(&mut self.log.lock().calls);
        if self.trace {
            calls.iter().for_each(|call| eprintln!("    {call:?}"));
        }
        let mut rest = &calls[..];
        while let [call, later @ ..] = rest {
            rest = later;
            match *call {
                _ if overshot(call, later.first()) => {
                    self.tally.count("overshot");
                    rest = &later[1..];
                }
                Call::Granted(block) => {
                    self.tally.count("granted");
                    self.shadow.add_block(id, block);
                }
                Call::Released { block, zeroed } => {
                    let holder = self.shadow.remove_block(block);
                    if self.shadow.nodes[&holder].flags.contains(Flags::WIPE) {
                        self.tally.count("wiped");
                        assert!(zeroed, "{block:?} came back unwiped");
                    }
                }
                Call::Resized { old, bounds, new, zeroed } => {
                    if self.shadow.nodes[&id].flags.contains(Flags::WIPE) {
                        assert!(bounds.in_place, "{old:?} could move under WIPE");
                        assert!(zeroed || bounds.least >= old.layout.size(), "unwiped: {call:?}");
                    }
                    if let Some(new) = new {
                        self.tally.count(match (bounds.in_place, call.gives_back()) {
                            (_, true) => "truncated",
                            (true, false) => "extended",
                            _ if bounds.most < usize::MAX => "resized_under_limit",
                            _ => "resized",
                        });
                        let kept = if bounds.in_place { bounds.least } else { 0 };
                        assert_eq!(self.shadow.remove_block_but(old, kept), id);
                        self.shadow.add_block(id, new);
                    }
                }
                Call::Refused(_) => {}
            }
        }
        calls
    }

    /// Ends a step by comparing everything with the shadow.
    pub fn end(&mut self) {
        assert_eq!(self.log.lock().callbacks, [], "callbacks ran or were dropped out of turn");
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_PER_COMPARISON) {
            self.shadow.assert_figures();
        }
        if self.steps.is_multiple_of(16) {
            self.shadow.assert_contents();
        }
    }

    /// Describes a request for a chunk, before it is made.
    pub fn request(&self, id: Id, bytes: usize, no_grow: bool) -> Request {
        let node = &self.shadow.nodes[&id];
        let slot = match node.plan.kind {
            PlannedKind::Slab(chunk) => chunk.size() + chunk.align(),
            _ => 0,
        };
        Request {
            context: Some(id),
            bytes: bytes.max(slot),
            no_grow: no_grow || node.flags.contains(Flags::NO_GROW),
            own_limit: None,
            free: (!cfg!(miri)).then(|| node.any().stats().free),
        }
    }

    /// Asserts that an error had the cause that it names and changed nothing, and counts it.
    pub fn refused(&mut self, request: &Request, error: AllocError, calls: &[Call]) {
        let lineage = request.context.map_or(Vec::new(), |id| self.shadow.lineage(id));
        let rooms = lineage.iter().map(|id| self.shadow.nodes[id].room());
        let room = rooms.chain(request.own_limit).min().unwrap_or(usize::MAX);
        let from_source = calls.last() == Some(&Call::Refused(error));
        let overshoots = calls.windows(2).filter(|pair| overshot(&pair[0], pair.get(1))).count();
        let (name, has_cause) = match error {
            AllocError::OutOfMemory => ("OutOfMemory", from_source),
            AllocError::LimitExceeded => {
                let is_tight = room < request.bytes.saturating_mul(2).saturating_add(OVERHEAD);
                ("LimitExceeded", from_source || is_tight || overshoots > 0)
            }
            AllocError::WouldGrow => ("WouldGrow", request.no_grow),
            AllocError::TooLarge => ("TooLarge", request.bytes > HUGE),
            AllocError::BadSlabChunk => ("BadSlabChunk", request.bytes > HUGE),
            _ => ("another error", false),
        };
        assert!(
            has_cause,
            "{error:?} for {} bytes, with room {room}, after {calls:?}",
            request.bytes
        );
        self.tally.count(name);

        let idle = calls.iter().filter(|call| call.is_idle()).count();
        // All but a Bump give their empty blocks back before they refuse, and size classes trim.
        let node = request.context.map(|id| &self.shadow.nodes[&id]);
        let sheds = node.is_some_and(|node| !matches!(node.plan.kind, PlannedKind::Bump));
        let trims =
            node.is_some_and(|it| matches!(it.plan.kind, PlannedKind::AllocSet) && !it.merges);
        let shed = calls.iter().filter(|call| call.gives_back() && !call.is_idle()).count();
        let spares = if sheds && !request.no_grow { shed - overshoots } else { 0 };
        let explained = idle + 2 * overshoots + spares;
        assert_eq!(explained, calls.len(), "{error:?} changed the blocks: {calls:?}");
        let Some(id) = request.context else { return };
        let node = self.shadow.node(id);
        node.refusals += 1;
        assert!(
            spares > 0 || trims || request.free.is_none_or(|free| free == node.any().stats().free),
            "{error:?} changed `free`"
        );
        if error == AllocError::LimitExceeded && !from_source {
            let counted = self.adopt_limit_refusals(&lineage);
            assert!(
                counted == 1 || counted == 0 && request.own_limit.is_some(),
                "{counted} counts"
            );
        }
    }

    /// Which limit refuses depends on the block's size, which is the library's to choose. Takes
    /// its word for that, and returns the number of new refusals.
    fn adopt_limit_refusals(&mut self, ids: &[Id]) -> u32 {
        let adopt = |&id| {
            let node = self.shadow.node(id);
            let now = node.any().stats().limit.map_or(0, |limit| limit.refusals);
            now - std::mem::replace(&mut node.limit_refusals, now)
        };
        ids.iter().map(adopt).sum()
    }
}

/// Whether a grant went straight back, as one that overshoots a limit does.
fn overshot(call: &Call, next: Option<&Call>) -> bool {
    matches!((call, next), (Call::Granted(granted), Some(Call::Released { block, .. })) if granted == block)
}
