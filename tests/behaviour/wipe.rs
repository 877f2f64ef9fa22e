//! `WIPE`, judged by the source's memory.

use crate::support::*;
use memcx::source::{Arena, Buffer};
use memcx::{BlockSource, Context, Flags};
use std::mem::MaybeUninit;

const SECRET: u8 = 0xA7;

/// From now on the source counts the blocks that come back with a byte other than zero.
fn watch(source: &Spy) {
    source.record().unwiped = Some(0);
    source.record().can_resize = true;
    // An odd size, so that a block ends inside a word.
    source.record().granule = Some(13);
}

/// Sends blocks back in every way that a live context can, and leaves others behind.
fn handle_secrets(cx: &Context) {
    chunks(cx, 300, SLOT).into_iter().for_each(Chunk::free);
    Chunk::new(cx, 20 * KIB, 64).free();
    let mut key = Chunk::new(cx, 10 * KIB + 1, 8);
    for size in [40 * KIB, 39 * KIB, 5 * KIB] {
        key.resize(size, 8).unwrap();
    }
    chunks(cx, 100, SLOT);
}

#[test]
fn every_block_goes_back_zeroed_and_none_is_moved() {
    for plan in kinds() {
        let source = Spy::new();
        watch(&source);
        let mut root = plan.sized(KIB).flags(Flags::WIPE).root(&source);
        handle_secrets(&root);
        root.reset();
        handle_secrets(&root);
        drop(root);
        assert!(source.counts().releases > 10);
        let record = source.record();
        assert_eq!((record.unwiped, record.moves), (Some(0), 0));
    }
}

#[test]
fn without_the_flag_nothing_is_zeroed() {
    for plan in kinds() {
        let (source, root) = plan.sized(KIB).start();
        watch(&source);
        handle_secrets(&root);
        drop(root);
        let releases = source.traffic().1;
        assert_eq!(source.record().unwiped, Some(releases));
    }
}

#[test]
fn descendants_inherit_the_flag_and_cannot_clear_it() {
    for plan in kinds().map(|plan| plan.sized(KIB)) {
        let (source, root) = plan.flags(Flags::WIPE).start();
        watch(&source);
        let child = plan.child(&root);
        let remote = plan.child_in(&child, source.clone()).unwrap().leak();
        for cx in [&child, remote, plan.child(remote).leak()] {
            cx.set_flags(Flags::empty());
            assert_eq!(cx.flags(), Flags::WIPE);
            handle_secrets(cx);
        }
        drop(plan.child(&root));
        drop(child);
        assert_eq!(source.record().unwiped, Some(0));
    }
}

#[test]
fn the_flag_spreads_to_a_subtree_that_is_already_there_or_moves_in() {
    for plan in kinds().map(|plan| plan.sized(KIB)) {
        let (source, root) = plan.start();
        let vault = plan.child(&root);
        let (resident, newcomer) = (plan.child(&vault), plan.child(&root));
        for child in [&resident, &newcomer] {
            chunks(plan.child(child).leak(), 100, SLOT);
        }
        watch(&source);
        vault.set_flags(Flags::WIPE);
        drop((resident, newcomer.move_to(&vault).unwrap()));
        assert_eq!((source.record().unwiped, root.flags()), (Some(0), Flags::empty()));
        vault.set_flags(Flags::empty());
        assert_eq!(vault.flags(), Flags::WIPE);
    }
}

#[test]
fn a_child_that_moves_out_still_wipes() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let vault = plan.flags(Flags::WIPE).child(&root);
        let child = plan.child(&vault).move_to(&root).unwrap();
        watch(&source);
        handle_secrets(&child);
        drop(child);
        assert_eq!(source.record().unwiped, Some(0));
    }
}

#[test]
fn a_reset_zeroes_all_that_the_keeper_held() {
    for plan in kinds() {
        let mut memory = memory(4 * KIB);
        let mut root = plan.flags(Flags::WIPE).try_root(Buffer::new(&mut memory)).unwrap();
        // Freeing moves the cursor back, and a Slab cuts an odd one from the far end.
        let mut live = vec![Chunk::new(&root, 500, 8)];
        live.extend(fill(&root, SLOT).0);
        let first = live.iter().map(Chunk::addr).min().unwrap();
        live.into_iter().rev().take(5).for_each(Chunk::free);
        root.reset();
        // Deleting it would wipe the keeper again.
        std::mem::forget(root);
        let used = &memory[first - memory.as_ptr().addr()..];
        #[cfg(memcx_asan)]
        {
            unsafe extern "C" {
                safe fn __asan_unpoison_memory_region(start: usize, len: usize);
            }
            __asan_unpoison_memory_region(first, used.len());
        }
        // SAFETY: the reset wrote these bytes, or the test is about to fail.
        let set = used.iter().filter(|byte| unsafe { byte.assume_init() } != 0).count();
        assert!(set <= 1, "{set} bytes are set, and only one may be the context's own tag");
    }
}

/// The bytes of `SECRET` in the memory that an arena has free.
fn secrets_in(arena: &Arena<'_>) -> usize {
    let size = arena.usage().largest_free;
    let Some(block) = (size > 0).then(|| arena.acquire(layout(size, 8)).unwrap()) else { return 0 };
    // SAFETY: the block is live, and the test wrote all of the arena's memory.
    let words = unsafe { block.as_ref() }.chunks(8);
    let found = 8 * words.filter(|word| *word == [SECRET; 8]).count() + secrets_in(arena);
    // SAFETY: the block is the arena's, and has the size that it granted.
    unsafe { arena.release(block.cast(), layout(block.len(), 8)) };
    found
}

#[test]
fn blocks_that_are_cut_short_or_trimmed_go_back_zeroed() {
    for (plan, flags) in kinds().flat_map(|plan| [(plan, Flags::WIPE), (plan, Flags::empty())]) {
        let mut memory = vec![MaybeUninit::new(0); 64 * KIB];
        let arena: Arena = Arena::new(&mut memory);
        let root = plan.flags(flags).root(&arena);
        let secret = |len| {
            let mut bytes = memcx::Vec::with_capacity_in(len, &root).unwrap();
            bytes.resize(len, SECRET).map(|()| bytes).unwrap()
        };
        let mut found = Vec::new();
        let mut key = secret(30_000);
        for len in [20_001, 5000, 10] {
            key.truncate(len);
            key.shrink_to_fit().unwrap();
            found.push(secrets_in(&arena));
        }
        let mut small: Vec<_> = (0..200).map(|_| secret(SLOT)).collect();
        for len in [150, 70, 0] {
            (len..small.len()).for_each(|_| drop(small.pop()));
            found.push(secrets_in(&arena));
            root.trim();
            found.push(secrets_in(&arena));
        }
        // Without the flag, each step shows that the search would find them.
        // The `checks` feature writes its own pattern over all that is freed.
        let is_cleared = flags == Flags::WIPE || cfg!(feature = "checks");
        let is_right = |&bytes: &usize| (bytes == 0) == is_cleared;
        assert!(found.iter().all(is_right), "{flags:?}: {found:?}");
    }
}

#[test]
fn a_reset_zeroes_the_last_slot_of_a_keeper_that_is_not_in_whole_grains() {
    for (size, keeper) in (4..=64).step_by(4).flat_map(|size| [(size, 508), (size, 1020)]) {
        let plan = Plan::new(Kind::Slab).slot(size, 4).keeper(keeper);
        let (_source, mut root) = plan.flags(Flags::WIPE | Flags::NO_GROW).start();
        let slot = layout(size, 4);
        let fill = |cx: &Context| Vec::from_iter(std::iter::from_fn(|| cx.alloc_layout(slot).ok()));
        // SAFETY: each chunk is new, and has this size.
        fill(&root).iter().for_each(|chunk| unsafe { chunk.write_bytes(0xA5, size) });
        root.reset();
        for chunk in fill(&root) {
            // SAFETY: the chunk is live, and the test has written its last byte, or the reset has.
            assert_ne!(unsafe { chunk.add(size - 1).read() }, 0xA5, "{size} in {keeper}");
        }
    }
}
