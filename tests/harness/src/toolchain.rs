//! Which .NET to use, and how to call it.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::{LATEST_RUNTIME, RUNTIMES, install, names_in, once, target_dir};

/// What a build downloads unless the SDK has that very version: the last of .NET 6, and the one that `Net8.props` pins.
const NEEDED_PACKS: [&str; 4] = [
    "Microsoft.NETCore.App.Ref/6.0.36",
    "Microsoft.AspNetCore.App.Ref/6.0.36",
    "Microsoft.NETCore.App.Ref/8.0.15",
    "Microsoft.AspNetCore.App.Ref/8.0.15",
];
const NO_FEEDS: &str =
    "<configuration><packageSources><clear /></packageSources></configuration>\n";

static DOTNET_ROOT: OnceLock<PathBuf> = OnceLock::new();

/// Lets a `dotnet` on `PATH` serve this process although it lacks the older runtimes.
///
/// Call it before anything else that uses .NET.
pub fn use_latest_runtime_only() {
    DOTNET_ROOT.get_or_init(|| find_or_install(&[LATEST_RUNTIME]));
}

/// The folder that holds the SDK and the runtimes.
pub fn dotnet_root() -> &'static Path {
    DOTNET_ROOT.get_or_init(|| find_or_install(&RUNTIMES))
}

/// The `dotnet` executable.
pub fn dotnet_path() -> PathBuf {
    dotnet_root().join(format!("dotnet{EXE_SUFFIX}"))
}

/// A `dotnet` command that sends no telemetry and leaves no build server behind.
pub fn dotnet() -> Command {
    let mut command = Command::new(dotnet_path());
    command
        .env("DOTNET_ROOT", dotnet_root())
        .env("DOTNET_HOST_PATH", dotnet_path())
        .envs([
            ("DOTNET_LTTNG", "0"),
            ("DOTNET_NOLOGO", "1"),
            ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
            ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "1"),
            ("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false"),
            ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
            ("MSBUILDDISABLENODEREUSE", "1"),
            ("UseSharedCompilation", "false"),
        ]);
    command
}

/// A NuGet config with no feeds, if the SDK has the packs that it would otherwise download.
pub fn offline_nuget_config() -> Option<PathBuf> {
    has_needed_packs(dotnet_root()).then(|| {
        let path = target_dir().join("dotnet/offline.nuget.config");
        once::write_whole(&path, NO_FEEDS);
        path
    })
}

pub fn has_needed_packs(root: &Path) -> bool {
    NEEDED_PACKS
        .iter()
        .all(|pack| root.join("packs").join(pack).is_dir())
}

fn find_or_install(runtimes: &[u32]) -> PathBuf {
    on_path("dotnet")
        .and_then(|path| Some(follow_links(path).parent()?.to_owned()))
        .filter(|root| is_suitable(root, runtimes))
        .unwrap_or_else(install::cached_or_installed)
}

/// Only a link is resolved, since MSBuild cannot use the form that Windows gives canonical paths.
fn follow_links(path: PathBuf) -> PathBuf {
    match path.canonicalize() {
        Ok(real) if path.is_symlink() => real,
        _ => path,
    }
}

pub fn is_suitable(root: &Path, runtimes: &[u32]) -> bool {
    has_major(&root.join("sdk"), LATEST_RUNTIME)
        && runtimes.iter().all(|&major| has_runtime(root, major))
}

fn has_runtime(root: &Path, major: u32) -> bool {
    ["Microsoft.NETCore.App", "Microsoft.AspNetCore.App"]
        .iter()
        .all(|framework| has_major(&root.join("shared").join(framework), major))
}

fn has_major(versions: &Path, major: u32) -> bool {
    let prefix = format!("{major}.");
    names_in(versions)
        .iter()
        .any(|name| name.starts_with(&prefix) && versions.join(name).is_dir())
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(format!("{program}{EXE_SUFFIX}")))
        .find(|path| path.is_file())
}
