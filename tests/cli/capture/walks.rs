//! Captures that must be exact.

use std::{os::unix::fs::PermissionsExt, thread};

use harness::{Fixture, RUNTIMES};
use memory_introspect::Job;
use serde_json::{Value, json};

use crate::support::{Ran, command, counts, request, rows, run, warning_kinds};

pub fn live_report(fixture: &Fixture, flags: &str) -> Ran {
    run(
        &format!("gcdump report --json -p {}{flags}", fixture.pid()),
        &[],
    )
}

#[track_caller]
pub fn assert_known_heap(report: &Value) {
    for (name, expected) in [
        ("Fixture.CacheEntry", &[1000][..]),
        ("Fixture.Subscriber", &[500]),
        ("Fixture.WeakKey", &[100]),
        ("Fixture.WeakValue", &[100]),
        ("Fixture.StackHeld", &[1]),
        ("Fixture.WeaklyHeld", &[]),
        ("Fixture.Größe日本", &[1]),
        ("Twin", &[11, 22]),
    ] {
        assert_eq!(counts(report, name), expected, "{name}");
    }
    assert!(!warning_kinds(report).contains(&"unnamedTypes"));
}

#[test]
fn every_runtime_and_collector_gives_exact_counts_through_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a heap.gcdump");
    for runtime in RUNTIMES {
        for server in [false, true] {
            let builder = Fixture::builder("heap").runtime(runtime).server_gc(server);
            let fixture = builder.args(["--objects", "100000"]).start();
            let pid = fixture.pid().to_string();
            let collected = run("gcdump collect --json -p {} -o {}", &[&pid, &file]).json();
            assert!(collected["pauseMs"].as_f64().unwrap() > 0.0);
            let report = run("gcdump report --json {}", &[&file]).json();
            assert_known_heap(&report);
            assert_eq!(counts(&report, "Fixture.Order"), [50_000]);
            assert_eq!(warning_kinds(&report), [""; 0]);
            for figure in ["objects", "references", "bytes"] {
                assert_eq!(report[figure], collected[figure], "{figure}");
            }
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}

fn column(graph: &Job, name: &str) -> Vec<u32> {
    let mut bytes = vec![0; 1 << 20];
    let length = graph.read(name, 0, &mut bytes).unwrap();
    let (items, _) = bytes[..length].as_chunks();
    items.iter().map(|&item| u32::from_ne_bytes(item)).collect()
}

#[test]
fn roots_have_their_kinds_and_a_weak_tables_key_holds_its_value() {
    for runtime in RUNTIMES {
        let fixture = Fixture::builder("heap").runtime(runtime).start();
        let collect =
            json!({"request": "collectGraph", "pid": fixture.pid(), "expectLargeGraph": true});
        let (_, graph) = request(collect, &[]);
        let (types, _) = request(json!({"request": "listTypes"}), &[&graph]);
        let (roots, _) = request(json!({"request": "listRoots"}), &[&graph]);
        let [type_of, ends, edges] = ["type", "edgeEnd", "edges"].map(|name| column(&graph, name));
        let row = |node: u32| &types["types"][type_of[node as usize] as usize];
        let rooted = |kind: &str, name: &str| {
            let of_kind = rows(&roots, "roots")
                .iter()
                .filter(|root| root["kind"] == kind);
            let mut held = of_kind.map(|root| (row(root["node"].as_u64().unwrap() as u32), root));
            held.find(|(row, _)| row["displayName"] == name)
                .expect(name)
                .1
        };
        assert_eq!(
            rooted("static", "Dictionary<int, CacheEntry>")["name"],
            "Cache"
        );
        rooted("stack", "Fixture.StackHeld");
        rooted("strongHandle", "Fixture.HandleHeld");
        rooted("pinnedHandle", "byte[]");

        let keys = (1..ends.len()).filter(|&node| row(node as u32)["name"] == "Fixture.WeakKey");
        let values = keys.flat_map(|key| &edges[ends[key - 1] as usize..ends[key] as usize]);
        let values: Vec<_> = values.map(|&value| row(value)).collect();
        assert_eq!(values.len(), 100);
        assert!(values.iter().all(|row| row["name"] == "Fixture.WeakValue"));
        assert!(
            values[0]["module"]
                .as_str()
                .unwrap()
                .ends_with("Fixture.dll")
        );
    }
}

#[test]
fn twelve_million_objects_are_exact_and_a_cap_refuses_them() {
    let fixture = Fixture::builder("heap")
        .args(["--objects", "12000000"])
        .start();
    let report = live_report(&fixture, "").json();
    assert_eq!(counts(&report, "Fixture.Order"), [6_000_000]);
    assert_eq!(counts(&report, "Fixture.Customer"), [3_000_000]);
    live_report(&fixture, " --max-nodes 100000").fails("nodeLimit", &["--max-nodes", "has 120"]);
}

#[test]
fn a_list_five_million_deep_is_captured_and_read_back() {
    let fixture = Fixture::builder("heap").args(["--list", "5000000"]).start();
    let folder = tempfile::tempdir().unwrap();
    let mut collect = command("gcdump collect --json -p {}", &[&fixture.pid().to_string()]);
    let collected = Ran::of(collect.current_dir(&folder)).json();
    let name = collected["path"].as_str().unwrap();
    assert!(
        name.ends_with(&format!("_{}.gcdump", fixture.pid())),
        "{name}"
    );
    let report = run("gcdump report --json {}", &[&folder.path().join(name)]).json();
    assert_eq!(counts(&report, "Fixture.ListNode"), [5_000_000]);
}

#[test]
fn names_survive_five_captures_beside_a_runtime_listener() {
    for runtime in RUNTIMES {
        let fixture = Fixture::builder("heap")
            .runtime(runtime)
            .arg("--listener")
            .start();
        for _ in 0..5 {
            assert_known_heap(&live_report(&fixture, "").json());
        }
    }
}

#[test]
fn two_captures_of_a_busy_server_are_each_exact_or_a_typed_failure() {
    for runtime in [8, 10] {
        let builder = Fixture::builder("heap").runtime(runtime).server_gc(true);
        let fixture = builder.args(["--churn", "--collect"]).start();
        let capture_thrice = || {
            (0..3)
                .map(|_| live_report(&fixture, ""))
                .collect::<Vec<_>>()
        };
        let runs = thread::scope(|scope| {
            let other = scope.spawn(capture_thrice);
            capture_thrice().into_iter().chain(other.join().unwrap())
        });
        let mut exact = 0;
        for ran in runs {
            if ran.code != 0 {
                ran.fails("inconsistent", &["again"]);
                continue;
            }
            let report = ran.json();
            // The other capture's listener holds the Type keyword, which can keep names from us.
            if !warning_kinds(&report).contains(&"unnamedTypes") {
                assert_known_heap(&report);
                exact += 1;
            }
        }
        assert!(exact > 0);
    }
}
