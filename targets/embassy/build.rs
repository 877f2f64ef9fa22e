//! Adds defmt's linker script, which keeps the log's strings out of flash.

fn main() {
    println!("cargo::rustc-link-arg=-Tdefmt.x");
    println!("cargo::rerun-if-changed=build.rs");
}
