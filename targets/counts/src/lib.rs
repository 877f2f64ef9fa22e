//! What the programs that count instructions on RV32 have in common. `targets/measure` runs them,
//! and docs/bare-metal.md describes the method.
//!
//! They are separate images, so that what one links cannot change how another is inlined.

#![no_std]

pub mod counter;
pub mod heap;
pub mod provoke;
pub mod store;

use core::{alloc::Layout, fmt::Display};
use semihosting::{print, println};

/// Every allocator sees the same random numbers.
pub const SEED: u32 = 1;

/// The alignment of every chunk, unless a pattern is about alignment.
pub const ALIGN: usize = 4;

pub fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("a small size, and a power of two")
}

/// Prints a figure for `targets/tables.py`: the words that name it and its value, between tabs.
pub fn figure(name: &[&dyn Display], value: impl Display) {
    name.iter().for_each(|word| print!("{word}\t"));
    println!("{value}");
}
