//! `Pages`.

use super::{Block, blocks, churn, drain};
use crate::support::*;
use memcx::{AllocError, lock::NoLock, source::Pages};

const PAGE: usize = 256;

#[test]
fn a_page_size_must_be_a_power_of_two() {
    let mut memory = memory(KIB);
    for size in [0, 3, 4095, usize::MAX] {
        assert_eq!(Pages::<NoLock>::new(&mut memory, size).err(), Some(AllocError::BadPageSize));
    }
    let vast = Pages::<NoLock>::new(&mut memory, 1 << (usize::BITS - 1)).unwrap();
    assert!(vast.usage().capacity == 0 && Block::new(&vast, 1, 1).is_err());
}

#[test]
fn it_grants_the_fewest_whole_pages() {
    let mut memory = memory(64 * PAGE);
    let pages: Pages = Pages::new(&mut memory[5..], PAGE).unwrap();
    assert!(pages.usage().capacity >= 62 * PAGE);
    for (size, count) in [(1, 1), (PAGE, 1), (PAGE + 1, 2), (10 * PAGE, 10)] {
        for align in [1, 8 * PAGE] {
            let block = Block::new(&pages, size, align).unwrap();
            assert_eq!((block.addr() % PAGE, block.layout.size()), (0, count * PAGE));
            assert_eq!(pages.usage().used, count * PAGE);
        }
    }
}

#[test]
fn usage_is_true_and_runs_do_not_fragment_for_good() {
    let mut memory = memory(200 * PAGE);
    let pages: Pages = Pages::new(&mut memory, PAGE).unwrap();
    churn(&pages, 8 * PAGE, |out| assert_eq!(pages.usage().used, out));
    assert_all_free(pages.usage());
    assert!(Block::new(&pages, pages.usage().capacity, PAGE).is_ok());
}

#[test]
fn free_neighbours_merge_from_both_sides() {
    let mut memory = memory(20 * PAGE);
    let pages: Pages = Pages::new(&mut memory, PAGE).unwrap();
    let mut live = drain(&pages, PAGE);
    live.sort_by_key(Block::addr);
    assert_eq!((live.len() * PAGE, pages.usage().largest_free), (pages.usage().capacity, 0));
    let mut live: Vec<_> = live.into_iter().map(Some).collect();
    for (page, run) in [(4, 1), (6, 1), (5, 3), (3, 4), (7, 5)] {
        live[page] = None;
        assert_eq!(pages.usage().largest_free, run * PAGE);
        assert!(Block::new(&pages, run * PAGE + 1, 8).is_err());
        assert!(Block::new(&pages, run * PAGE, 8).is_ok());
    }
}

#[test]
#[cfg_attr(miri, ignore = "takes 16,000 chunks for each kind")]
fn pages_of_any_size_hold_distinct_chunks() {
    for page in [4 * KIB, 16 * KIB, 64 * KIB] {
        for plan in kinds() {
            let mut memory = memory(40 * page);
            let pages: Pages = Pages::new(&mut memory, page).unwrap();
            let root = plan.slot(8, 8).root(&pages);
            let live = chunks(&root, 2 * page / 8, 8);
            let mut addresses: Vec<_> = live.iter().map(Chunk::addr).collect();
            addresses.sort_unstable();
            assert!(addresses.windows(2).all(|pair| pair[0] + 8 <= pair[1]));
            assert!(root.stats().held > 2 * page && root.stats().held == pages.usage().used);
            live.into_iter().for_each(Chunk::free);
            assert_eq!(root.check(), Ok(()));
        }
    }
}

#[test]
fn a_block_comes_from_the_shortest_run_that_holds_it() {
    let mut memory = memory(64 * PAGE);
    let pages: Pages = Pages::new(&mut memory, PAGE).unwrap();
    let runs = [9, 2, 5, 7, 4, 6].map(|count| blocks(&pages, [count * PAGE, PAGE]));
    let starts = runs.each_ref().map(|[run, _]| run.addr());
    let _walls = runs.map(|[_, wall]| wall);
    for (count, run) in [(1, 1), (2, 1), (3, 4), (4, 4), (5, 2), (6, 5), (7, 3), (8, 0)] {
        assert_eq!(Block::new(&pages, count * PAGE, 8).unwrap().addr(), starts[run], "{count}");
    }
}

#[test]
#[cfg_attr(miri, ignore = "takes 60,000 blocks")]
fn single_pages_do_not_scatter() {
    for (seed, page, count) in [(1, 32, 1024), (2, 64, 256), (3, 32, 4000), (4, 256, 100)] {
        let (mut memory, mut rng) = (memory(count * page), fastrand::Rng::with_seed(seed));
        let pages: Pages = Pages::new(&mut memory, page).unwrap();
        let single = || Block::new(&pages, page, 8).unwrap();
        let mut live: Vec<_> = (0..count / 10).map(|_| single()).collect();
        for turn in 0..7500 {
            live.swap_remove(rng.usize(..live.len()));
            let buffer = Block::new(&pages, rng.usize(2..count / 4) * page, 8);
            assert!(buffer.is_ok(), "turn {turn}: {:?}", pages.usage());
            live.push(single());
        }
    }
}
