//! What every source promises.

use super::{Block, drain};
use crate::support::*;
use memcx::lock::{CriticalSection, NoLock, Spin};
use memcx::source::{
    Arena, Buffer, Fallback, FirstFit, Heap, Malloc, Pages, Quota, Recycle, StaticArena,
};
use memcx::testing::{Strict, conform};
use memcx::{BlockSource, Root};
use std::{alloc::System, mem::MaybeUninit, rc::Rc, sync::Arc};

#[test]
fn the_sources_of_lent_memory_conform() {
    for len in [4 * KIB, many(1 << 20).max(8 * KIB)] {
        let mut memory = memory(len);
        assert_eq!(conform(Arena::<Spin>::new(&mut memory[1..])), Ok(()));
        assert_eq!(conform(Buffer::new(&mut memory[1..])), Ok(()));
        let first_fit = FirstFit::<Spin>::new(&mut forever(crate::support::memory(len))[1..]);
        assert_eq!((conform(&first_fit), first_fit.used()), (Ok(()), 0));
        for page in [1, 64, KIB] {
            assert_eq!(conform(Pages::<NoLock>::new(&mut memory[1..], page).unwrap()), Ok(()));
        }
        let pages = Pages::<NoLock>::new(&mut memory, 64).unwrap();
        assert_eq!(conform(Recycle::new(Quota::new(&pages, len / 2), len / 4)), Ok(()));
        assert_all_free(pages.usage());
    }
}

#[test]
fn the_other_sources_conform() {
    static ARENA: StaticArena<{ 64 * KIB }, CriticalSection> = StaticArena::new();
    let (spy, mut memory) = (Spy::new(), memory(16 * KIB));
    let sources: [&dyn BlockSource; 9] = [
        &&ARENA,
        &Heap::new(&System),
        &Strict::new(),
        &Recycle::new(&spy, 32 * KIB),
        &Quota::new(&spy, 64 * KIB),
        &Fallback::new(Arena::<NoLock>::new(&mut memory), &spy),
        &Box::new(&spy),
        &Rc::new(&spy),
        &Arc::new(&spy),
    ];
    for (index, source) in sources.into_iter().enumerate() {
        assert_eq!(conform(source), Ok(()), "source {index}");
    }
    // By value, so that `conform` moves it.
    assert_eq!(conform(Recycle::new(spy.clone(), 32 * KIB)), Ok(()));
}

#[test]
fn contexts_and_handles_conform() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        assert_eq!(conform(&*root), Ok(()));
        assert_eq!(conform(plan.child(&root)), Ok(()));
        assert_eq!(conform(root), Ok(()));
    }
}

#[test]
#[cfg_attr(miri, ignore = "calls libc")]
fn malloc_conforms_and_aligns_beyond_what_it_gives_by_chance() {
    assert_eq!(conform(Malloc), Ok(()));
    for (size, align) in [(24, 32), (8, 4096), (64, 65536)] {
        let _blocks = [(); 8].map(|()| Block::new(&Malloc, size, align).unwrap());
        for plan in kinds() {
            let root = plan.root(&Malloc);
            let mut chunks = [(); 8].map(|()| Chunk::new(&root, size, align));
            for size in [2 << 20, 3 << 20] {
                chunks[0].resize(size, align).unwrap();
            }
        }
    }
}

#[test]
fn a_tiny_or_oddly_placed_region_stays_between_its_canaries() {
    const CANARY: u8 = 0x5A;
    fn exhaust(source: &dyn BlockSource, len: usize) {
        for size in [1, 16] {
            assert!(
                drain(source, size).iter().map(|block| block.layout.size()).sum::<usize>() <= len
            );
        }
        drop(Block::new(source, 0, 1));
        assert!(Root::new(source, "tiny").is_err());
    }
    type Use = fn(&mut [MaybeUninit<u8>], usize);
    let uses: [Use; 4] = [
        |memory, len| exhaust(&Arena::<NoLock>::new(memory), len),
        |memory, len| exhaust(&Buffer::new(memory), len),
        |memory, len| exhaust(&Pages::<NoLock>::new(memory, 1).unwrap(), len),
        |memory, len| exhaust(&Pages::<NoLock>::new(memory, 4 * KIB).unwrap(), len),
    ];
    let regions = (0..=64).flat_map(|len| (0..=16).map(move |offset| (32 + offset, len)));
    for (start, len) in regions.step_by(if cfg!(miri) { 37 } else { 1 }) {
        for use_region in uses {
            let mut memory = [MaybeUninit::new(CANARY); 256];
            let memory = aligned(&mut memory, 64, 160);
            use_region(&mut memory[start..][..len], len);
            let mut outside = memory[..start].iter().chain(&memory[start + len..]);
            // SAFETY: these bytes were written, and never lent.
            let whole = outside.all(|byte| unsafe { byte.assume_init() } == CANARY);
            assert!(whole, "{len} at {start}");
        }
    }
}

#[test]
fn a_root_owns_its_share_of_a_boxed_or_counted_source() {
    let hints = memcx::Hints::new().with_block_size(1504);
    let strict = Strict::new().with_hints(hints);
    let (local, shared) = (Rc::new(strict.clone()), Arc::new(strict.clone()));
    let boxed: Box<dyn BlockSource> = Box::new(strict.clone());
    let roots = (
        Root::new(local.clone(), "rc").unwrap(),
        Root::new(shared.clone(), "arc").unwrap(),
        Root::new(boxed, "box").unwrap(),
    );
    let counts = || (Rc::strong_count(&local), Arc::strong_count(&shared), strict.counts().held);
    assert_eq!(counts(), (2, 2, 3 * 1504));
    drop(roots);
    assert_eq!(counts(), (1, 1, 0));
}

#[test]
fn a_source_says_whether_its_memory_can_run_out() {
    static ARENA: StaticArena<KIB> = StaticArena::new();
    let bounded = |source: &dyn BlockSource| source.hints().bounded;
    let mut memory = memory(4 * KIB);
    assert!(bounded(&&ARENA) && bounded(&Arena::<NoLock>::new(&mut memory)));
    assert!(bounded(&Pages::<NoLock>::new(&mut memory, KIB).unwrap()));
    assert!(bounded(&Buffer::new(&mut memory)) && bounded(&Quota::new(Malloc, KIB)));
    assert!(!bounded(&Malloc) && !bounded(&Heap::new(&System)));
    assert!(bounded(&Recycle::new(&ARENA, KIB)) && !bounded(&Recycle::new(Malloc, KIB)));
    assert!(!bounded(&Fallback::new(&ARENA, Malloc)));
    assert!(bounded(&Fallback::new(Buffer::new(&mut memory), &ARENA)));
}
