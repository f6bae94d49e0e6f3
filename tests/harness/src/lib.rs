//! Sets up .NET, builds what the tests need and starts fixture processes.
//!
//! Each set-up step happens on first use, under a file lock, so any test can run alone and many
//! can run at once. A step that fails panics with the command and its output.

mod fixture;
mod install;
mod listing;
mod native;
mod npm;
mod once;
mod packages;
mod process;
#[cfg(unix)]
mod referee;
mod solution;
mod toolchain;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use fixture::{Fixture, FixtureBuilder};
pub use install::newest_patch;
pub use listing::{assert_listed, is_recording};
pub use native::{
    HELPER, cargo, cli, cli_path, native_helper, native_library, native_library_name,
};
pub use npm::npm_package;
pub use packages::{host_rid, pack, packages};
pub use process::{output_within, run};
#[cfg(unix)]
pub use referee::{Census, Referee};
pub use solution::{App, Solution, app, assembly, solution, test_projects};
pub use toolchain::{
    dotnet, dotnet_path, dotnet_root, offline_nuget_config, use_latest_runtime_only,
};

/// The major versions of .NET that the tests cover, oldest first.
pub const RUNTIMES: [u32; 4] = [6, 8, 9, 10];

/// The runtime that a test gets unless it asks for another.
pub const LATEST_RUNTIME: u32 = RUNTIMES[RUNTIMES.len() - 1];

/// The checkout's top folder.
pub fn root() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).expect("tests/harness")
}

/// Cargo's target folder.
pub fn target_dir() -> PathBuf {
    profile_dir().parent().expect("a target folder").into()
}

/// The folder of the profile that this program was built with, such as `target/debug`.
fn profile_dir() -> PathBuf {
    let mut folder = executable_dir();
    if folder.ends_with("deps") {
        folder.pop();
    }
    folder
}

fn executable_dir() -> PathBuf {
    let mut path = env::current_exe().expect("this program's path");
    path.pop();
    path
}

/// The folder of recorded heaps and traces, which is kept outside the checkout.
///
/// Without it, says that the calling test is skipped.
pub fn shared_data() -> Option<PathBuf> {
    const VARIABLE: &str = "MEMORY_INTROSPECT_TEST_DATA";
    if let Some(folder) = env::var_os(VARIABLE).map(PathBuf::from) {
        assert!(folder.is_dir(), "{VARIABLE} names no folder: {folder:?}");
        return Some(folder);
    }
    let folder = root().join("../shared/data");
    if !folder.is_dir() {
        say_skipped(&format!("set {VARIABLE}"));
        return None;
    }
    Some(folder)
}

/// Chromium or Chrome, from `PATH`. Without one, says that the calling test is skipped.
pub fn chromium() -> Option<PathBuf> {
    optional_program(
        "Chromium",
        &["chromium", "google-chrome", "chromium-browser"],
    )
}

/// Valgrind, from `PATH`. Without it, says that the calling test is skipped.
pub fn valgrind() -> Option<PathBuf> {
    optional_program("Valgrind", &["valgrind"])
}

fn optional_program(title: &str, names: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = names
        .iter()
        .flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(name)))
        .find(|program| program.is_file());
    if found.is_none() {
        say_skipped(&format!("install {title}"));
    }
    found
}

fn say_skipped(remedy: &str) {
    let thread = std::thread::current();
    let test = thread.name().filter(|&name| name != "main");
    say(&format!(
        "SKIPPED {}: {remedy} to run it",
        test.unwrap_or("a test")
    ));
}

/// Unlike `eprintln!`, gets past the test runner's capture of output.
fn say(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// The names in a folder, sorted; none if it is missing.
fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.sort();
    names
}
