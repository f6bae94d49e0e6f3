//! Packages from npm, which some tests use as independent clients.

use std::{fs, path::PathBuf, process::Command};

use crate::{needs, once, run, target_dir};

/// A folder whose `node_modules` has that package.
pub fn npm_package(name: &str, version: &str) -> PathBuf {
    let npm = needs::NODE.require();
    let package = format!("{name}@{version}");
    let folder = target_dir().join("npm").join(package.replace('/', "-"));
    once::when_stale(&folder, &[], || {
        fs::create_dir_all(&folder).expect("create the package's folder");
        let flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-save"];
        let mut install = Command::new(npm);
        install.args(["install", &package]).args(flags);
        run(install.arg("--prefix").arg(&folder));
    });
    folder
}
