//! Making room before a request fails.

use super::arena;
use crate::support::*;
use memcx::source::{Banks, Malloc, Quota};
use memcx::{AllocError, AllocError::*, BlockSource, Config, Flags, Root};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{cell::RefCell, collections::VecDeque, thread};

fn named(name: &'static str) -> Config<memcx::AllocSet> {
    Config::alloc_set(name).keeper(KIB)
}

/// The shortage that `work` meets, if `retry` offers one. The work runs once, and fails.
#[track_caller]
fn shortage<T>(
    cx: &Shared,
    mut work: impl FnMut() -> Result<T, AllocError>,
) -> Option<(&'static str, usize, AllocError)> {
    let (mut seen, mut runs) = (None, 0);
    let counted = || {
        runs += 1;
        work()
    };
    let result = cx.retry(counted, |short| {
        assert_unlocked("relieve");
        seen.replace((short.at.name(), short.bytes, short.error)).is_some()
    });
    assert!(result.is_err() && runs == 1);
    seen
}

fn chunk<'cx>(cx: &'cx Shared, size: usize) -> impl FnMut() -> Result<Parcel<'cx>, AllocError> {
    move || Parcel::new(cx, size, 8)
}

/// A top, a container and a process, with these limits in KiB.
fn family<S: BlockSource + Sync>(source: &'static S, kib: [usize; 3]) -> (Spawned, Spawned) {
    let top: &Shared = forever(Shared::new(source, named("top").limit(kib[0] * KIB)));
    let container = top.spawn(named("container").limit(kib[1] * KIB), "").unwrap();
    let process = container.spawn(named("process").limit(kib[2] * KIB), "").unwrap();
    (container, process)
}

#[test]
fn the_shortage_is_at_the_nearest_limit_with_no_room() {
    let cases = [
        ([64, 64, 9], "process"),
        ([64, 9, 64], "container"),
        ([9, 64, 64], "top"),
        ([9, 9, 9], "process"),
    ];
    for (kib, at) in cases {
        let (_container, process) = family(spy(), kib);
        let expected = Some((at, 8500, LimitExceeded));
        assert_eq!(shortage(&process, chunk(&process, 8500)), expected);
        assert_eq!(shortage(&process, || process.acquire(layout(8500, 8))), expected);
        assert_eq!(shortage(&process, || process.spawn(named("").keeper(8500), "")), expected);
        assert_eq!(shortage(&process, || process.root(named("").keeper(8500))), expected);
    }
}

#[test]
fn with_room_for_the_chunk_but_not_its_block_it_is_at_the_tightest() {
    let source = spy();
    source.0.record().granule = Some(KIB);
    let (container, process) = family(source, [64, 64, 64]);
    container.set_limit(4 * KIB - 50);
    assert_eq!(shortage(&process, chunk(&process, 1500)), Some(("container", 1500, LimitExceeded)));
    container.set_limit(2 * KIB);
    let default = Config::bump("");
    assert_eq!(
        shortage(&process, || process.spawn(default, "")),
        Some(("container", 0, LimitExceeded))
    );
    assert_eq!(shortage(&process, || process.root(default)), Some(("container", 0, LimitExceeded)));
}

#[test]
fn when_the_source_refuses_it_is_at_the_topmost_context_on_that_source() {
    let (_container, process) = family(arena(8 * KIB).1, [64, 32, 16]);
    assert_eq!(shortage(&process, chunk(&process, 7000)), Some(("top", 7000, OutOfMemory)));

    let (_container, process) = family(forever(Quota::new(Malloc, 8 * KIB)), [64, 32, 16]);
    let expected = Some(("top", 7000, LimitExceeded));
    assert_eq!(shortage(&process, chunk(&process, 7000)), expected);
    assert_eq!(shortage(&process, || process.spawn(named("").keeper(7000), "")), expected);

    let top: &Shared = forever(Shared::new(spy(), named("top")));
    let dma: &Shared = forever(top.child_in(arena(8 * KIB).1, named("dma")));
    let ring = dma.child(named("ring"));
    assert_eq!(shortage(&ring, chunk(&ring, 7000)), Some(("dma", 7000, OutOfMemory)));
}

#[test]
fn an_ancestor_that_cannot_be_created_has_the_shortage() {
    let top: &Shared = forever(Shared::new(arena(KIB / 2).1, named("top")));
    let dma = top.child_in(spy(), named("dma").keeper(2 * KIB));
    assert_eq!(shortage(&dma, chunk(&dma, 100)), Some(("top", KIB, OutOfMemory)));

    let (container, process) = family(spy(), [64, 64, 64]);
    let parent: &Shared = forever(forever(process).child(named("parent")));
    let child = parent.child(named("child"));
    container.set_limit(in_subtree(&container));
    assert_eq!(shortage(&child, || child.init()), Some(("container", KIB, LimitExceeded)));
    assert_eq!(container.stats().limit.unwrap().refusals, 1);
}

#[test]
fn what_freeing_cannot_mend_is_returned_at_once() {
    let (container, process) = family(spy(), [64, 16, 64]);
    assert_eq!(shortage(&process, chunk(&process, 17 * KIB)), None);
    assert_eq!(shortage(&process, || process.spawn(named("").limit(16), "")), None);
    assert_eq!(shortage(&process, chunk(&container, 15 * KIB)), None, "another context refused");
    assert_eq!(shortage(&process, || Err::<(), _>(OutOfMemory)), None);
    let label = "x".repeat(17 * KIB);
    assert_eq!(shortage(&process, || process.spawn(Config::bump(""), &label)), None);
    let never_created = Shared::new(arena(KIB / 2).1, named("").limit(4 * KIB));
    assert_eq!(shortage(&never_created, chunk(&never_created, 5000)), None);

    let request = process.root(named("request").limit(4 * KIB)).unwrap();
    assert_eq!(shortage(&process, || request.alloc_layout(layout(5000, 8))), None);
    let frozen = container.spawn(named("frozen").flags(Flags::NO_GROW), "").unwrap();
    assert_eq!(shortage(&frozen, chunk(&frozen, 2000)), None);

    let unused = Shared::new(spy(), named("unused"));
    assert_eq!(shortage(&unused, || request.alloc_layout(layout(5000, 8))), None);
    assert_eq!(unused.stats().held, 0);
}

#[test]
fn a_hopeless_request_does_not_hide_a_shortage() {
    let (_container, process) = family(spy(), [64, 16, 64]);
    let work = || chunk(&process, 15 * KIB)().inspect_err(|_| drop(chunk(&process, KIB * KIB)()));
    assert_eq!(shortage(&process, work), Some(("container", 15 * KIB, LimitExceeded)));
}

/// Another CPU could be refused for as long as it was reserved.
#[test]
fn what_an_outer_limit_refuses_is_never_charged_to_an_inner_one() {
    let (container, process) = family(spy(), [16, 64, 64]);
    let (is_done, idle) = (AtomicBool::new(false), in_subtree(&container));
    thread::scope(|scope| {
        scope.spawn(|| {
            GIVES_WAY.set(true);
            let refused = (0..many(2000)).all(|_| chunk(&process, 20 * KIB)().is_err());
            is_done.store(true, Relaxed);
            assert!(refused);
        });
        while !is_done.load(Relaxed) {
            assert_eq!(in_subtree(&container), idle);
        }
    });
}

#[test]
fn a_private_tree_that_is_refused_a_block_gets_room() {
    let (container, process) = family(spy(), [64, 16, 64]);
    let (named_tree, plain_tree) =
        (process.root(named("")).unwrap(), Root::with(&process, named("")).unwrap());
    for tree in [named_tree.as_any(), plain_tree.as_any()] {
        let mut hog = Parcel::new(&container, 10 * KIB, 8).ok();
        let got =
            process.retry(|| memcx::Box::new_in([7_u8; 8000], tree), |_| hog.take().is_some());
        assert!(got.is_ok() && hog.is_none());
    }
}

#[test]
fn first_use_is_retried_and_memory_may_be_added_meanwhile() {
    static FRAMES: Banks<Watchful> = Banks::new(4096);
    let top: &Shared = forever(Shared::new(&FRAMES, Config::alloc_set("top")));
    let cx = top.child(Config::alloc_set("cx"));
    let mut asked = Vec::new();
    let parcel = cx.retry(chunk(&cx, 20_000), |short| {
        asked.push((short.at.name(), short.bytes));
        FRAMES.add(&mut forever(memory(asked.len() * 16 * KIB))[..]).is_ok()
    });
    assert!(parcel.is_ok());
    assert_eq!(asked, [("top", 0), ("top", 20_000)]);
}

#[test]
fn a_cache_shrinks_only_for_the_container_that_is_full() {
    let (web, httpd) = family(spy(), [256, 32, 64]);
    let (_db, postgres) = family(spy(), [256, 128, 128]);
    let cache = RefCell::new(VecDeque::new());
    let read = |owner: &Spawned| {
        let evict = |at: &Shared| {
            let oldest =
                cache.borrow().iter().position(|page: &Root<Spawned>| at.covers(page.source()));
            oldest.and_then(|at| cache.borrow_mut().remove(at)).is_some()
        };
        let page =
            owner.retry(|| Root::with(owner.clone(), named("").keeper(4 * KIB)), |it| evict(it.at));
        cache.borrow_mut().push_back(page.unwrap());
    };
    (0..20).for_each(|_| read(&postgres));
    (0..100).for_each(|_| read(&httpd));
    assert_eq!((in_subtree(&postgres), in_subtree(&web)), (81 * KIB, 30 * KIB));
}

#[test]
fn relieve_may_retry_and_may_panic() {
    let (container, process) = family(spy(), [64, 16, 64]);
    let mut hog = Parcel::new(&container, 10 * KIB, 8).ok();
    let got = process.retry(chunk(&process, 8000), |_| {
        process.retry(chunk(&process, 6000), |_| hog.take().is_some()).is_ok()
    });
    must_unwind(|| drop(process.retry(chunk(&process, 8000), |_| blow_up())));
    drop(got.unwrap());
    assert!(process.retry(chunk(&process, 8000), |_| false).is_ok());
}
