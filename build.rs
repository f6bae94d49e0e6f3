//! Writes the C header into `OUT_DIR`. A test compares the committed one with it.

use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/ffi/mod.rs");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let header = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml")?)
        .with_src("src/ffi/mod.rs")
        .generate()?;
    header.write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("memory_introspect.h"));
    Ok(())
}
