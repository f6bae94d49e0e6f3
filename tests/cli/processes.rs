//! Naming a process, and failing to.

use harness::Fixture;

use crate::support::{Ran, command, counts, rows, run};

#[test]
fn a_process_is_listed_and_found_by_name_until_it_has_a_twin() {
    let temp = tempfile::tempdir().unwrap();
    let builder = Fixture::builder("heap").env("TMPDIR", temp.path());
    let run = |words| Ran::of(command(words, &[]).env("TMPDIR", temp.path()));
    let (first, mut killed) = (builder.start(), builder.start());
    killed.kill();
    let listed = run("ps --json").json();
    let pids: Vec<_> = rows(&listed, "processes")
        .iter()
        .map(|row| &row["pid"])
        .collect();
    assert!(pids.contains(&&first.pid().into()) && !pids.contains(&&killed.pid().into()));
    assert!(
        run("ps")
            .text()
            .contains(&format!("{}  Fixture", first.pid()))
    );
    let report = run("gcdump report --json -n Fixture").json();
    assert_eq!(counts(&report, "Fixture.CacheEntry"), [1000]);

    let second = builder.start();
    let pids = [first.pid().to_string(), second.pid().to_string()];
    run("gcdump report --json -n Fixture").fails("invalidArgument", &[&pids[0], &pids[1]]);
    run("gcdump report --json -n Nobody").fails("processNotFound", &["Nobody"]);
}

#[test]
fn an_absent_process_and_one_that_is_not_dotnet_are_told_apart() {
    run("gcdump report --json -p 2147483647", &[]).fails("processNotFound", &["2147483647"]);
    let this_test = std::process::id().to_string();
    run("gcdump report --json -p {}", &[&this_test]).fails("notReachable", &[".NET process"]);
}

#[test]
fn bad_usage_exits_with_2() {
    for words in [
        "gcdump collect",
        "gcdump report",
        "gcdump collect -p 0",
        "gcdump collect -p 1 -n app",
        "gcdump report file -p 1",
        "gcdump report file --top 0",
        "gcdump explode",
    ] {
        assert_eq!(run(words, &[]).code, 2, "{words}");
    }
}
