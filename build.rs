//! Tells the crate two things about its build that a Cargo feature could not.
//!
//! - `memcx_asan`: the build has AddressSanitizer. With a feature for its hooks on, a build without
//!   the sanitizer would not link.
//! - `memcx_small`: the build is optimised for size, so the hot paths are not forced inline.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("CARGO_CFG_SANITIZE").is_ok_and(|names| names.split(',').any(|name| name == "address")) {
        println!("cargo::rustc-cfg=memcx_asan");
    }
    if matches!(var("OPT_LEVEL").as_deref(), Ok("s" | "z")) {
        println!("cargo::rustc-cfg=memcx_small");
    }
}
