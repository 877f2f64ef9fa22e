//! With default settings, nothing is refused while there is room for it.

use crate::support::*;
use fastrand::Rng;
use memcx::pool::Pool;
use memcx::source::{Arena, Malloc, Quota};
use memcx::{BlockSource, Root};
use std::iter;

fn arena(len: usize) -> &'static Arena<'static> {
    forever(Arena::new(aligned(forever(memory(len + 4096)), 4096, len)))
}

fn set() -> Plan {
    Plan::new(Kind::AllocSet)
}

#[test]
fn what_a_context_frees_serves_its_sibling_and_its_child() {
    for percent in (30..=100).step_by(10) {
        let root = set().root(arena(32 * KIB));
        let [busy, sibling] = [(); 2].map(|()| set().child(&root));
        let mut live = fill(&busy, 24).0;
        live.drain(live.len() * (100 - percent) / 100..).rev().for_each(Chunk::free);
        assert_eq!(set().try_child(&busy).err(), None, "{percent}%");
        Chunk::new(&sibling, 32 * KIB * percent / 100 * 2 / 3, 8);
    }
}

#[test]
fn a_few_survivors_of_each_burst_do_not_starve_the_other_contexts() {
    let system = &*forever(set().shared(arena(256 * KIB)));
    let tasks = [(); 8].map(|()| set().shared_child(system));
    let (mut random, mut kept) = (Rng::with_seed(1), [(); 8].map(|()| Vec::new()));
    for turn in (0..8).cycle().take(many(40)) {
        kept[turn].clear();
        let burst =
            (0..48 * KIB / cost(72)).map(|_| Parcel::new(&tasks[turn], random.usize(16..128), 4));
        kept[turn] = burst.map(Result::unwrap).collect();
        kept[turn].retain(|_| random.u8(..32) == 0);
    }
}

#[test]
fn a_buffer_that_is_freed_can_be_had_again() {
    for (size, align) in [(1524, 4), (1524, 32), (200, 64), (3000, 512)] {
        let root = set().root(arena(32 * KIB));
        let buffer = || Chunk::with(&root, layout(size, align), Default::default());
        let mut ring: Vec<_> = iter::from_fn(|| buffer().ok()).collect();
        for _ in 0..2 * ring.len() {
            ring.remove(0).free();
            ring.push(buffer().unwrap_or_else(|_| panic!("{size} bytes at {align}")));
        }
    }
}

#[test]
fn a_buffer_that_is_cut_to_fit_gives_its_tail_to_the_next() {
    let (cx, mut random) = (set().shared(arena(64 * KIB)), Rng::with_seed(1));
    let (mut inbox, mut kept) = (Vec::new(), 0);
    while let Ok(mut message) = Parcel::new(&cx, 1500, 4) {
        let size = random.usize(40..=200);
        message.resize(size, 4).unwrap();
        inbox.push(message);
        kept += cost(size);
    }
    assert!(kept >= 32 * KIB, "{kept} bytes");
}

#[test]
fn a_growth_that_is_refused_is_not_granted_by_asking_again() {
    let root = set().root(arena(32 * KIB));
    let mut live: Vec<_> = fill(&root, 56).0.into_iter().map(Some).collect();
    for [chunk, neighbour, _] in live.as_chunks_mut().0 {
        neighbour.take().unwrap().free();
        let chunk = chunk.as_mut().unwrap();
        assert_eq!(chunk.resize(112, 8), chunk.resize(112, 8));
    }
}

#[test]
fn a_default_keeper_leaves_room_under_a_power_of_two() {
    for plan in kinds() {
        for limit in [4096, 5000, 8192] {
            for source in [&Malloc as &dyn BlockSource, arena(512 * KIB)] {
                assert_eq!(plan.try_child(&plan.limit(limit).root(source)).err(), None);
                let quota = Quota::new(source, limit);
                let _first = plan.root(&quota);
                assert_eq!(plan.try_root(&quota).err(), None);
            }
        }
    }
}

#[test]
fn a_default_keeper_takes_what_an_arena_or_a_shared_budget_has_left() {
    for plan in kinds() {
        let arena = arena(1024 * KIB);
        arena.acquire(layout(arena.usage().largest_free - 500, 8)).unwrap();
        assert_eq!(plan.try_root(arena).err(), None);

        let budget = set().limit(64 * KIB).shared(&Malloc);
        budget.init().unwrap();
        let _most = Parcel::new(&budget, 64 * KIB - budget.stats().held - 1000, 8).unwrap();
        assert_eq!(plan.try_root(&budget).err(), None);
    }
}

#[test]
fn forty_small_contexts_fit_in_4096_words() {
    let root = set().root(arena(4096 * size_of::<usize>()));
    for _ in 0..40 {
        Chunk::new(Plan::new(Kind::Bump).child(&root).leak(), 32, 8);
    }
}

#[test]
fn one_list_can_have_two_thirds_of_a_small_arena() {
    fn longest(cx: &impl Pool) -> usize {
        let mut list = memcx::pool::Vec::new_in(cx);
        while list.push(0_u8).is_ok() {}
        list.len()
    }
    let lens = [longest(&*set().root(arena(8192))), longest(&set().shared(arena(8192)))];
    assert!(lens.iter().all(|&len| len >= 8192 * 2 / 3), "{lens:?}");
}

#[test]
fn a_shared_bump_reuses_what_is_freed() {
    let log = Plan::new(Kind::Bump).limit(16 * KIB).shared(&Malloc);
    for _ in 0..many(1000) {
        drop([(); 2].map(|()| Parcel::new(&log, 100, 8).unwrap()));
    }
    assert_eq!(log.stats().blocks, 1);
}

#[test]
fn a_load_fits_in_a_limit_of_its_own_peak() {
    for count in 1..=100 {
        let peak_under = |limit| {
            let cx = set().limit(limit).shared(arena(64 * KIB));
            let live: Result<Vec<_>, _> = (0..count).map(|_| Parcel::new(&cx, 32, 1)).collect();
            live.map(|_| cx.stats().peak)
        };
        let peak = peak_under(usize::MAX).unwrap();
        assert!(peak_under(peak).is_ok(), "{count} chunks in {peak} bytes");
    }
}

#[test]
fn the_peak_of_small_contexts_does_not_grow_with_the_arena() {
    let peaks = [64 * KIB, 512 * KIB, 4096 * KIB].map(|len| {
        let arena = arena(len);
        let root = set().root(arena);
        (0..7).for_each(|_| drop(Chunk::new(set().child(&root).leak(), 100, 8)));
        arena.usage().peak
    });
    assert_eq!(peaks, [peaks[0]; 3]);
}

#[test]
fn a_report_counts_a_refusal_only_when_a_call_has_failed() {
    let net = set().limit(8192).shared(arena(64 * KIB));
    let request = Root::new(&net, "request").unwrap();
    let mut body = memcx::Vec::new_in(&request);
    while body.push(0_u8).is_ok() {
        assert_eq!(net.stats().refusals, 0, "after {} bytes", body.len());
    }
    assert!(Parcel::new(&net, 8192, 1).is_err());
    assert_eq!((request.stats().refusals, net.stats().refusals), (1, 2));
}
