//! Cases that random operations reach only rarely, or that a change to the decoding could lose.

use memcx::source::{Arena, Heap, Pages};
use memcx::{AllocError, Config, Flags, Root, testing::Strict};
use std::alloc::{Layout, System};
use std::mem::MaybeUninit;

#[test]
fn an_impossible_slab_is_a_refusal_of_its_parent() {
    let root = Root::new(Strict::new(), "root").unwrap();
    let config = Config::slab("slab", Layout::array::<u8>(isize::MAX as usize).unwrap());
    assert_eq!(root.child_with(config).unwrap_err(), AllocError::BadSlabChunk);
    assert_eq!(root.child_in(Strict::new(), config).unwrap_err(), AllocError::BadSlabChunk);
    assert_eq!(root.stats().refusals, 2);
}

/// At this alignment `System` resizes by copying the whole block. Under AddressSanitizer, that
/// must not trip on the chunk's guard.
#[test]
fn a_source_may_copy_a_block_to_resize_it() {
    let root = Root::with(Heap::new(&System), Config::bump("bump").keeper(0).blocks(0, 0)).unwrap();
    let [old, new] = [5000, 9000].map(|size| Layout::from_size_align(size, 64).unwrap());
    let chunk = root.alloc_layout(old).unwrap();
    // SAFETY: the chunk is live with the layout `old`, and then with `new`.
    let last = unsafe {
        chunk.write_bytes(7, old.size());
        root.realloc(chunk, old, new).unwrap().add(old.size() - 1).read()
    };
    assert_eq!(last, 7);
}

/// The limit has room for a small block, but every grant is a page and overshoots it.
#[test]
fn a_limit_does_not_count_a_request_that_a_free_chunk_serves() {
    let mut memory = vec![MaybeUninit::uninit(); 1 << 16];
    let pages: Pages = Pages::new(&mut memory, 4096).unwrap();
    let root = Root::with(&pages, Config::alloc_set("set").limit(6000)).unwrap();
    let medium = Layout::new::<[u8; 900]>();
    let chunk = root.alloc_layout(medium).unwrap();
    while root.alloc(0_u64).is_ok() {}
    // SAFETY: the chunk is live, with this layout.
    unsafe { root.free(chunk, medium) };
    assert_eq!(root.alloc(1_u64).copied(), Ok(1));
    assert_eq!((root.stats().refusals, root.stats().limit.unwrap().refusals), (1, 1));
}

/// The cursor has no place in such a keeper, but must still leave the block that goes back.
#[test]
fn a_bounded_alloc_set_whose_keeper_has_only_the_header_can_be_reset() {
    let source = Strict::new();
    let mut root = Root::with(&source, Config::alloc_set("set").keeper(0).limit(1 << 20)).unwrap();
    for _ in 0..2 {
        root.alloc(7_u64).unwrap();
        assert_eq!(root.stats().blocks, 2);
        root.reset();
        assert_eq!(root.check(), Ok(()));
    }
}

/// What is left of a block that gives its end back is a step longer than its chunks.
#[test]
fn a_step_of_an_odd_size_cuts_a_block_at_an_aligned_place() {
    let mut memory = vec![MaybeUninit::uninit(); 1 << 14];
    let arena: Arena = Arena::new(&mut memory);
    let config = Config::alloc_set("set").keeper(0).blocks(301, 8192).flags(Flags::WIPE);
    let root = Root::with(&arena, config).unwrap();
    let buffer = memcx::Vec::<u8>::with_capacity_in(2000, &root).unwrap();
    let held = root.stats().held;
    drop(buffer);
    assert!(root.stats().held < held);
    assert_eq!(root.check(), Ok(()));
}

/// A chunk that changes its alignment has to move, even if it shrinks.
#[test]
fn a_limit_counts_a_shrink_that_it_refuses() {
    let root = Root::with(Strict::new(), Config::bump("bump").keeper(1024).limit(1024)).unwrap();
    let [old, new] = [8, 1 << 16].map(|align| Layout::from_size_align(400, align).unwrap());
    let chunk = root.alloc_layout(old).unwrap();
    // SAFETY: the chunk is live, with the layout `old`.
    assert_eq!(unsafe { root.realloc(chunk, old, new) }, Err(AllocError::LimitExceeded));
    assert_eq!((root.stats().refusals, root.stats().limit.unwrap().refusals), (1, 1));
}

/// A chunk that had a block of its own is at that block's first byte, where the keeper ends.
#[test]
fn check_accepts_a_free_chunk_at_the_end_of_another_block() {
    let mut memory = vec![MaybeUninit::uninit(); 1 << 15];
    let arena: Arena = Arena::new(&mut memory);
    let root = Root::with(&arena, Config::alloc_set("set").keeper(8192)).unwrap();
    let [old, new] = [20_000, 40].map(|size| Layout::from_size_align(size, 8).unwrap());
    let chunk = root.alloc_layout(old).unwrap();
    let first = root.alloc_layout(Layout::new::<[u8; 500]>()).unwrap();
    root.set_flags(Flags::NO_GROW);
    while root.alloc(0_u8).is_ok() {}
    // SAFETY: each chunk is live, with the layout that it is given up with.
    unsafe {
        let chunk = root.realloc(chunk, old, new).unwrap();
        root.set_flags(Flags::empty());
        root.free(first, Layout::new::<[u8; 500]>());
        root.free(chunk, new);
    }
    assert_eq!(root.check(), Ok(()));
}
