//! Threads that share a source.

use super::Block;
use crate::support::*;
use memcx::lock::{CriticalSection, Lock, Spin};
use memcx::source::{Arena, Fallback, Heap, Malloc, Pages, Quota, StaticArena};
use memcx::{AllocError, BlockSource};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::{alloc::Layout, collections::BTreeMap, ptr::NonNull, thread};

const THREADS: usize = 3;

/// A run goes on until this many steps have followed a step of another thread.
const HAND_OVERS: usize = many(300);

/// Shares the source between threads that take blocks, release them, and pass on whole contexts.
fn contend(source: &(dyn BlockSource + Sync)) {
    let (last, hand_overs, start) =
        (AtomicUsize::new(0), AtomicUsize::new(0), Barrier::new(THREADS));
    let (granted, mailbox) = (Mutex::new(BTreeMap::new()), Mutex::new(None));
    let work = |me: usize| {
        let (mut live, mut rng) = (Vec::new(), fastrand::Rng::with_seed(me as u64));
        let give_up = |block: Block<'_>| _ = granted.lock().unwrap().remove(&block.addr());
        let plans: Vec<_> = kinds().collect();
        start.wait();
        while hand_overs.load(SeqCst) < HAND_OVERS {
            for _ in 0..4 {
                let (size, align) = (rng.usize(1..3000), 8 << rng.usize(..4));
                if let Ok(block) = Block::marked(source, size, align, me as u8 + 1) {
                    let (at, end) = (block.addr(), block.addr() + block.layout.size());
                    let mut granted = granted.lock().unwrap();
                    let below = granted.range(..end).next_back();
                    assert!(below.is_none_or(|(_, &other_end)| other_end <= at), "granted twice");
                    granted.insert(at, end);
                    live.push(block);
                }
                if live.len() > rng.usize(..8) {
                    give_up(live.swap_remove(rng.usize(..live.len())));
                }
            }
            if let Ok(root) = plans[rng.usize(..4)].keeper(KIB).try_root(source) {
                let other = mailbox.lock().unwrap().replace(root);
                assert!(other.is_none_or(|root| root.check().is_ok()));
            }
            hand_overs.fetch_add(usize::from(last.swap(me, SeqCst) != me), SeqCst);
            thread::yield_now();
        }
        live.into_iter().for_each(give_up);
    };
    // Ends the run if a thread fails, since the last one could never hand over.
    struct Finish<'a>(&'a AtomicUsize);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.fetch_max(HAND_OVERS, SeqCst);
        }
    }
    thread::scope(|scope| {
        for me in 0..THREADS {
            let (work, finish) = (&work, Finish(&hand_overs));
            scope.spawn(move || (work(me), finish).0);
        }
    });
}

static TURNS: AtomicUsize = AtomicUsize::new(0);
static WAITS: AtomicUsize = AtomicUsize::new(0);

/// Often gives up the CPU while it is held, so that others find it taken, and counts when they do.
struct Dawdling(Mutex<()>);

// SAFETY: `f` is called once, with the mutex held.
unsafe impl Lock for Dawdling {
    const INIT: Self = Self(Mutex::new(()));

    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        let _guard = self.0.try_lock().unwrap_or_else(|_| {
            WAITS.fetch_add(1, SeqCst);
            self.0.lock().unwrap()
        });
        if TURNS.fetch_add(1, SeqCst).is_multiple_of(8) {
            thread::yield_now();
        }
        f()
    }
}

#[test]
fn a_users_lock_guards_an_arena_and_pages() {
    let mut memory = memory(32 * KIB);
    let arena = Arena::<Dawdling>::new(&mut memory);
    contend(&arena);
    assert_all_free(arena.usage());
    let pages = Pages::<Dawdling>::new(&mut memory, 256).unwrap();
    contend(&pages);
    assert_all_free(pages.usage());
    assert!(WAITS.load(SeqCst) > 0);
}

#[test]
fn a_static_arena_directly_and_as_a_global_allocator() {
    static ARENA: StaticArena<{ 32 * KIB }> = StaticArena::new();
    contend(&&ARENA);
    contend(&Heap::new(&ARENA));
    assert_all_free(ARENA.usage());
}

#[test]
fn an_arena_that_falls_back_on_pages() {
    let (mut fast, mut slow) = (memory(8 * KIB), memory(16 * KIB));
    let arena = Arena::<CriticalSection>::new(&mut fast);
    let pages = Pages::<Spin>::new(&mut slow, 256).unwrap();
    contend(&Fallback::new(&arena, &pages));
    assert_all_free(arena.usage());
    assert_all_free(pages.usage());
}

#[test]
#[cfg_attr(miri, ignore = "calls libc")]
fn a_quota_on_malloc() {
    let quota = Quota::new(Malloc, 16 * KIB);
    contend(&quota);
    assert!(quota.used() == 0 && (8 * KIB..=16 * KIB).contains(&quota.peak()));
}

#[test]
fn a_quota_never_lets_its_source_pass_the_budget() {
    let source = Spy::new();
    contend(&Quota::new(&source, 16 * KIB));
    assert!((8 * KIB..=16 * KIB).contains(&source.counts().peak));
}

/// Stops each request that is aligned to 8 inside the source, from one meeting at the barrier to the next.
struct Paused<'a>(&'a Barrier, Spy);

// SAFETY: the blocks are the `Spy`'s.
unsafe impl BlockSource for Paused<'_> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if layout.align() == 8 {
            self.0.wait();
            self.0.wait();
        }
        self.1.acquire(layout)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.1.release(block, layout) }
    }
}

#[test]
fn a_quota_counts_a_request_that_is_still_in_progress() {
    let meeting = Barrier::new(2);
    let quota = Quota::new(Paused(&meeting, Spy::new()), 3 * KIB);
    let (first, second) = thread::scope(|scope| {
        let first = scope.spawn(|| Block::new(&quota, 2 * KIB, 8).err());
        meeting.wait();
        let second = Block::new(&quota, 2 * KIB, 16).err();
        meeting.wait();
        (first.join().unwrap(), second)
    });
    assert_eq!((first, second, quota.used()), (None, Some(AllocError::LimitExceeded), 0));
}
