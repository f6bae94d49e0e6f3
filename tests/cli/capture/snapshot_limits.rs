//! Snapshots and dumps of very many handles or types, and where the system limits them.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command, thread};

use harness::{Fixture, FixtureBuilder, children};
use serde_json::Value;

use crate::{
    connecting::doctor::doctor,
    dumps::analysis::{Dumped, run},
    support::namespaces::{as_user, unshared},
    support::{command, signal, wait_until},
};

fn small() -> FixtureBuilder {
    Fixture::builder("roots").args(["--each-handle", "0"])
}

fn snapshot(fixture: &mut Fixture, budget_mb: &str) -> Value {
    serde_json::from_str(&fixture.ask(&format!("snapshot {budget_mb}"))).unwrap()
}

#[track_caller]
fn assert_fails(result: &Value, words: &[&str]) {
    let error = result["error"].as_str().unwrap_or_default();
    assert!(words.iter().all(|word| error.contains(word)), "{result}");
}

fn status(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default()
}

#[test]
fn a_million_handles_fit_a_budget_of_64_mb_beyond_their_graph() {
    // A graph has 12 bytes for an object, and 32 for a root.
    for (flags, graph_mb, objects) in [(&[][..], 44, 1_000_000), (&["--weak"], 1, 0)] {
        let mut fixture = small().args(["--handles", "1000000"]).args(flags).start();
        let result = snapshot(&mut fixture, &(graph_mb + 64).to_string());
        let found = result["objects"]
            .as_u64()
            .unwrap_or_else(|| panic!("{result}"));
        assert!((objects..objects + 50_000).contains(&found), "{result}");
    }
}

#[test]
fn many_types_are_all_named_and_are_charged() {
    let mut fixture = small().args(["--types", "50000"]).start();
    assert_eq!(snapshot(&mut fixture, "128")["typeCount"], 50_000);
    assert_fails(&snapshot(&mut fixture, "56"), &["OverBudget"]);
}

/// A dump, in a folder that passes for its runtime's. That has a DAC whose `DllMain` is `body`.
fn dump_with_a_dac_that(body: &str) -> Dumped {
    let dump = Dumped::of(&Fixture::builder("heap").start(), "Mini");
    let modules = dump.json("clrmodules");
    let core_library = Path::new(modules["modules"][0]["path"].as_str().unwrap());
    let (folder, source) = (dump.folder.path(), dump.folder.path().join("dac.c"));
    symlink(
        core_library.with_file_name("libcoreclr.so"),
        folder.join("libcoreclr.so"),
    )
    .unwrap();
    let headers = "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n";
    let code = format!("{headers}int CLRDataCreateInstance; int DllMain(void) {{ {body} }}");
    fs::write(&source, code).unwrap();
    let library = folder.join("libmscordaccore.so");
    harness::run(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([library, source]),
    );
    dump
}

#[test]
fn a_helper_that_outgrows_the_budget_is_ended() {
    let dump = dump_with_a_dac_that("memset(malloc(80 << 20), 1, 80 << 20); for (;;) pause();");
    let words = "leaks --json --budget-mb 64 {} --runtime-dir {}";
    run(words, &[&dump.file, &dump.folder.path()]).fails("overBudget", &["allows 64 MB"]);
}

#[test]
fn a_helper_that_hangs_does_not_outlive_its_caller() {
    let dump = dump_with_a_dac_that("for (;;) pause();");
    let words = "dump analyze -c clrthreads {} --runtime-dir {}";
    let mut caller = command(words, &[&dump.file, &dump.folder.path()])
        .spawn()
        .unwrap();
    let has_dac = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/maps")).is_ok_and(|it| it.contains("mscordaccore"))
    };
    wait_until("the helper", || children(caller.id()).iter().any(has_dac));
    let helper = children(caller.id())[0];
    caller.kill().unwrap();
    caller.wait().unwrap();
    wait_until("the helper's end", || !status(helper).contains("VmSize"));
}

#[test]
fn a_copy_that_is_killed_leaves_no_zombie_to_an_app_that_is_pid_1_needs_root() {
    let as_pid_1 =
        |inner: &Command| unshared("--pid --fork --kill-child --mount-proc", inner, "true", &[]);
    harness::needs::ROOT.require();
    let temp = tempfile::tempdir().unwrap();
    let program = small()
        .args(["--types", "10000"])
        .env("TMPDIR", temp.path());
    let mut fixture = Fixture::start(&mut as_pid_1(&program.command()));
    let app = children(fixture.pid())[0];
    let result = thread::scope(|scope| {
        let taken = scope.spawn(|| snapshot(&mut fixture, ""));
        wait_until("a copy with its helper", || {
            let copy = children(app)
                .into_iter()
                .find(|&copy| !children(copy).is_empty());
            copy.inspect(|&copy| signal(copy, libc::SIGKILL)).is_some()
        });
        taken.join().unwrap()
    });
    assert_eq!(result["typeCount"], 10_000, "{result}");
    assert_eq!(result["warnings"][0]["kind"], "retried");
    assert_eq!(children(app), [0; 0]);
}

#[test]
fn a_process_that_is_not_dumpable_is_refused_before_any_pause_needs_root() {
    harness::needs::ROOT.require();
    let program = small().env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    let mut fixture = Fixture::start(&mut as_user(
        "-m",
        1000,
        &program.arg("--not-dumpable").command(),
    ));
    let result = snapshot(&mut fixture, "");
    assert_fails(&result, &["Unsupported", "not dumpable"]);
    assert_eq!(result["pauseMs"], 0);
    doctor(fixture.pid()).notes("snapshot", &["not dumpable"]);
    // With no process id, it is the agent that finds out.
    let words = "leaks --json --heap-capture snapshot --diagnostic-port {}";
    run(words, &[&crate::support::relay::socket_of(&fixture)])
        .fails("unsupported", &["not dumpable"]);
}
