//! What the topics share.

mod bound;
mod bustle;
mod chunk;
mod drops;
mod plan;
mod routed;
mod shared;
mod spy;

pub use bound::{AMOUNTS, AnyRoot, Bound, Way, bounds};
pub use bustle::{bustle, bustle_spawned};
pub use chunk::{Chunk, chunks, fill};
pub use drops::{Drops, Item, blow_up, must_unwind};
pub use plan::{Kind, Plan, SLOT, kinds, kinds_of};
pub use routed::Routed;
pub use shared::{GIVES_WAY, Outside, Parcel, Shared, Spawned, Watchful};
pub use shared::{assert_unlocked, fill_shared, forever, holds, in_subtree, spy};
pub use spy::Spy;

use memcx::{Config, Context, Root, testing::Strict};
use std::{alloc::Layout, mem::MaybeUninit, sync::LazyLock};

pub const KIB: usize = 1024;

/// Whether this target counts all memory as bounded, so that every AllocSet merges.
pub const ALWAYS_BOUNDED: bool = usize::BITS < 64;

pub fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// A count of repetitions, cut down for Miri.
pub const fn many(count: usize) -> usize {
    if cfg!(miri) { count.isqrt() } else { count }
}

/// The bytes that the checking tools add to each chunk in this build: zero when they are off.
pub fn padding() -> usize {
    static PADDING: LazyLock<usize> = LazyLock::new(|| {
        let root = Root::with(Strict::new(), Config::bump("ruler")).unwrap();
        let [first, second] = [(); 2].map(|()| root.alloc_layout(layout(8, 8)).unwrap().addr());
        first.get().abs_diff(second.get()) - 8
    });
    let tools = cfg!(any(feature = "checks", feature = "valgrind", memcx_asan));
    assert_eq!(*PADDING > 0, tools, "only the tools may pad a Bump's chunk");
    *PADDING
}

/// The most that a chunk of a multiple of 8 bytes, up to 256, takes in a block of any kind.
pub fn cost(size: usize) -> usize {
    size + padding() + 8
}

/// A value that fails to format itself.
pub struct Unprintable;

impl std::fmt::Display for Unprintable {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Err(std::fmt::Error)
    }
}

/// Memory to lend to a source.
pub fn memory(len: usize) -> Box<[MaybeUninit<u8>]> {
    Box::new_uninit_slice(len)
}

/// The `len` bytes of `memory` from its first address with the alignment.
pub fn aligned(memory: &mut [MaybeUninit<u8>], align: usize, len: usize) -> &mut [MaybeUninit<u8>] {
    let skip = memory.as_ptr().addr().wrapping_neg() % align;
    &mut memory[skip..][..len]
}

/// All of a context's figures that a failed request must leave alone.
pub fn figures(cx: &Context) -> (usize, usize, usize, usize, Option<(usize, usize)>) {
    let stats = cx.stats();
    let limit = stats.limit.map(|limit| (limit.held, limit.peak));
    (stats.blocks, stats.held, stats.free, stats.peak, limit)
}

/// The bytes that are charged to the context's own limit.
pub fn charged(cx: &Context) -> usize {
    cx.stats().limit.expect("the context has a limit").held
}

/// Repeats `round`, which frees all that it allocates, and shows that the context stops growing.
#[track_caller]
pub fn assert_bounded(cx: &Context, warm_up: usize, rounds: usize, round: impl FnMut()) {
    assert_bounded_but_for(0, cx, warm_up, rounds, round);
}

/// The same, for work whose padding may differ by this many bytes from round to round.
#[track_caller]
pub fn assert_bounded_but_for(
    padding: usize,
    cx: &Context,
    warm_up: usize,
    rounds: usize,
    mut round: impl FnMut(),
) {
    (0..warm_up).for_each(|_| round());
    let warm = cx.stats();
    (0..rounds).for_each(|_| round());
    let last = cx.stats();
    // The padding of an aligned chunk depends on where the source puts a block.
    assert!(
        last.peak <= warm.peak + (warm.peak / 64).max(padding),
        "grew from {warm:?} to {last:?}"
    );
    assert_eq!(cx.check(), Ok(()));
}

/// Shows that a source has been used, and is now in one free piece again.
#[track_caller]
pub fn assert_all_free(usage: memcx::source::Usage) {
    assert!(usage.peak > 0 && usage.used == 0 && usage.largest_free == usage.capacity, "{usage:?}");
}
