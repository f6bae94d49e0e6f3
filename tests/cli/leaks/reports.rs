//! `paths`, `leaks` and `gcdump report -b`, on heaps and input that invite a wrong answer.

use std::path::{Path, PathBuf};

use harness::Fixture;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::support::{rows, run, warning_kinds};

fn snapshot(process: &Fixture, folder: &TempDir, name: &str) -> PathBuf {
    let file = folder.path().join(format!("{name}.gcdump"));
    run(
        "gcdump collect -p {} -o {}",
        &[&process.pid().to_string(), &file],
    )
    .text();
    file
}

/// Two snapshots, between which one of the types named `Twin` grew by 2,000 objects.
fn before_and_after(folder: &TempDir) -> [PathBuf; 2] {
    let mut process = Fixture::builder("holders").start();
    let before = snapshot(&process, folder, "before");
    process.ask("grow");
    [before, snapshot(&process, folder, "after")]
}

fn paths(file: &Path, name: &str) -> Value {
    run("paths {} --json -t {}", &[&file, &name]).json()
}

fn lines(file: &Path, name: &str) -> Vec<String> {
    let line = |row: &Value| {
        let steps: Vec<_> = rows(row, "path").iter().filter_map(Value::as_str).collect();
        format!("{} x {}", row["count"], steps.join(" > "))
    };
    rows(&paths(file, name), "paths").iter().map(line).collect()
}

#[test]
fn paths_name_every_holder_and_guess_no_class() {
    // .NET 10 reports a thread's statics among the roots of its stack.
    for (runtime, thread_root) in [(8, "strong handle"), (10, "stack")] {
        let (process, folder) = (
            Fixture::builder("holders").runtime(runtime).start(),
            tempdir().unwrap(),
        );
        let file = snapshot(&process, &folder, "heap");
        for name in ["CachedUser", "CachedProduct"] {
            assert_eq!(
                lines(&file, name),
                [format!("1 x static _cache > List<object> > Fixture.{name}")]
            );
        }
        assert_eq!(
            lines(&file, "ThreadHeld"),
            [format!("1 x {thread_root} > object[] > Fixture.ThreadHeld")]
        );
        assert_eq!(
            lines(&file, "ListNode"),
            ["1000 x static Chain > Fixture.ListNode"]
        );
        assert_eq!(
            lines(&file, "RingLink"),
            ["1001 x static Ring > Fixture.RingLink"]
        );
        assert_eq!(
            lines(&file, "HeldTwice"),
            [
                "1000 x static ByAge > List<HeldTwice> > Fixture.HeldTwice",
                "1000 x static ById > Dictionary<int, HeldTwice> > Fixture.HeldTwice"
            ]
        );
        let text = run("paths {} -t HeldTwice", &[&file]).text();
        assert!(
            text.contains("These hold some of them too:\n  static ById"),
            "{text}"
        );
    }
}

#[test]
fn a_type_retains_only_what_it_alone_keeps_alive() {
    let process = Fixture::builder("holders").start();
    let report = run("gcdump report --json -p {}", &[&process.pid().to_string()]).json();
    let retained = |row: &Value| row["retainedBytes"].as_u64().unwrap();
    let types = rows(&report, "types");
    let of = |name: &str| retained(types.iter().find(|row| row["name"] == name).unwrap());
    assert_eq!(of("Fixture.Sharer"), 2 * 24);
    assert_eq!(of("Fixture.RingLink"), 1001 * 24);
    assert_eq!(of("Fixture.ListNode"), 1000 * 24);
    assert_eq!(of("Fixture.WeakKey"), 24 + 1_000_024);
    assert!(types.iter().map(retained).max() <= report["bytes"].as_u64());
    assert_eq!(warning_kinds(&report), [""; 0]);
}

#[test]
fn a_peers_file_warns_that_weak_table_keys_are_lost() {
    let [peers, stream] = ["gcdump", "nettrace"].map(|format| {
        paths(
            &harness::recorded(&format!("heap-net10.{format}")),
            "Fx.WeakKey",
        )
    });
    assert_eq!(warning_kinds(&peers), ["weakTableKeysLost"]);
    assert_eq!(warning_kinds(&stream), [""; 0]);
    assert!(peers["retainedBytes"].as_u64() < stream["retainedBytes"].as_u64());
}

#[test]
fn an_unknown_type_is_bad_usage_with_suggestions() {
    let process = Fixture::builder("holders").start();
    let ask = |name: &str| {
        run(
            "paths --json -p {} -t {}",
            &[&process.pid().to_string(), &name],
        )
    };
    ask("HeldTwise").fails("invalidArgument", &["Did you mean: Fixture.HeldTwice"]);
    ask("zzzz").fails("invalidArgument", &["gcdump report"]);
}

#[test]
fn a_diff_keeps_apart_types_that_share_a_name() {
    let folder = tempdir().unwrap();
    let [before, after] = before_and_after(&folder);
    let diff = run("gcdump report --json {} -b {}", &[&after, &before]).json();
    let twins = rows(&diff, "types")
        .iter()
        .filter(|row| row["name"] == "Twin");
    let twins: Vec<_> = twins
        .map(|row| [&row["count"], &row["countDelta"]])
        .collect();
    assert_eq!(twins, [[3000, 2000], [1000, 0]]);
    assert_eq!(warning_kinds(&diff), [""; 0]);
}

#[test]
fn snapshots_out_of_order_or_of_different_programs_get_a_warning() {
    let folder = tempdir().unwrap();
    let [before, after] = before_and_after(&folder);
    let other = Fixture::builder("StaticEvent")
        .app(harness::app("Gallery"))
        .start();
    let other = snapshot(&other, &folder, "other");
    for (first, second, kind) in [
        (&after, &before, "outOfOrder"),
        (&after, &other, "differentPrograms"),
    ] {
        for words in ["leaks --json {} {}", "gcdump report --json -b {} {}"] {
            let report = run(words, &[first, second]).json();
            assert!(
                warning_kinds(&report).contains(&kind),
                "{words}: {}",
                report["warnings"]
            );
        }
    }
}

#[test]
fn fail_on_growth_tells_growth_from_none_and_from_not_knowing() {
    let folder = tempdir().unwrap();
    let [before, after] = before_and_after(&folder);
    let gate = |first: &Path, flags: &str| {
        run(
            &format!("leaks --fail-on-growth {{}} {{}} {flags}"),
            &[&first, &after],
        )
    };
    let grown = gate(&before, "--json");
    assert_eq!(grown.code, 1, "{grown:?}");
    let suspect = &serde_json::from_str::<Value>(&grown.stdout).unwrap()["suspects"][0];
    assert_eq!(suspect["countDelta"], 2000);
    let id = suspect["id"].as_str().unwrap();
    let text = gate(&before, "--ignore 00000000");
    assert_eq!(text.code, 1);
    for words in [
        id,
        "static Twins -> List<object> -> 4,000 x Twin (+2,000)",
        "Likely: ",
    ] {
        assert!(text.stdout.contains(words), "{text:?}");
    }
    assert!(
        gate(&before, &format!("--ignore {id}"))
            .text()
            .contains("No suspect")
    );
    assert_eq!(
        gate(&after, "--json").json()["suspects"],
        serde_json::json!([])
    );
    assert_eq!(run("leaks --fail-on-growth {}", &[&after]).code, 2);
    gate(&folder.path().join("absent"), "--json").fails("io", &["absent"]);
}

#[test]
fn an_analysis_keeps_to_its_budget() {
    let process = Fixture::builder("heap")
        .args(["--objects", "300000"])
        .start();
    let folder = tempdir().unwrap();
    let file = snapshot(&process, &folder, "heap");
    for words in ["leaks", "paths -t string"] {
        let within = |megabytes| {
            run(
                &format!("{words} --json --budget-mb {megabytes} {{}}"),
                &[&file],
            )
        };
        within(2).fails("overBudget", &["budget"]);
        within(200).json();
    }
}
