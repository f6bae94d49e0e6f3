//! A snapshot, a dump and a walk of a process with every kind of root agree on every type.

use std::process::Command;

use harness::{Fixture, FixtureBuilder, Referee};

use crate::{
    namespaces::wrap,
    roots::assert_all_held,
    support::{rows, warning_kinds},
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
