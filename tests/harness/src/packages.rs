//! Writes the NuGet packages.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::notices::notices;
use crate::solution::dotnet_building_into;
use crate::{
    Solution, cli_path, names_in, native_helper, native_library, once, root, run, solution,
    target_dir,
};

/// The name that packages know this machine's platform by, such as `linux-x64`.
pub fn host_rid() -> String {
    let system = match OS {
        "windows" => "win",
        "macos" => "osx",
        _ if cfg!(target_env = "musl") => "linux-musl",
        other => other,
    };
    let processor = match ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{system}-{processor}")
}

/// Builds the packages into `folder`, around the files `RID/native/*` under `runtimes`.
pub fn pack(runtimes: &Path, folder: &Path) {
    let dotnet = dotnet_building_into(&target_dir().join("dotnet/pack"));
    run(&mut pack_with(dotnet, runtimes, folder));
}

/// A folder with the packages of what the tests have built, up to date.
pub fn packages() -> PathBuf {
    let (solution, feed) = (solution(), target_dir().join("dotnet/feed"));
    let natives = [native_library(), native_helper(), cli_path()];
    let sources = [root().join("dotnet")];
    once::when_stale(&feed, &[&natives[..], &sources].concat(), || {
        let runtimes = feed.with_file_name("feed-runtimes");
        let folder = runtimes.join(host_rid()).join("native");
        fs::create_dir_all(&folder).expect("create the platform's folder");
        for file in &natives {
            let copy = folder.join(file.file_name().expect("a file"));
            fs::copy(file, copy).expect("copy a native file");
        }
        run(pack_with(solution.dotnet(), &runtimes, &feed).arg("--no-build"));
    });
    feed
}

fn pack_with(mut dotnet: Command, runtimes: &Path, folder: &Path) -> Command {
    // NuGet keeps a package that is newer than its files, even if they are now other files.
    let version = concat!(".", env!("CARGO_PKG_VERSION"));
    let is_ours = |name: &&String| {
        name.rsplit_once('.')
            .is_some_and(|(stem, ending)| stem.ends_with(version) && ending.ends_with("nupkg"))
    };
    for name in names_in(folder).iter().filter(is_ours) {
        fs::remove_file(folder.join(name)).expect("remove an old package");
    }
    for (part, linker) in [
        ("library", "memory-introspect"),
        ("tool", "dotnet-introspect"),
    ] {
        let file = runtimes.join(format!("{part}-notices.txt"));
        fs::write(file, notices(linker)).expect("write the notices");
    }
    dotnet.args(["pack", "--configuration", "Release"]);
    dotnet.arg(Solution::file()).arg("--output").arg(folder);
    dotnet.env("NativeRuntimesPath", runtimes);
    dotnet
}
