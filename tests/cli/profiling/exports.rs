//! `trace convert`: each file is read back by its format's rules, and must agree with the report.

use std::{
    collections::BTreeMap,
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};

use harness::Fixture;
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{request, rows, run};

/// The weight of each stack, whose names run from the root to the leaf.
type Stacks = BTreeMap<Vec<String>, u64>;
type Reader = fn(&Path) -> Stacks;

const FORMATS: [(&str, &str, Reader); 4] = [
    ("Speedscope", "speedscope.json", speedscope),
    ("CHROMIUM", "chromium.json", chromium),
    ("pprof", "pb.gz", pprof),
    ("folded", "folded", folded),
];

fn record() -> (TempDir, PathBuf) {
    let (folder, fixture) = (TempDir::new().unwrap(), Fixture::builder("cpu").start());
    let (path, pid) = (folder.path().join("app.nettrace"), fixture.pid());
    let sample = json!({ "request": "sample", "pid": pid, "durationMs": 700, "path": path });
    request(sample, &[]);
    (folder, path)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn summed(stacks: impl Iterator<Item = (Vec<String>, u64)>) -> Stacks {
    let mut sums = Stacks::new();
    stacks.for_each(|(names, weight)| *sums.entry(names).or_default() += weight);
    sums
}

fn speedscope(path: &Path) -> Stacks {
    let file: Value = fs::read_to_string(path).unwrap().parse().unwrap();
    let schema = "https://www.speedscope.app/file-format-schema.json";
    assert_eq!(file["$schema"], schema);
    let [profile] = rows(&file, "profiles") else {
        panic!("not one profile")
    };
    assert_eq!(profile["type"], "sampled");
    let is_cpu = text(&profile["name"]) == "CPU time";
    assert_eq!(
        profile["unit"],
        if is_cpu { "milliseconds" } else { "none" }
    );
    let (samples, weights) = (rows(profile, "samples"), rows(profile, "weights"));
    assert_eq!(samples.len(), weights.len());
    let span = number(&profile["endValue"]) - number(&profile["startValue"]);
    assert_eq!(span, weights.iter().map(number).sum::<u64>());
    let name = |at: &Value| text(&file["shared"]["frames"][number(at) as usize]["name"]);
    let names = |stack: &Value| stack.as_array().unwrap().iter().map(name).collect();
    summed(samples.iter().map(names).zip(weights.iter().map(number)))
}

fn chromium(path: &Path) -> Stacks {
    let file: Value = fs::read_to_string(path).unwrap().parse().unwrap();
    let (mut stacks, mut open, mut last) = (Vec::new(), Vec::new(), 0);
    for event in rows(&file, "traceEvents") {
        assert_eq!((number(&event["pid"]), number(&event["tid"])), (1, 1));
        if event["ph"] == "M" {
            assert!(event["args"]["name"].is_string());
            continue;
        }
        let now = number(&event["ts"]);
        if let microseconds @ 1.. = now.checked_sub(last).expect("time runs forwards") {
            stacks.push((open.clone(), microseconds / 1000));
        }
        last = now;
        match &*text(&event["ph"]) {
            "B" => open.push(text(&event["name"])),
            "E" => assert_eq!(open.pop(), Some(text(&event["name"]))),
            other => panic!("phase {other}"),
        }
    }
    assert!(open.is_empty(), "{open:?} never end");
    summed(stacks.into_iter())
}

fn folded(path: &Path) -> Stacks {
    summed(fs::read_to_string(path).unwrap().lines().map(|line| {
        let (names, weight) = line.rsplit_once(' ').unwrap();
        let names = names.split(';').map(String::from).collect();
        (names, weight.parse().unwrap())
    }))
}

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Numbers>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Numbers>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Numbers>,
}

/// A sample's locations and values, a function's id and name, or a line's function.
#[derive(Message)]
struct Numbers {
    #[prost(uint64, repeated, tag = "1")]
    ids: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
}

fn pprof(path: &Path) -> Stacks {
    let mut bytes = Vec::new();
    let mut gzip = flate2::read::GzDecoder::new(fs::File::open(path).unwrap());
    gzip.read_to_end(&mut bytes).unwrap();
    let profile = Profile::decode(&*bytes).unwrap();
    assert_eq!(profile.strings[0], "");
    let name = |id: &u64| {
        let location = profile.locations.iter().find(|it| it.id == *id).unwrap();
        let ids = &location.lines[0].ids;
        let function = profile.functions.iter().find(|it| it.ids == *ids).unwrap();
        profile.strings[function.values[0] as usize].clone()
    };
    let stack = |it: &Numbers| (it.ids.iter().rev().map(name).collect(), it.values[0]);
    summed(profile.samples.iter().map(stack))
}

#[test]
fn every_export_has_the_reports_total_and_methods() {
    let (_folder, trace) = record();
    for view in ["", " --wall"] {
        let report = run(&format!("trace report {{}} --json{view}"), &[&trace]).json();
        assert!(number(&report["samples"]) > 0);
        let mut expected = BTreeMap::<String, u64>::new();
        for row in rows(&report, "methods") {
            *expected.entry(text(&row["name"])).or_default() += number(&row["samples"]);
        }
        let exports = FORMATS.map(|(format, extension, read)| {
            let words = format!("trace convert {{}} --json --format {format}{view}");
            let result = run(&words, &[&trace]).json();
            assert_eq!(result["basis"], report["basis"]);
            let stacks = read(&trace.with_extension(extension));
            assert_eq!(report["samples"], stacks.values().sum::<u64>(), "{format}");
            for (name, samples) in &expected {
                let own = stacks.iter().filter(|it| it.0.last() == Some(name));
                assert_eq!(own.map(|it| it.1).sum::<u64>(), *samples, "{format} {name}");
            }
            stacks
        });
        assert!(exports.iter().all(|stacks| *stacks == exports[0]));
    }
}

#[test]
fn collect_writes_an_export_beside_the_trace_when_asked() {
    let (folder, fixture) = (TempDir::new().unwrap(), Fixture::builder("cpu").start());
    let (trace, pid) = (
        folder.path().join("app.nettrace"),
        fixture.pid().to_string(),
    );
    for (format, files) in [("NetTrace", 1), ("Speedscope", 2)] {
        let words = "trace collect -p {} -o {} --duration 1s --json --format {}";
        run(words, &[&pid, &trace, &format]).json();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), files);
    }
    let stacks = speedscope(&folder.path().join("app.speedscope.json"));
    let report = run("trace report {} --json", &[&trace]).json();
    assert_eq!(report["samples"], stacks.values().sum::<u64>());
}

#[test]
fn go_reads_a_pprof_export_with_the_same_top_method_needs_go() {
    let mut go = Command::new(harness::needs::GO.require());
    let (_folder, trace) = record();
    run("trace convert {} --format pprof", &[&trace]).text();
    let report = run("trace report {} --json", &[&trace]).json();
    go.args(["tool", "pprof", "-top", "-unit=ms"]);
    let top = harness::run(go.arg(trace.with_extension("pb.gz")));
    let first = top.lines().skip_while(|it| !it.contains("flat%")).nth(1);
    let name = text(&report["methods"][0]["name"]);
    assert!(first.unwrap().ends_with(&name), "no {name} first in {top}");
    let total = format!("of {}ms total", report["samples"]);
    assert!(top.contains(&total), "{top}");
}

#[test]
fn an_export_gets_dotnet_traces_name_and_never_replaces_its_trace() {
    let (folder, trace) = record();
    let convert = |format: &str, output: &Path| {
        let words = "trace convert {} --json --format {} -o {}";
        run(words, &[&trace, &format, &output])
    };
    for (format, given, written) in [
        ("speedscope", "a", "a.speedscope.json"),
        ("chromium", "b.json", "b.chromium.json"),
        ("speedscope", "c.speedscope.json", "c.speedscope.json"),
        ("pprof", "d.pprof", "d.pprof"),
    ] {
        let result = convert(format, &folder.path().join(given)).json();
        let file = folder.path().join(written).metadata().expect(written);
        assert_eq!(result["bytes"], file.len());
    }
    convert("folded", &trace).fails("invalidArgument", &["replace the trace"]);
    convert("folded", folder.path()).fails("io", &["folder"]);
    convert("folded", &folder.path().join("no/e")).fails("io", &["Create the folder"]);
}

#[test]
fn a_trace_with_no_samples_is_not_exported() {
    let (folder, trace) = (TempDir::new().unwrap(), "heap-net10.nettrace");
    let words = "trace convert {} --json --format speedscope -o {}";
    run(
        words,
        &[&harness::recorded(trace), &folder.path().join("out")],
    )
    .fails("unsupported", &["no CPU samples"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
