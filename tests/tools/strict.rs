//! `Strict` is as awkward as it says, fails on request, and catches each misuse.

use crate::support::layout;
use memcx::testing::{Failure, Misuse, Strict};
use memcx::{AllocError, BlockSource, Hints};
use std::alloc::Layout;
use std::ptr::NonNull;

const BLOCK: Layout = Layout::new::<[u64; 5]>();

fn acquire(source: &Strict) -> NonNull<u8> {
    source.acquire(BLOCK).unwrap().cast()
}

fn release(source: &Strict, block: NonNull<u8>, layout: Layout) {
    // SAFETY: `Strict` looks a pointer up before it uses it, so it takes any.
    unsafe { source.release(block, layout) }
}

#[test]
fn blocks_are_exact_dirty_and_no_more_aligned_than_asked() {
    let source = Strict::new();
    for (size, align) in [(1, 1), (13, 2), (64, 8), (100, 32), (100, 64), (5000, 4096)] {
        let block = source.acquire(layout(size, align)).unwrap();
        assert_eq!((block.len(), block.addr().get() % (2 * align)), (size, align));
        // SAFETY: the block is live, and `Strict` has written it.
        assert!(!unsafe { block.as_ref() }.contains(&0));
        release(&source, block.cast(), layout(size, align));
    }
    assert_eq!(source.verify(), Ok(()));
}

#[test]
fn clones_share_the_counts() {
    let source = Strict::new();
    let blocks = [acquire(&source), acquire(&source.clone())];
    release(&source.clone(), blocks[0], BLOCK);
    source.acquire(layout(isize::MAX as usize, 1)).unwrap_err();
    let counts = source.counts();
    assert_eq!((counts.acquires, counts.refusals, counts.releases), (3, 1, 1));
    assert_eq!((counts.blocks, counts.held, counts.peak), (1, 40, 80));
}

#[test]
fn failures_count_from_the_call_that_sets_them() {
    let source = Strict::new();
    let grants = |failure| {
        source.fail(failure);
        [(); 4].map(|()| source.acquire(BLOCK).is_ok())
    };
    assert_eq!(grants(Failure::Once(0)), [false, true, true, true]);
    assert_eq!(grants(Failure::Once(2)), [true, true, false, true]);
    assert_eq!(grants(Failure::From(1)), [true, false, false, false]);
    assert_eq!(grants(Failure::Never), [true; 4]);
}

#[test]
fn the_capacity_bounds_the_bytes_held() {
    let source = Strict::new();
    source.set_capacity(2 * BLOCK.size());
    let blocks = [acquire(&source), acquire(&source)];
    assert_eq!(source.acquire(layout(1, 1)), Err(AllocError::OutOfMemory));
    release(&source, blocks[0], BLOCK);
    assert!(source.acquire(BLOCK).is_ok());
}

#[test]
fn hints_are_those_given() {
    let hints = Hints::new().with_block_size(300).with_block_per_chunk(true);
    assert_eq!(Strict::new().with_hints(hints).hints(), hints);
}

#[test]
fn leaks_are_listed_oldest_first() {
    let source = Strict::new();
    let blocks = [(); 4].map(|()| acquire(&source));
    release(&source, blocks[0], BLOCK);
    release(&source, blocks[2], BLOCK);
    let leaks: Vec<_> = source.leaks().iter().map(|leak| (leak.request, leak.layout)).collect();
    assert_eq!(leaks, [(1, BLOCK), (3, BLOCK)]);
    let text = source.verify().unwrap_err().to_string();
    assert_eq!(text, "the block of 40 bytes from request 1 was never released");
}

#[test]
fn a_second_release_is_caught() {
    let source = Strict::new();
    let block = acquire(&source);
    release(&source, block, BLOCK);
    release(&source, block, BLOCK);
    assert_eq!(source.verify(), Err(Misuse::UnknownBlock));
}

#[test]
fn a_release_with_another_layout_is_caught_and_remembered() {
    for wrong in [layout(39, 8), layout(40, 16)] {
        let source = Strict::new();
        release(&source, acquire(&source), wrong);
        release(&source, acquire(&source), BLOCK);
        assert!(matches!(source.verify(), Err(Misuse::WrongLayout(block)) if block.request == 0));
    }
}

#[test]
fn a_write_on_either_side_is_caught_before_and_after_the_release() {
    for offset in [-1, BLOCK.size() as isize] {
        let source = Strict::new();
        let block = acquire(&source);
        // SAFETY: the guards are in the same allocation as the block.
        unsafe { block.offset(offset).write(0) };
        assert!(matches!(source.verify(), Err(Misuse::Overrun(_))));
        release(&source, block, BLOCK);
        assert!(matches!(source.verify(), Err(Misuse::Overrun(block)) if block.layout == BLOCK));
    }
}
