//! Counting instructions. Under QEMU's `-icount shift=0`, `minstret` is exact.

use core::hint::black_box;
use riscv::register::minstret;

/// Calls `work` and counts its instructions, with those of the call.
///
/// The compiler can see neither the function nor its arguments, so no layout is a constant and
/// nothing moves out from between the readings.
#[inline(never)]
pub fn count<A, B, C, R>(work: fn(A, B, C) -> R, a: A, b: B, c: C) -> (R, usize) {
    let (work, a, b, c) = black_box((work, a, b, c));
    let before = minstret::read();
    let result = work(a, b, c);
    let after = minstret::read();
    (result, after.wrapping_sub(before))
}

/// The counts of many calls.
pub struct Samples {
    /// How many calls took each count. The last place also has all greater counts.
    calls: [u16; 1 << 14],
    sum: usize,
    worst: usize,
}

/// The summary of some `Samples`.
#[derive(Clone, Copy)]
pub struct Cost {
    pub median: usize,
    pub mean: usize,
    pub worst: usize,
}

impl Default for Samples {
    fn default() -> Self {
        Self { calls: [0; _], sum: 0, worst: 0 }
    }
}

impl Samples {
    pub fn add(&mut self, count: usize) {
        self.calls[count.min(self.calls.len() - 1)] += 1;
        self.sum += count;
        self.worst = self.worst.max(count);
    }

    pub fn cost(&self) -> Cost {
        let total: usize = self.calls.iter().map(|&calls| usize::from(calls)).sum();
        let mut seen = 0;
        let median = self.calls.iter().position(|&calls| {
            seen += usize::from(calls);
            2 * seen > total
        });
        let median = median.expect("some calls were counted");
        assert!(median < self.calls.len() - 1, "the median is off the scale");
        Cost { median, mean: (self.sum + total / 2) / total, worst: self.worst }
    }
}
