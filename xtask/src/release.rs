//! Optimized builds, as users get them.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;

use anyhow::Result;
use harness::{HELPER, Solution, cargo, native_library_name, target_dir};

use crate::run;

/// Builds the C# projects around the optimized native library.
pub fn solution() -> Result<Solution> {
    // Building the rlib as well would drop link-time optimization. The CLI needs the rlib, and in
    // one folder each of the two builds would undo the other.
    let folder = target_dir().join("cdylib");
    run(cargo()
        .args(["rustc", "--release", "--package", "memory-introspect"])
        .args(["--lib", "--crate-type", "cdylib", "--target-dir"])
        .arg(&folder))?;
    let library = folder.join("release").join(native_library_name());
    let helper = program(HELPER)?;
    Ok(Solution::new("release", library, helper).built())
}

/// Builds the CLI and returns its path.
pub fn cli() -> Result<PathBuf> {
    program("dotnet-introspect")
}

fn program(name: &str) -> Result<PathBuf> {
    // With the whole workspace selected, the two programs share one build of the library.
    run(cargo()
        .args(["build", "--release", "--workspace", "--bin", name])
        .arg("--target-dir")
        .arg(target_dir()))?;
    Ok(target_dir().join(format!("release/{name}{EXE_SUFFIX}")))
}
