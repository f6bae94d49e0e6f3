//! Gathers each platform's native files as `RID/native/FILE`, and packs them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::platform::{Platform, check_tools};
use crate::{artifacts, release};

#[derive(clap::Args)]
pub struct Platforms {
    /// What to build for. With none, a plain build for this machine
    #[arg(value_name = "PLATFORM", value_parser = PossibleValuesParser::new(Platform::names()))]
    names: Vec<String>,
}

impl Platforms {
    fn or_host(&self) -> Vec<Platform> {
        match self.names.is_empty() {
            true => vec![Platform::host()],
            false => Platform::named(&self.names),
        }
    }
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    platforms: Platforms,
    /// Pack the platforms in this folder, which `natives` wrote, and build only the others named
    #[arg(long, value_name = "FOLDER")]
    prebuilt: Option<PathBuf>,
}

pub fn natives(platforms: &Platforms) -> Result<()> {
    let runtimes = artifacts().join("runtimes");
    build(&platforms.or_host(), &runtimes)?;
    println!("Wrote the native files to {}", runtimes.display());
    Ok(())
}

pub fn pack(options: &Options) -> Result<()> {
    // A new folder, so that nothing from an earlier build is packed unasked.
    let runtimes = tempfile::tempdir()?;
    let (mut packed, mut to_build) = (Vec::new(), options.platforms.or_host());
    if let Some(folder) = &options.prebuilt {
        packed = take_prebuilt(folder, runtimes.path())?;
        to_build = Platform::named(&options.platforms.names);
        to_build.retain(|platform| !packed.contains(&platform.rid));
    }
    build(&to_build, runtimes.path())?;
    packed.extend(to_build.into_iter().map(|platform| platform.rid));
    harness::pack(runtimes.path(), &artifacts());
    let (packed, folder) = (packed.join(", "), artifacts());
    println!("Wrote the packages for {packed} to {}", folder.display());
    Ok(())
}

fn build(platforms: &[Platform], runtimes: &Path) -> Result<()> {
    check_tools(platforms)?;
    for platform in platforms {
        let mut files = release::programs(platform, platform.programs())?;
        files.push(release::library(platform)?);
        place(&files, &platform.rid, runtimes)?;
    }
    Ok(())
}

/// Returns the platforms that it found.
fn take_prebuilt(folder: &Path, runtimes: &Path) -> Result<Vec<String>> {
    let mut rids = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        let native = entry.path().join("native");
        if native.is_dir() {
            let platform = Platform::plain(entry.file_name().to_string_lossy().into_owned());
            let files: Vec<_> = platform.files().iter().map(|it| native.join(it)).collect();
            place(&files, &platform.rid, runtimes)?;
            rids.push(platform.rid);
        }
    }
    ensure!(
        !rids.is_empty(),
        "{} has no PLATFORM/native folder. `cargo xtask natives` writes them to artifacts/runtimes",
        folder.display()
    );
    rids.sort();
    Ok(rids)
}

fn place(files: &[PathBuf], rid: &str, runtimes: &Path) -> Result<()> {
    let folder = runtimes.join(rid).join("native");
    fs::create_dir_all(&folder)?;
    for file in files {
        let copy = folder.join(file.file_name().context("a file has a name")?);
        fs::copy(file, copy).with_context(|| format!("{rid} needs {}", file.display()))?;
    }
    Ok(())
}
