//! Apps in real PID, mount and network namespaces: each is process 1, with a temp directory of its own.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use harness::{Fixture, FixtureBuilder};
use serde_json::json;

use crate::{
    connecting::doctor::doctor,
    connecting::processes::listed_pids,
    dumps::collect::names_in,
    support::namespaces::{CONTAINER, unshared},
    support::{counts, put_helper_beside_tests, request, rows, run},
};

const OWN_TEMP: &str = r#"mount -t tmpfs tmpfs "$1""#;

struct Contained {
    /// As we see it.
    pid: u32,
    _unshare: Fixture,
}

impl Contained {
    /// The first of `paths` is its temp directory.
    fn start(app: FixtureBuilder, flags: &str, script: &str, paths: &[&Path]) -> Self {
        let app = app.env("TMPDIR", paths[0]).command();
        let unshare = Fixture::start(&mut unshared(flags, &app, script, paths));
        Self {
            pid: harness::children(unshare.pid())[0],
            _unshare: unshare,
        }
    }

    fn sees(&self, folder: &Path) -> Vec<String> {
        names_in(format!("/proc/{}/root{}", self.pid, folder.display()).as_ref())
    }

    fn has_list_of(&self, length: u64) {
        for mode in ["walk", "snapshot"] {
            let words = format!("gcdump report --json -p {} --heap-capture {mode}", self.pid);
            assert_eq!(
                counts(&run(&words, &[]).json(), "Fixture.ListNode"),
                [length]
            );
        }
    }
}

fn with_list(length: u64) -> FixtureBuilder {
    Fixture::builder("heap").args(["--list", &length.to_string()])
}

#[test]
fn two_apps_that_are_each_process_1_are_listed_and_captured_apart_needs_root() {
    harness::needs::ROOT.require();
    let top = tempfile::tempdir().unwrap();
    // Long enough that the way through the app's root does not fit in a socket's address.
    let temp = top
        .path()
        .join("t".repeat(68 - top.path().as_os_str().len()));
    fs::create_dir(&temp).unwrap();
    let start = |length| Contained::start(with_list(length), CONTAINER, OWN_TEMP, &[&temp]);
    for (app, length) in &[(start(111), 111), (start(222), 222)] {
        assert!(
            app.sees(&temp)
                .iter()
                .any(|name| name.starts_with("dotnet-diagnostic-1-"))
        );
        assert!(listed_pids().contains(&app.pid));
        app.has_list_of(*length);
        doctor(app.pid).passes();
    }
}

#[test]
fn a_walk_and_a_snapshot_of_a_contained_app_are_of_one_process_needs_root() {
    harness::needs::ROOT.require();
    put_helper_beside_tests();
    let temp = tempfile::tempdir().unwrap();
    let app = Contained::start(with_list(1), CONTAINER, OWN_TEMP, &[temp.path()]);
    for mode in ["walk", "snapshot"] {
        let asked = json!({ "request": "collectGraph", "pid": app.pid, "heapCapture": mode });
        assert_eq!(request(asked, &[]).0["pid"], 1, "{mode}");
    }
}

#[test]
fn apps_that_share_a_temp_directory_and_have_no_proc_of_their_own_are_told_apart_needs_root() {
    harness::needs::ROOT.require();
    let (temp, flags) = (tempfile::tempdir().unwrap(), "--pid --fork --kill-child");
    let first = Contained::start(with_list(111), CONTAINER, "true", &[temp.path()]);
    // This one names its socket after the start of our process 1.
    let second = Contained::start(with_list(222), flags, "true", &[temp.path()]);
    first.has_list_of(111);
    second.has_list_of(222);
}

#[test]
fn a_contained_app_with_a_read_only_temp_directory_is_explained_needs_root() {
    harness::needs::ROOT.require();
    let (temp, script) = (
        tempfile::tempdir().unwrap(),
        r#"mount -t tmpfs -o ro tmpfs "$1""#,
    );
    let app = Contained::start(with_list(1), CONTAINER, script, &[temp.path()]);
    doctor(app.pid).blames("temp", &["read-only"]);
}

#[test]
fn a_dump_comes_out_of_a_container_by_a_copy_or_through_a_volume_needs_root() {
    harness::needs::ROOT.require();
    let folders = [(); 4].map(|()| tempfile::tempdir().unwrap());
    let paths @ [temp, hidden, volume, _] = folders.each_ref().map(|folder| folder.path());
    let script = r#"mount -t tmpfs -o size=60m tmpfs "$1" && mount -t tmpfs tmpfs "$2" &&
                    mount --bind "$3" "$4" && mount -t tmpfs tmpfs "$3""#;
    let app = Contained::start(with_list(111), CONTAINER, script, &paths);
    let dump = |flags: &str, folder: &Path| {
        let words = format!("dump collect --json -p {} -o {{}} {flags}", app.pid);
        run(&words, &[&folder.join("core")])
    };
    let before = app.sees(temp);
    dump("--type Full", hidden).fails("io", &["MB free", "mounts too"]);
    let copied = dump("--type Mini --crashreport", hidden).json();
    assert_eq!(names_in(hidden), ["core", "core.crashreport.json"]);
    let file = hidden.join("core").metadata().unwrap();
    assert_eq!(copied["bytes"], file.len());
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    assert!(
        fs::read(hidden.join("core"))
            .unwrap()
            .starts_with(b"\x7fELF")
    );
    assert_eq!(app.sees(temp), before);

    // Too large for its temp directory.
    assert!(dump("--type Full", volume).json()["bytes"].as_u64() > Some(60 << 20));
    assert_eq!(names_in(volume), ["core"]);
    let report = run(
        "gcdump report --json {} --runtime-dir {}",
        &[&volume.join("core"), &harness::dotnet_root()],
    )
    .json();
    assert_eq!(counts(&report, "Fixture.ListNode"), [111]);
}

#[test]
fn a_contained_apps_cpu_time_and_memory_are_its_own_needs_root() {
    harness::needs::ROOT.require();
    let temp = tempfile::tempdir().unwrap();
    let busy = Fixture::builder("cpu").args(["--mode", "steady", "--idle", "20"]);
    let busy = busy.env("DOTNET_TieredCompilation", "0");
    let app = Contained::start(busy, CONTAINER, OWN_TEMP, &[temp.path()]);
    let (_, trace) = request(
        json!({"request": "sample", "pid": app.pid, "durationMs": 1000}),
        &[],
    );
    let (profile, _) = request(json!({"request": "reportProfile"}), &[&trace]);
    assert_eq!(profile["basis"], "cpu");
    let top = &rows(&profile, "methods")[0];
    assert!(top["name"].as_str().unwrap().contains("Hot"), "{top}");

    let (memory, _) = request(json!({"request": "measureMemory", "pid": app.pid}), &[]);
    let statm = fs::read_to_string(format!("/proc/{}/statm", app.pid)).unwrap();
    let pages: f64 = statm.split(' ').nth(1).unwrap().parse().unwrap();
    let ratio = memory["residentBytes"].as_f64().unwrap() / (pages * 4096.0);
    assert!((0.8..1.2).contains(&ratio), "{memory}");
}
