//! Optimized builds, as users get them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use harness::{HELPER, Solution, target_dir};

use crate::platform::{CLI, Platform};
use crate::run;

/// Builds the C# projects around this machine's optimized native library.
pub fn solution() -> Result<Solution> {
    let host = Platform::host();
    let helper = programs(&host, &[HELPER])?.remove(0);
    Ok(Solution::new("release", library(&host)?, helper).built())
}

/// Builds this machine's CLI and returns its path.
pub fn cli() -> Result<PathBuf> {
    Ok(programs(&Platform::host(), &[CLI])?.remove(0))
}

/// Builds the shared library and returns its path.
pub fn library(platform: &Platform) -> Result<PathBuf> {
    // Building the rlib as well would drop link-time optimization.
    let folder = target_dir();
    run(platform
        .cargo("rustc")
        .args(["--profile", "library", "--package", "memory-introspect"])
        .args(["--lib", "--crate-type", "cdylib", "--target-dir"])
        .arg(&folder))?;
    Ok(output_folder(platform, &folder, "library").join(platform.library()))
}

/// Builds the programs and returns their paths.
pub fn programs(platform: &Platform, names: &[&str]) -> Result<Vec<PathBuf>> {
    // With both packages selected, all programs share one build of the library.
    run(platform
        .cargo("build")
        .args(["--release", "--package", "memory-introspect"])
        .args(["--package", CLI])
        .args(names.iter().flat_map(|name| ["--bin", name]))
        .arg("--target-dir")
        .arg(target_dir()))?;
    let folder = output_folder(platform, &target_dir(), "release");
    let path = |name: &&str| folder.join(platform.program_file(name));
    Ok(names.iter().map(path).collect())
}

fn output_folder(platform: &Platform, target_dir: &Path, profile: &str) -> PathBuf {
    let of_target = target_dir.join(platform.target.unwrap_or_default());
    of_target.join(profile)
}
