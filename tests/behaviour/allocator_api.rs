//! `Allocator` from allocator-api2.

use crate::support::*;
use allocator_api2::alloc::Allocator;
use hashbrown::HashMap;
use memcx::{Config, Context, Root};
use std::{collections::BTreeMap, hash::BuildHasherDefault, hash::DefaultHasher, ptr::NonNull};

/// The same in every run.
type Hasher = BuildHasherDefault<DefaultHasher>;

/// # Safety
/// The chunk is live, and nothing else refers to it while the result is used.
unsafe fn paint<'a>(chunk: NonNull<[u8]>, byte: u8) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe {
        chunk.cast::<u8>().write_bytes(byte, chunk.len());
        chunk.as_ref()
    }
}

#[test]
fn hashbrown_matches_a_btree_and_frees_its_tables() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let mut ours = HashMap::with_hasher_in(Hasher::new(), &*root);
        let (mut model, mut rng) = (BTreeMap::new(), fastrand::Rng::with_seed(23));
        for turn in 0..many(5000) {
            let key = rng.u16(..1000);
            match rng.usize(..100) {
                0 => ours.shrink_to_fit(),
                1..30 => assert_eq!(ours.remove(&key), model.remove(&key)),
                _ => assert_eq!(ours.insert(key, turn), model.insert(key, turn)),
            }
        }
        assert_eq!(BTreeMap::from_iter(ours), model);
        assert!(root.stats().held <= 4 * KIB, "{:?}", root.stats());
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn hashbrown_reports_a_limit_and_carries_on() {
    let (_source, root) = Plan::new(Kind::AllocSet).limit(8 * KIB).start();
    let mut map = HashMap::<u16, usize, _, &Context>::with_hasher_in(Hasher::new(), &root);
    map.insert(1, 10);
    assert!(matches!(map.try_reserve(10_000), Err(hashbrown::TryReserveError::AllocError { .. })));
    map.insert(2, 20);
    assert_eq!((map[&1], map[&2]), (10, 20));
}

#[test]
fn references_to_the_handles_are_allocators() {
    let root = Root::new(Spy::new(), "root").unwrap();
    let child = root.child_with(Config::bump("child")).unwrap();
    let allocators: [(&dyn Allocator, &Context); 3] =
        [(&&root, &root), (&&child, &child), (&&*child, &child)];
    for (allocator, cx) in allocators {
        let (free, layout) = (cx.stats().free, layout(SLOT, 8));
        let chunk = allocator.allocate(layout).unwrap();
        assert!(cx.stats().free < free);
        // SAFETY: the chunk is live, with this layout.
        unsafe { allocator.deallocate(chunk.cast(), layout) };
        assert_eq!(cx.stats().free, free);
    }
}

#[test]
fn a_map_in_a_shared_context_goes_to_another_thread() {
    let cx = Shared::new(spy(), Config::alloc_set("routes"));
    let mut map = HashMap::with_hasher_in(Hasher::new(), &cx);
    map.extend((0..5000).map(|key| (key, key * 2)));
    let held = cx.stats().held;
    std::thread::scope(|scope| _ = scope.spawn(move || assert_eq!(map[&21], 42)));
    assert!(cx.stats().held < held / 2);
}

#[test]
fn reported_lengths_do_not_overlap() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let chunks = [(1, 1), (8, 64), (8, 1)].map(|(size, align)| {
            let chunk = (&root).allocate(layout(size, align)).unwrap();
            assert!(chunk.len() >= size && chunk.addr().get() % align == 0);
            chunk
        });
        let mut ranges = chunks.map(|chunk| (chunk.addr().get(), chunk.addr().get() + chunk.len()));
        ranges.sort_unstable();
        assert!(ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{ranges:?}");
        // SAFETY: the chunks are live and distinct.
        chunks.into_iter().for_each(|chunk| _ = unsafe { paint(chunk, 0xFF) });
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn the_newest_chunk_grows_and_shrinks_in_place() {
    for plan in kinds() {
        let (_source, root) = plan.slot(128, 8).start();
        let (cx, small, large) = (&*root, layout(24, 8), layout(128, 8));
        let chunk = cx.allocate(small).unwrap();
        // SAFETY: each call is given the live chunk, with the layout that it then has.
        let (grown, shrunk) = unsafe {
            let grown = cx.grow(chunk.cast(), small, large).unwrap();
            (grown, cx.shrink(grown.cast(), large, small).unwrap())
        };
        assert_eq!([grown.addr(), shrunk.addr()], [chunk.addr(); 2]);
        assert!(grown.len() >= 128);
    }
}

#[test]
fn zeroed_growth_clears_reused_bytes() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let cx = &*root;
        Chunk::new(cx, 64, 8).free();
        let mut chunk = cx.allocate_zeroed(layout(40, 8)).unwrap();
        // SAFETY: the chunk is live and zeroed.
        assert_eq!(unsafe { chunk.as_ref() }, [0; 40]);
        for (old, new) in [(40, 60), (60, 200)] {
            // SAFETY: the chunk is live with the old layout, and all its bytes get written.
            let bytes = unsafe {
                paint(chunk, 7);
                chunk = cx.grow_zeroed(chunk.cast(), layout(old, 8), layout(new, 8)).unwrap();
                chunk.as_ref()
            };
            assert_eq!(bytes, [vec![7; old], vec![0; new - old]].concat());
        }
    }
}
