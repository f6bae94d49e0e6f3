//! Captures under real limits: a memory cgroup with its OOM killer, `pids.max` and Yama. This
//! machine's own are left alone, so they run in a guest. So does Arm64. It needs Debian's `apt-get`.

mod arm64;
mod machine;
mod packages;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use harness::{LATEST_RUNTIME, Solution};

use self::machine::Machine;
use crate::release;

const ALL_STEPS: &str = "walk snapshot profile dump watcher";
/// The step that has no guard of ours. It must get its process killed, or the limit proves nothing.
const CONTROL: &str = "unguarded";

/// An app under load in 400 MB, whose default watcher is started anew for each of 20 tries.
const BUSY: &str = "busy400 holder";
const LEAST_RIGHT: usize = 19;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases that contain this, such as "array 50" or "arm64"
    filter: Option<String>,
    /// Use the build that the tests use, in place of an optimized one
    #[arg(long)]
    test_build: bool,
    /// A .NET root for Arm64 with a runtime of 8 or later, in place of the one that is downloaded
    #[arg(long, value_name = "FOLDER")]
    arm64_dotnet: Option<PathBuf>,
}

/// Each is a shape of heap, a share of the limit, a setting and steps; and what its lines must hold.
fn cases() -> Vec<(String, &'static [&'static str])> {
    let mut cases: Vec<(String, &[&str])> = vec![
        (format!("array 60 plain {CONTROL}"), &[]),
        ("bytes 60 plain walk".into(), &["%: ok", "outside walk: ok"]),
        ("list 82 plain watcher".into(), &["%: ok"]),
        // A survey barely fits here, or barely does not.
        ("Pages 90 busy300 holder".into(), &[]),
        ("small 20 cache walk".into(), &["%: ok", "outside walk: ok"]),
        (format!("small 65 cache {ALL_STEPS}"), &[]),
        ("small 20 pids12 walk profile".into(), &["pids.max"]),
    ];
    for shape in ["array", "small", "handles"] {
        cases.extend(
            [50, 65, 80, 90].map(|it| (format!("{shape} {it} plain {ALL_STEPS}"), &[][..])),
        );
    }
    for holder in ["Pages", "Orders", "Accounts"] {
        cases.extend([65, 80, 90].map(|it| (format!("{holder} {it} {BUSY}"), &[][..])));
    }
    // Last, since the third level cannot be taken back. A snapshot traces nothing.
    cases.push(("small 20 yama1 snapshot dump".into(), &["%: ok"]));
    cases.push(("small 20 yama2 snapshot dump".into(), &["%: ok"]));
    cases.push((
        "small 20 yama3 snapshot dump walk".into(),
        &["%: ok", "outside snapshot: ok"],
    ));
    cases
}

pub fn run(options: &Options) -> Result<()> {
    let mut cases = cases();
    cases.retain(|case| options.filter.as_ref().is_none_or(|it| case.0.contains(it)));
    let has_arm64 = options
        .filter
        .as_ref()
        .is_none_or(|it| "arm64".contains(it));
    ensure!(has_arm64 || !cases.is_empty(), "no case contains that");
    if has_arm64 {
        arm64::run(options.arm64_dotnet.as_deref())?;
    }
    if cases.is_empty() {
        return Ok(());
    }
    let scratch = tempfile::tempdir_in(harness::target_dir())?;
    let root = scratch.path().join("root");
    match options.test_build {
        true => copy_programs(harness::solution(), &harness::cli_path(), &root)?,
        false => copy_programs(&release::solution()?, &release::cli()?, &root)?,
    }
    let calls = cases.iter().map(|case| format!("case_of {}\n", case.0));
    let script = include_str!("cases.sh").to_owned() + &calls.collect::<String>();
    let console = Machine::x64()?.run(&root, &script, scratch.path())?;
    let failed = cases
        .iter()
        .filter(|(case, words)| !holds(&console, case, words));
    let failed: Vec<_> = failed.map(|case| &*case.0).collect();
    ensure!(
        failed.is_empty(),
        "these cases failed: {}",
        failed.join("; ")
    );
    println!("All {} cases held.", cases.len());
    Ok(())
}

fn holds(console: &str, case: &str, words: &[&str]) -> bool {
    let after = console
        .split_once(&format!("case {case}\n"))
        .unwrap_or_default()
        .1;
    let lines = after.split("\ncase ").next().unwrap_or_default();
    let has_ended_well = match case.ends_with(CONTROL) {
        true => lines.contains("end dead") && !lines.contains("oom_kill 0"),
        false => lines.contains("end alive oom_kill 0 ") && !lines.contains(": Internal"),
    };
    let has_named = !case.ends_with(BUSY) || lines.matches("%: right").count() >= LEAST_RIGHT;
    has_ended_well && has_named && words.iter().all(|word| lines.contains(word))
}

fn copy_programs(solution: &Solution, cli: &Path, root: &Path) -> Result<()> {
    fs::create_dir_all(root.join("dotnet"))?;
    let copy = r#"cp -RL --parents dotnet host shared/*/"$0".* "$1/dotnet" && cp -RL "$2" "$1/app" && cp "$3" "$1/app""#;
    let patient = solution.app("Patient");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", copy, &LATEST_RUNTIME.to_string()])
        .current_dir(harness::dotnet_root());
    harness::run(shell.args([root, patient.assembly().parent().context("no folder")?, cli]));
    Ok(())
}
