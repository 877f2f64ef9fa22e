//! A shared context as a source.

use super::{arena, assert_adds_up};
use crate::support::*;
use memcx::source::{Heap, Pages};
use memcx::{AllocError, BlockSource, Config, Flags, Root, testing::conform};

#[test]
fn it_keeps_the_contract_of_a_source() {
    let (arena, source) = arena(4 * KIB * KIB);
    let heap = forever(Outside(Heap::new(&std::alloc::System)));
    for flags in [Flags::empty(), Flags::WIPE] {
        let config = Config::alloc_set("lender").flags(flags).limit(KIB * KIB);
        for cx in [Shared::new(source, config), Shared::new(heap, config)] {
            assert_eq!(conform(&cx), Ok(()));
            assert_eq!((cx.stats().blocks, cx.check()), (1, Ok(())));
        }
    }
    assert_all_free(arena.usage());
}

#[test]
fn a_root_is_counted_under_it_and_takes_no_lock_for_a_chunk() {
    for plan in kinds() {
        let (arena, source) = arena(256 * KIB);
        let top: &Shared = forever(Shared::new(source, Config::alloc_set("top")));
        let net = top.child(Config::alloc_set("net").limit(32 * KIB));
        let root = plan.try_root(&net).unwrap();
        let keeper = net.stats().held - root.stats().held;
        holds();
        let first = Chunk::new(&root, SLOT, 8);
        assert_eq!(holds(), 0);

        let (rest, error) = fill(&root, SLOT);
        let (stats, own) = (net.stats(), root.stats());
        assert_eq!(error, AllocError::LimitExceeded);
        assert_eq!((stats.held, stats.blocks), (keeper + own.held, 1 + own.blocks));
        assert!(stats.held > 28 * KIB && stats.limit.unwrap().refusals > 0, "{stats:?}");
        assert_adds_up(top, arena.usage().used);

        drop((first, rest));
        drop(root);
        assert_eq!((net.stats().held, net.stats().peak), (keeper, stats.peak));
        assert_adds_up(top, arena.usage().used);
    }
}

#[test]
fn a_lent_page_costs_one_page() {
    let pages: &Pages = forever(Pages::new(&mut forever(memory(128 * KIB))[..], 4096).unwrap());
    let cx = Shared::new(pages, Config::alloc_set("process").limit(4 * 4096 + 4000));
    let page = layout(4096, 4096);
    let blocks = [(); 3].map(|()| cx.acquire(page).unwrap());
    assert_eq!(pages.usage().used, 4 * 4096);
    // It is asked for less than the room that is left, and rounds that up to more.
    assert_eq!(cx.acquire(layout(100, 8)), Err(AllocError::LimitExceeded));
    assert_adds_up(&cx, pages.usage().used);
    // SAFETY: each was granted with this layout, and is unused.
    blocks.into_iter().for_each(|block| unsafe { cx.release(block.cast(), page) });
    assert_adds_up(&cx, 4096);
}

#[test]
fn the_keeper_leaves_most_of_any_limit_to_lend() {
    for limit in [2 * KIB, 4 * KIB, 8 * KIB] {
        let cx = Shared::new(spy(), Config::alloc_set("net").limit(limit));
        let root = Root::new(&cx, "request").unwrap();
        drop(Chunk::new(&root, limit / 4, 8));
    }
}

#[test]
fn an_idle_context_lends_all_but_its_keeper() {
    for plan in kinds() {
        let cx = plan.limit(16 * KIB).shared(spy());
        cx.init().unwrap();
        let room = 16 * KIB - cx.stats().held;
        let (mut burst, _) = fill_shared(&cx, SLOT);
        // A Bump takes its chunks back newest first.
        while burst.pop().is_some() {}
        assert!(Root::with(&cx, Config::bump("request").keeper(room)).is_ok());
        assert_eq!(cx.stats().refusals, 1);
    }
}

#[test]
fn a_list_in_a_root_grows_in_place_under_it() {
    let (arena, source) = arena(128 * KIB);
    let cx = Shared::new(source, Config::alloc_set("net").limit(64 * KIB));
    let root = Root::new(&cx, "request").unwrap();
    let mut list = memcx::Vec::new_in(&root);
    while list.push(0_u8).is_ok() {}
    assert!(list.len() >= 48 * KIB, "{}", list.len());
    assert_adds_up(&cx, arena.usage().used);
}

#[test]
fn no_grow_does_not_cover_lent_blocks_and_wipe_does() {
    let source = spy();
    let cx = Shared::new(source, Config::alloc_set("keys").flags(Flags::NO_GROW | Flags::WIPE));
    source.0.record().unwiped = Some(0);
    let root = Root::new(&cx, "session").unwrap();
    drop(Chunk::new(&root, 20_000, 8));
    drop(root);
    assert_eq!((source.0.traffic(), source.0.record().unwiped), ((3, 2), Some(0)));
}

#[test]
fn a_block_that_never_comes_back_stays_charged_to_the_parent() {
    let (arena, source) = arena(64 * KIB);
    let top: &Shared = forever(Shared::new(source, Config::alloc_set("top")));
    let process = top.child(Config::alloc_set("process"));
    std::mem::forget(Root::new(&process, "request").unwrap());
    drop(process);
    assert_eq!(top.stats().blocks, 2);
    assert_adds_up(top, arena.usage().used);
}

#[test]
fn one_shared_tree_can_draw_on_another() {
    let (arena, source) = arena(64 * KIB);
    let outer: &Shared = forever(Shared::new(source, Config::alloc_set("outer")));
    let inner = Shared::new(outer, Config::alloc_set("inner"));
    let mut parcel = Parcel::new(&inner, 10_000, 8).unwrap();
    assert_eq!(parcel.resize(40_000, 8), Ok(()));
    assert_adds_up(outer, arena.usage().used);
}
