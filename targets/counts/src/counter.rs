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
    (result, since(before))
}

/// The instructions since a reading of `minstret`.
#[inline(always)]
pub fn since(reading: usize) -> usize {
    minstret::read().wrapping_sub(reading)
}

/// The counts of many calls.
#[derive(Default)]
pub struct Samples {
    calls: u64,
    sum: u64,
    longest: usize,
}

impl Samples {
    pub fn add(&mut self, count: usize) {
        self.calls += 1;
        self.sum += count as u64;
        self.longest = self.longest.max(count);
    }

    pub fn longest(&self) -> usize {
        self.longest
    }

    pub fn mean(&self) -> f32 {
        assert!(self.calls > 0, "no call was counted");
        self.sum as f32 / self.calls as f32
    }
}
