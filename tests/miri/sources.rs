//! Each source, under a tree that acquires, resizes and releases its blocks.

use crate::HEAP;
use crate::support::{Chunk, SLOT, assert_all_free, chunks, layout, memory};
use memcx::lock::{CriticalSection, NoLock};
use memcx::source::{Arena, Buffer, Fallback, Malloc, Pages, Quota, Recycle, StaticArena};
use memcx::testing::{Strict, sweep_chunks};
use memcx::{BlockSource, Config, Root};
use std::alloc::{GlobalAlloc, Layout};
use std::{rc::Rc, sync::Arc};

/// Needs about 10 KiB.
fn exercise(source: impl BlockSource) {
    let mut root =
        Root::with(source, Config::alloc_set("top").keeper(768).blocks(512, 512)).unwrap();
    for _ in 0..2 {
        let child = root.child_with(Config::generation("below").keeper(512).blocks(512, 512));
        let child = child.unwrap();
        chunks(&child, 4, SLOT).into_iter().for_each(Chunk::free);
        let mut large = Chunk::new(&root, 1000, 8);
        large.resize(2000, 8).unwrap();
        large.resize(900, 8).unwrap();
        Chunk::new(&root, 600, 256).free();
        drop((large, child));
        root.reset();
    }
    assert_eq!(root.check(), Ok(()));
}

/// Has an AllocSet that merges take blocks, resize them, give them back and trim. Needs
/// about 24 KiB.
fn reshape(source: impl BlockSource) {
    let root = Root::with(source, Config::alloc_set("top").keeper(512).blocks(512, 8192)).unwrap();
    let raw = |size| (root.alloc_layout(layout(size, 8)).unwrap(), layout(size, 8));
    // SAFETY: it is given each chunk from `raw` once, with its layout.
    let free = |(chunk, layout)| unsafe { root.free(chunk, layout) };
    let bulk = [2000, 2000, 4500, 1000, 1000].map(raw);
    let [first, second, mut last] = [(); 3].map(|()| Chunk::new(&root, 20, 8));
    first.free();
    second.free();
    let (large, old) = raw(9000);
    // SAFETY: the chunk is live with the layout `old`, and then with the new one.
    free((unsafe { root.realloc(large, old, layout(3000, 8)) }.unwrap(), layout(3000, 8)));
    last.resize(200, 8).unwrap();
    last.resize(9, 8).unwrap();
    assert_eq!(root.check(), Ok(()));
    bulk.into_iter().for_each(free);
    root.trim();
    last.free();
    root.trim();
    assert_eq!((root.stats().blocks, root.check()), (1, Ok(())));
}

#[test]
fn blocks_are_reshaped_on_an_arena_and_on_pages() {
    let mut memory = memory(32_000);
    reshape(Arena::<NoLock>::new(&mut memory));
    reshape(Pages::<NoLock>::new(&mut memory, 512).unwrap());
}

#[test]
fn malloc() {
    exercise(Malloc);
}

#[test]
fn heap_behind_each_pointer() {
    exercise(Box::new(Rc::new(Arc::new(&HEAP))));
}

#[test]
fn arena() {
    let mut memory = memory(16_000);
    let arena = Arena::<NoLock>::new(&mut memory[1..]);
    exercise(&arena);
    assert_all_free(arena.usage());
}

#[test]
fn static_arena() {
    static ARENA: StaticArena<16_001, CriticalSection> = StaticArena::new();
    exercise(&ARENA);
    let (small, large) = (Layout::new::<u32>(), Layout::new::<[u32; 50]>());
    // SAFETY: each call is given the live block with its own layout, and no size is zero.
    unsafe {
        let block = ARENA.alloc(small).cast::<u32>();
        block.write(7);
        let block = ARENA.realloc(block.cast(), small, large.size());
        assert_eq!(block.cast::<u32>().read(), 7);
        ARENA.dealloc(block, large);
    }
    assert_all_free(ARENA.usage());
}

#[test]
fn pages() {
    let mut memory = memory(16_000);
    let pages: Pages = Pages::new(&mut memory[3..], 256).unwrap();
    exercise(&pages);
    assert_all_free(pages.usage());
}

#[test]
fn buffer_then_a_fallback() {
    exercise(Fallback::new(Buffer::new(&mut memory(1000)[1..]), HEAP));
}

#[test]
fn recycle() {
    let recycle = Recycle::new(HEAP, 4096);
    exercise(&recycle);
    assert!(recycle.kept() > 0);
    recycle.clear();
    assert_eq!(recycle.kept(), 0);
    // By value, the cache lives in the keeper that it is given back.
    exercise(recycle);
}

#[test]
fn quota() {
    let quota = Quota::new(HEAP, 16_000);
    exercise(&quota);
    assert!(quota.used() == 0 && quota.peak() > 0);
}

#[test]
fn a_context() {
    exercise(Root::with(HEAP, Config::generation("host")).unwrap());
}

#[test]
fn strict() {
    let source = Strict::new();
    exercise(&source);
    assert_eq!(source.verify(), Ok(()));
}

#[test]
fn a_sweep_fails_each_block() {
    let steps = sweep_chunks(|cx| {
        let child = cx.child("below")?;
        memcx::Box::new_in(1_u8, &child).map(drop)
    });
    assert!(steps.unwrap() >= 2);
}
