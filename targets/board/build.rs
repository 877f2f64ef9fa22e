//! Gives the linker the memory map of the target's board, as `memory.x`.

use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let map = match env::var("TARGET")?.as_str() {
        "thumbv6m-none-eabi" => "memory/microbit.x",
        "thumbv7em-none-eabihf" => "memory/mps2-an386.x",
        "riscv32imac-unknown-none-elf" => "memory/riscv32.x",
        "riscv64gc-unknown-none-elf" => "memory/kernel.x",
        other => Err(format!("no board runs {other}: pass --target, or use targets/run"))?,
    };
    let out = env::var("OUT_DIR")?;
    fs::copy(map, format!("{out}/memory.x"))?;
    println!("cargo::rustc-link-search={out}");
    println!("cargo::rerun-if-changed={map}");
    Ok(())
}
