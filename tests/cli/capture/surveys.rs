//! Surveys: their totals, when they are chosen, the collections that wait for them, and their file.

use std::{
    fs,
    path::Path,
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use harness::{Fixture, FixtureBuilder, Visited, children, root};
use memory_introspect::Job;
use serde_json::{Value, json};

use crate::{
    capture::snapshots::visited,
    support::{Ran, command, counts, request, rows, run, signal, wait_until, warning_kinds},
};

pub fn load(file: &Path) -> Job {
    let loading = json!({ "request": "loadGraph", "path": file, "allowSurvey": true });
    request(loading, &[]).1
}

pub fn take(pid: u32, file: &Path) -> Job {
    let words = "gcdump collect --survey --budget-mb 64 -p {} -o {}";
    run(words, &[&pid.to_string(), &file]).text();
    load(file)
}

fn types_of(pid: u32) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let survey = take(pid, &folder.path().join("heap.survey"));
    request(json!({ "request": "listTypes" }), &[&survey]).0
}

/// Far more of its objects wait at once than the queue holds.
#[test]
fn a_tangle_that_overflows_the_queue_is_counted_whole() {
    let fixture = Fixture::builder("heap")
        .args(["--tangle", "1000000"])
        .start();
    let types = types_of(fixture.pid());
    let is_knot = |row: &&Value| {
        row["name"]
            .as_str()
            .unwrap()
            .starts_with("Fixture.Tangle+Knot<")
    };
    let knots = rows(&types, "types").iter().filter(is_knot);
    let knots: u64 = knots.map(|row| row["count"].as_u64().unwrap()).sum();
    assert_eq!(knots, 1_000_000);
}

#[test]
fn surveys_of_a_busy_process_are_exact_and_leave_nothing() {
    for is_server in [false, true] {
        let stress = Fixture::builder("snapshot-stress").server_gc(is_server);
        let app = visited(stress.args(["--serve", "--unload-ms", "100000"]));
        let folder = tempfile::tempdir().unwrap();
        let (pid, file) = (
            app.fixture.pid().to_string(),
            folder.path().join("heap.survey"),
        );
        for _ in 0..5 {
            run("gcdump collect --survey -p {} -o {}", &[&pid, &file]).text();
            let types = request(json!({ "request": "listTypes" }), &[&load(&file)]).0;
            assert_eq!(counts(&types, "Fixture.ListNode"), [20_400]);
        }
        assert_eq!(app.leftovers(), [""; 0]);
    }
}

#[test]
fn surveys_and_graphs_share_a_series_in_any_order() {
    let (mut app, folder) = (
        Fixture::builder("Shop")
            .app(harness::app("Gallery"))
            .start(),
        tempfile::tempdir().unwrap(),
    );
    app.ask("load");
    let captures = [0, 1, 2].map(|_| {
        app.ask("load");
        let graph = request(json!({ "request": "collectGraph", "pid": app.pid() }), &[]).1;
        [graph, take(app.pid(), &folder.path().join("heap.survey"))]
    });
    for surveyed in 0..8 {
        let series = [0, 1, 2].map(|it| &captures[it][surveyed >> it & 1]);
        let report = request(json!({ "request": "findLeaks" }), &series).0;
        let ids = Vec::from_iter(rows(&report, "suspects").iter().map(|it| &it["id"]));
        assert_eq!(
            ids,
            ["6b83e5ab", "2d004bc0", "addf2ef1"],
            "{surveyed:03b}: {report}"
        );
    }
}

#[test]
fn leaks_surveys_only_where_a_graph_would_not_fit_and_names_the_same_holder() {
    let fixture = Fixture::builder("heap")
        .args(["--objects", "2000000"])
        .start();
    let leaks = |mb: &str| {
        run(
            "leaks --json -p {} --budget-mb {}",
            &[&fixture.pid().to_string(), &mb],
        )
    };
    let (tight, roomy) = (leaks("64"), leaks("1000").json());
    assert!(tight.stderr.contains("was surveyed"), "{tight:?}");
    let tight = tight.json();
    assert_eq!(warning_kinds(&tight), ["surveyed"]);
    assert_eq!(warning_kinds(&roomy), [""; 0]);
    for field in ["id", "count", "retainedBytes", "path"] {
        assert_eq!(
            rows(&tight, "suspects")[0][field],
            roomy["suspects"][0][field]
        );
    }
}

/// A survey with no room for a second heap, whose collector is stopped before it has read the first.
/// The folder stands in for its cgroup.
fn stalled_survey(fixture: FixtureBuilder, folder: &Path) -> (Visited, Child) {
    let app = visited(fixture.args(["--objects", "1500000"]));
    let (pid, file) = (app.fixture.pid(), folder.join("heap.survey"));
    let words = "gcdump collect --survey --json --budget-mb 64 -p {} -o {}";
    let mut collector = command(words, &[&pid.to_string(), &file]);
    fs::write(folder.join("memory.max"), "1000000000").unwrap();
    let collector = collector
        .env("MEMORY_INTROSPECT_CGROUP", folder)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("a copy", || !children(pid).is_empty());
    signal(collector.id(), libc::SIGSTOP);
    // Collections wait only once the agent has stopped the sampler, and watches the copy.
    wait_until("the agent's watch", || {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
        let mut files = descriptors.filter_map(|it| fs::read_link(it.path()).ok());
        files.any(|it| it.to_string_lossy().contains("smaps"))
    });
    (app, collector)
}

fn go_on(collector: Child) -> Value {
    signal(collector.id(), libc::SIGCONT);
    serde_json::from_slice(&collector.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn a_full_collection_waits_for_the_survey_and_that_is_its_pause() {
    let folder = tempfile::tempdir().unwrap();
    let (mut app, collector) = stalled_survey(Fixture::builder("heap"), folder.path());
    let report = thread::scope(|scope| {
        let collecting = scope.spawn(|| app.fixture.ask("collect"));
        thread::sleep(Duration::from_millis(300));
        assert!(!collecting.is_finished());
        go_on(collector)
    });
    // A machine that is busy enough reaches the bound, as the next test does.
    match report["error"]["kind"].as_str() {
        None => assert!(report["pauseMs"].as_f64() > Some(100.0), "{report}"),
        Some(kind) => assert_eq!(kind, "timeout", "{report}"),
    }
    assert_eq!(app.leftovers(), [""; 0]);
}

#[test]
fn a_collection_waits_only_so_long_and_then_costs_the_copy() {
    thread::scope(|scope| {
        for (runtime, is_server) in [(6, false), (8, true), (9, false), (10, true)] {
            let fixture = Fixture::builder("heap").runtime(runtime);
            scope.spawn(move || outwait(fixture.server_gc(is_server)));
        }
    });
}

fn outwait(fixture: FixtureBuilder) {
    let folder = tempfile::tempdir().unwrap();
    let (mut app, collector) = stalled_survey(fixture, folder.path());
    let asked = Instant::now();
    assert_eq!(app.fixture.ask("collect"), "collected");
    assert!(asked.elapsed() >= Duration::from_secs(2));
    assert_eq!(app.leftovers(), [""; 0]);
    let report = go_on(collector);
    assert_eq!(report["error"]["kind"], "timeout", "{report}");
    assert!(
        report.to_string().contains("A collection waited"),
        "{report}"
    );
    assert_eq!(
        counts(&types_of(app.fixture.pid()), "Fixture.CacheEntry"),
        [1000]
    );
}

#[test]
fn a_copy_is_ended_once_its_container_is_nearly_full() {
    let folder = tempfile::tempdir().unwrap();
    let (app, collector) = stalled_survey(Fixture::builder("heap"), folder.path());
    fs::write(folder.path().join("memory.current"), "999000000").unwrap();
    let report = go_on(collector);
    assert_eq!(report["error"]["kind"], "overBudget", "{report}");
    assert!(
        report.to_string().contains("had only 0 MB left"),
        "{report}"
    );
    assert_eq!(app.leftovers(), [""; 0]);
}

#[test]
fn with_no_room_for_a_survey_or_for_a_collection_there_is_no_walk() {
    let fixture = Fixture::builder("heap")
        .args(["--objects", "6000000"])
        .start();
    let cgroup = tempfile::tempdir().unwrap();
    fs::write(cgroup.path().join("memory.max"), (300 << 20).to_string()).unwrap();
    let leaks = |mode: &str, used_mb: u32| {
        let used = (used_mb << 20).to_string();
        fs::write(cgroup.path().join("memory.current"), used).unwrap();
        let mut leaks = command(
            "leaks --json -p {} --heap-capture {}",
            &[&fixture.pid().to_string(), &mode],
        );
        Ran::of(leaks.env("MEMORY_INTROSPECT_CGROUP", cgroup.path()))
    };
    leaks("auto", 284).fails("overBudget", &["the budget allows 11 MB"]);
    // A sixth of the process, which the collection alone may take.
    leaks("walk", 264).fails("overBudget", &["was not walked", "36 MB left"]);
}

#[test]
fn a_copy_that_is_killed_costs_one_more() {
    let folder = tempfile::tempdir().unwrap();
    let (app, collector) = stalled_survey(Fixture::builder("heap"), folder.path());
    signal(children(app.fixture.pid())[0], libc::SIGKILL);
    let report = go_on(collector);
    assert_eq!(warning_kinds(&report), ["retried", "surveyed"], "{report}");
    assert!(report["objects"].as_u64() > Some(1_500_000));
}

#[test]
fn the_stored_survey_opens_whole() {
    let (file, folder) = (
        root().join("tests/stored/heap-v1.survey"),
        tempfile::tempdir().unwrap(),
    );
    let page = folder.path().join("page.html");
    let report = run("leaks --json {} --html {}", &[&file, &page]).json();
    let suspect = &rows(&report, "suspects")[0];
    assert_eq!(
        (&suspect["id"], &suspect["count"]),
        (&json!("58279ad5"), &json!(1200))
    );
    assert_eq!(suspect["path"][0], "static Gallery.StaticCollection.Orders");
    assert!(fs::read_to_string(page).unwrap().contains("58279ad5"));
    let again = folder.path().join("again.survey");
    request(
        json!({ "request": "saveGraph", "path": again }),
        &[&load(&file)],
    );
    assert!(fs::read(again).unwrap() == fs::read(&file).unwrap());
    for words in ["gcdump report --json {}", "paths --json --type Order {}"] {
        run(words, &[&file]).fails("unsupported", &["single objects"]);
    }
}

#[test]
fn a_survey_that_is_cut_damaged_newer_or_too_large_is_refused() {
    let text = fs::read_to_string(root().join("tests/stored/heap-v1.survey")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let leaks = |text: &str| {
        fs::write(&file, text).unwrap();
        run("leaks --json {}", &[&file.path()])
    };
    let with = |pointer: &str, value: Value| {
        let mut survey: Value = serde_json::from_str(&text).unwrap();
        *survey.pointer_mut(pointer).unwrap() = value;
        leaks(&format!("{survey:#}").replace('\n', "\r\n"))
    };
    assert_eq!(
        with("/pid", json!(1)).json()["suspects"],
        leaks(&text).json()["suspects"]
    );
    assert_eq!(leaks(&format!("\u{feff}{text}")).code, 0);
    leaks(&text[..text.len() / 2]).fails("invalidFile", &["cut"]);
    with("/version", json!(2)).fails("unsupported", &["version 2"]);
    for (pointer, value) in [
        ("/nodes/0/0", json!(1_000_000)),
        ("/nodes/0/1/1", json!(u64::MAX)),
        ("/nodes/0/2", json!([[1_000_000, 0]])),
        ("/types/0/1", json!(1_000_000)),
        ("/roots/0/1", json!(1_000_000)),
        ("/weakTableEdges", json!([[1_000_000, 0]])),
    ] {
        with(pointer, value).fails("invalidFile", &["damaged"]);
    }
    file.as_file().set_len((64 << 20) + 1).unwrap();
    run("leaks --json {}", &[&file.path()]).fails("tooLarge", &["64 MB"]);
}
