//! Dumps that succeed.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use harness::{Fixture, RUNTIMES};
use serde_json::Value;

use crate::support::{Ran, command, rows, run};

pub fn dump(fixture: &Fixture, path: &Path, flags: &str) -> Ran {
    let words = format!("dump collect --json -p {} -o {{}} {flags}", fixture.pid());
    run(&words, &[&path])
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// Counts what createdump printed, up to an answer that shows the fixture to be running.
fn log_lines(fixture: &mut Fixture) -> usize {
    let mut line = fixture.ask("gc-mode");
    let mut count = 0;
    while line != "workstation" {
        (line, count) = (fixture.next_line(), count + 1);
    }
    count
}

#[track_caller]
fn assert_private_core(path: &Path) {
    let mut header = [0; 17];
    File::open(path).unwrap().read_exact(&mut header).unwrap();
    assert_eq!((&header[..4], header[16]), (&b"\x7fELF"[..], 4));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn each_type_of_dump_is_written_on_each_runtime() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("core");
    for runtime in RUNTIMES {
        let mut fixture = Fixture::builder("heap").runtime(runtime).start();
        let [full, heap, mini, triage] = ["Full", "heap", "MINI", "Triage"].map(|name| {
            let result = dump(&fixture, &path, &format!("--type {name}")).json();
            assert_private_core(&path);
            assert_eq!(result["type"], name.to_lowercase());
            assert!(result["pauseMs"].as_f64().unwrap() > 0.0);
            let bytes = path.metadata().unwrap().len();
            assert_eq!(result["bytes"], bytes);
            fs::remove_file(&path).unwrap();
            bytes
        });
        let sizes = format!(".NET {runtime}: {full}, {heap}, {mini}, {triage}");
        assert!(full > heap && heap > 2 * mini.max(triage), "{sizes}");
        assert!(names_in(folder.path()).is_empty());
        log_lines(&mut fixture);
    }
}

#[test]
fn a_dumps_path_is_literal_and_relative_to_the_caller_and_its_crash_report_moves_with_it() {
    for runtime in [6, 10] {
        let fixture = Fixture::builder("heap").runtime(runtime).start();
        let root = tempfile::tempdir().unwrap();
        let relative = Path::new("%e 100%z \"größe\"/%p %% 堆.dmp");
        let path = root.path().join(relative);
        fs::create_dir(path.parent().unwrap()).unwrap();
        fs::write(&path, "old").unwrap();
        let words = "dump collect --json --type Mini --crashreport -p {} -o {}";
        let mut collect = command(words, &[&fixture.pid().to_string(), &relative]);
        let result = Ran::of(collect.current_dir(&root)).json();

        assert_private_core(&path);
        assert_eq!(result["path"], path.to_str().unwrap());
        let names = ["%p %% 堆.dmp", "%p %% 堆.dmp.crashreport.json"];
        assert_eq!(names_in(path.parent().unwrap()), names);
        let report = fs::read(result["crashReportPath"].as_str().unwrap()).unwrap();
        let report: Value = serde_json::from_slice(&report).unwrap();
        assert!(rows(&report["payload"], "threads").len() > 1);
    }
}

#[test]
fn a_dump_has_dotnet_dumps_default_name_and_type_and_keeps_a_link() {
    let fixture = Fixture::builder("heap").start();
    let (folder, pid) = (tempfile::tempdir().unwrap(), fixture.pid().to_string());
    assert!(run("dump ps", &[]).text().contains(&pid));
    let said = Ran::of(command("dump collect -p {}", &[&pid]).current_dir(&folder)).text();
    assert!(said.contains("a full dump") && said.contains("paused for"));
    let [name] = names_in(folder.path()).try_into().unwrap();
    assert_eq!(name.replace(char::is_numeric, "0"), "core_00000000_000000");

    let link = folder.path().join("latest");
    symlink(&name, &link).unwrap();
    let result = dump(&fixture, &link, "--type Mini").json();
    assert!(link.is_symlink());
    assert_eq!(result["bytes"], link.metadata().unwrap().len());
}

#[test]
fn the_dump_logging_flags_reach_the_targets_console() {
    let folder = tempfile::tempdir().unwrap();
    let [quiet, logged, verbose] = ["", " --diag", " --diag --verbose"].map(|flags| {
        let mut fixture = Fixture::builder("heap").start();
        let flags = format!("--type Mini{flags}");
        dump(&fixture, &folder.path().join("core"), &flags).json();
        log_lines(&mut fixture)
    });
    assert!(
        quiet < logged && logged < verbose,
        "{quiet}, {logged}, {verbose}"
    );
}
