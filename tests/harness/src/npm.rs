//! Packages from npm, which some tests use as independent clients.

use std::{fs, path::PathBuf, process::Command};

use crate::{once, run, say_skipped, target_dir, toolchain::on_path};

/// A folder whose `node_modules` has that package. Without npm, says that the test is skipped.
pub fn npm_package(name: &str, version: &str) -> Option<PathBuf> {
    let (Some(npm), Some(_)) = (on_path("npm"), on_path("node")) else {
        say_skipped("install Node.js and npm");
        return None;
    };
    let package = format!("{name}@{version}");
    let folder = target_dir().join("npm").join(package.replace('/', "-"));
    once::when_stale(&folder, &[], || {
        fs::create_dir_all(&folder).expect("create the package's folder");
        let flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-save"];
        let mut install = Command::new(npm);
        install.args(["install", &package]).args(flags);
        run(install.arg("--prefix").arg(&folder));
    });
    Some(folder)
}
