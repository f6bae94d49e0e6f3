//! Writes the C header into `OUT_DIR`. A test compares the committed one with it.

use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    let is_linux_x64 = env::var("CARGO_CFG_TARGET_OS")? == "linux"
        && env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64";
    // Where the DAC can be loaded, and where a process can freeze a copy of itself. The second needs the first.
    for (name, holds) in [("reads_dumps", is_linux_x64), ("can_fork", is_linux_x64)] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }

    println!("cargo::rerun-if-changed=src/ffi/mod.rs");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let header = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml")?)
        .with_src("src/ffi/mod.rs")
        .generate()?;
    header.write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("memory_introspect.h"));
    Ok(())
}
