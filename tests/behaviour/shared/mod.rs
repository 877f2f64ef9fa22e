//! Shared contexts and the router. Each test's lock detects nesting, and its source aborts if it is
//! called under that lock.

mod arc;
mod chunks;
mod collections;
mod lending;
mod life;
mod nesting;
mod regions;
mod reports;
mod retry;
mod roots;
mod router;
mod router_wipe;
mod spawned;
mod spill;
mod threads;

use crate::support::*;
use memcx::source::Arena;

/// An arena that lasts, and a source over it.
fn arena(len: usize) -> (&'static Arena<'static>, &'static Outside<&'static Arena<'static>>) {
    let arena: &Arena = forever(Arena::new(&mut forever(memory(len))[..]));
    (arena, forever(Outside(arena)))
}

/// Shows that a tree is whole, and that its report adds up to what its source has granted.
#[track_caller]
fn assert_adds_up(top: &Shared, granted: usize) {
    assert_eq!(top.check(), Ok(()));
    assert_eq!(top.report::<2>().total().held, granted);
    assert_eq!(top.stats().limit.unwrap().held, granted);
}
