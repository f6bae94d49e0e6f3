//! Sets up .NET, builds what the tests need and starts fixture processes.
//!
//! Each set-up step happens on first use, under a file lock, so any test can run alone and many
//! can run at once. A step that fails panics with the command and its output.

mod fixture;
mod install;
mod listing;
mod native;
pub mod needs;
mod notices;
mod npm;
mod once;
mod packages;
mod process;
#[cfg(unix)]
mod referee;
mod solution;
mod toolchain;
mod tracked;
mod visited;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use fixture::{Fixture, FixtureBuilder};
pub use install::newest_patch;
pub use listing::{assert_listed, is_recording};
pub use native::{
    HELPER, c_library, cargo, cli, cli_path, native_helper, native_library, native_library_name,
};
pub use npm::npm_package;
pub use packages::{host_rid, pack, packages};
pub use process::{output_within, run};
#[cfg(unix)]
pub use referee::{Census, Referee};
pub use solution::{App, Solution, app, assembly, solution, test_projects};
pub use toolchain::{
    dotnet, dotnet_path, dotnet_root, has_needed_packs, offline_nuget_config,
    use_latest_runtime_only,
};
pub use tracked::TrackedLeaks;
pub use visited::{APM_CLASS, Visited, children};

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

/// A file of `tests/recorded`.
pub fn recorded(name: &str) -> PathBuf {
    root().join("tests/recorded").join(name)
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
