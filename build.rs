//! Tells the crate what a Cargo feature could not, since any crate in a build can turn one on.
//!
//! - `memcx_allocator`: `core::alloc::Allocator` is stable.
//! - `memcx_asan`: the build has AddressSanitizer and its runtime, which the hooks call.
//! - `memcx_small`: the build is optimised for size, so the hot paths are not forced inline.
//! - `memcx_no_atomics`: the target cannot even load and store a pointer atomically, as MSP430
//!   cannot, and so has no router. Only nightly Rust builds for such targets, and only it says so.

use std::env::{var, vars_os};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    // The early nightlies of 1.100 have the version, but not yet the trait.
    let is_new = version_check::triple().is_some_and(|(version, _, date)| {
        version.at_least("1.100.0") && date.at_least("2026-09-26")
    });
    set("memcx_allocator", is_new);

    // To `cfg`, the sanitizer for kernels is `address` too.
    let sanitizers = var("CARGO_CFG_SANITIZE").unwrap_or_default();
    let has_address = sanitizers.split(',').any(|name| name == "address");
    let is_kernel = var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|it| it.contains("kernel-address"));
    set("memcx_asan", has_address && !is_kernel);

    set("memcx_small", matches!(var("OPT_LEVEL").as_deref(), Ok("s" | "z")));

    // `fmt_debug` is unstable, as is the setting that tells of atomic loads and stores.
    let has_atomics =
        vars_os().any(|(name, _)| name.to_string_lossy().contains("CFG_TARGET_HAS_ATOMIC"));
    set("memcx_no_atomics", var("CARGO_CFG_FMT_DEBUG").is_ok() && !has_atomics);
}

fn set(name: &str, is_on: bool) {
    println!("cargo::rustc-check-cfg=cfg({name})");
    if is_on {
        println!("cargo::rustc-cfg={name}");
    }
}
