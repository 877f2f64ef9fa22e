//! Turns on the AddressSanitizer hooks in a build that has the sanitizer.
//!
//! A Cargo feature could not do this: with it on, a build without the sanitizer would not link.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let sanitizers = std::env::var("CARGO_CFG_SANITIZE").unwrap_or_default();
    if sanitizers.split(',').any(|name| name == "address") {
        println!("cargo::rustc-cfg=memcx_asan");
    }
}
