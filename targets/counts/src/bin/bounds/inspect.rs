//! The longest `usage` and `stats`.

use crate::{COUNTS, with_root};
use counts::provoke::{LARGE, Run};
use counts::{ALIGN, counter::count, layout, store::memory};
use memcx::{BlockSource, Config, Context, Kind, lock::NoLock, source::Arena};

const HOLES_MAX: usize = COUNTS[COUNTS.len() - 1];

/// The longest `usage` of a full arena, while it gains this many holes of one size.
pub fn usage(holes: usize) -> usize {
    let (arena, block) = (Arena::<NoLock>::new(memory(LARGE)), layout(256, ALIGN));
    let mut blocks = [None; 2 * HOLES_MAX];
    blocks.fill_with(|| arena.acquire(block).ok());
    while arena.acquire(block).is_ok() {}
    let mut longest = 0;
    for granted in blocks[..2 * holes].iter().step_by(2) {
        // SAFETY: the arena granted the block for this layout, and it comes up once.
        unsafe { arena.release(granted.expect("room for the blocks").cast(), block) };
        longest = longest.max(count(|arena, (), ()| Arena::usage(arena), &arena, (), ()).1);
    }
    longest
}

/// The longest `stats` of a context, while it gains this many blocks and then loses every other chunk.
pub fn stats<K: Kind>(config: Config<K>, blocks: usize) -> usize {
    with_root(LARGE, config.blocks(512, 512), |cx| {
        let count_stats = || count(|cx, (), ()| Context::stats(cx), cx, (), ()).1;
        let mut longest = 0;
        Run::count(&mut [cx], LARGE, |run| {
            let mut chunks = 0;
            while cx.stats().blocks < blocks {
                assert!(run.allocate(chunks, 0, 64, ALIGN), "no room for the blocks");
                chunks += 1;
                longest = longest.max(count_stats());
            }
            for slot in (0..chunks).step_by(2) {
                run.free(slot);
                longest = longest.max(count_stats());
            }
        });
        longest
    })
}
