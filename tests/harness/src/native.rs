//! The native library and the CLI.

use std::env::{
    self,
    consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX},
};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::{executable_dir, once, profile_dir, root, run, say};

const CLI: &str = "dotnet-introspect";

/// The file name of the program that the runtime's data access library runs in.
pub const HELPER: &str = "memory-introspect-helper";

/// A `cargo` command in the checkout.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    // These describe the calling package. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command.env_remove("OUT_DIR");
    command
}

/// The shared library's file name on this platform.
pub fn native_library_name() -> String {
    format!("{DLL_PREFIX}memory_introspect{DLL_SUFFIX}")
}

/// The shared library, up to date.
pub fn native_library() -> PathBuf {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    let locate = || {
        let path = profile_dir().join("deps").join(native_library_name());
        // Cargo builds it along with each integration test, in the same folder.
        if !(path.exists() && executable_dir().ends_with("deps")) {
            let _lock = once::lock(&path.with_added_extension("lock"));
            say("Building the native library");
            run(cargo_build().stderr(Stdio::inherit()));
        }
        path
    };
    PATH.get_or_init(locate).clone()
}

/// The helper program that is built along with the shared library.
pub fn native_helper() -> PathBuf {
    native_library();
    profile_dir().join(HELPER)
}

/// The CLI's executable, up to date.
pub fn cli_path() -> PathBuf {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    let locate = || {
        let path = profile_dir().join(format!("{CLI}{EXE_SUFFIX}"));
        // Cargo builds it along with the tests of its own package.
        if env::var("CARGO_PKG_NAME").is_ok_and(|package| package == CLI) {
            return path;
        }
        let sources = [
            "agent",
            "src",
            "cli/src",
            "cli/Cargo.toml",
            "Cargo.toml",
            "Cargo.lock",
        ];
        once::when_stale(&path, &sources.map(|it| root().join(it)), || {
            run(cargo_build().args(["--bin", CLI]));
        });
        path
    };
    PATH.get_or_init(locate).clone()
}

/// A command that runs the CLI.
pub fn cli() -> Command {
    Command::new(cli_path())
}

/// The shared library of `tests/c/NAME.c`.
pub fn c_library(name: &str) -> PathBuf {
    let source = root().join(format!("tests/c/{name}.c"));
    let output = crate::target_dir().join(format!("lib{name}.so"));
    once::when_stale(&output, std::slice::from_ref(&source), || {
        run(Command::new("cc")
            .args(["-shared", "-fPIC", "-pthread", "-Wall", "-Werror", "-I"])
            .args([&root().join("include"), &source])
            .args(["-ldl", "-o"])
            .arg(&output));
    });
    output
}

/// Builds the library into the folder that this program was built in.
fn cargo_build() -> Command {
    let mut command = cargo();
    // Asking for a test gives dependencies the features that `cargo test --workspace` gives them,
    // so that none is compiled twice.
    command.args(["build", "--workspace", "--test", "dotnet"]);
    command.arg("--target-dir").arg(crate::target_dir());
    if let Some(profile) = profile_dir().file_name().filter(|&name| name != "debug") {
        command.arg("--profile").arg(profile);
    }
    command
}
