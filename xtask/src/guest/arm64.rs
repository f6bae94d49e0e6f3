//! Snapshots and a dump on a real Arm64 runtime, with the build that is released.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use harness::run as run_command;
use serde_json::Value;

use super::machine::Machine;
use super::packages::{cached, files};
use crate::platform::{Platform, check_tools};
use crate::release;

/// This package of Microsoft's carries a whole runtime for its own program, which we do not run.
const WHEEL: &str = "artifacts-keyring==2.0.0rc5 \
    --hash=sha256:4c874c670ee806055e5ddb9e74b86b4889f1222f100251ae8675dd177d5c77d1";
const VERSION: &str = "8.0.31";
const FRAMEWORK: &str = "shared/Microsoft.NETCore.App";

pub fn run(dotnet: Option<&Path>) -> Result<()> {
    let platforms = Platform::named(&["linux-arm64".into()]);
    check_tools(&platforms)?;
    let mut natives = release::programs(&platforms[0], platforms[0].programs())?;
    natives.push(release::library(&platforms[0])?);
    let dotnet = dotnet.map_or_else(runtime, |it| Ok(it.into()))?;
    let scratch = tempfile::tempdir_in(harness::target_dir())?;
    let root = scratch.path().join("root");
    fs::create_dir(&root)?;
    let fixture = harness::assembly("Fixture");
    for (from, to) in [
        (&*dotnet, "dotnet"),
        (fixture.parent().context("no folder")?, "app"),
    ] {
        run_command(Command::new("cp").arg("-RL").args([from, &root.join(to)]));
    }
    run_command(Command::new("cp").args(natives).arg(root.join("app")));
    check(&Machine::arm64()?.run(&root, include_str!("arm64.sh"), scratch.path())?)
}

fn check(console: &str) -> Result<()> {
    let results = |name: &str| {
        let lines = console
            .lines()
            .filter_map(|it| it.strip_prefix(name)?.strip_prefix(' '));
        Vec::<Value>::from_iter(lines.map(|it| serde_json::from_str(it).unwrap_or_default()))
    };
    let only = |name| results(name).pop().unwrap_or_default();
    let types = |report: &Value| report["types"].as_array().cloned().unwrap_or_default();
    // By id, since a walk spells some names otherwise.
    let of_fixture = |report: &Value| {
        let own = types(report)
            .into_iter()
            .filter(|it| it["module"] == "/app/Fixture.dll");
        BTreeSet::from_iter(
            own.map(|it| ["typeId", "count", "bytes"].map(|part| it[part].to_string())),
        )
    };
    let has = |report: &Value, name: &str, count: u64| {
        (types(report).iter()).any(|it| it["name"] == name && it["count"] == count)
    };
    let walk = only("walk");
    ensure!(
        has(&walk, "Fixture.StackHeld", 1) && !of_fixture(&walk).is_empty(),
        "the walk failed"
    );
    for name in ["snapshot", "dump"] {
        let differences = &of_fixture(&only(name)) ^ &of_fixture(&walk);
        ensure!(
            differences.is_empty(),
            "the {name} differs from the walk: {differences:?}"
        );
    }
    ensure!(
        only("stacks").to_string().contains("Commands.Serve"),
        "the dump's stacks were not read"
    );
    let busy = results("busy")
        .iter()
        .filter(|it| has(it, "Fixture.ListNode", 20_400))
        .count();
    let own: u64 = results("own")
        .iter()
        .filter_map(|it| it["sound"].as_u64())
        .sum();
    ensure!(
        (busy, own) == (10, 10),
        "under load, {busy} of 10 snapshots from outside were exact, and {own} of 10 from inside"
    );
    println!("On Arm64, 21 snapshots and a dump were exact.");
    Ok(())
}

/// Laid out as an install.
fn runtime() -> Result<PathBuf> {
    cached("dotnet-arm64", |scratch, root| {
        fs::write(scratch.join("wheel.txt"), WHEEL)?;
        let download = "python3 -m pip download -r wheel.txt --no-deps --only-binary :all: \
            --platform manylinux_2_28_aarch64 --python-version 3.11 && python3 -m zipfile -e *.whl .";
        run_command(
            Command::new("sh")
                .args(["-c", download])
                .current_dir(scratch),
        );
        let library = files(scratch, "libcoreclr.so")
            .pop()
            .context("the package has no runtime")?;
        let framework = root.join(FRAMEWORK).join(VERSION);
        fs::create_dir_all(root.join(FRAMEWORK))?;
        fs::rename(library.with_file_name(""), &framework)?;
        fs::rename(framework.join("libhostfxr.so"), root.join("libhostfxr.so"))?;
        run_command(
            Command::new("chmod")
                .arg("+x")
                .arg(framework.join("createdump")),
        );

        // The list of a framework's files is the same for each platform and patch.
        let (list, installed) = (
            "Microsoft.NETCore.App.deps.json",
            harness::dotnet_root().join(FRAMEWORK),
        );
        let mut versions = fs::read_dir(&installed)?
            .flatten()
            .flat_map(|it| it.file_name().into_string());
        let ours = versions
            .find(|it| it.starts_with("8."))
            .context(".NET 8 is not installed")?;
        let text = fs::read_to_string(installed.join(&ours).join(list))?;
        fs::write(
            framework.join(list),
            text.replace(&ours, VERSION)
                .replace("linux-x64", "linux-arm64"),
        )?;

        fs::write(scratch.join("dotnet.c"), include_str!("dotnet.c"))?;
        let compile = "zig cc -- -target aarch64-linux-gnu dotnet.c -ldl -o";
        let mut zig = Command::new("cargo-zigbuild");
        run_command(
            zig.args(compile.split(' '))
                .arg(root.join("dotnet"))
                .current_dir(scratch),
        );
        Ok(())
    })
}
