//! Tells the crate three things about its build that a Cargo feature could not.
//!
//! - `memcx_asan`: the build has AddressSanitizer. With a feature for its hooks on, a build without
//!   the sanitizer would not link.
//! - `memcx_small`: the build is optimised for size, so the hot paths are not forced inline.
//! - `memcx_no_atomics`: the target cannot even load and store a pointer atomically, as MSP430
//!   cannot, and so has no router. Only nightly Rust builds for such targets, and only it says so.

use std::env::{var, vars_os};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("CARGO_CFG_SANITIZE").is_ok_and(|names| names.split(',').any(|name| name == "address")) {
        println!("cargo::rustc-cfg=memcx_asan");
    }
    if matches!(var("OPT_LEVEL").as_deref(), Ok("s" | "z")) {
        println!("cargo::rustc-cfg=memcx_small");
    }
    // `fmt_debug` is unstable, as is the setting that tells of atomic loads and stores.
    let has_atomics =
        vars_os().any(|(name, _)| name.to_string_lossy().contains("CFG_TARGET_HAS_ATOMIC"));
    if var("CARGO_CFG_FMT_DEBUG").is_ok() && !has_atomics {
        println!("cargo::rustc-cfg=memcx_no_atomics");
    }
}
