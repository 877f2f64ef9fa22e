//! The longest holds of a shared tree's lock, while its contexts compete for too little memory.

use crate::timed::{ArenaLock, TreeLock};
use core::{alloc::Layout, array, ptr::NonNull};
use counts::leak;
use counts::work::{SEED, layout};
use fastrand::Rng;
use memcx::{Config, SharedContext, source::StaticArena};

const OPERATIONS: usize = 60_000;
/// The operations between two reports, and between two trims.
const PERIOD: usize = 250;

#[derive(Default)]
pub struct Holds {
    pub allocate: usize,
    pub free: usize,
    pub realloc: usize,
    pub trim: usize,
    pub report: usize,
    /// The tree when a report took longest.
    pub contexts: usize,
    pub blocks: usize,
    /// The arena's own lock, in any of those calls.
    pub arena: usize,
    pub requests: usize,
    pub refused: usize,
}

fn timed<T>(longest: &mut usize, work: impl FnOnce() -> T) -> T {
    let (result, hold) = TreeLock::longest(work);
    *longest = hold.max(*longest);
    result
}

/// Picks slots at random. It allocates for an empty one, and frees a full one, or one time in four
/// resizes it. The slots are dealt among the children of one root, which each have this `limit`.
pub fn run<const ARENA: usize, const CHILDREN: usize, const SLOTS: usize>(limit: usize) -> Holds {
    let arena = leak(StaticArena::<ARENA, ArenaLock>::new());
    let system = leak(SharedContext::<TreeLock>::new(arena, Config::alloc_set("system")));
    let children: [_; CHILDREN] =
        array::from_fn(|_| system.child(Config::alloc_set("child").limit(limit)));
    let mut slots = [None::<(NonNull<u8>, Layout)>; SLOTS];
    let (mut random, mut holds) = (Rng::with_seed(SEED), Holds::default());
    let mut step = |at: usize| {
        let index = random.usize(..SLOTS);
        let (slot, context) = (&mut slots[index], &children[index % CHILDREN]);
        let sizes = if random.u8(..8) == 0 { 65..=512 } else { 8..=64 };
        let new = layout(random.usize(sizes));
        let request = match *slot {
            None => Some(timed(&mut holds.allocate, || context.alloc_layout(new))),
            Some((chunk, old)) if random.u8(..4) == 0 => {
                // SAFETY: the slot has a live chunk of this context, with its layout.
                Some(timed(&mut holds.realloc, || unsafe { context.realloc(chunk, old, new) }))
            }
            Some((chunk, old)) => {
                // SAFETY: as above, and the slot forgets it.
                timed(&mut holds.free, || unsafe { context.free(chunk, old) });
                *slot = None;
                None
            }
        };
        holds.requests += usize::from(request.is_some());
        match request {
            Some(Ok(chunk)) => *slot = Some((chunk, new)),
            Some(Err(_)) => holds.refused += 1,
            None => {}
        }
        if at.is_multiple_of(PERIOD) {
            let (total, hold) = TreeLock::longest(|| system.report::<8>().total());
            if hold > holds.report {
                (holds.report, holds.contexts, holds.blocks) = (hold, total.contexts, total.blocks);
            }
            timed(&mut holds.trim, || context.trim());
        }
    };
    holds.arena = ArenaLock::longest(|| (0..OPERATIONS).for_each(&mut step)).1;
    assert_eq!(system.check(), Ok(()));
    assert!(holds.refused > 0, "memory was never full");
    holds
}
