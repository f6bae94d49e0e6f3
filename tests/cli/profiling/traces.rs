//! Traces of any events, and their allocation and GC reports.

use std::{path::Path, process::Stdio, thread};

use harness::{Fixture, RUNTIMES};
use memory_introspect::Job;
use serde_json::{Value, json};

use crate::support::{
    command, recording, report_of, request, rows, run, signal, wait_until, warning_kinds,
};

fn number(row: &Value, name: &str) -> f64 {
    row[name].as_f64().expect(name)
}

fn start_trace(fixture: &Fixture, mut options: Value) -> Job {
    options["request"] = json!("collectTrace");
    options["pid"] = json!(fixture.pid());
    recording(&options)
}

fn end_and_report(trace: &Job, name: &str) -> Value {
    trace.cancel();
    trace.wait().unwrap();
    request(json!({ "request": name }), &[trace]).0
}

/// Runs `trace collect` with `flags` while `act` drives the fixture. `act` gets the CLI's id.
fn collect(
    fixture: &mut Fixture,
    flags: &str,
    folder: &Path,
    act: impl FnOnce(&mut Fixture, u32),
) -> Value {
    let words = format!("trace collect --json -p {} {flags}", fixture.pid());
    let mut command = command(&words, &[]);
    let child = command
        .current_dir(folder)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the session", || fixture.ask("listening") == "True");
    act(fixture, child.id());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn allocations_split_80_20_with_their_methods_and_large_ones_apart() {
    for runtime in RUNTIMES {
        let mut fixture = Fixture::builder("events").runtime(runtime).start();
        let trace = start_trace(&fixture, json!({ "profiles": ["allocations"] }));
        let allocated: f64 = fixture.ask("allocate").parse().unwrap();
        let report = end_and_report(&trace, "reportAllocations");

        let total = number(&report, "bytes");
        assert!(
            (total / allocated - 1.0).abs() < 0.05,
            ".NET {runtime}: {total} of {allocated}"
        );
        let (small, large) = (number(&report, "smallBytes"), number(&report, "largeBytes"));
        assert!((large / 20e6 - 1.0).abs() < 0.05, ".NET {runtime}: {large}");
        let expected = [
            ("Fixture.Parcel", "small", "MakeParcel", 0.8 * small),
            ("Fixture.Label", "small", "MakeLabel", 0.2 * small),
            ("System.Int64[]", "large", "MakePallet", large),
        ];
        for (at, (name, heap, method, bytes)) in expected.into_iter().enumerate() {
            let by_type = &report["types"][at];
            assert_eq!([&by_type["name"], &by_type["heap"]], [name, heap]);
            let from_method = rows(&report, "stacks").iter().filter(|row| {
                row["type"] == name && row["frames"][0].as_str().unwrap().contains(method)
            });
            for found in [
                number(by_type, "bytes"),
                from_method.map(|row| number(row, "bytes")).sum(),
            ] {
                assert!(
                    (found - bytes).abs() < 0.05 * small,
                    ".NET {runtime}, {name}: {report:#}"
                );
            }
        }
    }
}

#[test]
fn induced_collections_have_their_reasons_and_the_sampler_adds_no_pause() {
    let servers = [(6, true), (10, true)];
    for (runtime, server) in RUNTIMES.map(|it| (it, false)).into_iter().chain(servers) {
        let mut fixture = Fixture::builder("events")
            .runtime(runtime)
            .server_gc(server)
            .start();
        let trace = start_trace(&fixture, json!({ "rundown": false }));
        let own_figure_ms = fixture.ask("collect").parse::<f64>().unwrap() / 1e3;
        let report = end_and_report(&trace, "reportGcPauses");

        let context = format!(".NET {runtime}, server {server}: {report:#}");
        let all = rows(&report, "collections");
        let find = |reason: &str, kind: &str, generation: u32| {
            let wanted = |row: &&Value| {
                row["reason"] == reason && row["kind"] == kind && row["generation"] == generation
            };
            all.iter().find(wanted).expect(&context)
        };
        assert_eq!(find("induced", "blocking", 2)["pauses"], 1, "{context}");
        assert_eq!(
            find("inducedCompacting", "blocking", 2)["pauses"],
            1,
            "{context}"
        );
        let background = find("inducedNotForced", "background", 2);
        assert_eq!(background["pauses"], 2, "{context}");
        // The runtime's own figure leaves out the restarts, and counts a young collection at the start.
        let total = number(&report, "totalPauseMs");
        assert!(
            own_figure_ms > 0.0 && own_figure_ms < total,
            "{own_figure_ms}, {context}"
        );
        let sum = |name| all.iter().map(|row| number(row, name)).sum::<f64>();
        // Server GC also pauses to change its number of heaps.
        let others = number(&report, "pauses") - sum("pauses");
        assert!(others <= if server { 3.0 } else { 0.0 }, "{context}");
        assert!(server || (sum("pauseMs") - total).abs() < 0.1, "{context}");
    }
}

#[test]
fn an_event_source_is_traced_by_provider_string_until_its_named_event() {
    for runtime in RUNTIMES {
        let folder = tempfile::tempdir().unwrap();
        let mut fixture = Fixture::builder("events").runtime(runtime).start();
        let flags = "-o a.nettrace --duration 2m --rundown false \
            --providers Fixture-Shop:0x4:Verbose:Region=\"a,b;c\" \
            --stopping-event-provider-name Fixture-Shop --stopping-event-event-name Shipped \
            --stopping-event-payload-filter item:piano,count:5";
        let result = collect(&mut fixture, flags, folder.path(), |fixture, _| {
            fixture.ask("ship chair");
            // Long enough for a wrong match to have ended the trace.
            thread::sleep(std::time::Duration::from_millis(400));
            assert_eq!(
                [fixture.ask("listening"), fixture.ask("argument")],
                ["True", "a,b;c"]
            );
            fixture.ask("ship piano");
        });
        assert_eq!(
            (&result["ending"], &result["eventsLost"]),
            (&json!("event"), &json!(0))
        );
        let loaded = run(
            "trace report {} --json",
            &[&folder.path().join("a.nettrace")],
        )
        .json();
        assert_eq!(loaded["events"], result["events"]);
        assert!((3.0..10.0).contains(&number(&result, "events")), "{result}");
    }
}

#[test]
fn an_exception_of_the_runtime_can_be_the_stopping_event() {
    let mut fixture = Fixture::builder("events").start();
    let options = json!({
        "clrEvents": "exception",
        "rundown": false,
        "durationMs": 120_000,
        "stoppingEventProviderName": "Microsoft-Windows-DotNETRuntime",
        "stoppingEventName": "Exception/Start",
        "stoppingEventPayloadFilter": "ExceptionMessage:no: stock",
    });
    let trace = start_trace(&fixture, options);
    fixture.ask("throw no: stock");
    trace.wait().unwrap();
    assert_eq!(report_of(&trace)["result"]["ending"], "event");
}

#[test]
fn ctrl_c_keeps_the_trace_under_a_default_name_and_lost_events_are_counted() {
    let folder = tempfile::tempdir().unwrap();
    let mut fixture = Fixture::builder("events").start();
    let flags = "--providers Fixture-Shop --buffersize 1 --rundown false";
    let result = collect(&mut fixture, flags, folder.path(), |fixture, cli| {
        // Before the first bytes are written, Ctrl-C could still cancel the start.
        wait_until("the first bytes", || {
            let open = std::fs::read_dir(format!("/proc/{cli}/fd"))
                .unwrap()
                .flatten();
            let mut files = open
                .map(|it| it.path())
                .filter(|it| it.read_link().is_ok_and(|to| to.starts_with(folder.path())));
            files.any(|file| file.metadata().is_ok_and(|it| it.len() > 0))
        });
        signal(cli, libc::SIGSTOP);
        fixture.ask("flood 200000");
        signal(cli, libc::SIGCONT);
        signal(cli, libc::SIGINT);
    });
    assert_eq!(result["ending"], "cancelled");
    assert_eq!(warning_kinds(&result), ["eventsLost"]);
    let (kept, lost) = (number(&result, "events"), number(&result, "eventsLost"));
    assert!(
        lost > 0.0 && (200_000.0..200_010.0).contains(&(kept + lost)),
        "{result}"
    );
    let name = result["path"].as_str().unwrap();
    assert!(name.starts_with(&format!("{}_", fixture.pid())) && name.ends_with(".nettrace"));
    assert!(folder.path().join(name).exists());
}

#[test]
fn a_live_report_covers_its_whole_duration_and_says_when_it_saw_nothing() {
    let fixture = Fixture::builder("events").start();
    let pid = fixture.pid().to_string();
    for words in [
        "-p {} --duration 300ms gc-pauses",
        "gc-pauses -p {} --duration 300ms",
    ] {
        let report = run(&format!("trace report {words} --json"), &[&pid]).json();
        assert!(number(&report, "durationMs") >= 290.0, "{report}");
        assert_eq!(warning_kinds(&report), ["noEvents"]);
    }
}

#[test]
fn every_listed_profile_records() {
    let (fixture, folder) = (
        Fixture::builder("events").start(),
        tempfile::tempdir().unwrap(),
    );
    let listed = run("trace list-profiles --json", &[]).json();
    let names: Vec<&str> = rows(&listed, "profiles")
        .iter()
        .map(|row| row["name"].as_str().unwrap())
        .collect();
    let (pid, file) = (fixture.pid().to_string(), folder.path().join("a.nettrace"));
    run(
        "trace collect -p {} -o {} --duration 300ms --profile {}",
        &[&pid, &file, &names.join(",")],
    )
    .text();
    let methods = |words: &str| rows(&run(words, &[&file]).json(), "methods").len();
    assert!(methods("trace report {} topN --wall --json") > 2);
    assert_eq!(
        methods("trace report {} --wall topN -n 2 --inclusive --json"),
        2
    );
    assert!(
        run("trace report {} --wall --top 1", &[&file])
            .text()
            .contains("more methods")
    );
}

#[test]
fn a_bad_selection_of_events_names_its_bad_part_and_writes_nothing() {
    let (fixture, folder) = (
        Fixture::builder("events").start(),
        tempfile::tempdir().unwrap(),
    );
    let (pid, file) = (fixture.pid().to_string(), folder.path().join("a.nettrace"));
    let stop = "--providers A --stopping-event-provider-name";
    for (flags, part) in [
        (
            "--providers Good,Bad:0xZZ",
            "\"Bad:0xZZ\": the keywords \"0xZZ\"",
        ),
        ("--providers A:1:loud", "the level \"loud\""),
        ("--providers A,:1", "no name"),
        ("--providers A:1:5:K=1;oops", "the argument \"oops\""),
        ("--providers A:1:5:K=\"1", "not closed"),
        ("--providers A:::K=1,A:::K=2", "given twice"),
        ("--providers e13c0d23-ccbc-4e12-931b-d9cc2eee27e4", "GUID"),
        ("--profile cpu", "no profile named \"cpu\""),
        ("--clrevents gc+jot", "\"jot\""),
        ("--clreventlevel 5", "needs CLR events"),
        ("--stopping-event-event-name E", "name of its provider"),
        (&format!("{stop} B"), "\"B\" is not recorded"),
        (
            &format!("{stop} A --stopping-event-event-name E --stopping-event-payload-filter x"),
            "filter \"x\"",
        ),
    ] {
        let words = format!("trace collect --json -p {{}} -o {{}} --duration 1s {flags}");
        run(&words, &[&pid, &file]).fails("invalidArgument", &[part]);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_windows_trace_gives_as_many_ticks_and_collections_as_trace_event_counts_needs_shared_data() {
    let data = harness::needs::SHARED_DATA.require();
    let file = data.join("public/filtrace/alloc.nettrace");
    let stats = std::fs::read(file.with_extension("stats.json")).unwrap();
    let stats: Value = serde_json::from_slice(&stats).unwrap();
    let count = |name: &str| {
        &rows(&stats, "byEvent")
            .iter()
            .find(|row| row["name"] == name)
            .unwrap()["count"]
    };
    let allocations = run("trace report {} allocations --json", &[&file]).json();
    assert_eq!(&allocations["samples"], count("GC/AllocationTick"));
    let pauses = run("trace report {} gc-pauses --json", &[&file]).json();
    assert_eq!(&pauses["pauses"], count("GC/SuspendEEStart"));
    assert_eq!(count("GC/Start"), rows(&pauses, "collections").len());
}

#[test]
fn allocations_have_totals_by_method_a_page_and_exports() {
    let (mut fixture, folder) = (
        Fixture::builder("events").start(),
        tempfile::tempdir().unwrap(),
    );
    let [file, page, folded] =
        ["a.nettrace", "a.html", "a.folded"].map(|it| folder.path().join(it));
    let trace = start_trace(
        &fixture,
        json!({ "profiles": ["allocations"], "path": file }),
    );
    fixture.ask("allocate");
    let report = end_and_report(&trace, "reportAllocations");
    let (method, total) = (&report["methods"][0], number(&report, "bytes"));
    assert_eq!(method["displayName"], "EventsScenario.MakeParcel");
    assert!((number(method, "bytes") / number(&report["types"][0], "bytes") - 1.0).abs() < 0.02);

    let text = run("trace report {} allocations --html {}", &[&file, &page]).text();
    assert!(
        text.contains("large  long[]") && text.contains("  EventsScenario.MakePallet\n"),
        "{text}"
    );
    assert!(
        std::fs::read_to_string(page)
            .unwrap()
            .contains(r#""basis":"allocatedBytes""#)
    );
    run("trace convert {} --allocations --format folded", &[&file]).text();
    let weight = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    assert_eq!(
        std::fs::read_to_string(folded)
            .unwrap()
            .lines()
            .map(weight)
            .sum::<f64>(),
        total
    );
}
