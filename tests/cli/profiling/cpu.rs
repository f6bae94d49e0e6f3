//! Profiles of programs whose use of the CPU is known.

use std::{fs, path::Path, time::Duration};

use harness::{Fixture, RUNTIMES};
use memory_introspect::Job;
use serde_json::{Value, json};

use crate::support::{report_of, request, rows, run, wait_until, warning_kinds};

pub fn workload(mode: &str, idle: u32, runtime: u32) -> Fixture {
    // Recompiling hot methods is real work too, of no known size.
    let builder = Fixture::builder("cpu")
        .runtime(runtime)
        .env("DOTNET_TieredCompilation", "0");
    builder
        .args(["--mode", mode, "--idle", &idle.to_string()])
        .start()
}

fn sample(fixture: &Fixture, duration_ms: u64) -> (Value, Job) {
    let sample = json!({"request": "sample", "pid": fixture.pid(), "durationMs": duration_ms});
    request(sample, &[])
}

pub fn profile(trace: &Job) -> Value {
    request(json!({"request": "reportProfile"}), &[trace]).0
}

/// The percentage of all samples that `field` counts for the methods with `name` in theirs.
pub fn share(report: &Value, field: &str, name: &str) -> f64 {
    let methods = rows(report, "methods").iter();
    let named = methods.filter(|row| row["name"].as_str().unwrap().contains(name));
    let samples: f64 = named.map(|row| row[field].as_f64().unwrap()).sum();
    100.0 * samples / report["samples"].as_f64().unwrap()
}

pub fn top(report: &Value) -> Vec<String> {
    let rows = rows(report, "methods").iter().take(6);
    rows.map(|row| format!("{} {}", row["samples"], row["name"]))
        .collect()
}

#[track_caller]
fn assert_75_25(mode: &str, runtime: u32) {
    let fixture = workload(mode, 50, runtime);
    // Chance alone moves a share by 2 points in 500 samples, and a crowded machine takes few.
    let mut totals = [0.0; 4];
    while totals[0] < 1200.0 {
        let report = profile(&sample(&fixture, 1600).1);
        assert_eq!(report["basis"], "cpu");
        println!("{mode} on {runtime}: {:#?}", top(&report));
        let samples = report["samples"].as_f64().unwrap();
        totals[0] += samples;
        for (total, name) in totals[1..]
            .iter_mut()
            .zip(["Hot75", "Hot25", "System.Threading."])
        {
            *total += samples * share(&report, "samples", name);
        }
    }
    let [_, hot75, hot25, waits] = totals.map(|total| total / totals[0]);
    let found = format!("{mode} on {runtime}: {hot75:.1}, {hot25:.1}, waits {waits:.1}");
    println!("{found}");
    assert!(
        (hot75 - 75.0).abs() < 5.0 && (hot25 - 25.0).abs() < 5.0 && waits < 2.0,
        "{found}"
    );
}

#[test]
fn steady_work_reads_75_25_beside_idle_threads() {
    RUNTIMES
        .into_iter()
        .for_each(|runtime| assert_75_25("steady", runtime));
}

#[test]
fn work_in_turns_with_sleep_reads_75_25() {
    RUNTIMES
        .into_iter()
        .for_each(|runtime| assert_75_25("turns", runtime));
}

#[test]
fn work_on_the_thread_pool_reads_75_25() {
    RUNTIMES
        .into_iter()
        .for_each(|runtime| assert_75_25("pool", runtime));
}

#[test]
fn work_on_threads_that_end_at_once_is_still_found() {
    let report = profile(&sample(&workload("brief", 0, 10), 1500).1);
    assert!(
        share(&report, "samples", "Hot") > 70.0,
        "{:#?}",
        top(&report)
    );
}

#[test]
fn only_busy_threads_rank_and_wall_time_is_a_view_of_its_own() {
    let (_, trace) = sample(&workload("native", 50, 10), 1500);
    let cpu = profile(&trace);
    let [managed, native, blocked] = ["Hot75", "BusyInNative", "BlockedInNative"]
        .map(|name| share(&cpu, "inclusiveSamples", name));
    assert!(
        managed > 15.0 && native > 15.0 && managed + native > 90.0,
        "{:#?}",
        top(&cpu)
    );
    assert_eq!(blocked, 0.0);
    let (wall, job) = request(json!({"request": "reportProfile", "wall": true}), &[&trace]);
    assert!(wall["basis"] == "wall" && job.text().starts_with("Wall time"));
    assert!(share(&wall, "inclusiveSamples", "Thread.Sleep") > 25.0);
    assert!(share(&wall, "inclusiveSamples", "BlockedInNative") > 1.0);
}

#[test]
fn bursts_that_are_sampled_in_a_lock_or_missed_get_a_warning() {
    let (_, trace) = sample(&workload("locks", 0, 10), 6000);
    let report = report_of(&trace);
    let kind = &report["warnings"][0]["kind"];
    assert!(
        kind == "timeInWaits" || kind == "crowded",
        "{:#?}",
        top(&profile(&trace))
    );
}

#[test]
fn rundown_is_advised_only_where_it_would_name_methods() {
    let fixture = workload("socket", 0, 10);
    let (_, trace) = sample(&fixture, 1000);
    let wall = request(json!({"request": "reportProfile", "wall": true}), &[&trace]).0;
    // The sockets' thread waits in a stub.
    assert!(
        share(&wall, "samples", "[unknown method]") > 10.0,
        "{:#?}",
        top(&wall)
    );
    assert_eq!(warning_kinds(&report_of(&trace)), [""; 0]);

    let bare = json!({"request": "collectTrace", "pid": fixture.pid(), "durationMs": 1000, "rundown": false});
    let trace = request(bare, &[]).1;
    let ranked = request(json!({"request": "reportProfile"}), &[&trace]).1;
    assert_eq!(warning_kinds(&report_of(&ranked)), ["unnamedMethods"]);
}

#[test]
fn cut_stacks_hang_under_one_root_and_recursion_counts_once() {
    let report = profile(&sample(&workload("deep", 0, 10), 1000).1);
    let (cut, recursive) = ("[truncated stack]", "Fixture.CpuScenario.Recurse(int32)");
    for name in [cut, recursive] {
        let inclusive = share(&report, "inclusiveSamples", name);
        assert!((80.0..=100.0).contains(&inclusive), "{name}: {inclusive}");
    }
    let root = rows(&report, "methods")
        .iter()
        .find(|row| row["name"] == cut)
        .unwrap();
    assert_eq!(root["callers"], json!([]));
    assert_eq!(root["callees"][0]["name"], recursive);
}

#[test]
fn five_hundred_idle_threads_fit_a_small_budget() {
    let fixture = workload("steady", 500, 10);
    let sample =
        json!({"request": "sample", "pid": fixture.pid(), "durationMs": 2000, "budgetMb": 64});
    let (result, trace) = request(sample, &[]);
    assert_eq!(warning_kinds(&report_of(&trace)), [""; 0]);
    let kept = result["nativeBytes"].as_u64().unwrap() - result["bytes"].as_u64().unwrap();
    assert!(kept < 4 << 20, "{result}");
    assert!(top(&profile(&trace))[0].contains("Hot75"));
}

#[test]
fn the_runtimes_sampler_warns_when_its_threads_wait_for_a_core() {
    let fixture = workload("native", 0, 10);
    // SAFETY: it takes nothing.
    let core = unsafe { libc::sched_getcpu() } as usize;
    for thread in fs::read_dir(format!("/proc/{}/task", fixture.pid())).unwrap() {
        let thread = thread.unwrap().file_name().into_string().unwrap();
        // SAFETY: the set is a live local of that size, and the thread is of this test's child.
        unsafe {
            let mut one_core: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(core, &mut one_core);
            libc::sched_setaffinity(thread.parse().unwrap(), size_of_val(&one_core), &one_core);
        }
    }
    let trace = sample(&fixture, 3000).1;
    let warning = &report_of(&trace)["warnings"][0];
    assert!(warning["kind"] == "crowded" && warning["message"].as_str().unwrap().contains("timer"));
}

fn report_file(file: &Path) -> Value {
    run("trace report {} --json", &[&file]).json()
}

#[test]
fn a_saved_trace_ranks_the_same_and_half_of_it_is_still_read() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cpu.nettrace");
    let (_, trace) = sample(&workload("turns", 50, 10), 1500);
    request(json!({"request": "saveTrace", "path": file}), &[&trace]);
    let whole = report_file(&file);
    assert_eq!(whole["methods"], profile(&trace)["methods"]);
    assert!(whole["basis"] == "cpu" && whole["eventsLost"] == 0);

    let bytes = fs::read(&file).unwrap();
    fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
    let half = report_file(&file);
    assert_eq!(warning_kinds(&half)[0], "cutShort");
    assert!((1..whole["events"].as_u64().unwrap()).contains(&half["events"].as_u64().unwrap()));
}

fn start_long_profile(fixture: &Fixture) -> Job {
    let sample = json!({"request": "sample", "pid": fixture.pid(), "durationMs": 3_600_000});
    let job = Job::start(&sample.to_string(), &[]);
    wait_until("samples", || {
        report_of(&job)["progress"]["bytes"].as_u64() > Some(200_000)
    });
    job
}

#[test]
fn a_target_that_is_killed_leaves_a_whole_trace_with_names() {
    for runtime in [6, 10] {
        let mut fixture = workload("steady", 50, runtime);
        let trace = start_long_profile(&fixture);
        fixture.kill();
        trace.wait().unwrap();
        assert_eq!(report_of(&trace)["result"]["ending"], "processExited");
        assert_eq!(warning_kinds(&report_of(&trace)), ["processExited"]);
        let file = tempfile::NamedTempFile::new().unwrap();
        request(
            json!({"request": "saveTrace", "path": file.path()}),
            &[&trace],
        );
        let report = report_file(file.path());
        assert_eq!(warning_kinds(&report), [""; 0]);
        assert!(top(&report)[0].contains("Hot75") && report["methods"][0]["module"] == "Fixture");
    }
}

#[test]
fn a_heap_capture_inside_a_profile_leaves_both_right_and_a_cancel_keeps_the_samples() {
    let fixture = workload("steady", 50, 8);
    let trace = start_long_profile(&fixture);
    let heap = crate::capture::walks::live_report(&fixture, "").json();
    assert!(crate::support::counts(&heap, "System.Threading.Thread")[0] > 50);
    assert_eq!(warning_kinds(&heap), [""; 0]);
    assert!(trace.wait_timeout(Duration::ZERO).is_none());
    trace.cancel();
    trace.wait().unwrap();
    assert_eq!(report_of(&trace)["result"]["ending"], "cancelled");
    assert!(top(&profile(&trace))[0].contains("Hot75"));
}
