//! Debian's packages for a guest. They are unpacked into a cache, and never installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use harness::{run, target_dir};

const BUSYBOX: &str = "busybox-static";
/// Its modules and firmware, which it looks for only in the cache, even if this machine has them.
const QEMU_PARTS: [&str; 3] = ["qemu-system-common", "qemu-system-data", "seabios"];
/// All that .NET and our programs load.
const LIBRARIES: [&str; 4] = ["libc6", "libgcc-s1", "libstdc++6", "zlib1g"];

pub struct Packages(pub PathBuf);

pub fn files(folder: &Path, name: &str) -> Vec<PathBuf> {
    let found = run(Command::new("find")
        .arg(folder)
        .args(["-type", "f", "-name", name]));
    found.lines().map(Into::into).collect()
}

/// A folder of the target directory, which `fill` makes once. It is given a scratch folder first.
pub fn cached(name: &str, fill: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    let cache = target_dir().join(format!("guest-{name}"));
    if !cache.exists() {
        let scratch = tempfile::tempdir_in(target_dir())?;
        let filled = scratch.path().join("filled");
        fill(scratch.path(), &filled)?;
        fs::rename(filled, &cache)?;
    }
    Ok(cache)
}

fn unpack(names: &[&str], options: &[String], scratch: &Path, into: &Path) {
    run(Command::new("apt-get")
        .args(options)
        .arg("download")
        .args(names)
        .current_dir(scratch));
    for package in files(scratch, "*.deb") {
        run(Command::new("dpkg-deb").arg("-x").args([&package, into]));
    }
}

impl Packages {
    /// An emulator, with the libraries that this machine lacks for it.
    pub fn tools(qemu: &str) -> Result<Self> {
        let fill = |scratch: &Path, into: &Path| {
            let mut plan = Command::new("apt-get");
            let plan = run(plan.args(["install", "--simulate", "--no-install-recommends", qemu]));
            let missing =
                (plan.lines()).filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
            let mut names: Vec<_> = missing.chain([qemu, BUSYBOX]).chain(QEMU_PARTS).collect();
            names.sort_unstable();
            names.dedup();
            unpack(&names, &[], scratch, into);
            Ok(())
        };
        cached(qemu, fill).map(Self)
    }

    /// A kernel, a shell and libraries. The lists of that architecture are kept apart from this machine's.
    pub fn system(architecture: &str) -> Result<Self> {
        let fill = |scratch: &Path, into: &Path| {
            fs::create_dir_all(scratch.join("lists/partial"))?;
            let options = [
                format!("-oAPT::Architecture={architecture}"),
                format!("-oAPT::Architectures={architecture}"),
                format!("-oDir::State::Lists={}/lists", scratch.display()),
                format!("-oDir::Cache={}", scratch.display()),
                "-oDir::State::status=/dev/null".into(),
            ];
            run(Command::new("apt-get").args(&options).arg("update"));
            let kernel = format!("linux-image-cloud-{architecture}");
            let needs = run(Command::new("apt-cache")
                .args(&options)
                .args(["depends", &kernel]));
            let kernel = needs
                .lines()
                .find_map(|line| line.trim().strip_prefix("Depends: "));
            let names = [
                &LIBRARIES[..],
                &[BUSYBOX, kernel.context("Debian has no kernel")?],
            ]
            .concat();
            unpack(&names, &options, scratch, into);
            Ok(())
        };
        cached(architecture, fill).map(Self)
    }

    pub fn file(&self, name: &str) -> Result<PathBuf> {
        (files(&self.0, name).pop()).with_context(|| format!("no package has {name}"))
    }

    pub fn busybox(&self) -> Result<PathBuf> {
        let mut found = files(&self.0, "busybox").into_iter();
        (found.find(|it| it.ends_with("bin/busybox"))).context("no package has busybox")
    }

    pub fn copy_libraries(&self, root: &Path) -> Result<()> {
        let copy = r#"for it in lib* usr/lib*; do cp -a --parents "$it" "$0"; done; rm -rf "$0/lib/modules""#;
        run(Command::new("sh")
            .args(["-c", copy])
            .arg(root)
            .current_dir(&self.0));
        Ok(())
    }
}
