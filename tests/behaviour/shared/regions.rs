//! Several sources in one family of shared contexts.

use super::{arena, assert_adds_up};
use crate::support::*;
use memcx::{AllocError, Config, Hints, testing::Strict};

const PLAIN: Config<memcx::AllocSet> = Config::alloc_set("cx").keeper(KIB);

#[test]
fn a_subtree_in_other_memory_is_under_the_same_limits() {
    let [(ram, source), (dma_ram, dma_source)] = [(); 2].map(|()| arena(64 * KIB));
    let top: &Shared = forever(Shared::new(source, PLAIN.limit(16 * KIB)));
    let dma: &Shared = forever(top.child_in(dma_source, PLAIN));
    let (ring, device) = (dma.child(PLAIN), dma.spawn(PLAIN, "eth0").unwrap());
    let transfer = dma.root(PLAIN).unwrap();
    let (frames, error) = fill_shared(&ring, 500);
    assert_eq!((error, ram.usage().used), (AllocError::LimitExceeded, KIB));
    assert!(dma_ram.usage().used > 14 * KIB);
    assert_adds_up(top, KIB + dma_ram.usage().used);
    drop((frames, device, transfer));
    drop(ring);
    assert_eq!(dma_ram.usage().used, KIB);
}

#[test]
fn other_memory_below_a_spawned_context_is_charged_above_it() {
    let [(_, source), (dma_ram, dma_source)] = [(); 2].map(|()| arena(64 * KIB));
    let top: &Shared = forever(Shared::new(source, PLAIN.limit(16 * KIB)));
    let driver: &Spawned = forever(top.spawn(PLAIN, "driver").unwrap());
    let dma = driver.child_in(dma_source, PLAIN);
    assert_eq!(fill_shared(&dma, 500).1, AllocError::LimitExceeded);
    assert_eq!(top.stats().limit.unwrap().refusals, 1);
    assert_adds_up(top, 2 * KIB + dma_ram.usage().used);
    drop(dma);
    assert_adds_up(top, 2 * KIB);
}

#[test]
fn a_child_in_other_memory_wipes_if_its_parents_source_does() {
    let secret = forever(Strict::new().with_hints(Hints::new().with_wipe(true)));
    let (top, plain): (&Shared, _) = (forever(Shared::new(secret, PLAIN)), spy());
    let child = top.child_in(plain, PLAIN);
    std::mem::forget(Parcel::new(&child, 5000, 8).unwrap());
    plain.0.record().unwiped = Some(0);
    drop(child);
    assert_eq!((plain.0.traffic().1, plain.0.record().unwiped), (2, Some(0)));
}

#[test]
fn a_child_in_other_memory_inherits_the_wipe_of_its_parents_source_from_its_first_use() {
    let config = memcx::Config::alloc_set;
    let secret: &Shared = forever(Shared::new(spy(), config("secret").flags(memcx::Flags::WIPE)));
    let top: &Shared = forever(Shared::new(secret, config("top")));
    let dma = top.child_in(spy(), config("dma"));
    assert_eq!(memcx::Root::new(&dma, "first").unwrap().flags(), memcx::Flags::WIPE);
}
