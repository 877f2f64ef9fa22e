//! The longest call under `NO_GROW`.

use crate::with_root;
use counts::provoke::{PATTERNS, Pattern, Run, SMALL};
use memcx::{Config, Flags, Kind};

/// The longest allocation, free or resize in any pattern.
pub fn longest_call<K: Kind>(config: Config<K>) -> usize {
    let longest = |(_, pattern)| in_keeper(config, pattern).max(in_blocks(config, pattern));
    PATTERNS.into_iter().map(longest).fold(0, usize::max)
}

/// The context has one large keeper, and the flag from the start.
fn in_keeper<K: Kind>(config: Config<K>, pattern: Pattern) -> usize {
    let config = config.keeper(SMALL).flags(Flags::NO_GROW);
    with_root(2 * SMALL, config, |cx| Run::count(&mut [cx], SMALL, pattern).longest())
}

/// The context has default sizes, and gets the flag once its blocks fill the arena.
fn in_blocks<K: Kind>(config: Config<K>, pattern: Pattern) -> usize {
    with_root(SMALL, config, |cx| {
        let calls = Run::count(&mut [cx], SMALL, |run| {
            run.fill(1, |run| 8 + run.below(56));
            cx.set_flags(Flags::NO_GROW);
            run.forget_calls();
            run.free_all();
            pattern(run);
        });
        calls.longest()
    })
}
