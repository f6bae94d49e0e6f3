//! Writes the C header and the agent into `OUT_DIR`. A test compares the committed header with it.

use std::{env, error::Error, path::PathBuf, process::Command};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    let has_dac = env::var("CARGO_CFG_TARGET_OS")? == "linux"
        && matches!(&*env::var("CARGO_CFG_TARGET_ARCH")?, "x86_64" | "aarch64");
    // Where the DAC can be loaded, and where a process can freeze a copy of itself. The second needs the first.
    for (name, holds) in [("reads_dumps", has_dac), ("can_fork", has_dac)] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
    if has_dac {
        build_agent()?;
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

/// The library carries it, so that no file has to be deployed. It names no C library, and takes its
/// symbols from whichever the target has.
fn build_agent() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=agent/src");
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args([
        "agent/src/lib.rs",
        "--crate-name=agent",
        "--crate-type=cdylib",
    ]);
    rustc.args([
        "--edition=2024",
        "--cfg=standalone",
        "--target",
        &env::var("TARGET")?,
    ]);
    rustc.args([
        "-Cpanic=abort",
        "-Copt-level=s",
        "-Clto",
        "-Cstrip=debuginfo",
    ]);
    rustc.arg("-Ctarget-feature=-crt-static");
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc
        .arg("-o")
        .arg(PathBuf::from(env::var("OUT_DIR")?).join("agent.so"));
    match rustc.status()?.success() {
        true => Ok(()),
        false => Err("the agent could not be built".into()),
    }
}
