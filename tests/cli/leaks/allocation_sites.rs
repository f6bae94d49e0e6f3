//! Allocation tracking: the lines of each suspect, in each kind of capture, and what it leaves behind.

use std::{fs, path::Path, process::Command};

use harness::{Fixture, FixtureBuilder, TrackedLeaks, Visited};
use memory_introspect::Job;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    capture::snapshots::visited,
    support::browser::Browser,
    support::{put_helper_beside_tests, request, rows, run, wait_until, warning_kinds},
};

const SCENARIO: &str = "Fixture.AllocationsScenario";
const MODES: [&str; 3] = ["snapshot", "survey", "walk"];

fn fixture() -> FixtureBuilder {
    Fixture::builder("allocations")
}

fn track(app: &Fixture) -> Job {
    let (report, job) = request(
        json!({ "request": "trackAllocations", "pid": app.pid() }),
        &[],
    );
    assert_eq!(report["isTracking"], true, "{report}");
    job
}

fn capture(app: &Fixture, mode: &str) -> Job {
    put_helper_beside_tests();
    let collect = json!({ "request": "collectGraph", "pid": app.pid(), "heapCapture": mode });
    request(collect, &[]).1
}

fn leaks_in(capture: &Job) -> Value {
    let job = Job::start(r#"{"request": "findLeaks"}"#, &[capture]);
    job.wait().unwrap();
    let mut report: Value = job.report().parse().unwrap();
    report["result"]["warnings"] = report["warnings"].take();
    report["result"].take()
}

/// Those of the first suspect's items. A list allocates its own array, which may be sampled too.
fn sites(leaks: &Value) -> Vec<&Value> {
    let all = rows(&leaks["suspects"][0], "allocationSites").iter();
    Vec::from_iter(all.filter(|it| it["stack"][0]["method"] == it["method"]))
}

fn places(leaks: &Value) -> Vec<String> {
    let place = |site: &&Value| format!("{} {}", site["method"].as_str().unwrap(), site["line"]);
    sites(leaks).iter().map(place).collect()
}

fn only_the_guilty_line_is_named(runtime: u32) {
    for is_server in [false, true] {
        let mut app = fixture().runtime(runtime).server_gc(is_server).start();
        let tracking = track(&app);
        let line = app.ask("leak");
        app.ask("collect");
        for mode in MODES {
            let leaks = leaks_in(&capture(&app, mode));
            let guilty = format!("{SCENARIO}.LeakOneInAHundred {line}");
            assert_eq!(places(&leaks), [guilty], "{mode}: {leaks}");
            let file = sites(&leaks)[0]["file"].as_str().unwrap();
            assert!(file.ends_with("/AllocationsScenario.cs"), "{file}");
            assert_eq!(rows(&leaks, "suspects").len(), 1, "{leaks}");
            let is_regular = warning_kinds(&leaks).contains(&"regularSamples");
            assert_eq!(is_regular, runtime < 10);
        }
        drop(tracking);
        let mode = if is_server { "Walk" } else { "Snapshot" };
        assert_eq!(
            app.ask(&format!("own {mode}")),
            format!("True {line}: {line}")
        );
    }
}

#[test]
fn of_two_lines_only_the_one_that_leaks_is_named_on_net_8() {
    only_the_guilty_line_is_named(8);
}

#[test]
fn of_two_lines_only_the_one_that_leaks_is_named_on_net_9() {
    only_the_guilty_line_is_named(9);
}

#[test]
fn of_two_lines_only_the_one_that_leaks_is_named_on_net_10() {
    only_the_guilty_line_is_named(10);
}

#[test]
fn async_methods_lambdas_and_unloaded_code_have_their_source_names() {
    let mut app = fixture().start();
    let _tracking = track(&app);
    for (command, method) in [("async", "LeakAsync"), ("lambda", "LeakFromLambda")] {
        let line = app.ask(command);
        let leaks = leaks_in(&capture(&app, "snapshot"));
        assert_eq!(places(&leaks), [format!("{SCENARIO}.{method} {line}")]);
        app.ask("clear");
    }
    assert_eq!(app.ask("plugin"), "True");
    let leaks = leaks_in(&capture(&app, "snapshot"));
    assert_eq!(places(&leaks), ["Plugin.Reports.Render null"]);
    assert_eq!(sites(&leaks)[0]["assembly"], "");
}

/// The JIT takes the list for a constant, and then leaves the loop's body with no line of its own.
#[test]
fn a_line_in_an_optimized_loop_is_not_taken_for_the_loops_head() {
    for runtime in [8, harness::LATEST_RUNTIME] {
        let mut app = Fixture::start(harness::app("WebFixture").command(runtime).arg("100"));
        let _address = app.next_line();
        let _tracking = track(&app);
        let line = app.ask("leak");
        let leaks = leaks_in(&capture(&app, "snapshot"));
        let mut suspects = rows(&leaks, "suspects").iter();
        let audit = suspects.find(|it| it.to_string().contains("WebFixture.Audit.Leak"));
        let lines = rows(audit.unwrap(), "allocationSites").iter();
        assert_eq!(
            Vec::from_iter(lines.map(|it| it["line"].to_string())),
            [line]
        );
    }
}

fn weak_handles(app: &Fixture) -> u64 {
    let folder = TempDir::new().unwrap();
    let (pid, dump) = (app.pid().to_string(), folder.path().join("app.dmp"));
    run("dump collect --type Heap -p {} -o {}", &[&pid, &dump]).text();
    let listed = run("dump analyze {} -c {}", &[&dump, &"gchandles"]).text();
    listed.lines().filter(|it| it.contains("Receipt")).count() as u64
}

#[test]
fn tracking_lasts_while_any_owner_does_and_then_leaves_nothing() {
    let mut app: Visited = visited(fixture());
    let (first, second) = (track(&app.fixture), track(&app.fixture));
    app.fixture.ask("async");
    drop(first);
    assert_eq!(sites(&leaks_in(&capture(&app.fixture, "walk"))).len(), 1);
    assert!(weak_handles(&app.fixture) > 20);
    drop(second);
    assert_eq!(app.leftovers(), [""; 0]);
    assert_eq!(weak_handles(&app.fixture), 0);
    let leaks = leaks_in(&capture(&app.fixture, "snapshot"));
    assert_eq!(leaks["suspects"][0]["allocationSites"], json!([]));
    assert_eq!(warning_kinds(&leaks), [""; 0]);
}

#[test]
fn more_live_samples_than_the_table_holds_are_thinned_and_keep_their_sum() {
    let mut app = fixture().start();
    let _tracking = track(&app);
    let mut held = 0.0;
    for _ in 0..15 {
        held = app.ask("hoard 2000").parse().unwrap();
        // Reading the table sweeps it, as the tracker would within a quarter of a second.
        capture(&app, "survey");
    }
    let leaks = leaks_in(&capture(&app, "survey"));
    let figure = |name: &str| {
        leaks["suspects"][0]["allocationSites"][0][name]
            .as_f64()
            .unwrap()
    };
    assert!(figure("samples") <= 12_288.0, "{leaks}");
    assert!(
        (figure("bytes") / held - 1.0).abs() < 0.15,
        "{held}: {leaks}"
    );
}

/// A copy of the fixture, whose PDB is first changed.
fn leaks_with_pdb(change: impl FnOnce(&Path)) -> Value {
    let (folder, assembly) = (TempDir::new().unwrap(), harness::assembly("Fixture"));
    let original = assembly.parent().unwrap();
    for name in [
        "Fixture.dll",
        "Fixture.pdb",
        "Fixture.runtimeconfig.json",
        "Memory.Introspect.dll",
    ] {
        fs::copy(original.join(name), folder.path().join(name)).unwrap();
    }
    change(&folder.path().join("Fixture.pdb"));
    let mut command = harness::dotnet();
    command.arg(folder.path().join("Fixture.dll"));
    let mut app = Fixture::start(command.arg("allocations"));
    let _tracking = track(&app);
    app.ask("async");
    leaks_in(&capture(&app, "walk"))
}

#[test]
fn a_pdb_that_is_missing_stale_or_damaged_costs_only_its_lines() {
    let stale = harness::assembly("WebFixture").with_extension("pdb");
    let flip = |pdb: &Path| {
        let mut bytes = fs::read(pdb).unwrap();
        *bytes.iter_mut().nth_back(100).unwrap() ^= 1;
        fs::write(pdb, bytes).unwrap();
    };
    type Change<'a> = &'a dyn Fn(&Path);
    let cases: [(Change<'_>, _); 4] = [
        (&|pdb| fs::remove_file(pdb).unwrap(), None),
        (
            &|pdb| _ = fs::copy(&stale, pdb).unwrap(),
            Some("is of another build"),
        ),
        (&flip, Some("is damaged")),
        (
            &|pdb| fs::write(pdb, "Microsoft C/C++ MSF 7.00").unwrap(),
            Some("is not a portable PDB"),
        ),
    ];
    for (change, why) in cases {
        let leaks = leaks_with_pdb(change);
        assert_eq!(places(&leaks), [format!("{SCENARIO}.LeakAsync null")]);
        let message =
            why.map(|why| format!("The PDB of Fixture {why}, so its methods have no lines."));
        assert_eq!(leaks["warnings"][0]["message"].as_str(), message.as_deref());
    }
}

#[test]
fn sites_are_saved_with_a_graph_and_a_survey_and_go_reads_their_export_needs_go() {
    let (mut app, folder) = (fixture().start(), TempDir::new().unwrap());
    let _tracking = track(&app);
    let line = app.ask("async");
    for mode in ["snapshot", "survey"] {
        let (taken, file) = (capture(&app, mode), folder.path().join(mode));
        request(json!({ "request": "saveGraph", "path": file }), &[&taken]);
        let profile = folder.path().join("heap.pb.gz");
        let saved = run("leaks {} --json --pprof {}", &[&file, &profile]).json();
        assert_eq!(sites(&saved), sites(&leaks_in(&taken)));
        let mut go = Command::new(harness::needs::GO.require());
        let top = harness::run(go.args(["tool", "pprof", "-top", "-lines"]).arg(profile));
        let first = top
            .lines()
            .skip_while(|it| !it.contains("flat%"))
            .nth(1)
            .unwrap();
        assert!(top.contains("Type: inuse_space"), "{top}");
        assert!(first.contains("LeakAsync"), "{top}");
        assert!(
            first.ends_with(&format!("AllocationsScenario.cs:{line}")),
            "{top}"
        );
    }
}

#[test]
fn the_cli_captures_before_and_after_and_on_net_6_says_why_it_has_no_sites() {
    for runtime in [6, 10] {
        let mut app = fixture().runtime(runtime).start();
        let leaks = TrackedLeaks::start(&harness::cli_path(), app.pid(), &["2s"]);
        let line = app.ask("async");
        let leaks = leaks.report();
        assert_eq!(leaks["suspects"][0]["countDelta"], 2000, "{leaks}");
        if runtime == 6 {
            assert_eq!(places(&leaks), [""; 0]);
            let kinds = warning_kinds(&leaks);
            assert_eq!(
                kinds,
                ["noAllocationSites", "scannedStacks"][..kinds.len().max(1)]
            );
            assert!(leaks.to_string().contains("needs .NET 8 or later"));
        } else {
            let said = sites(&leaks)[0]["description"].as_str().unwrap();
            let start = format!("Allocated at or called from AllocationsScenario.cs:{line} in ");
            assert!(said.starts_with(&start), "{said}");
        }
    }
}

#[test]
fn a_trace_of_a_tracked_process_still_has_its_allocations() {
    let (app, folder) = (fixture().arg("--trickle").start(), TempDir::new().unwrap());
    let (pid, file) = (app.pid().to_string(), folder.path().join("app.nettrace"));
    let _tracking = track(&app);
    run(
        "trace collect --profile allocations --duration 1s -p {} -o {}",
        &[&pid, &file],
    )
    .text();
    let report = run("trace report --json {} allocations", &[&file]).json();
    let blobs = &report["types"][0];
    assert_eq!(blobs["name"], "System.Byte[]", "{report}");
    // An array of 50,024 bytes has a chance of 38.6%.
    assert_eq!(
        blobs["bytes"].as_u64().unwrap() / blobs["samples"].as_u64().unwrap() / 1000,
        129
    );
}

#[test]
fn tracking_ends_when_its_collector_is_killed() {
    let app = visited(fixture().arg("--churn"));
    let tracks = || {
        let threads = fs::read_dir(format!("/proc/{}/task", app.fixture.pid())).unwrap();
        (threads
            .flatten()
            .flat_map(|it| fs::read(it.path().join("comm"))))
        .any(|it| it == b"mi-tracker\n")
    };
    let leaks = TrackedLeaks::start(&harness::cli_path(), app.fixture.pid(), &["1h"]);
    assert!(tracks());
    drop(leaks);
    wait_until("the tracker's end", || !tracks());
    assert_eq!(app.leftovers(), [""; 0]);
}

#[test]
fn investigate_tracks_only_with_its_flag_and_its_page_shows_the_site_needs_browser() {
    let app = fixture().arg("--trickle").start();
    let investigate = |flags: &str, folder: &Path| {
        let words = format!(
            "investigate --json --yes --interval 1s -p {} {flags}",
            app.pid()
        );
        let report: Value = run(&words, &[&folder]).stdout.parse().unwrap();
        let findings = rows(&report, "findings").iter();
        let sites = findings.flat_map(|it| rows(it, "allocationSites").first());
        let said = Vec::from_iter(sites.map(|it| it["description"].as_str().unwrap().to_owned()));
        (said, report)
    };
    let folder = TempDir::new().unwrap();
    assert_eq!(investigate("-o {}", folder.path()).0, [""; 0]);
    let (said, report) = investigate("--track-allocations -o {}", folder.path());
    assert!(said[0].contains("AllocationsScenario.Trickle"), "{report}");
    let summary = fs::read_to_string(report["summaryPath"].as_str().unwrap()).unwrap();
    assert!(summary.contains("Allocated at or called from"), "{summary}");
    let mut browser = Browser::start();
    browser.open_file(report["pagePath"].as_str().unwrap().as_ref());
    assert_eq!(browser.text(".site summary"), said[0]);
    assert_eq!(browser.problems(), [""; 0]);
}

#[test]
fn the_stored_survey_keeps_its_site() {
    let file = harness::root().join("tests/stored/heap-v1-allocations.survey");
    let leaks = run("leaks --json {}", &[&file]).json();
    assert_eq!(places(&leaks), [format!("{SCENARIO}.LeakAsync 68")]);
    assert_eq!(sites(&leaks)[0]["samples"], 68);
}
