//! The figures that must not get worse.

use core::fmt::Display;
use semihosting::println;

/// Prints figures beside their bars, and remembers whether any missed.
#[derive(Default)]
pub struct Bars {
    pub missed: bool,
}

impl Bars {
    /// `ours` is at most `percent` of `theirs`.
    pub fn ratio(&mut self, what: impl Display, ours: usize, theirs: usize, percent: usize) {
        let verdict = self.judge(100 * ours <= percent * theirs);
        let (ratio, bar) = (ours as f32 / theirs as f32, percent as f32 / 100.0);
        println!("{verdict:4} {what}: {ours} / {theirs} = {ratio:.3}, bar {bar:.2}");
    }

    pub fn at_most(&mut self, what: impl Display, ours: usize, bar: usize) {
        println!("{:4} {what}: {ours}, bar {bar}", self.judge(ours <= bar));
    }

    fn judge(&mut self, met: bool) -> &'static str {
        self.missed |= !met;
        if met { "ok" } else { "MISS" }
    }
}
