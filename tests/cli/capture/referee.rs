//! A snapshot, a dump and a walk of a process with every kind of root agree on every type.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use harness::{Fixture, FixtureBuilder, Referee};

use crate::{
    capture::roots::assert_all_held,
    dumps::collect::names_in,
    support::namespaces::{CONTAINER, as_user, wrap},
    support::{Ran, command, rows, warning_kinds},
};

pub fn start(program: Command, processors: u32) -> Referee {
    let (cli, library) = (harness::cli_path(), harness::native_library());
    // A snapshot looks for its helper beside the library, and only a C# project's output has both.
    let library = harness::assembly("Fixture").with_file_name(library.file_name().unwrap());
    Referee::start(program, processors, &cli, &library)
}

/// `program` adapts the command of a fixture.
fn agree(runtime: u32, program: impl Fn(FixtureBuilder) -> Command) {
    // Server GC, DATAS, and the machine's processors.
    let mut settings = vec![(false, 0, 64), (true, 0, 64), (true, 1, 64), (true, 1, 1)];
    settings.dedup_by_key(|it| (it.0, it.1 == 1 && runtime >= 8, it.2));
    for (is_server, has_datas, processors) in settings {
        let fixture = Fixture::builder("roots")
            .runtime(runtime)
            .server_gc(is_server);
        let fixture = fixture.env("DOTNET_GCDynamicAdaptationMode", has_datas.to_string());
        let fixture = fixture.args((!is_server).then_some("--plugin"));
        let mut referee = start(program(fixture), processors);
        let case = format!("server {is_server}, DATAS {has_datas}, {processors} processors");
        let differences = referee.differences();
        assert!(differences.is_empty(), "{case}: {differences:#?}");

        // The lines before the answer are createdump's.
        let mut line = referee.fixture.ask("garbage");
        while line != "made" {
            line = referee.fixture.next_line();
        }
        for (census, is_snapshot) in [(referee.snapshot(), true), (referee.dump(), false)] {
            assert_all_held(&census.report, &case);
            let names = rows(&census.report, "types")
                .iter()
                .map(|row| row["name"].to_string());
            let dead: Vec<_> = names.filter(|name| name.contains("Rooted.Dead")).collect();
            let is_scanned = warning_kinds(&census.report).contains(&"scannedStacks");
            assert_eq!(is_scanned, is_snapshot && runtime == 6, "{case}");
            assert!(dead.is_empty() || is_scanned, "{case}: {dead:?}");
        }
    }
}

#[test]
fn all_captures_agree_on_net6() {
    agree(6, |fixture| fixture.command());
}

#[test]
fn all_captures_agree_on_net8() {
    agree(8, |fixture| fixture.command());
}

#[test]
fn all_captures_agree_on_net9() {
    agree(9, |fixture| fixture.command());
}

#[test]
fn all_captures_agree_on_net10() {
    agree(10, |fixture| fixture.command());
}

#[test]
fn all_captures_agree_on_the_newest_patch_of_net10_needs_conda() {
    let host = harness::newest_patch();
    agree(10, |fixture| {
        let fixture = fixture.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
        wrap(Command::new(&host), &fixture.command())
    });
}

#[test]
fn a_sidecar_that_may_not_open_the_apps_memory_agrees_too_needs_root() {
    harness::needs::ROOT.require();
    let temp = tempfile::tempdir().unwrap();
    fs::set_permissions(&temp, fs::Permissions::from_mode(0o1777)).unwrap();
    let app = Fixture::builder("roots").env("TMPDIR", temp.path());
    let app = app.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    let container = Fixture::start(&mut as_user(CONTAINER, 1000, &app.command()));
    let pid = harness::children(container.pid())[0];
    let referee = Referee::of(container, pid, &harness::cli_path());

    let mut opening = Command::new("cat");
    opening.arg(format!("/proc/{pid}/mem")).env("LC_ALL", "C");
    assert!(
        Ran::of(&mut as_user("-m", 2000, &opening))
            .stderr
            .contains("Permission denied")
    );
    let socket = names_in(temp.path())
        .into_iter()
        .find(|it| it.ends_with("-socket"));
    let (socket, file) = (
        temp.path().join(socket.unwrap()),
        temp.path().join("heap.gcdump"),
    );
    // The first shares only the temp directory, and the second also sees the app's id.
    let by_port = ("--diagnostic-port", socket.to_str().unwrap(), CONTAINER);
    let take = |(flag, target, namespaces): (&str, &str, &str)| {
        let words = "gcdump collect --heap-capture snapshot -o {} {} {}";
        let mut collector = command(words, &[&file, &flag, &target]);
        Ran::of(&mut as_user(
            namespaces,
            2000,
            collector.env("TMPDIR", temp.path()),
        ))
        .text();
        referee.census(&file)
    };
    let differences = referee.differences_of(|| {
        let snapshots = vec![
            take(by_port),
            take(("-p", &pid.to_string(), "-m")),
            referee.outside_snapshot(),
        ];
        snapshots
            .iter()
            .for_each(|it| assert_all_held(&it.report, "from outside"));
        snapshots
    });
    assert!(differences.is_empty(), "{differences:#?}");
}
