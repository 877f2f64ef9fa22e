//! Marks the measured part of a program, for the clock and for callgrind.

use std::{hint::black_box, time::Instant};

// Callgrind finds these two by name. Their bodies differ so that they are not merged.
#[unsafe(no_mangle)]
#[inline(never)]
fn count_begin() {
    black_box(0);
}

#[unsafe(no_mangle)]
#[inline(never)]
fn count_end() {
    black_box(1);
}

/// Runs `work` as one counted section, and returns the nanoseconds that it took.
#[inline(always)]
pub fn section(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    count_begin();
    work();
    count_end();
    start.elapsed().as_nanos() as f64
}

/// Runs `body` `n` times in one section, and prints the mean time.
#[inline(never)]
pub fn repeat(n: usize, mut body: impl FnMut()) {
    let ns = section(|| {
        for _ in 0..n {
            body();
        }
    });
    println!("ns={}", ns / n as f64);
}

/// Runs `pass` `n` times, each in its own section, and prints the best time for one of its `ops`.
pub fn best(n: usize, ops: usize, mut pass: impl FnMut()) {
    let ns = (0..n).map(|_| section(&mut pass)).fold(f64::INFINITY, f64::min);
    println!("ops={ops} ns={}", ns / ops as f64);
}
