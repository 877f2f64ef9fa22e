//! `Quota`.

use super::{Block, churn};
use crate::support::*;
use memcx::source::{Quota, Request};
use memcx::{AllocError, BlockSource, testing::Failure};

#[test]
fn it_counts_what_is_granted_and_never_passes_its_budget() {
    for granule in [1, 1000] {
        let source = Spy::new();
        source.record().granule = Some(granule);
        let quota = Quota::new(&source, 10_500);
        let mut peak = 0;
        churn(&quota, 3000, |out| {
            peak = out.max(peak);
            assert_eq!((quota.used(), source.held(), quota.peak()), (out, out, peak));
        });
        assert!((9000..=10_500).contains(&peak) && quota.used() == 0);
    }
}

#[test]
fn its_refusal_differs_from_the_sources() {
    let source = Spy::new();
    let quota = Quota::new(&source, KIB);
    assert!(Block::new(&quota, KIB, 8).is_ok());
    assert_eq!(Block::new(&quota, KIB + 1, 8).err(), Some(AllocError::LimitExceeded));
    source.fail(Failure::Once(0));
    assert_eq!(Block::new(&quota, KIB, 8).err(), Some(AllocError::OutOfMemory));
    assert_eq!((quota.used(), source.traffic()), (0, (2, 1)));
}

#[test]
fn roots_share_the_budget() {
    for plan in kinds() {
        let quota = Quota::new(Spy::new(), 32 * KIB);
        let (mut greedy, modest) = (plan.root(&quota), plan.root(&quota));
        assert_eq!(fill(&greedy, SLOT).1, AllocError::LimitExceeded);
        assert_eq!(quota.used(), greedy.stats().held + modest.stats().held);
        assert!(quota.used() > 31 * KIB);
        assert_eq!(modest.alloc_layout(layout(8 * KIB, 8)), Err(AllocError::LimitExceeded));
        greedy.reset();
        Chunk::new(&modest, 8 * KIB, 8);
    }
}

#[test]
fn a_default_keeper_fits_a_small_budget() {
    for plan in kinds() {
        assert!(plan.root(&Quota::new(Spy::new(), 1500)).stats().held <= 1500);
    }
}

#[test]
fn a_lowered_budget_refuses_only_growth() {
    let mut memory = memory(64 * KIB);
    let arena: memcx::source::Arena = memcx::source::Arena::new(&mut memory);
    let root = memcx::Root::new(Quota::new(&arena, 48 * KIB), "process").unwrap();
    let (quota, mut chunk) = (root.source(), Chunk::new(&root, 30 * KIB, 8));
    quota.set_max(KIB);
    assert_eq!((quota.max(), quota.used()), (KIB, root.stats().held));
    assert_eq!(chunk.resize(31 * KIB, 8), Err(AllocError::LimitExceeded));
    assert_eq!(chunk.resize(20 * KIB, 8), Ok(()));
    assert!(quota.used() < 24 * KIB && quota.used() == arena.usage().used);
    quota.set_max(48 * KIB);
    assert_eq!(chunk.resize(40 * KIB, 8), Ok(()));
}

#[test]
fn a_block_that_is_rounded_up_past_the_budget_is_asked_for_again_at_its_least() {
    let source = Spy::new();
    source.record().granule = Some(512);
    let request = Request::new(layout(40, 8)).with_usual(4 * KIB);
    let quota = Quota::new(&source, 1000);
    let block = quota.acquire_within(request).unwrap();
    assert_eq!((block.len(), quota.used(), source.held()), (512, 512, 512));
    // SAFETY: the block has this size, and is not used again.
    unsafe { quota.release(block.cast(), layout(512, 8)) };
}
