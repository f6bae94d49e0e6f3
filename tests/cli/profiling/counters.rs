//! EventCounters and meters, from a process that publishes known values.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
    thread,
};

use harness::{Fixture, RUNTIMES};
use memory_introspect::Job;
use serde_json::{Value, json};

use crate::support::{command, report_of, rows, run, signal, wait_until, warning_kinds};

/// A running `collectCounters`, and the values that it has handed out.
struct Live {
    job: Job,
    offset: u64,
    values: Vec<Value>,
}

impl Live {
    fn start(fixture: &Fixture, mut request: Value) -> Self {
        request["request"] = json!("collectCounters");
        (request["pid"], request["live"]) = (json!(fixture.pid()), json!(true));
        Self {
            job: Job::start(&request.to_string(), &[]),
            offset: 0,
            values: Vec::new(),
        }
    }

    /// The first value with that id and those tags.
    #[track_caller]
    fn first(&mut self, id: &str, tags: &str) -> Value {
        let is_it = |value: &&Value| value["id"] == id && value["tags"] == tags;
        let mut buffer = vec![0; 1 << 20];
        wait_until(id, || {
            assert_eq!(report_of(&self.job)["state"], "running", "{:?}", self.job);
            let count = self.job.read("live", self.offset, &mut buffer).unwrap();
            self.offset += count as u64;
            let lines = serde_json::Deserializer::from_slice(&buffer[..count]).into_iter();
            self.values.extend(lines.map(Result::<Value, _>::unwrap));
            self.values.iter().any(|value| is_it(&value))
        });
        self.values.iter().find(is_it).unwrap().clone()
    }

    fn stop(self) -> Value {
        self.job.cancel();
        self.job.wait().unwrap();
        report_of(&self.job)
    }
}

fn on_each(runtimes: &[u32], test: impl Fn(u32, Fixture) + Sync) {
    thread::scope(|scope| {
        for &runtime in runtimes {
            let test = &test;
            let body = move || {
                test(
                    runtime,
                    Fixture::builder("counters").runtime(runtime).start(),
                )
            };
            let named = thread::Builder::new().name(format!(".NET {runtime}"));
            named.spawn_scoped(scope, body).unwrap();
        }
    });
}

#[test]
fn counters_and_meters_arrive_with_the_values_that_were_set_on_every_runtime() {
    on_each(&RUNTIMES, |runtime, fixture| {
        let list = "System.Runtime,Fixture-Counters,Fixture.Meter,Missing";
        let mut live = Live::start(&fixture, json!({ "counters": list }));
        for (id, tags, name, kind, number) in [
            ("depth", "", "Queue Depth (items)", "Metric", 42.5),
            ("jobs", "", "Jobs (Count / 1 sec)", "Rate", 3.0),
            (
                "temperature",
                "room=cellar",
                "temperature (C)",
                "Metric",
                -7.25,
            ),
            ("observed", "", "observed (Count / 1 sec)", "Rate", 5.0),
            (
                "orders",
                "shop=north",
                "orders (Count / 1 sec)",
                "Rate",
                11.0,
            ),
            (
                "latency",
                "route=home,Percentile=95",
                "latency (ms)",
                "Metric",
                0.5,
            ),
        ] {
            let value = live.first(id, tags);
            let found = json!([value["name"], value["counterType"], value["value"]]);
            assert_eq!(found, json!([name, kind, number]));
        }
        if runtime >= 8 {
            assert_eq!(live.first("orders", "shop=north")["total"], 11.0);
            let seats = live.first("seats", "");
            assert_eq!(seats["value"], 6.0);
            assert!(
                runtime == 8 || seats["instrumentTags"] == "hall=main",
                "{seats}"
            );
        }
        assert_eq!(live.first("gc-heap-size", "")["name"], "GC Heap Size (MB)");
        for id in [
            "gen-0-gc-count",
            "gen-1-gc-count",
            "gen-2-gc-count",
            "exception-count",
        ] {
            assert_eq!(live.first(id, "")["counterType"], "Rate");
        }
        assert!(!json!(live.values).to_string().contains("dotnet."));
        let report = live.stop();
        assert_eq!(warning_kinds(&report), ["noValues"], "{report}");
        assert!(report["warnings"].to_string().contains("Missing"));
    });
}

#[test]
fn a_second_reader_of_meters_shares_the_session_or_is_told_why_it_cannot() {
    on_each(&[6, 8, 10], |runtime, fixture| {
        let mut first = Live::start(&fixture, json!({ "counters": "Fixture.Meter" }));
        first.first("observed", "");
        if runtime >= 8 {
            let mut second =
                Live::start(&fixture, json!({ "counters": "Fixture.Meter[observed]" }));
            second.first("observed", "");
            assert!(second.values.iter().all(|value| value["id"] == "observed"));
            assert_eq!(warning_kinds(&second.stop()), [""; 0]);
        }
        let line =
            r"counters monitor --json -p {} --counters Meters\Fixture.Meter --maxHistograms 3";
        let advice = if runtime >= 8 {
            "--maxHistograms 10"
        } else {
            "Stop that one"
        };
        run(line, &[&fixture.pid().to_string()]).fails("protocol", &["another session", advice]);

        let request = json!({ "counters": "Fixture-Counters,Fixture.Meter", "maxHistograms": 3 });
        let mut partial = Live::start(&fixture, request);
        partial.first("depth", "");
        assert_eq!(warning_kinds(&partial.stop()), ["metersBusy", "noValues"]);
        assert_eq!(warning_kinds(&first.stop()), [""; 0]);
    });
}

#[test]
fn a_value_is_never_under_the_tags_of_its_namesake() {
    for (runtime, tags, warnings) in [(8, "", &["tagsDropped"][..]), (10, "floor=second", &[])] {
        let fixture = Fixture::builder("counters").runtime(runtime);
        let fixture = fixture.args(["--namesakes"]).start();
        let mut live = Live::start(&fixture, json!({ "counters": "Fixture.Twin" }));
        assert_eq!(live.first("desks", "")["instrumentTags"], tags);
        assert_eq!(warning_kinds(&live.stop()), warnings);
    }
}

#[test]
fn the_list_has_the_counters_that_each_runtime_sends() {
    on_each(&RUNTIMES, |runtime, fixture| {
        let listed = run("counters list --json -r {}", &[&format!("{runtime}.0")]).json();
        let mut live = Live::start(&fixture, json!({}));
        let ids =
            |values: &[Value]| BTreeSet::from_iter(values.iter().map(|it| it["id"].to_string()));
        // The second interval's values follow all of the first's.
        live.first("cpu-usage", "");
        live.values.retain(|it| it["id"] != "cpu-usage");
        live.first("cpu-usage", "");
        assert_eq!(ids(rows(&listed, "counters")), ids(&live.values));
    });
}

#[test]
fn tags_unread_values_and_the_interval_have_their_limits() {
    let fixture = Fixture::builder("counters").runtime(10);
    let fixture = fixture.args(["--long-tags"]).start();
    let live = Live::start(&fixture, json!({ "counters": "Fixture.Meter" }));
    wait_until("both warnings", || {
        let report = report_of(&live.job);
        ["tagsDropped", "liveDropped"]
            .iter()
            .all(|kind| warning_kinds(&report).contains(kind))
    });
    live.stop();

    let live = Live::start(&fixture, json!({ "refreshIntervalSeconds": 86_401 }));
    assert!(
        live.job
            .wait()
            .unwrap_err()
            .to_string()
            .contains("at most 86400")
    );
}

#[test]
fn a_csv_keeps_names_as_text_and_is_whole_after_the_target_dies() {
    let (mut fixture, folder) = (
        Fixture::builder("counters").start(),
        tempfile::tempdir().unwrap(),
    );
    let path = folder.path().join("counters.csv");
    let list = "Fixture-Counters,Fixture.Meter,System.Runtime[dotnet.assembly.count]";
    let mut live = Live::start(
        &fixture,
        json!({ "counters": list, "path": path, "maxHistograms": 1 }),
    );
    live.first("odd", "");
    live.first("dotnet.assembly.count", "");
    live.first("latency", "route=home,Percentile=50");
    fixture.kill();
    live.job.wait().unwrap();
    let report = live.stop();
    assert!(
        warning_kinds(&report).contains(&"histogramLimit"),
        "{report}"
    );
    assert_eq!(report["result"]["ending"], "processExited");

    let csv = fs::read_to_string(path).unwrap();
    assert_eq!(report["result"]["values"], csv.lines().count() - 1);
    for part in [
        "Timestamp,Provider,Counter Name,Counter Type,Mean/Increment,Counter Id\n",
        r#"Z,Fixture-Counters,"'=SUM(1,""2"")\u{1b}[2J\n",Metric,-1,odd"#,
        r#"Z,Fixture.Meter,"latency (ms)[route=home;Percentile=50]",Metric,0.5,latency"#,
    ] {
        assert!(csv.contains(part), "no {part} in {csv}");
    }
}

#[test]
fn collect_writes_whole_json_at_the_end_of_its_duration_and_after_ctrl_c() {
    let (fixture, folder) = (
        Fixture::builder("counters").start(),
        tempfile::tempdir().unwrap(),
    );
    let pid = fixture.pid().to_string();
    let line = "counters collect -p {} --counters System.Runtime --format json --duration {} -o {}";
    let [timed, cut] = ["timed.json", "cut"].map(|name| folder.path().join(name));
    let mut endless = command(line, &[&pid, &"01:00:00", &cut]);
    let mut endless = endless.stdout(Stdio::null()).spawn().unwrap();
    wait_until("a value on its way to the file", || {
        let mut files = fs::read_dir(folder.path()).unwrap();
        files.any(|file| {
            fs::read_to_string(file.unwrap().path())
                .unwrap()
                .contains("gc-heap-size")
        })
    });
    run(line, &[&pid, &"00:00:03", &timed]).text();
    signal(endless.id(), libc::SIGINT);
    assert!(endless.wait().unwrap().success());

    for path in [timed, cut.with_extension("json")] {
        let file: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        assert_eq!(file["TargetProcess"], "Fixture");
        let heap = rows(&file, "Events")
            .iter()
            .find(|it| it["id"] == "gc-heap-size");
        assert!(heap.unwrap()["value"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn monitor_prints_plain_blocks_or_json_lines_and_ends_when_its_reader_does() {
    let fixture = Fixture::builder("counters").start();
    let read_until = |flag: &str, last: &str| {
        let line =
            format!(r"counters monitor -p {{}} --counters EventCounters\Fixture-Counters{flag}");
        let mut monitor = command(&line, &[&fixture.pid().to_string()]);
        let mut monitor = monitor.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(monitor.stdout.take().unwrap()).lines();
        let found = lines.map(Result::unwrap).find(|line| line.contains(last));
        assert!(monitor.wait().unwrap().success());
        found.unwrap()
    };
    let row = read_until("", "odd");
    let cells: Vec<&str> = row.split_whitespace().collect();
    assert_eq!(cells, ["-1", "odd", r#"=SUM(1,"2")\u{1b}[2J\n"#]);
    assert!(
        read_until(" --showDeltas true", " 0  depth")
            .trim_start()
            .starts_with("42.5 ")
    );
    let value: Value = serde_json::from_str(&read_until(" --json", "depth")).unwrap();
    assert_eq!(value["value"], 42.5);
}
