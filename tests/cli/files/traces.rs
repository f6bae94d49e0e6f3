//! Traces from other tools, against what TraceEvent sees in them; and files that are bad.

use std::{collections::BTreeMap, fs, io, path::Path};

use serde_json::Value;

use crate::support::{rows, run};

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn own_samples(report: &Value) -> BTreeMap<&str, u64> {
    let pairs = rows(report, "methods").iter();
    let pairs = pairs.map(|row| {
        (
            row["name"].as_str().unwrap(),
            row["samples"].as_u64().unwrap(),
        )
    });
    pairs.filter(|pair| pair.1 > 0).collect()
}

#[test]
fn recorded_traces_give_traceevents_counts_and_leaves() {
    for name in ["cpu-net8", "cpu-net10"] {
        let file = harness::recorded(name).with_extension("nettrace");
        let wall = run("trace report {} --wall --json", &[&file]).json();
        let stats = read_json(&file.with_extension("stats.json"));
        assert_eq!(
            [&wall["events"], &wall["eventsLost"]],
            [&stats["events"], &stats["eventsLost"]]
        );
        let (official, mut leaves) = (
            read_json(&file.with_extension("samples.json")),
            BTreeMap::new(),
        );
        for row in official.as_array().unwrap() {
            *leaves.entry(row["leaf"].as_str().unwrap()).or_default() +=
                row["count"].as_u64().unwrap();
        }
        assert_eq!(own_samples(&wall), leaves);

        let estimate = run("trace report {} --json", &[&file]).json();
        assert_eq!(estimate["basis"], "estimate");
        let names = [0, 1].map(|rank| &estimate["methods"][rank]["name"].as_str().unwrap()[..12]);
        assert_eq!(names, ["Fx.Cpu.Hot75", "Fx.Cpu.Hot25"]);
    }
}

#[test]
fn public_traces_give_the_leaves_that_other_parsers_find_needs_shared_data() {
    let data = harness::needs::SHARED_DATA.require();
    let zipped = fs::File::open(data.join("public/perfview/only_managed_samples.nettrace.zip"));
    let mut archive = zip::ZipArchive::new(zipped.unwrap()).unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    io::copy(&mut archive.by_index(0).unwrap(), &mut file).unwrap();
    let report = run("trace report {} --json", &[&file.path()]).json();
    let first = &report["methods"][0];
    assert!(
        first["name"]
            .as_str()
            .unwrap()
            .contains(".Program.FindByte(")
    );
    let share = first["samples"].as_f64().unwrap() / report["samples"].as_f64().unwrap();
    assert!((share - 0.6735).abs() < 0.01, "{share}");

    let file =
        data.join("public/dotnetdiag/dotnet-5.0-SampleProfiler-single-thread.golden.nettrace");
    let report = run("trace report {} --json", &[&file]).json();
    let stacks = fs::read_to_string(file.with_extension("").with_extension("txt")).unwrap();
    let first = report["methods"][0]["name"].as_str().unwrap();
    assert!(first.contains("Work") && stacks.contains(first), "{first}");
}

/// A recording of ours, with its CPU readings, which every release must rank alike.
#[test]
fn the_pinned_trace_keeps_its_cpu_basis() {
    let file = harness::root().join("tests/stored/cpu-v1.nettrace");
    let report = run("trace report {} --json", &[&file]).json();
    assert_eq!(
        [&report["basis"], &report["samples"]],
        [&Value::from("cpu"), &Value::from(156)]
    );
    assert_eq!(report["methods"][0]["name"], "Fixture.CpuScenario.Hot75()");
}

#[test]
fn an_empty_or_foreign_file_is_no_trace() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let report = || run("trace report {} --json", &[&file.path()]);
    report().fails("invalidFile", &["is empty"]);
    fs::write(file.path(), "<html>This is not a trace at all.</html>").unwrap();
    report().fails("invalidFile", &["nettrace"]);
}
