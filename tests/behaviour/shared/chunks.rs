//! Chunks in a shared context, on one thread.

use super::{arena, assert_adds_up};
use crate::support::*;
use fastrand::Rng;
use memcx::source::{Heap, Pages};
use memcx::{AllocError, Config, Flags, Hints, shared, testing::Failure, testing::Strict};
use std::alloc::{GlobalAlloc, System};

/// Allocates, resizes and frees at random, and returns how many requests failed.
fn churn(cx: &Shared, seed: u64, mut between: impl FnMut(&mut Rng)) -> u32 {
    let (mut rng, mut parcels, mut failures) = (Rng::with_seed(seed), Vec::<Parcel>::new(), 0);
    for _ in 0..many(1500) {
        let most = [8, SLOT, 300, 3000, 30_000][rng.usize(..5)];
        let (size, align) = (rng.usize(..=most), [1, 8, 8, 8, 8, 8, 64, 1024][rng.usize(..8)]);
        let at = rng.usize(..24);
        let result = match parcels.get_mut(at) {
            None => Parcel::new(cx, size, align).map(|parcel| parcels.push(parcel)),
            Some(parcel) if rng.bool() => parcel.resize(size, align),
            Some(_) => {
                parcels.swap_remove(at);
                Ok(())
            }
        };
        failures += u32::from(result.is_err());
        between(&mut rng);
    }
    failures
}

#[test]
fn each_failure_is_counted_once_and_loses_nothing() {
    for (plan, flags) in kinds().flat_map(|plan| [(plan, Flags::empty()), (plan, Flags::WIPE)]) {
        for (seed, granule) in [(1, None), (2, Some(4096))] {
            let source = spy();
            source.0.record().granule = granule;
            source.0.set_capacity(96 * KIB);
            let cx = plan.flags(flags).shared(source);
            cx.init().unwrap();
            let failures = churn(&cx, seed, |rng| {
                assert_adds_up(&cx, source.0.held());
                match rng.u32(..40) {
                    0 => cx.set_limit(rng.usize(..128 * KIB)),
                    1 => cx.trim(),
                    _ => {}
                }
            });
            let stats = cx.stats();
            assert_eq!(stats.refusals, failures);
            assert!((1..=failures).contains(&stats.limit.unwrap().refusals), "{stats:?}");
            cx.trim();
            assert_eq!(cx.stats().blocks, 1);
            drop(cx);
            assert_eq!(source.0.verify(), Ok(()));
        }
    }
}

#[test]
fn a_limit_holds_on_sources_that_resize_and_round_up() {
    for plan in kinds().map(|plan| plan.limit(48 * KIB)) {
        let (arena, source) = arena(64 * KIB);
        let pages: &Pages = forever(Pages::new(&mut forever(memory(96 * KIB))[..], 1024).unwrap());
        let heap = forever(Outside(Heap::new(&System)));
        let contexts =
            [plan.shared(source), plan.shared(forever(Outside(pages))), plan.shared(heap)];
        for cx in contexts {
            let failures = churn(&cx, 3, |_| assert_eq!(cx.check(), Ok(())));
            let stats = cx.stats();
            assert_eq!(stats.refusals, failures);
            assert!((32 * KIB..=48 * KIB).contains(&stats.peak), "{stats:?}");
            assert_eq!(stats.limit.unwrap().peak, stats.peak);
        }
        assert_all_free(arena.usage());
        assert_all_free(pages.usage());
    }
}

#[test]
fn a_limit_counts_its_refusal_of_a_block_that_the_source_rounded_up() {
    for (plan, size) in kinds().flat_map(|plan| [(plan, SLOT), (plan, 1500)]) {
        let source = spy();
        source.0.record().granule = Some(4096);
        let cx = plan.limit(3 * 4096 + 2000).shared(source);
        assert_eq!(fill_shared(&cx, size).1, AllocError::LimitExceeded);
        assert_eq!((cx.stats().refusals, cx.stats().limit.unwrap().refusals), (1, 1));
        assert_adds_up(&cx, source.0.held());
    }
}

#[test]
fn a_source_that_wants_a_block_for_each_chunk_can_fail_each() {
    for plan in kinds() {
        let strict = Strict::new().with_hints(Hints::new().with_block_per_chunk(true));
        let source = forever(Outside(strict));
        let cx = plan.shared(source);
        for _ in 0..3 {
            drop(Parcel::new(&cx, 8, 8).unwrap());
        }
        let first = Parcel::new(&cx, SLOT, 8).unwrap();
        source.0.fail(Failure::From(0));
        assert_eq!(Parcel::new(&cx, SLOT, 8).err(), Some(AllocError::OutOfMemory));
        drop(first);
        assert_eq!(cx.stats().blocks, 1);
    }
}

#[test]
fn the_common_case_takes_the_lock_once() {
    for plan in kinds() {
        let cx = plan.shared(spy());
        cx.init().unwrap();
        holds();
        let parcel = Parcel::new(&cx, SLOT, 8).unwrap();
        assert_eq!(holds(), 1);
        drop(parcel);
        assert_eq!(holds(), 1);
    }
}

#[test]
fn a_budget_comes_back_after_a_burst() {
    for (limit, size) in [(8, 16), (16, 100), (16, 2000), (64, 24), (64, 7000), (512, 40)] {
        let (arena, source) = arena(KIB * KIB);
        let cx = Shared::new(source, Config::alloc_set("parser").limit(limit * KIB));
        let (mut burst, error) = fill_shared(&cx, size);
        assert_eq!(error, AllocError::LimitExceeded);
        assert!(burst.len() * cost(size) > limit * KIB * 2 / 3, "{limit} {size}: {}", burst.len());
        Rng::with_seed(4).shuffle(&mut burst);
        drop(burst);
        // What is left is a few cached chunks, each of which may keep a block.
        assert!(arena.usage().used <= limit * KIB * 5 / 8, "{limit} {size}: {:?}", cx.stats());
        drop(Parcel::new(&cx, limit * KIB * 5 / 8, 8).unwrap());
    }
}

#[test]
fn a_list_grows_to_most_of_its_limit_and_shrinks_with_no_memory() {
    let (arena, source) = arena(128 * KIB);
    let cx = Shared::new(source, Config::alloc_set("log").limit(64 * KIB));
    let mut list = shared::Vec::new_in(&cx);
    while list.push(list.len() as u8).is_ok() {}
    assert!(list.len() >= 48 * KIB, "{}", list.len());
    assert_eq!(cx.stats().refusals, 1);

    cx.set_limit(0);
    for len in [40 * KIB, 10 * KIB, 100] {
        list.truncate(len);
        assert_eq!(list.shrink_to_fit(), Ok(()));
        assert!(arena.usage().used < len + 8 * KIB, "{len}: {:?}", cx.stats());
        assert!(list.iter().enumerate().all(|(at, &byte)| byte == at as u8));
        assert_adds_up(&cx, arena.usage().used);
    }
}

#[test]
fn lowering_a_limit_takes_nothing_away() {
    for plan in kinds() {
        let top: &Shared = forever(plan.shared(spy()));
        let cx = plan.shared_child(top);
        let kept: Vec<_> = (0..300).map(|_| Parcel::new(&cx, SLOT, 8).unwrap()).collect();
        let held = cx.stats().held;
        top.set_limit(100);
        let (more, error) = fill_shared(&cx, SLOT);
        assert_eq!(
            (error, cx.stats().held, top.check()),
            (AllocError::LimitExceeded, held, Ok(()))
        );
        assert_eq!(top.stats().limit.map(|it| (it.max, it.refusals)), Some((100, 1)));
        top.set_limit(usize::MAX);
        drop((Parcel::new(&cx, SLOT, 8).unwrap(), more, kept));
    }
}

#[test]
fn no_grow_keeps_chunks_out_of_the_source() {
    for plan in kinds() {
        let source = spy();
        let cx = plan.keeper(8 * KIB).flags(Flags::NO_GROW).shared(source);
        cx.init().unwrap();
        source.0.traffic();
        let (parcels, error) = fill_shared(&cx, SLOT);
        assert_eq!(error, AllocError::WouldGrow);
        assert!(parcels.len() * cost(SLOT) > 6 * KIB);
        drop(parcels);
        let failures = churn(&cx, 5, |_| ());
        assert_eq!((source.0.traffic(), cx.stats().refusals), ((0, 0), failures + 1));
    }
}

#[test]
#[cfg_attr(any(memcx_asan, miri), ignore = "reads freed chunks")]
fn wipe_clears_what_is_freed_moved_or_cut_off() {
    const SECRET: [u8; 8] = *b"hunter2!";
    for plan in kinds() {
        let memory = forever(vec![std::mem::MaybeUninit::new(0_u8); 128 * KIB]);
        let (start, len) = (memory.as_ptr().expose_provenance(), memory.len());
        let arena: &memcx::source::Arena = forever(memcx::source::Arena::new(memory));
        let secrets = || {
            let word = |at| std::ptr::with_exposed_provenance::<[u8; 8]>(start + at);
            // SAFETY: the memory lives for ever, was written, and has no other thread.
            (0..len - 8)
                .step_by(8)
                .filter(|&at| unsafe { word(at).read_volatile() } == SECRET)
                .count()
        };
        let cx = plan.flags(Flags::WIPE).shared(arena);
        let mut list = shared::Vec::new_in(&cx);
        for count in [1, 8, 100, 3000, 2000, 200, 7, 2, 0] {
            let _neighbour = Parcel::new(&cx, SLOT, 8).unwrap();
            list.resize(count, SECRET).unwrap();
            list.shrink_to_fit().unwrap();
            assert_eq!(secrets(), count);
        }
    }
}

#[test]
#[cfg(feature = "checks")]
fn a_bad_free_or_resize_wipes_nothing() {
    let config = Config::alloc_set("keys").flags(Flags::WIPE);
    let (cx, other) = (Shared::new(spy(), config), Shared::new(spy(), config));
    other.init().unwrap();
    let (large, small) = (layout(200, 8), layout(100, 8));
    let chunk = cx.alloc_layout(large).unwrap();
    // SAFETY: the chunk is live until the last call. The feature promises to leave it alone before.
    unsafe {
        chunk.write_bytes(7, 200);
        cx.free(chunk, small);
        other.free(chunk, large);
        assert_eq!(other.realloc(chunk, large, small), Err(AllocError::BadChunk));
        assert_eq!(chunk.cast::<[u8; 200]>().read(), [7; 200]);
        cx.free(chunk, large);
    }
    let faults = [cx.check(), other.check()].map(|it| it.unwrap_err().fault);
    assert_eq!(faults, [memcx::Fault::WrongLayout, memcx::Fault::ForeignChunk]);
}

#[test]
fn it_is_a_global_allocator() {
    let source = spy();
    let cx = Shared::new(source, Config::alloc_set("heap").limit(16 * KIB));
    // SAFETY: each pointer is used with the layout that it was last given, and no size is zero.
    unsafe {
        let chunk = cx.alloc_zeroed(layout(100, 32));
        assert_eq!((chunk.addr() % 32, chunk.add(99).replace(7)), (0, 0));
        assert!(GlobalAlloc::realloc(&cx, chunk, layout(100, 32), 20_000).is_null());
        let chunk = GlobalAlloc::realloc(&cx, chunk, layout(100, 32), 9000);
        assert_eq!((chunk.addr() % 32, chunk.add(99).read()), (0, 7));
        assert!(cx.alloc(layout(9000, 1)).is_null());
        cx.dealloc(chunk, layout(9000, 32));
    }
    assert_eq!((cx.stats().refusals, cx.stats().blocks), (2, 1));
}
