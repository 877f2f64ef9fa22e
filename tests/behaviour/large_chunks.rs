//! Chunks that are too large for a context's blocks.

use crate::support::*;
use memcx::source::Pages;

#[test]
fn a_large_chunk_has_a_block_of_its_own_which_goes_back_at_once() {
    for plan in kinds() {
        let (source, root) = plan.sized(4 * KIB).start();
        let live = chunks(&root, 3, 100 * KIB);
        assert_eq!(source.traffic(), (3, 0));
        assert!(source.last_request().size() < 100 * KIB + 128);
        for chunk in live {
            chunk.free();
            assert_eq!(source.traffic(), (0, 1));
        }
        assert_eq!(root.stats().held, 4 * KIB);
    }
}

#[test]
fn the_current_block_stays_current() {
    for plan in kinds().flat_map(|plan| [plan.sized(4 * KIB), plan.sized(4 * KIB).keeper(0)]) {
        let (source, root) = plan.start();
        let before = Chunk::new(&root, SLOT, 8);
        source.traffic();
        let _large = Chunk::new(&root, 100 * KIB, 8);
        let after = Chunk::new(&root, SLOT, 8);
        assert!(after.addr().abs_diff(before.addr()) <= cost(SLOT));
        assert_eq!(source.traffic(), (1, 0));
    }
}

#[test]
fn a_large_chunk_is_cut_from_the_keeper_when_it_fits() {
    for plan in kinds() {
        for align in [8, 4096] {
            let (source, root) = plan.keeper(64 * KIB).blocks(KIB, KIB).start();
            for _ in 0..10 {
                Chunk::new(&root, 50 * KIB, align).free();
            }
            let _live = [(SLOT, 8), (50 * KIB, align), (SLOT, 8)]
                .map(|(size, align)| Chunk::new(&root, size, align));
            assert_eq!(source.traffic(), (0, 0), "aligned to {align}");
        }
    }
}

#[test]
fn alignment_is_asked_of_the_source() {
    for plan in kinds() {
        // A keeper with any room might happen to have an address with the alignment.
        let (source, root) = plan.sized(KIB).keeper(1).start();
        let _chunk = Chunk::new(&root, 64, 64 * KIB);
        let request = source.last_request();
        assert!(request.align() == 64 * KIB && request.size() < 256, "{request:?}");
    }
}

#[test]
fn an_aligned_page_costs_at_most_two_pages() {
    const PAGE: usize = 4 * KIB;
    for plan in kinds() {
        let mut memory = memory(128 * PAGE);
        let pages: Pages = Pages::new(&mut memory, PAGE).unwrap();
        let root = plan.root(&pages);
        for count in 1..=30 {
            Chunk::new(&root, PAGE, PAGE);
            assert!(pages.usage().used <= PAGE + count * 2 * PAGE, "{count}: {:?}", pages.usage());
        }
    }
}

#[test]
fn a_large_chunk_is_resized_by_the_source_if_it_can() {
    for (plan, align) in kinds().flat_map(|plan| [(plan, 8), (plan, 4096)]) {
        let (source, root) = plan.sized(KIB).start();
        source.record().can_resize = true;
        let mut chunk = Chunk::new(&root, 20 * KIB, align);
        for size in [90 * KIB, 10 * KIB] {
            chunk.resize(size, align).unwrap();
            assert_eq!(root.stats().held, source.held());
            assert!(source.held() < size + 2 * KIB);
        }
        assert_eq!((source.traffic(), source.record().resizes), ((1, 0), 2));
    }
}

#[test]
fn a_large_chunk_that_shrinks_to_a_small_one_gives_its_block_back() {
    for plan in kinds() {
        let (source, root) = plan.sized(2 * KIB).start();
        let mut chunk = Chunk::new(&root, 100 * KIB, 8);
        chunk.resize(SLOT, 8).unwrap();
        assert_eq!(source.held(), 2 * KIB);
    }
}

#[test]
fn a_generation_cuts_one_from_a_keeper_that_has_drained() {
    let (source, root) = Plan::new(Kind::Generation).keeper(8 * KIB).blocks(KIB, KIB).start();
    let mut queue = chunks(&root, 200, SLOT);
    queue.drain(..199).for_each(Chunk::free);
    source.traffic();
    Chunk::new(&root, 4 * KIB, 8);
    assert_eq!(source.traffic().0, 0);
}
