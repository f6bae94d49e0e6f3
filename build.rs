//! Writes the C header into `OUT_DIR`. A test compares the committed one with it.

use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    // The one platform where a runtime's memory is read.
    println!("cargo::rustc-check-cfg=cfg(linux_x64)");
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" && env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64"
    {
        println!("cargo::rustc-cfg=linux_x64");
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
