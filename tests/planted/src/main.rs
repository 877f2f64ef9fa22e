//! Commits one memory error in a context, for AddressSanitizer or valgrind to report.
//!
//! Usage: `planted alloc_set|bump|generation|slab none|after_free|after_reset|overrun`
//!
//! The memory is a static arena's, so the tools see nothing but what the context tells them.

use memcx::{AllocError, Config, Kind, Root, source::StaticArena};
use std::alloc::Layout;
use std::ptr::NonNull;

static ARENA: StaticArena<65536> = StaticArena::new();

const CHUNK: Layout = Layout::new::<[u64; 4]>();

/// The gates look for this name in the tool's report.
#[inline(never)]
fn planted_access(chunk: NonNull<u8>, offset: usize) {
    // SAFETY: it holds for the control. Otherwise this is the bug, and stays inside the arena.
    unsafe { chunk.add(offset).write_volatile(1) }
}

fn commit<K: Kind>(config: Config<K>, bug: &str) -> Result<(), AllocError> {
    let mut root = Root::with(&ARENA, config.keeper(4096))?;
    let (chunk, neighbour) = (root.alloc_layout(CHUNK)?, root.alloc_layout(CHUNK)?);
    let last = CHUNK.size() - 1;
    planted_access(chunk, if bug == "overrun" { last + 1 } else { last });
    // SAFETY: the chunk is live, with this layout.
    unsafe { root.free(chunk, CHUNK) };
    planted_access(if bug == "after_free" { chunk } else { neighbour }, last);
    root.reset();
    planted_access(if bug == "after_reset" { neighbour } else { root.alloc_layout(CHUNK)? }, last);
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [kind, bug] = &args[..] else { return Err("usage: planted KIND BUG".into()) };
    if !["none", "after_free", "after_reset", "overrun"].contains(&bug.as_str()) {
        return Err(format!("no such bug: {bug}").into());
    }
    match kind.as_str() {
        "alloc_set" => commit(Config::alloc_set("planted"), bug)?,
        "bump" => commit(Config::bump("planted"), bug)?,
        "generation" => commit(Config::generation("planted"), bug)?,
        "slab" => commit(Config::slab("planted", CHUNK), bug)?,
        _ => return Err(format!("no such kind: {kind}").into()),
    }
    Ok(())
}
