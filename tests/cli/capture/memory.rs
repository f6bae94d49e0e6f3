//! The split of a process's memory, and a heap walk that is streamed to a file.

use std::fs;

use harness::{Fixture, RUNTIMES};
use memory_introspect::{ErrorKind, Job};
use serde_json::json;

use crate::support::{Ran, command, counts, request, rows, run};

#[test]
fn memory_is_split_from_outside_and_set_against_the_container() {
    let cgroup = tempfile::tempdir().unwrap();
    fs::write(cgroup.path().join("memory.max"), "4000000000\n").unwrap();
    for runtime in [RUNTIMES[0], harness::LATEST_RUNTIME] {
        let fixture = Fixture::builder("heap")
            .args(["--objects", "200000"])
            .runtime(runtime)
            .start();
        let pid = fixture.pid().to_string();
        let mut measure = command("memory --json -p {}", &[&pid]);
        let report = Ran::of(measure.env("MEMORY_INTROSPECT_CGROUP", cgroup.path())).json();
        let bytes = |name: &str| report[format!("{name}Bytes")].as_u64().unwrap();
        let live = run("gcdump report --json -p {}", &[&pid]).json()["bytes"]
            .as_u64()
            .unwrap();
        // .NET 6 rounds its counter down to whole megabytes.
        assert!(
            (live.saturating_sub(1_000_000).max(1)..live + 20_000_000).contains(&bytes("gcHeap")),
            "{report}"
        );
        assert!(bytes("file") > 1 << 20, "{report}");
        let parts = ["gcHeap", "gcFree", "otherNative", "file"].map(bytes);
        assert_eq!(parts.iter().sum::<u64>(), bytes("resident"));
        assert_eq!(bytes("containerLimit"), 4_000_000_000);
        assert!(
            bytes("containerUsed").abs_diff(bytes("resident")) < 4 << 20,
            "{report}"
        );
    }
    run("memory --json -p 2147483647", &[]).fails("processNotFound", &["2147483647"]);
}

#[test]
fn native_memory_shows_as_what_it_is_used_for() {
    for runtime in RUNTIMES {
        let mut fixture = Fixture::builder("native-uses").runtime(runtime).start();
        let pid = fixture.pid().to_string();
        let measure = || {
            let report = run("memory --json -p {}", &[&pid]).json();
            let parts = ["stack", "code", "malloc", "rest"].map(|it| {
                report["otherNative"][format!("{it}Bytes")]
                    .as_i64()
                    .unwrap()
            });
            assert_eq!(report["otherNativeBytes"], parts.iter().sum::<i64>());
            parts
        };
        let before = measure();
        fixture.ask("use");
        let after = measure();
        // The counters themselves compile code and take some memory.
        for (at, mb) in [10, 0, 20, 40].into_iter().enumerate() {
            let gain = after[at] - before[at];
            assert!(
                gain.abs_diff(mb << 20) < 3 << 20,
                "{runtime}: {before:?} {after:?}"
            );
        }
        assert!(before[1] > 100 << 10, "{runtime}: {before:?}");
    }
}

#[test]
fn a_streamed_walk_counts_what_its_file_holds_or_leaves_no_file() {
    let (fixture, folder) = (
        Fixture::builder("heap").start(),
        tempfile::tempdir().unwrap(),
    );
    let path = folder.path().join("heap.nettrace");
    let mut save = json!({ "request": "saveHeapWalk", "pid": fixture.pid(), "path": path });
    let (first, baseline) = request(save.clone(), &[]);
    assert_eq!(counts(&first, "Fixture.CacheEntry"), [1000]);
    let loaded = run("gcdump report --json {}", &[&path]).json();
    assert_eq!(
        (&loaded["objects"], &loaded["bytes"]),
        (&first["objects"], &first["bytes"])
    );

    let (second, _) = request(save.clone(), &[&baseline]);
    let mut types = rows(&second, "types").iter();
    let entries = types.find(|row| row["name"] == "Fixture.CacheEntry");
    assert_eq!(entries.unwrap()["countDelta"], 0);

    fs::remove_file(&path).unwrap();
    save["maxFileBytes"] = json!(1000);
    let refused = Job::start(&save.to_string(), &[]).wait().unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::TooLarge);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
