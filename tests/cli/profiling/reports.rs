//! The ways to read a profile.

use std::fs;

use harness::{Fixture, root};
use serde_json::{Value, json};

use crate::{
    profiling::cpu::share,
    profiling::timer::{row, sample, timed},
    support::{request, rows, run, warning_kinds},
};

const POWER: &str = "TimerScenario.PowerAsync";

#[test]
fn work_in_the_framework_is_traced_to_the_programs_own_method_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.nettrace");
    // Once it is optimized, after about a second, the runtime maps the hot call to the line before.
    let fixture = Fixture::builder("timer").args(["--mode", "library"]);
    let (whole, trace) = sample(&fixture.env("DOTNET_TC_CallCounting", "0").start(), 1500);
    request(json!({"request": "saveTrace", "path": file}), &[&trace]);
    let report = |flags: &str| run(&format!("trace report {{}} {flags}"), &[&file]);
    let part = |row: &Value| row["samples"].as_f64().unwrap() / whole["samples"].as_f64().unwrap();

    assert!(share(&whole, "samples", "PowerAsync") < 10.0);
    let mine = report("--just-my-code --json").json();
    let first = &mine["methods"][0];
    assert!(first["displayName"] == POWER && part(first) > 0.5, "{mine}");
    assert!(first["name"].as_str().unwrap().ends_with(".MoveNext()"));
    assert_eq!(mine["samples"], whole["samples"]);

    let modules = rows(&whole, "modules");
    assert_eq!(modules[0]["name"], "System.Runtime.Numerics");
    assert!((modules.iter().map(part).sum::<f64>() - 1.0).abs() < 1e-9);
    assert!(
        report("--by module")
            .text()
            .lines()
            .nth(3)
            .unwrap()
            .ends_with("Numerics")
    );

    let source = root().join("dotnet/tests/Fixture/Scenarios/TimerScenario.cs");
    let line =
        (fs::read_to_string(source).unwrap().lines()).position(|it| it.ends_with("The hot line."));
    let hottest = &report("--by line --json").json()["lines"][0];
    assert!(
        hottest["line"] == line.unwrap() + 1 && part(hottest) > 0.5,
        "{hottest}"
    );
    assert!(
        report("--by line")
            .text()
            .contains(&format!("TimerScenario.cs:{}", hottest["line"]))
    );

    let filtered = report("--filter biginteger --json").json();
    let names = rows(&filtered, "methods")
        .iter()
        .map(|it| it["name"].as_str().unwrap());
    assert!(names.len() > 1 && names.clone().all(|it| it.contains("BigInteger")));
    assert!(report("--filter nosuchname").text().contains("No method"));

    let calls = report(&format!("--method {POWER}")).text();
    let (callers, callees) = calls.split_once("Calls:").unwrap();
    assert!(
        callers.contains("Called by") && callees.contains("BigInteger.Pow"),
        "{calls}"
    );

    let inclusive = report("topN --inclusive").text();
    assert!(
        inclusive.contains(POWER) && !inclusive.contains("ThreadPool"),
        "{inclusive}"
    );
    assert!(
        report("topN --inclusive --json")
            .text()
            .contains("ThreadPool")
    );
}

#[test]
fn lines_are_refused_for_an_assembly_that_has_been_built_again() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.nettrace");
    request(
        json!({"request": "saveTrace", "path": file}),
        &[&sample(&timed("short", 10), 200).1],
    );
    let pdb = fs::read(harness::assembly("Fixture").with_extension("pdb")).unwrap();
    let pdb_id = &pdb[u32::from_le_bytes(pdb[32..36].try_into().unwrap()) as usize..][..16];
    let mut bytes = fs::read(&file).unwrap();
    while let Some(at) = bytes.windows(16).position(|it| it == pdb_id) {
        bytes[at] ^= 1;
    }
    fs::write(&file, bytes).unwrap();
    let report = run("trace report {} --by line --json", &[&file]).json();
    assert_eq!(
        (warning_kinds(&report), &report["lines"]),
        (vec!["noLines"], &json!([]))
    );
}

/// A recording of ours, which every release must rank alike.
#[test]
fn the_pinned_timer_trace_keeps_its_weights_and_its_native_names() {
    let file = root().join("tests/stored/cpu-v1-timer.nettrace");
    let report = run("trace report {} --json", &[&file]).json();
    let totals = ["basis", "samples", "brokenStackShare"].map(|name| report[name].clone());
    assert_eq!(totals, [json!("cpu"), json!(700), json!(0.0)]);
    assert_eq!(row(&report, "[libc.so.6]")["module"], "libc.so.6");
    assert_eq!(row(&report, "CpuScenario.Hot75")["samples"], 330);
}
