//! Snapshots of another process, which has nothing of ours in it.

use std::{thread, time::Duration};

use harness::{Fixture, RUNTIMES, Visited};
use serde_json::Value;

use crate::{
    capture::walks::{assert_known_heap, live_report},
    support::relay::socket_of,
    support::{Ran, counts, rows, run, wait_until, warning_kinds},
};

pub fn visited(fixture: harness::FixtureBuilder) -> Visited {
    Visited::start(fixture, &harness::cli_path())
}

pub fn snapshot(app: &Visited) -> Value {
    Ran::of(&mut app.collector()).json()
}

#[test]
fn the_agent_gives_an_exact_heap_with_no_gc_and_then_leaves_on_each_runtime() {
    for runtime in RUNTIMES {
        let mut app = visited(Fixture::builder("heap").runtime(runtime));
        let collections = app.fixture.ask("gcs");
        let mut descriptors = [0; 2];
        // The first attach starts a thread of the runtime's, which has a pipe on .NET 6.
        for count in &mut descriptors {
            let report = snapshot(&app);
            assert_eq!(counts(&report, "Fixture.CacheEntry"), [1000]);
            assert_eq!(counts(&report, "Fixture.StackHeld"), [1]);
            assert_eq!(app.leftovers(), [""; 0]);
            *count = app.descriptors();
        }
        assert_eq!(descriptors[0], descriptors[1]);
        assert_eq!(app.fixture.ask("gcs"), collections);
    }
}

#[test]
fn only_gcdump_walks_unless_it_is_told() {
    let (mut fixture, folder) = (
        Fixture::builder("heap").start(),
        tempfile::tempdir().unwrap(),
    );
    let (pid, collections) = (fixture.pid().to_string(), fixture.ask("gcs"));
    let paths = run("paths -p {} -t CacheEntry", &[&pid]).text();
    assert!(paths.contains("Fixture.HeapScenario.Cache"), "{paths}");
    run("leaks -p {}", &[&pid]).text();
    let strings = run("dstrings --json -p {} -c 2 -s 0", &[&pid]);
    assert!(!strings.stderr.contains("dump"), "{strings:?}");
    assert!(!rows(&strings.json(), "duplicates").is_empty());
    assert_eq!(fixture.ask("gcs"), collections);
    run("dstrings --json -p {} --heap-capture walk", &[&pid])
        .fails("invalidArgument", &["no strings"]);

    let file = folder.path().join("heap.gcdump");
    for (flag, mode) in [(" --heap-capture Auto", "snapshot"), ("", "walk")] {
        let collected = run(
            &format!("gcdump collect --json -p {pid} -o {{}}{flag}"),
            &[&file],
        );
        assert_eq!(collected.json()["heapCapture"], mode);
    }
    assert_ne!(fixture.ask("gcs"), collections);
    assert_known_heap(&live_report(&fixture, "").json());
}

#[test]
fn a_long_walk_mentions_the_flag() {
    let folder = tempfile::tempdir().unwrap();
    for objects in ["2", "12000000"] {
        let fixture = Fixture::builder("heap")
            .args(["--objects", objects])
            .start();
        let words = format!("gcdump collect --json -p {} -o {{}}", fixture.pid());
        let ran = run(&words, &[&folder.path().join(objects)]);
        let is_mentioned = ran.stderr.contains("--heap-capture snapshot");
        assert_eq!(is_mentioned, ran.json()["pauseMs"].as_f64() >= Some(500.0));
    }
}

#[test]
fn a_port_of_either_kind_serves() {
    let folder = tempfile::tempdir().unwrap();
    let ours = folder.path().join("port");
    let ports = format!("{},nosuspend", ours.display());
    let fixture = Fixture::builder("heap")
        .env("DOTNET_DiagnosticPorts", ports)
        .start();
    for port in [
        format!("{},listen", ours.display()),
        socket_of(&fixture).display().to_string(),
    ] {
        let report = run(
            "gcdump report --json --heap-capture snapshot --diagnostic-port {}",
            &[&port],
        );
        assert_eq!(counts(&report.json(), "Fixture.CacheEntry"), [1000]);
    }
}

#[test]
fn collectors_that_come_together_take_turns() {
    let app = visited(Fixture::builder("heap").args(["--objects", "200000"]));
    thread::scope(|scope| {
        let collectors = [(); 4].map(|()| scope.spawn(|| snapshot(&app)));
        while !collectors.iter().all(|it| it.is_finished()) {
            // A listing takes time, in which one copy can follow another.
            let copies = harness::children(app.fixture.pid());
            let lives = |pid: &&u32| std::fs::exists(format!("/proc/{pid}")).unwrap();
            assert!(copies.iter().filter(lives).count() <= 1, "{copies:?}");
            thread::sleep(Duration::from_millis(10));
        }
        for collector in collectors {
            assert_eq!(
                counts(&collector.join().unwrap(), "Fixture.Order"),
                [100_000]
            );
        }
    });
    assert_eq!(app.leftovers(), [""; 0]);
}

#[test]
fn snapshots_beside_a_profiler_that_suspends_are_exact_on_each_runtime() {
    for runtime in RUNTIMES {
        let stress = Fixture::builder("snapshot-stress").runtime(runtime);
        let stress = stress
            .args(["--unload-ms", "8000"])
            .server_gc(runtime % 4 == 0);
        let app = Visited::beside_a_profiler(stress, &harness::cli_path());
        assert!((0..5).all(|_| app.is_exact()), ".NET {runtime}");
        let before = app.suspensions();
        wait_until("more suspensions", || app.suspensions() > before);
    }
}

#[test]
fn a_thread_whose_return_address_is_hijacked_keeps_its_objects() {
    let app = visited(Fixture::builder("hijacked"));
    // About one in fifty has such a thread.
    wait_until("a hijacked thread", || {
        let report = snapshot(&app);
        assert_eq!(counts(&report, "Fixture.StackHeld"), [40]);
        warning_kinds(&report).contains(&"scannedStacks")
    });
}
