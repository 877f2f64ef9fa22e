//! A short tour of the crate's unsafe code, sized for Miri. `tests/miri/run` runs it there, and
//! `cargo test` runs it natively.
//!
//! To add to it, write a test in the module for its topic: nothing else needs to name it. Miri runs
//! a few dozen allocations a second, so use small blocks, which few chunks fill.

mod c;
#[cfg(feature = "checks")]
mod checks;
mod collections;
mod foreign;
mod kinds;
#[cfg(miri)]
mod planted;
mod shared;
mod sources;
#[path = "../behaviour/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the behaviour tests use the rest")]
mod support;
mod threads;
mod tree;

use memcx::{AnyKind, Root, source::Heap};
use std::alloc::System;
use support::Plan;

/// Each block is then an allocation of its own to Miri, which sees an overrun, a use after its
/// release, a release with the wrong layout, and a leak.
const HEAP: Heap<System> = Heap::new(&System);

/// Runs `test` on a root of each kind, with small blocks, and checks the tree afterwards.
fn on_each_kind(test: impl Fn(Plan, &mut Root<Heap<System>, AnyKind>)) {
    for plan in support::kinds().map(|plan| plan.sized(1024)) {
        let mut root = plan.try_root(HEAP).unwrap();
        test(plan, &mut root);
        assert_eq!(root.check(), Ok(()));
    }
}
