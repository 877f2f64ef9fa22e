//! What the programs that count instructions on RV32 have in common. `targets/measure` runs them,
//! and docs/bare-metal.md describes the method.
//!
//! They are separate images, so that what one links cannot change how another is inlined.

#![no_std]

pub mod bars;
pub mod counter;
pub mod heap;
pub mod work;

use memcx::{Config, Root, source::StaticArena};

/// Makes a value `'static`, so that each run can have an arena and contexts that none has used.
pub fn leak<T>(value: T) -> &'static T {
    static STORE: StaticArena<{ 2 << 20 }> = StaticArena::new();
    let store = Root::with(&STORE, Config::bump("store")).expect("room for a root").leak();
    store.alloc(value).expect("room for the value")
}
