//! Threads that race in one shared tree.

use super::{arena, assert_adds_up};
use crate::support::*;
use memcx::source::Heap;
use memcx::{AllocError, BlockSource, Config, Root};
use std::alloc::{GlobalAlloc, System};
use std::sync::{Barrier, Mutex, atomic::AtomicUsize, atomic::Ordering::Relaxed};
use std::{alloc::Layout, ptr::NonNull, thread};

#[test]
fn threads_that_do_everything_at_once_lose_nothing() {
    for plan in kinds() {
        let (arena, source) = arena(96 * KIB);
        let top: &Shared = forever(plan.shared(source));
        bustle(plan, top, 4, many(1500), 12_000);
        assert_eq!(top.report::<4>().total().contexts, 1);
        assert_eq!(top.stats().blocks, 1);
        assert_adds_up(top, arena.usage().used);
    }
}

/// Has the next `waiting` calls of `acquire` meet in pairs, so that both threads hold a block before
/// either can use it.
struct Meeting {
    spy: Spy,
    waiting: AtomicUsize,
    barrier: Barrier,
}

// SAFETY: it forwards to another source.
unsafe impl BlockSource for Meeting {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = self.spy.acquire(layout);
        if self.waiting.load(Relaxed) > 0 {
            self.barrier.wait();
            self.waiting.fetch_sub(1, Relaxed);
            self.barrier.wait();
        }
        block
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is the inner source's.
        unsafe { self.spy.release(block, layout) }
    }
}

impl Meeting {
    fn new() -> &'static Self {
        forever(Self { spy: Spy::new(), waiting: AtomicUsize::new(0), barrier: Barrier::new(2) })
    }

    /// Runs `work` on two threads, whose first requests meet.
    fn race<T: Send>(&self, work: impl Fn() -> T + Sync) -> [T; 2] {
        self.spy.traffic();
        self.waiting.store(2, Relaxed);
        thread::scope(|scope| [(); 2].map(|()| scope.spawn(&work)).map(|it| it.join().unwrap()))
    }
}

#[test]
fn the_loser_of_a_race_to_create_gives_its_block_back() {
    let source = Meeting::new();
    let top: &Shared = forever(Shared::new(source, Config::alloc_set("top")));
    for cx in [top, &top.child(Config::bump("child"))] {
        assert_eq!(source.race(|| cx.init()), [Ok(()), Ok(())]);
        assert_eq!(source.spy.traffic(), (2, 1));
        assert_adds_up(top, source.spy.held());
    }
}

#[test]
fn of_two_that_race_for_the_last_room_one_is_refused() {
    let source = Meeting::new();
    let cx = Shared::new(source, Config::alloc_set("net").limit(128 * KIB));
    cx.init().unwrap();

    let parcels = source.race(|| Parcel::new(&cx, 100 * KIB, 8));
    let refused = parcels.iter().filter_map(|parcel| parcel.as_ref().err());
    assert!(refused.eq([&AllocError::LimitExceeded]));
    assert_eq!(source.spy.traffic(), (2, 1));
    assert_adds_up(&cx, source.spy.held());
    drop(parcels);

    let roots = source.race(|| Root::with(&cx, Config::bump("big").keeper(100 * KIB)));
    assert_eq!(roots.iter().filter(|root| root.is_ok()).count(), 1);
    assert_eq!((source.spy.traffic(), cx.stats().refusals), ((2, 1), 2));
    assert_adds_up(&cx, source.spy.held());
}

/// A heap that has another thread run once, in the middle of its next call. It grows nothing.
#[derive(Default)]
struct Interrupted(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Interrupted {
    fn new() -> (&'static Self, &'static Heap<Self>) {
        let this: &Self = forever(Self::default());
        (this, forever(Heap::new(this)))
    }

    fn by(&self, other: impl FnOnce() + Send + 'static) {
        *self.0.lock().unwrap() = Some(Box::new(other));
    }

    fn give_way(&self) {
        let other = self.0.lock().unwrap().take();
        if other.is_some_and(|other| thread::spawn(other).join().is_err()) {
            std::process::abort();
        }
    }
}

// SAFETY: it forwards to the system's heap, or refuses.
unsafe impl GlobalAlloc for Interrupted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.give_way();
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(ptr, layout) }
    }

    unsafe fn realloc(&self, _: *mut u8, _: Layout, _: usize) -> *mut u8 {
        self.give_way();
        std::ptr::null_mut()
    }
}

#[test]
fn a_block_that_was_meant_for_a_parent_does_not_become_its_childs_keeper() {
    let (heap, source) = Interrupted::new();
    let top: &Shared = forever(Shared::new(source, Config::alloc_set("top").keeper(64 * KIB)));
    let net = top.child(Config::alloc_set("net").keeper(KIB).limit(1536));
    heap.by(move || top.init().unwrap());
    assert_eq!((net.init(), net.stats().held), (Ok(()), KIB));
}

#[test]
fn creation_fits_the_room_that_another_thread_has_left() {
    let (heap, source) = Interrupted::new();
    let top: &Shared = forever(Shared::new(source, Config::alloc_set("top").limit(40 * KIB)));
    top.init().unwrap();
    let late = top.child(Config::bump("late"));
    heap.by(move || top.set_limit(top.stats().held + 2000 / 8 * size_of::<usize>() / 2));
    assert_eq!(late.init(), Ok(()));
    assert!(top.stats().limit.is_some_and(|limit| limit.held <= limit.max));
}

#[test]
fn a_growth_that_is_refused_sets_no_peak_where_there_is_no_limit() {
    let (heap, source) = Interrupted::new();
    let cx: &Shared = forever(Shared::new(source, Config::alloc_set("cx")));
    let old = layout(100 * KIB, 8);
    let block = cx.acquire(old).unwrap().cast();
    heap.by(move || drop(Root::new(cx, "other")));
    // SAFETY: the block is live with this layout, and stays so since the resize is refused.
    unsafe {
        assert!(
            cx.resize_within(block, old, memcx::source::Bounds::at_least(100 * KIB * KIB))
                .is_none()
        );
        cx.release(block, old);
    }
    let stats = cx.stats();
    assert!(stats.peak < 128 * KIB && stats.limit.unwrap().peak == stats.peak, "{stats:?}");
}
