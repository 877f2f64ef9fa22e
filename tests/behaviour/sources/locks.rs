//! The locks, and when a source takes its own.

use super::blocks;
use crate::support::*;
use memcx::lock::{CriticalSection, DefaultLock, Lock, Spin};
use memcx::source::{Arena, Pages};
use memcx::{AllocFlags, BlockSource};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{cell::Cell, marker::PhantomData, thread};

thread_local! {
    static TAKEN: Cell<usize> = const { Cell::new(0) };
    static HELD: Cell<bool> = const { Cell::new(false) };
}

/// A user's lock, for one thread.
struct Watched(PhantomData<Cell<()>>);

// SAFETY: it calls `f` once, and is not `Sync`.
unsafe impl Lock for Watched {
    const INIT: Self = Self(PhantomData);

    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        TAKEN.set(TAKEN.get() + 1);
        assert!(!HELD.replace(true), "the lock is taken twice");
        let result = f();
        HELD.set(false);
        result
    }
}

#[test]
fn only_blocks_take_the_lock_and_no_callback_runs_under_it() {
    for plan in kinds() {
        let mut memory = memory(32 * KIB);
        let arena = Arena::<Watched>::new(&mut memory);
        let root = plan.root(&arena);
        TAKEN.set(0);
        let child = plan.keeper(2 * KIB).child(&root);
        let drops = Drops::default();
        let note = drops.clone();
        child.on_reset(move || drop(note.item(usize::from(HELD.get())))).unwrap();
        while child.alloc_layout_with(layout(SLOT, 8), AllocFlags::NO_GROW).is_ok() {}
        assert_eq!((child.report::<1>().total().blocks, TAKEN.get()), (1, 1));
        drop(child);
        assert_eq!((drops.take(), TAKEN.get()), (vec![0], 2));
    }
}

#[test]
fn a_resize_in_place_takes_the_lock_once() {
    let (mut low, mut high) = (memory(4 * KIB), memory(4 * KIB));
    let sources: [&dyn BlockSource; 2] =
        [&Arena::<Watched>::new(&mut low), &Pages::<Watched>::new(&mut high, 256).unwrap()];
    for source in sources {
        let [mut lower] = blocks(source, [256]);
        TAKEN.set(0);
        assert!(lower.resize_in_place(KIB) && lower.resize_in_place(256) && TAKEN.get() == 2);
    }
}

/// Holds the lock until a second thread has been waiting for it for a while.
fn excludes<L: Lock + Sync>() {
    let (lock, knocking, inside) = (L::INIT, AtomicBool::new(false), AtomicBool::new(false));
    thread::scope(|scope| {
        let intruded = lock.with(|| {
            scope.spawn(|| {
                knocking.store(true, SeqCst);
                lock.with(|| inside.store(true, SeqCst));
            });
            while !knocking.load(SeqCst) {
                thread::yield_now();
            }
            (0..20).for_each(|_| thread::yield_now());
            inside.load(SeqCst)
        });
        assert!(!intruded);
    });
    assert!(inside.into_inner());
}

#[test]
fn each_lock_keeps_a_second_thread_waiting() {
    excludes::<Spin>();
    excludes::<CriticalSection>();
    excludes::<DefaultLock>();
}
