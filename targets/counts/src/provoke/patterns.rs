//! Loads that are built to make one call slow.

use super::Run;
use crate::ALIGN;

/// The most contexts that a pattern deals its chunks among.
pub const OWNERS: usize = 8;

pub type Pattern = fn(&mut Run);

pub const PATTERNS: [(&str, Pattern); 11] = [
    ("churn", |run| churn(run, 1, 512, 1)),
    ("churn in eight", |run| churn(run, OWNERS, 512, 1)),
    ("churn of buffers", |run| churn(run, OWNERS, 4096, 1)),
    ("churn, aligned", |run| churn(run, 1, 512, 5)),
    ("holes of 24", |run| holes(run, 1, 24)),
    ("holes of 200", |run| holes(run, 1, 200)),
    ("holes of 600 in eight", |run| holes(run, OWNERS, 600)),
    ("holes of 1500 in eight", |run| holes(run, OWNERS, 1500)),
    ("holes of 4500", |run| holes(run, 1, 4500)),
    ("burst", |run| burst(run, 1)),
    ("burst in eight", |run| burst(run, OWNERS)),
];

impl Run<'_> {
    /// Allocates from slot 0 on until a request is refused, and returns the number of chunks.
    pub fn fill(&mut self, owners: usize, size: impl Fn(&mut Self) -> usize) -> usize {
        let mut slot = 0;
        loop {
            let size = size(self);
            if !self.allocate(slot, slot / 4 % owners, size, ALIGN) {
                return slot;
            }
            slot += 1;
        }
    }
}

/// Fills and empties slots at random, which keeps the memory nearly full. A resize takes the place of
/// one free in four. One size in eight is up to `most`, and the rest up to an eighth of that. There
/// are `aligns` alignments, each twice the last.
fn churn(run: &mut Run, owners: usize, most: usize, aligns: usize) {
    let slots = run.bytes() / (most / 10);
    for _ in 0..30 * slots {
        let (slot, is_small) = (run.below(slots), run.below(8) != 0);
        let size = 8 + run.below(if is_small { most / 8 } else { most });
        if !run.is_live(slot) {
            let align = ALIGN << run.below(aligns);
            run.allocate(slot, slot % owners, size, align);
        } else if run.below(4) == 0 {
            run.resize(slot, size);
        } else {
            run.free(slot);
        }
    }
}

/// Fills the memory and frees every other chunk. Then come requests that almost fit a hole, and
/// growths that fit nowhere.
fn holes(run: &mut Run, owners: usize, size: usize) {
    let count = run.fill(owners, |_| size);
    (0..count).step_by(2).for_each(|slot| run.free(slot));
    for (turn, more) in [4, 8, 16, 64, size, 4 * size].into_iter().enumerate() {
        run.allocate(count + turn, turn % owners, size + more, ALIGN);
        run.allocate(count + 8 + turn, turn % owners, size, 256);
        for slot in [1, (count / 2) | 1, (count.max(3) - 2) | 1] {
            run.resize(slot, size + 4 * more);
        }
    }
}

/// Small chunks fill the memory and go in a random order. Then each owner asks for a large one.
fn burst(run: &mut Run, owners: usize) {
    let count = run.fill(owners, |run| 8 + 8 * run.below(16));
    for _ in 0..8 * count {
        let slot = run.below(count);
        run.free(slot);
    }
    run.free_all();
    for owner in 0..owners {
        run.allocate(owner, owner, run.bytes() / 2, ALIGN);
    }
}
