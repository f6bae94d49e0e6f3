//! Installs .NET into the user's cache, from conda-forge or with Microsoft's script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::toolchain::{is_suitable, on_path};
use crate::{LATEST_RUNTIME, RUNTIMES, names_in, needs, once, run, say};

/// `dotnet-sdk` alone has no ASP.NET Core, and .NET aborts on OpenSSL 4.
const LATEST_PACKAGES: [&str; 2] = ["dotnet=10.0.100", "openssl=3"];
/// Major, SDK and runtime versions. The SDKs are there for their reference packs.
const OLDER_VERSIONS: [(u32, &str, &str); 3] = [
    (6, "6.0.428", "6.0.36"),
    (8, "8.0.408", "8.0.15"),
    (9, "9.0.203", "9.0.4"),
];

/// Users run the newest patch, whose DAC may differ from the SDK's.
const NEWEST_PATCH: &str = "10.0.12";

/// The root of a .NET that has the latest SDK and every runtime.
pub fn cached_or_installed() -> PathBuf {
    let cache = cache_dir();
    let _lock = once::lock(&cache.join("install.lock"));
    let unfinished = cache.join("install.unfinished");
    let conda_root = conda_root(&cache, LATEST_RUNTIME);
    let script_root = cache.join("dotnet");
    for root in [&conda_root, &script_root] {
        if !unfinished.exists() && is_suitable(root, &RUNTIMES) {
            return root.clone();
        }
    }

    fs::write(&unfinished, "").expect("mark the install as begun");
    let root = match conda() {
        Some(conda) => {
            install_with_conda(&conda, &cache);
            conda_root
        }
        None => {
            install_with_script(&cache, &script_root);
            script_root
        }
    };
    assert!(
        is_suitable(&root, &RUNTIMES),
        "{root:?} lacks the SDK or a runtime: delete {cache:?} and try again"
    );
    fs::remove_file(&unfinished).expect("mark the install as done");
    root
}

/// The `dotnet` of an install that has only the newest patch of the latest runtime, and no ICU.
pub fn newest_patch() -> PathBuf {
    let conda = needs::CONDA.require();
    let prefix = cache_dir().join(format!("runtime-{NEWEST_PATCH}"));
    once::when_stale(&prefix, &[], || {
        let package = format!("dotnet-runtime={NEWEST_PATCH}");
        run(conda_create(&conda, &prefix).args(["--no-deps", &package]));
    });
    prefix.join("lib/dotnet/dotnet")
}

/// Conda's layout on Windows differs, and linking there takes a privilege.
pub fn conda() -> Option<PathBuf> {
    let names = ["micromamba", "mamba", "conda"].into_iter();
    names.filter(|_| cfg!(unix)).find_map(on_path)
}

fn conda_create(conda: &Path, prefix: &Path) -> Command {
    let (into, with) = (prefix.display(), conda.display());
    say(&format!("Installing .NET into {into} with {with}"));
    let mut command = Command::new(conda);
    command
        .args(["create", "--yes", "--quiet", "--override-channels"])
        .args(["--channel", "conda-forge", "--prefix"])
        .arg(prefix);
    command
}

fn cache_dir() -> PathBuf {
    env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .expect("no home folder: set XDG_CACHE_HOME")
        .join("memory-introspect")
}

fn conda_prefix(cache: &Path, major: u32) -> PathBuf {
    cache.join(format!("dotnet-{major}"))
}

/// The root stays inside its prefix, where it finds ICU and OpenSSL.
fn conda_root(cache: &Path, major: u32) -> PathBuf {
    conda_prefix(cache, major).join("lib/dotnet")
}

fn install_with_conda(conda: &Path, cache: &Path) {
    let create = |major| conda_create(conda, &conda_prefix(cache, major));
    run(create(LATEST_RUNTIME).args(LATEST_PACKAGES));
    for (major, sdk, runtime) in OLDER_VERSIONS {
        run(create(major).arg("--no-deps").args([
            format!("dotnet-sdk={sdk}"),
            format!("dotnet-runtime={runtime}"),
            format!("dotnet-aspnetcore={runtime}"),
        ]));
        for folder in ["packs", "shared"] {
            link_versions(
                &conda_root(cache, major).join(folder),
                &conda_root(cache, LATEST_RUNTIME).join(folder),
            );
        }
    }
}

/// Links each `from/COMPONENT/VERSION` that `to` lacks.
fn link_versions(from: &Path, to: &Path) {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_dir as symlink;

    for component in names_in(from) {
        let (from, to) = (from.join(&component), to.join(&component));
        fs::create_dir_all(&to).expect("create the component's folder");
        for version in names_in(&from) {
            let link = to.join(&version);
            if link.symlink_metadata().is_err() {
                symlink(from.join(&version), link).expect("link the version");
            }
        }
    }
}

fn install_with_script(cache: &Path, root: &Path) {
    let (name, shell): (_, &[&str]) = if cfg!(windows) {
        let shell = &["powershell", "-ExecutionPolicy", "Bypass", "-File"];
        ("dotnet-install.ps1", shell)
    } else {
        ("dotnet-install.sh", &["bash"])
    };
    let (script, url) = (cache.join(name), format!("https://dot.net/v1/{name}"));
    say(&format!("Found no .NET to use and no conda: getting {url}"));
    run(Command::new("curl")
        .args(["--fail", "--silent", "--show-error", "--location", &url])
        .arg("--output")
        .arg(&script));

    let older = OLDER_VERSIONS.map(|(_, sdk, _)| ("-Version", sdk.to_owned()));
    let latest = ("-Channel", format!("{LATEST_RUNTIME}.0"));
    // Oldest first, so that the newest `dotnet` executable is the one that stays.
    for (selector, version) in older.into_iter().chain([latest]) {
        let into = root.display();
        say(&format!("Installing .NET SDK {version} into {into}"));
        run(Command::new(shell[0])
            .args(&shell[1..])
            .arg(&script)
            .args([selector, &version, "-NoPath", "-InstallDir"])
            .arg(root));
    }
}
