//! Naming a process, and failing to.

use std::os::unix::process::CommandExt;

use harness::Fixture;

use crate::support::{counts, rows, run};

pub fn listed_pids() -> Vec<u32> {
    let listed = run("ps --json", &[]).json();
    let pids = rows(&listed, "processes").iter();
    pids.map(|row| row["pid"].as_u64().unwrap() as u32)
        .collect()
}

#[test]
fn a_process_is_listed_and_found_by_name_until_it_has_a_twin() {
    // Every other test's fixture is listed too.
    let name = format!("Twin{}", std::process::id());
    let start = |word| Fixture::start(Fixture::builder("heap").arg(word).command().arg0(&name));
    let (first, mut killed) = (start("first"), start("killed"));
    killed.kill();
    let pids = listed_pids();
    assert!(pids.contains(&first.pid()) && !pids.contains(&killed.pid()));
    assert!(
        run("ps", &[])
            .text()
            .contains(&format!("{}  {name}", first.pid()))
    );
    let report = run("gcdump report --json -n {}", &[&name]).json();
    assert_eq!(counts(&report, "Fixture.CacheEntry"), [1000]);

    let found = |name: &str| run("memory --json -n {}", &[&name]).json()["pid"].take();
    assert_eq!(found(&name.to_uppercase()), first.pid());
    let lower = Fixture::start(Fixture::builder("heap").command().arg0(name.to_lowercase()));
    assert_eq!(
        [found(&name), found(&name.to_lowercase())],
        [first.pid(), lower.pid()]
    );

    let second = start("second");
    let pids = [first.pid().to_string(), second.pid().to_string()];
    let candidates = [&pids[0], "heap first)", &pids[1], "heap second)"];
    run("gcdump report --json -n {}", &[&name]).fails("invalidArgument", &candidates);
    run("gcdump report --json -n Nobody", &[]).fails("processNotFound", &["Nobody"]);
}

#[test]
fn an_absent_process_and_one_that_is_not_dotnet_are_told_apart() {
    run("gcdump report --json -p 2147483647", &[]).fails("processNotFound", &["2147483647"]);
    let this_test = std::process::id().to_string();
    run("gcdump report --json -p {}", &[&this_test]).fails("notReachable", &[".NET process"]);
}

#[test]
fn a_time_that_microsofts_tools_read_otherwise_gets_a_note_and_a_switch_takes_a_value() {
    let ran = run(
        "trace collect --json --duration 00:02 --show-child-io false -p 2147483647",
        &[],
    );
    ran.fails(
        "processNotFound",
        &["00:02 is read as 2s. Microsoft's tools read it as 2m."],
    );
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
        "doctor",
        "doctor -p 1 -n app",
    ] {
        assert_eq!(run(words, &[]).code, 2, "{words}");
    }
}
