//! The timer sampler, on programs whose use of the CPU is known.

use std::{fs, time::Duration};

use harness::{Fixture, RUNTIMES};
use memory_introspect::{ErrorKind, Job};
use serde_json::{Value, json};

use crate::{
    profiling::cpu::{profile, share, top, workload},
    support::{
        Ran, command, recording, report_of, request, rows, run, set_limit, wait_until,
        warning_kinds,
    },
};

pub fn timed(mode: &str, runtime: u32) -> Fixture {
    (Fixture::builder("timer").runtime(runtime))
        .args(["--mode", mode])
        .start()
}

fn start(fixture: &Fixture) -> Job {
    recording(
        &json!({"request": "sample", "pid": fixture.pid(), "durationMs": 3_600_000, "sampler": "timer"}),
    )
}

fn cpu_ms(fixture: &Fixture) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", fixture.pid())).unwrap();
    let times = stat
        .rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2);
    10 * times.map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
}

fn let_use(fixture: &Fixture, milliseconds: u64) {
    let before = cpu_ms(fixture);
    wait_until("the CPU time", || {
        std::thread::sleep(Duration::from_millis(20));
        cpu_ms(fixture) >= before + milliseconds
    });
}

fn end(trace: &Job) -> Value {
    trace.cancel();
    trace.wait().unwrap();
    profile(trace)
}

/// Until the process has used so much CPU time, however crowded the machine is.
pub fn sample(fixture: &Fixture, milliseconds: u64) -> (Value, Job) {
    let trace = start(fixture);
    let_use(fixture, milliseconds);
    (end(&trace), trace)
}

#[track_caller]
pub fn row<'a>(report: &'a Value, display_name: &str) -> &'a Value {
    let found = (rows(report, "methods").iter()).find(|it| it["displayName"] == display_name);
    found.unwrap_or_else(|| panic!("no {display_name} in {:#?}", top(report)))
}

fn callers(row: &Value) -> Vec<&str> {
    Vec::from_iter(
        rows(row, "callers")
            .iter()
            .map(|it| it["displayName"].as_str().unwrap()),
    )
}

fn timers(fixture: &Fixture) -> usize {
    let listed = fs::read_to_string(format!("/proc/{}/timers", fixture.pid())).unwrap();
    listed.matches("ID:").count() / 2
}

/// `cargo xtask bench timer` takes samples enough to hold the shares to 3 points.
#[test]
fn short_methods_are_seen_with_their_caller_and_the_total_is_the_processs() {
    let mut shares = Vec::new();
    for runtime in RUNTIMES {
        let fixture = timed("short", runtime);
        let before = cpu_ms(&fixture);
        let (report, trace) = sample(&fixture, 1500);
        let total = report["samples"].as_u64().unwrap();
        assert!(
            (1300..cpu_ms(&fixture) - before + 100).contains(&total),
            "{total}"
        );
        assert_eq!(warning_kinds(&report_of(&trace)), [""; 0]);
        assert!(report["basis"] == "cpu" && report["brokenStackShare"].as_f64() < Some(0.05));
        for name in ["TimerScenario.Short75", "TimerScenario.Short25"] {
            assert_eq!(
                callers(row(&report, name)),
                ["TimerScenario.CallShortMethods"]
            );
        }
        let [long, short] = ["Short75", "Short25"].map(|name| share(&report, "samples", name));
        assert!(long + short > 80.0, "{:#?}", top(&report));
        shares.push(100.0 * long / (long + short));
    }
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    assert!((mean - 75.0).abs() < 9.0, "{shares:?}");
}

#[test]
fn a_loop_that_was_compiled_again_keeps_its_caller() {
    for runtime in [8, 9, 10] {
        let (report, _) = sample(&timed("loop", runtime), 300);
        let found = callers(row(&report, "TimerScenario.EndlessLoop"));
        assert_eq!(found, ["TimerScenario.CallEndlessLoop"], ".NET {runtime}");
    }
}

#[test]
fn native_code_is_named_under_its_managed_caller_and_a_blocked_thread_has_no_samples() {
    let (report, trace) = sample(&workload("native", 50, 10), 1000);
    let libc = (rows(&report, "modules").iter()).find(|it| it["name"] == "libc.so.6");
    let in_libc = libc.unwrap()["samples"].as_f64().unwrap();
    let below_caller = row(&report, "CpuScenario.BusyInNativeCode")["inclusiveSamples"].as_f64();
    assert!(
        in_libc > 150.0 && below_caller > Some(0.9 * in_libc),
        "{:#?}",
        top(&report)
    );
    assert_eq!(share(&report, "inclusiveSamples", "BlockedInNative"), 0.0);
    let wall = Job::start(
        &json!({"request": "reportProfile", "wall": true}).to_string(),
        &[&trace],
    );
    assert_eq!(wall.wait().unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_deep_stack_is_whole_and_threads_that_end_at_once_are_sampled() {
    let (deep, _) = sample(&workload("deep", 0, 10), 300);
    assert!(
        callers(row(&deep, "CpuScenario.Recurse")).len() == 2,
        "{deep}"
    );
    assert_eq!(share(&deep, "inclusiveSamples", "[truncated"), 0.0);
    let (brief, _) = sample(&workload("brief", 0, 10), 1500);
    assert!(share(&brief, "samples", "Hot") > 50.0, "{:#?}", top(&brief));
}

#[test]
fn a_hostile_app_goes_on_under_two_samplers_and_a_snapshot_and_keeps_no_timer() {
    for runtime in RUNTIMES {
        let mut fixture = timed("hostile", runtime);
        let (first, second) = (start(&fixture), start(&fixture));
        let_use(&fixture, 500);
        assert!(timers(&fixture) > 4);
        let pid = fixture.pid().to_string();
        run(
            "gcdump report --json --heap-capture snapshot -p {}",
            &[&pid],
        )
        .json();
        end(&first);
        let_use(&fixture, 700);
        let report = end(&second);
        assert!(
            share(&report, "inclusiveSamples", "CatchNull") > 5.0,
            "{:#?}",
            top(&report)
        );
        wait_until("no timer", || timers(&fixture) == 0);
        let before = fixture.ask("rounds");
        wait_until("each thread's next round", || {
            let now = fixture.ask("rounds");
            now.split(' ')
                .zip(before.split(' '))
                .all(|(now, before)| now != before)
        });
    }
}

#[test]
fn a_process_that_profiles_itself_maps_no_library_twice_and_can_be_snapshot() {
    let mut fixture = timed("hostile", 10);
    let pid = fixture.pid().to_string();
    let mappings = || {
        let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        maps.matches("/libcoreclr.so").count()
    };
    let before = mappings();
    fixture.ask("sample Timer");
    wait_until("the timers", || timers(&fixture) > 0);
    let_use(&fixture, 2000);
    assert_eq!(mappings(), before);
    run(
        "gcdump report --json --heap-capture snapshot -p {}",
        &[&pid],
    )
    .json();
}

#[test]
fn a_killed_target_leaves_named_samples_and_a_killed_collector_leaves_no_timer() {
    let (mut fixture, folder) = (timed("short", 10), tempfile::tempdir().unwrap());
    let (pid, file) = (fixture.pid().to_string(), folder.path().join("a.nettrace"));
    let collector = command("trace collect --sampler timer -p {} -o {}", &[&pid, &file]).spawn();
    let mut collector = collector.unwrap();
    wait_until("the timers", || timers(&fixture) > 0);
    collector.kill().unwrap();
    collector.wait().unwrap();
    wait_until("no timer", || timers(&fixture) == 0);

    let trace = start(&fixture);
    let_use(&fixture, 1000);
    fixture.kill();
    trace.wait().unwrap();
    assert_eq!(warning_kinds(&report_of(&trace)), ["processExited"]);
    request(json!({"request": "saveTrace", "path": file}), &[&trace]);
    let report = run("trace report {} --json", &[&file]).json();
    assert_eq!(report["methods"], profile(&trace)["methods"]);
    assert_eq!(row(&report, "TimerScenario.Short75")["module"], "Fixture");
}

#[test]
fn a_program_is_sampled_from_its_start() {
    let folder = tempfile::tempdir().unwrap();
    let (file, app) = (
        folder.path().join("a.nettrace"),
        Fixture::builder("timer").command(),
    );
    let mut collect = command(
        "trace collect --sampler timer --duration 2s --show-child-io -o {} --",
        &[&file],
    );
    collect.arg(app.get_program()).args(app.get_args());
    collect.envs(
        app.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let mut collector = collect.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _keeps_it_running = collector.stdin.take();
    assert!(collector.wait().unwrap().success());
    let text = Ran::of(&mut command("trace report {}", &[&file])).text();
    assert!(
        text.contains("by the timer") && text.contains("TimerScenario.Short75"),
        "{text}"
    );
}

#[test]
fn where_the_timer_cannot_work_the_failure_says_why() {
    let report = |fixture: &Fixture| {
        run(
            "trace report --json --sampler timer --duration 100ms -p {}",
            &[&fixture.pid().to_string()],
        )
    };
    let forbidden = Fixture::builder("timer").env("DOTNET_EnableDiagnostics_Profiler", "0");
    report(&forbidden.start()).fails("unsupported", &["timer", "EnableDiagnostics_Profiler"]);

    let limited = timed("short", 10);
    set_limit(limited.pid(), libc::RLIMIT_SIGPENDING, 0);
    report(&limited).fails("unsupported", &["no CPU timers", "ulimit -i"]);
    set_limit(limited.pid(), libc::RLIMIT_SIGPENDING, u64::MAX);
    assert_eq!(report(&limited).json()["basis"], "cpu");
}

#[test]
fn the_timer_is_refused_without_rundown() {
    let fixture = Fixture::builder("events").start();
    let bare = json!({"request": "collectTrace", "pid": fixture.pid(), "sampler": "timer", "rundown": false});
    let refusal = Job::start(&bare.to_string(), &[]).wait().unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidArgument, "{refusal}");
}
