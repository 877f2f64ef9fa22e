//! A context's figures.

use crate::support::*;
use memcx::{Flags, source::Arena, testing::Failure};

#[test]
fn blocks_held_and_peak_follow_the_source() {
    for plan in kinds() {
        let (source, mut root) = plan.sized(KIB).limit(1 << 20).start();
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..3 {
            let mut live = Vec::new();
            for _ in 0..many(300) {
                if rng.bool() && !live.is_empty() {
                    Chunk::free(live.swap_remove(rng.usize(..live.len())));
                } else {
                    live.push(Chunk::new(&root, [SLOT, SLOT, 200, 3000][rng.usize(..4)], 8));
                }
                let (stats, counts) = (root.stats(), source.counts());
                let expected = (counts.held, counts.peak);
                assert_eq!((stats.blocks, (stats.held, stats.peak)), (counts.blocks, expected));
                assert_eq!(stats.limit.map(|limit| (limit.held, limit.peak)), Some(expected));
                assert!(stats.free + live.len() * SLOT < stats.held, "{stats:?}");
            }
            drop(live);
            root.reset();
            assert_eq!((root.stats().held, root.stats().peak), (KIB, source.counts().peak));
        }
    }
}

#[test]
fn free_falls_with_each_chunk_and_comes_back() {
    for plan in kinds() {
        let (_source, root) = plan.keeper(4 * KIB).start();
        let fresh = root.stats().free;
        let live = chunks(&root, 10, SLOT);
        assert!((10 * SLOT..=10 * cost(SLOT)).contains(&(fresh - root.stats().free)));
        live.into_iter().rev().for_each(Chunk::free);
        assert_eq!(root.stats().free, fresh);
    }
}

#[test]
fn only_the_limits_figures_cover_descendants() {
    for plan in kinds().map(|plan| plan.keeper(KIB)) {
        let (source, root) = plan.limit(64 * KIB).start();
        let child = plan.child(&root);
        Chunk::new(&child, 20 * KIB, 8);
        assert_eq!(child.stats().limit, None);
        drop(child);
        let (stats, limit) = (root.stats(), root.stats().limit.unwrap());
        assert_eq!((stats.blocks, stats.held, stats.peak), (1, KIB, KIB));
        assert_eq!((limit.max, limit.held, limit.peak), (64 * KIB, KIB, source.counts().peak));
    }
}

#[test]
fn each_failed_request_counts_once_whatever_its_cause() {
    for plan in kinds() {
        let (source, mut root) = plan.keeper(0).blocks(8 * KIB, 8 * KIB).limit(16 * KIB).start();
        source.fail(Failure::From(0));
        assert!(root.alloc([0_u8; SLOT]).is_err());
        assert!(plan.try_child(&root).is_err());
        assert!(root.alloc_layout(layout(1 << 20, 8)).is_err());
        assert!(root.alloc_layout(layout(isize::MAX as usize, 1)).is_err());
        assert!(Plan::new(Kind::Slab).slot(isize::MAX as usize, 1).try_child(&root).is_err());
        root.set_flags(Flags::NO_GROW);
        assert!(root.alloc([0_u8; SLOT]).is_err());
        root.reset();
        assert_eq!((root.stats().refusals, root.stats().limit.unwrap().refusals), (6, 1));
    }
}

#[test]
fn a_retry_that_succeeds_is_no_refusal() {
    for plan in kinds() {
        let (source, root) = plan.keeper(0).blocks(8 * KIB, 8 * KIB).start();
        source.fail(Failure::Once(0));
        Chunk::new(&root, SLOT, 8);
        assert_eq!((source.traffic(), root.stats().refusals), ((2, 0), 0));
    }
}

#[test]
fn the_figures_follow_blocks_that_are_resized_and_trimmed() {
    for plan in kinds() {
        let mut memory = memory(KIB * KIB);
        let arena: Arena = Arena::new(&mut memory);
        let root = plan.limit(KIB * KIB).root(&arena);
        let (child, mut rng) = (plan.child(&root), fastrand::Rng::with_seed(8));
        let mut live = Vec::new();
        for turn in 0..many(800) {
            let size = [SLOT, SLOT, rng.usize(1..300), rng.usize(1..9000)][rng.usize(..4)];
            match (rng.usize(..10), turn / 200 % 2) {
                (0, _) => child.trim(),
                (1..3, _) if !live.is_empty() => {
                    let (chunk, len) = live.last_mut().unwrap();
                    Chunk::resize(chunk, size, 8).map(|()| *len = size).unwrap()
                }
                (_, 1) if !live.is_empty() => live.swap_remove(rng.usize(..live.len())).0.free(),
                _ => live.push((Chunk::new(&child, size, 8), size)),
            }
            let (stats, usage) = (child.stats(), arena.usage());
            assert_eq!((root.report::<2>().total().held, charged(&root)), (usage.used, usage.used));
            assert_eq!(root.stats().held + stats.peak, root.stats().limit.unwrap().peak);
            assert!(stats.free + live.iter().map(|(_, len)| len).sum::<usize>() < stats.held);
        }
    }
}

#[test]
fn the_size_of_the_last_refused_request_is_kept() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).limit(8 * KIB).start();
        let mut chunk = Chunk::new(&root, 100, 8);
        assert_eq!(root.stats().last_refused, 0);
        assert!(root.alloc_layout(layout(9001, 1)).is_err() && root.alloc(7).is_ok());
        assert_eq!(root.stats().last_refused, 9001);
        assert!(chunk.resize(10_002, 8).is_err());
        assert_eq!(root.stats().last_refused, 10_002);
        assert!(plan.keeper(11_008).try_child(&root).is_err());
        assert_eq!(root.report::<1>().entries()[0].stats.last_refused, 11_008);

        let shared = plan.sized(KIB).limit(8 * KIB).shared(spy());
        assert!(Parcel::new(&shared, 9001, 8).is_err());
        assert!(
            shared.report::<1>().to_string().contains("1 request failed, the last for 9001 B;")
        );
        let tree = plan.sized(KIB).root_in(&shared).unwrap();
        assert!(tree.alloc_layout(layout(20_000, 8)).is_err());
        assert!((20_000..20_200).contains(&shared.report::<2>().entries()[1].stats.last_refused));
    }
}

#[test]
fn reset_peaks_covers_the_subtree_and_nothing_else() {
    let plan = Plan::new(Kind::AllocSet).sized(KIB).limit(usize::MAX);
    let (_source, root) = plan.start();
    let child = plan.child(&root);
    let leaf = plan.child(&child);
    let peaks = |stats: memcx::Stats| (stats.peak / KIB, stats.limit.unwrap().peak / KIB);
    for cx in [&*root, &child, &leaf] {
        Chunk::new(cx, 30 * KIB, 8).free();
    }
    let _kept = Chunk::new(&leaf, 10 * KIB, 8);
    child.reset_peaks();
    assert_eq!(
        [root.stats(), child.stats(), leaf.stats()].map(peaks),
        [(31, 33), (1, 12), (11, 11)]
    );
    Chunk::new(&child, 5 * KIB, 8).free();
    assert_eq!(peaks(child.stats()), (6, 17));
}

#[test]
fn a_shared_reset_peaks_covers_each_line_of_the_report() {
    let plan = Plan::new(Kind::AllocSet).sized(KIB);
    let top: &Shared = forever(plan.shared(spy()));
    let net: &Shared = forever(plan.shared_child(top));
    let session = plan.spawn(net).unwrap();
    let trees = [top, net, &session].map(|lender| plan.root_in(lender).unwrap());
    trees.iter().for_each(|tree| Chunk::new(tree, 30 * KIB, 8).free());
    [top, net, &session].iter().for_each(|cx| drop(Parcel::new(cx, 30 * KIB, 8)));
    let high = || {
        let is_high =
            |it: &memcx::Stats| it.peak.max(it.limit.map_or(0, |limit| limit.peak)) > 30 * KIB;
        top.report::<8>().entries().iter().filter(|line| is_high(&line.stats)).count()
    };
    assert_eq!(high(), 6);
    net.reset_peaks();
    assert_eq!(high(), 2);
    top.reset_peaks();
    assert_eq!(high(), 0);
}
