//! Commits one memory error in a context, for AddressSanitizer or valgrind to report.
//!
//! Usage: `planted KIND none|after_free|after_reset|overrun SIZE`
//!
//! `KIND` is `bump`, `generation` or `slab`, or an AllocSet: `young` or `grown` in bounded memory,
//! where it merges, or `ample`.
//!
//! The memory is a static arena's, so the tools see nothing but what the context tells them.

use memcx::{AllocError, BlockSource, Config, Kind, Root, source::StaticArena};
use std::alloc::Layout;
use std::ptr::NonNull;

static ARENA: StaticArena<65536> = StaticArena::new();

/// The arena, without its hint that memory is bounded.
struct Ample;

// SAFETY: the blocks are the arena's.
unsafe impl BlockSource for Ample {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        (&ARENA).acquire(layout)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the arena granted the block, with this layout.
        unsafe { (&ARENA).release(block, layout) }
    }
}

/// The gates look for this name in the tool's report.
#[inline(never)]
fn planted_access(chunk: NonNull<u8>, offset: usize) {
    // SAFETY: it holds for the control. Otherwise this is the bug, and stays inside the arena.
    unsafe { chunk.add(offset).write_volatile(1) }
}

fn commit<K: Kind>(
    mut root: Root<impl BlockSource, K>,
    bug: &str,
    layout: Layout,
) -> Result<(), AllocError> {
    let alloc = || root.alloc_layout(layout);
    let (first, chunk, neighbour, last) = (alloc()?, alloc()?, alloc()?, layout.size() - 1);
    planted_access(chunk, if bug == "overrun" { last + 1 } else { last });
    // SAFETY: each is live, with this layout. A grown AllocSet merges one and caches the other.
    [first, chunk].into_iter().for_each(|freed| unsafe { root.free(freed, layout) });
    planted_access(if bug == "after_free" { chunk } else { neighbour }, last);
    root.reset();
    let later = if bug == "after_reset" { neighbour } else { root.alloc_layout(layout)? };
    planted_access(later, last);
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [kind, bug, size] = &args[..] else { return Err("usage: planted KIND BUG SIZE".into()) };
    if !["none", "after_free", "after_reset", "overrun"].contains(&bug.as_str()) {
        return Err(format!("no such bug: {bug}").into());
    }
    let (layout, set) = (Layout::from_size_align(size.parse()?, 8)?, Config::alloc_set("planted"));
    let (bump, generation) = (Config::bump("planted"), Config::generation("planted"));
    let slab = Config::slab("planted", layout);
    match kind.as_str() {
        "young" => commit(Root::with(&ARENA, set.keeper(2048))?, bug, layout)?,
        "grown" => commit(Root::with(&ARENA, set.keeper(16384))?, bug, layout)?,
        "ample" => commit(Root::with(Ample, set.keeper(4096))?, bug, layout)?,
        "bump" => commit(Root::with(&ARENA, bump.keeper(4096))?, bug, layout)?,
        "generation" => commit(Root::with(&ARENA, generation.keeper(4096))?, bug, layout)?,
        "slab" => commit(Root::with(&ARENA, slab.keeper(4096))?, bug, layout)?,
        _ => return Err(format!("no such kind: {kind}").into()),
    }
    Ok(())
}
