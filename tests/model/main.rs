//! Seeded random operations on trees of mixed kinds, compared with a shadow model at each step.
//!
//! | variable | effect |
//! |---|---|
//! | `MEMCX_MODEL_SEED=n` | runs only that seed, and prints each step |
//! | `MEMCX_MODEL_SECONDS=n` | runs seeds from a random start for that long |

mod engine;
mod family;
mod findings;

use engine::Tally;
use std::io::{Write, stderr};
use std::time::{Duration, Instant};

const IS_INSTRUMENTED: bool = cfg!(any(memcx_asan, feature = "valgrind"));
const SEEDS: u64 = if cfg!(miri) {
    3
} else if IS_INSTRUMENTED {
    150
} else if cfg!(debug_assertions) {
    300
} else {
    3000
};
const CHOICES: usize = if cfg!(miri) { 600 } else { 1500 };

/// Holds the seed in progress, since a crash or a hang prints none.
const LAST_SEED: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/model-seed");

fn run(seed: u64, trace: bool) -> Tally {
    if !cfg!(miri) {
        // Overwritten in place: truncating a file can take longer than the run.
        let file =
            std::fs::File::options().write(true).create(true).truncate(false).open(LAST_SEED);
        file.unwrap().write_all(format!("{seed:<20}\n").as_bytes()).unwrap();
    }
    let mut choices = [0; CHOICES];
    fastrand::Rng::with_seed(seed).fill(&mut choices);
    std::panic::catch_unwind(|| engine::run(&choices, trace))
        .unwrap_or_else(|_| panic!("failed; repeat with MEMCX_MODEL_SEED={seed}"))
}

fn variable(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a number, not {value:?}")))
}

/// Bypasses the test harness's capture, which a crash would lose.
fn announce(text: String) {
    stderr().write_all(format!("model: {text}\n").as_bytes()).unwrap();
}

#[test]
fn random_operations_agree_with_the_shadow() {
    let mut tally = Tally::default();
    if let Some(seed) = variable("MEMCX_MODEL_SEED") {
        tally.add(run(seed, true));
    } else if let Some(seconds) = variable("MEMCX_MODEL_SECONDS") {
        let (first, end) =
            (fastrand::u64(..1 << 48), Instant::now() + Duration::from_secs(seconds));
        announce(format!("seeds from {first}; the latest is in {LAST_SEED}"));
        (first..).take_while(|_| Instant::now() < end).for_each(|seed| tally.add(run(seed, false)));
    } else {
        announce(format!("seeds 0 to {}; the latest is in {LAST_SEED}", SEEDS - 1));
        (0..SEEDS).for_each(|seed| tally.add(run(seed, false)));
        let is_enough =
            if cfg!(miri) { tally.allocations() >= 150 } else { tally.covers_everything() };
        assert!(is_enough, "too little happened: {tally:?}");
    }
    announce(format!("{tally:?}"));
}
