//! Sources that threads share, and trees that they pass on. Miri reports a data race.

use crate::HEAP;
use crate::support::{Chunk, Drops, assert_all_free, kinds, memory};
use memcx::lock::{CriticalSection, Spin};
use memcx::source::{Arena, Pages, Quota, Recycle, StaticArena};
use memcx::{BlockSource, Config, Root};
use std::thread;

/// Each thread takes blocks that the other has just used.
fn share(source: impl BlockSource + Sync) {
    let work = || {
        for _ in 0..3 {
            let root = Root::with(&source, Config::bump("worker").keeper(512)).unwrap();
            Chunk::new(&root, 600, 8).free();
            thread::yield_now();
        }
    };
    thread::scope(|scope| {
        scope.spawn(work);
        scope.spawn(work);
    });
}

#[test]
fn threads_share_an_arena() {
    static ARENA: StaticArena<8192, Spin> = StaticArena::new();
    share(&ARENA);
    assert_all_free(ARENA.usage());

    let mut memory = memory(8192);
    let arena = Arena::<CriticalSection>::new(&mut memory);
    share(&arena);
    assert_all_free(arena.usage());
}

#[test]
fn threads_share_pages_under_a_quota() {
    let mut memory = memory(8192);
    let pages: Pages = Pages::new(&mut memory, 256).unwrap();
    let quota = Quota::new(&pages, 8192);
    share(&quota);
    assert_eq!(quota.used(), 0);
    assert_all_free(pages.usage());
}

#[test]
fn a_tree_is_deleted_on_another_thread() {
    for plan in kinds().map(|plan| plan.sized(1024)) {
        let (root, drops) = (plan.try_root(Recycle::new(HEAP, 4096)).unwrap(), Drops::default());
        plan.child(&root).leak().manage(drops.item(1)).unwrap();
        thread::spawn(move || Chunk::new(&root, 2000, 8).free()).join().unwrap();
        assert_eq!(drops.take(), [1]);
    }
}
