//! Creating, resetting, deleting and moving contexts, and their flags and callbacks.

use super::Engine;
use super::choices::PlannedKind;
use super::meter::{Call, Log, Meter, Quirks};
use super::shadow::{Id, Node};
use super::step::Request;
use super::subject::{self, Place};
use memcx::{AllocError, BlockSource, Flags};
use std::mem::ManuallyDrop;

/// Bounds the time of a step.
const MAX_CONTEXTS: usize = 10;

/// Logs its own end.
struct Token {
    number: usize,
    was_run: bool,
    log: Log,
}

impl Token {
    fn run(mut self) {
        self.was_run = true;
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.log.lock().callbacks.push((self.number, self.was_run));
    }
}

impl Engine<'_> {
    pub fn create(&mut self, parent: Option<Id>) {
        if self.shadow.nodes.len() == MAX_CONTEXTS {
            let victim = self.any_context();
            return self.delete(victim);
        }
        // A context, and its source if it has its own, are named after the step that made them.
        let (id, mut plan) = (self.steps, self.choices.plan());
        if self.churns {
            plan.keeper = Some(300 + self.choices.below(1024));
            plan.blocks = Some((self.choices.below(768), self.choices.below(2048)));
        }
        let (place, source) = self.place(parent, id);
        let name = match place {
            Place::Root(_) => "root",
            Place::Child(_) => "child",
            Place::ChildIn(..) => "child_in",
        };
        self.begin(name, parent.unwrap_or(id), format_args!("{plan:?}"));
        let result = subject::create(place, plan, id as u32).map(|owner| {
            self.shadow.nodes.insert(id, Node::new(owner, plan, parent, source));
        });
        let calls = self.settle(id);
        let requests = calls.iter().filter(|call| !matches!(call, Call::Released { .. })).count();
        assert!(requests <= 1, "creation was retried: {calls:?}");
        if let Err(error) = result {
            let bytes = match (error, plan.kind) {
                (AllocError::BadSlabChunk, PlannedKind::Slab(chunk)) => {
                    chunk.size() + chunk.align()
                }
                _ => plan.keeper.unwrap_or(0),
            };
            let request = Request {
                context: parent,
                bytes,
                no_grow: false,
                own_limit: plan.limit,
                free: None,
            };
            self.refused(&request, error, &calls);
        } else {
            assert_eq!(self.shadow.nodes[&id].blocks, 1);
            self.shadow.node(id).merges =
                matches!(plan.kind, PlannedKind::AllocSet) && self.shadow.is_bounded(id);
            if self.shadow.inherits_wipe(id) {
                self.shadow.spread_wipe(id);
            }
            self.focus = id;
        }
        self.end();
    }

    /// Where a new context goes, and the `id` of the meter that it draws on.
    fn place(&mut self, parent: Option<Id>, id: Id) -> (Place, usize) {
        let parent = parent.map(|parent| &self.shadow.nodes[&parent]);
        if let Some(parent) = parent.filter(|_| !self.choices.one_in(5)) {
            return (Place::Child(parent.any()), parent.source);
        }
        let (inner, name) = self.supply.source(&mut self.choices);
        let quirks = Quirks::choose(&mut self.choices);
        if self.trace {
            eprintln!("source {id}: {name}, {quirks:?}");
        }
        let meter = Meter::new(id, inner, quirks, &self.log);
        if meter.hints().bounded {
            self.shadow.bounded.insert(id);
        }
        match parent {
            Some(parent) => (Place::ChildIn(parent.any(), meter), id),
            None => (Place::Root(meter), id),
        }
    }

    pub fn reset(&mut self, id: Id) {
        let Some(mut owner) = self.shadow.node(id).take_owner() else { return };
        self.begin("reset", id, format_args!(""));
        self.tear_down(id, || owner.clear());
        let node = self.shadow.node(id);
        node.owner = Some(ManuallyDrop::new(owner));
        assert_eq!((node.blocks, node.any().stats().free), (1, node.free_at_first), "not as new");
        self.end();
    }

    pub fn delete(&mut self, id: Id) {
        let Some(owner) = self.shadow.node(id).take_owner() else { return };
        self.begin("delete", id, format_args!(""));
        self.tear_down(id, || drop(owner));
        self.bury(id);
        self.end();
    }

    /// Runs a reset or delete of `top`, and takes its chunks and descendants out of the shadow.
    fn tear_down(&mut self, top: Id, action: impl FnOnce()) {
        let doomed = self.shadow.subtree(top);
        let mut due = Vec::new();
        for &id in &doomed {
            let node = self.shadow.node(id);
            if let Some(owner) = node.take_owner() {
                owner.forget();
            }
            due.extend(node.callbacks.drain(..).map(|number| (number, id)));
            for chunk in std::mem::take(&mut node.chunks) {
                self.shadow.disclaim(chunk);
            }
        }
        action();

        let ended = std::mem::take(&mut self.log.lock().callbacks);
        for (number, was_run) in ended {
            let index = due.iter().position(|&(due, _)| due == number).expect("was not due");
            let (_, id) = due.remove(index);
            let goes_first = |&(other, at): &(usize, Id)| {
                if at == id { other > number } else { self.shadow.lineage(at).contains(&id) }
            };
            assert!(was_run && !due.iter().any(goes_first), "callback {number} ran before {due:?}");
        }
        assert_eq!(due, [], "callbacks did not run");
        self.settle(top);
        doomed.into_iter().filter(|&id| id != top).for_each(|id| self.bury(id));
    }

    fn bury(&mut self, id: Id) {
        assert_eq!(self.shadow.nodes.remove(&id).unwrap().blocks, 0, "{id} leaked blocks");
    }

    pub fn leak(&mut self, id: Id) {
        if !self.shadow.is_root(id)
            && let Some(owner) = self.shadow.node(id).take_owner()
        {
            self.begin("leak", id, format_args!(""));
            owner.forget();
            self.settle_unless(id, true);
            self.end();
        }
    }

    pub fn move_to(&mut self, id: Id) {
        let (new, Some(old)) = (self.any_context(), self.shadow.nodes[&id].parent) else { return };
        let (mut left, mut joined) = (self.shadow.lineage(old), self.shadow.lineage(new));
        if joined.contains(&id) {
            return;
        }
        let Some(owner) = self.shadow.node(id).take_owner() else { return };
        while left.last().is_some_and(|last| joined.last() == Some(last)) {
            left.pop();
            joined.pop();
        }
        let nodes = &self.shadow.nodes;
        let bytes = nodes[&id].subtree.held;
        let same_source = nodes[&old].source == nodes[&new].source;
        let refuser = joined.iter().copied().find(|above| nodes[above].room() < bytes);
        let is_allowed = same_source && refuser.is_none();

        self.begin(if is_allowed { "move" } else { "refused_move" }, id, format_args!("to {new}"));
        let (owner, moved) = owner.reparent(self.shadow.nodes[&new].any());
        self.shadow.node(id).owner = Some(ManuallyDrop::new(owner));
        assert_eq!(moved, is_allowed);
        self.settle_unless(id, true);
        if moved {
            self.shadow.node(id).parent = Some(new);
            self.shadow.charge(&left, -(bytes as isize));
            self.shadow.charge(&joined, bytes as isize);
            if self.shadow.inherits_wipe(id) {
                self.shadow.spread_wipe(id);
            }
        } else if let Some(refuser) = refuser.filter(|_| same_source) {
            self.shadow.node(new).refusals += 1;
            self.shadow.node(refuser).limit_refusals += 1;
        }
        self.end();
    }

    pub fn set_flags(&mut self, id: Id) {
        let flags = self.choices.flags() | self.choices.flags();
        // Blocks that go back during the call do so under the new flags.
        let before = std::mem::replace(&mut self.shadow.node(id).flags, flags);
        if (before | flags).contains(Flags::WIPE) {
            self.shadow.spread_wipe(id);
        }
        self.begin("set_flags", id, format_args!("{flags:?}"));
        self.shadow.nodes[&id].any().set_flags(flags);
        self.settle_unless(id, flags.contains(Flags::NO_GROW));
        self.end();
    }

    pub fn add_callback(&mut self, id: Id) {
        let (number, managed) = (self.steps, self.choices.one_in(2));
        self.begin("callback", id, format_args!("managed: {managed}"));
        // For a managed value, to be dropped is to be run.
        let token = Token { number, was_run: managed, log: self.log.clone() };
        let request = self.request(id, size_of::<Token>(), false);
        let context = self.shadow.nodes[&id].any();
        let result = if managed {
            context.manage(token).map(drop)
        } else {
            context.on_reset(|| token.run())
        };
        let calls = self.settle_unless(id, request.no_grow);
        match result {
            Ok(()) => self.shadow.node(id).callbacks.push(number),
            Err(error) => {
                assert_eq!(self.log.lock().callbacks.pop(), Some((number, managed)));
                self.refused(&request, error, &calls);
            }
        }
        self.end();
    }
}
