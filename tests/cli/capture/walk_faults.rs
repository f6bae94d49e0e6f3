//! Captures that meet trouble.

use std::{
    fs,
    io::{Read, Write},
    os::unix::net::UnixStream,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use harness::Fixture;
use memory_introspect::{ErrorKind, Job};
use serde_json::json;

use crate::{
    capture::walks::{assert_known_heap, live_report},
    support::relay::{Relay, socket_of},
    support::{Ran, command, counts, report_of, run, signal, wait_until, warning_kinds},
};

fn big_heap() -> Fixture {
    Fixture::builder("heap")
        .args(["--objects", "3000000"])
        .start()
}

fn capture_until_walking(fixture: &Fixture) -> Job {
    let request = json!({"request": "collectGraph", "pid": fixture.pid()});
    let job = Job::start(&request.to_string(), &[]);
    wait_until("the walk", || {
        report_of(&job)["progress"]["phase"] == "walking"
    });
    job
}

fn collect_through(relay: &Relay, flags: &str) -> Ran {
    let words = format!("gcdump collect --json --dport {{}} -o {{}}{flags}");
    run(&words, &[&relay.port, &relay.port.with_extension("gcdump")])
}

#[test]
fn an_overflowing_buffer_is_retried_once_with_a_larger_one() {
    let report = live_report(&big_heap(), " --buffer-mb 1").json();
    assert_eq!(counts(&report, "Fixture.Order"), [1_500_000]);
    assert_eq!(warning_kinds(&report), ["retried"]);
}

#[test]
fn a_reader_that_stalls_is_retried_or_told_the_size_that_it_needs() {
    let fixture = big_heap();
    let stalling = || {
        let stalled = AtomicBool::new(false);
        Relay::new(&fixture, move |carried, _| {
            if carried > 100_000 && !stalled.swap(true, Ordering::SeqCst) {
                thread::sleep(Duration::from_secs(3));
            }
        })
    };
    let retried = collect_through(&stalling(), " --buffer-mb 16").json();
    assert!(retried["objects"].as_u64().unwrap() > 3_000_000);
    assert_eq!(warning_kinds(&retried), ["retried"]);
    collect_through(&stalling(), " --budget-mb 32").fails(
        "overBudget",
        &["allows 32 MB", "needs a buffer of", "--budget-mb"],
    );
}

#[test]
fn every_session_of_a_walk_is_read_to_its_end() {
    for runtime in harness::RUNTIMES {
        let fixture = Fixture::builder("heap").runtime(runtime).start();
        let relay = Relay::new(&fixture, |_, _| {});
        collect_through(&relay, "").json();
        assert_eq!(relay.cut_streams(), 0, "on {runtime}");
    }
}

#[test]
fn a_walk_whose_session_another_tool_ends_is_retried() {
    let fixture = Fixture::builder("heap").start();
    let (socket, started) = (socket_of(&fixture), AtomicUsize::new(0));
    let relay = Relay::new(&fixture, move |carried, piece| {
        // A session's id follows a header of 20 bytes. The second session is the listener.
        let is_session = carried == 0 && piece[14..16] == [28, 0];
        if is_session && started.fetch_add(1, Ordering::SeqCst) == 1 {
            let stop = [b"DOTNET_IPC_V1\0\x1c\0\x02\x01\0\0", &piece[20..28]].concat();
            let mut runtime = UnixStream::connect(&socket).unwrap();
            runtime.write_all(&stop).unwrap();
            runtime.read_exact(&mut [0; 20]).unwrap();
        }
    });
    assert!(warning_kinds(&collect_through(&relay, "").json()).contains(&"retried"));
    let file = relay.port.with_extension("gcdump");
    assert_known_heap(&run("gcdump report --json {}", &[&file]).json());
}

#[test]
fn a_walk_that_trickles_past_the_timeout_succeeds() {
    let fixture = Fixture::builder("heap").start();
    // Over 400 KB, in pieces of 8.
    let relay = Relay::new(&fixture, |_, _| thread::sleep(Duration::from_millis(120)));
    collect_through(&relay, " --timeout 3").json();
    let file = relay.port.with_extension("gcdump");
    assert_known_heap(&run("gcdump report --json {}", &[&file]).json());
}

#[test]
fn a_walk_that_falls_silent_times_out_and_names_the_phase() {
    let fixture = Fixture::builder("heap").start();
    let relay = Relay::new(&fixture, |carried, _| {
        if carried > 250_000 {
            thread::sleep(Duration::MAX);
        }
    });
    collect_through(&relay, " --timeout 3").fails("timeout", &["receiving the heap", "--timeout"]);
}

#[test]
fn a_stopped_process_times_out_while_connecting() {
    let fixture = Fixture::builder("heap").start();
    let relay = Relay::new(&fixture, |_, _| {});
    signal(fixture.pid(), libc::SIGSTOP);
    collect_through(&relay, " -t 1").fails("timeout", &["while connecting"]);
}

#[test]
fn a_port_that_speaks_another_protocol_is_named() {
    let fixture = Fixture::builder("heap").start();
    let relay = Relay::new(&fixture, |_, piece| piece[0] = b'X');
    collect_through(&relay, "").fails("protocol", &["not the .NET diagnostics protocol"]);
}

#[test]
fn a_container_with_little_room_is_a_failure_with_the_figures() {
    let (mut fixture, cgroup) = (big_heap(), tempfile::tempdir().unwrap());
    fs::write(cgroup.path().join("memory.max"), (1040 << 20).to_string()).unwrap();
    fs::write(
        cgroup.path().join("memory.current"),
        (1000 << 20).to_string(),
    )
    .unwrap();
    let mut report = command("gcdump report --json -p {}", &[&fixture.pid().to_string()]);
    Ran::of(report.env("MEMORY_INTROSPECT_CGROUP", cgroup.path()))
        .fails("overBudget", &["This needs", "but the budget allows 20 MB"]);
    assert!(fixture.ask("gcs").parse::<u32>().is_ok());
}

#[test]
fn a_cancel_inside_the_walk_answers_while_the_target_is_still_stopped() {
    let fixture = big_heap();
    let job = capture_until_walking(&fixture);
    signal(fixture.pid(), libc::SIGSTOP);
    job.cancel();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(report_of(&job)["pauseMs"].as_f64().unwrap() > 0.0);
    signal(fixture.pid(), libc::SIGCONT);
    let collect = json!({"request": "collectGraph", "pid": fixture.pid()});
    let (next, job) = crate::support::request(collect, &[]);
    assert!(next["objects"].as_u64().unwrap() > 3_000_000);
    assert_eq!(warning_kinds(&report_of(&job)), [""; 0]);
}

#[test]
fn a_target_that_dies_in_the_walk_is_reported_as_exited() {
    let mut fixture = big_heap();
    let job = capture_until_walking(&fixture);
    fixture.kill();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::ProcessExited);
}

#[test]
fn a_path_that_cannot_be_written_costs_the_target_no_pause() {
    let mut fixture = Fixture::builder("heap").start();
    let (before, pid) = (fixture.ask("gcs"), fixture.pid().to_string());
    run("gcdump collect --json -p {} -o /no/such/folder/a", &[&pid])
        .fails("io", &["/no/such/folder/a.gcdump"]);
    assert_eq!(fixture.ask("gcs"), before);
}

#[test]
fn a_full_disk_leaves_the_existing_file_whole() {
    let (fixture, folder) = (
        Fixture::builder("heap").start(),
        tempfile::tempdir().unwrap(),
    );
    let file = folder.path().join("heap.gcdump");
    fs::write(&file, "before").unwrap();
    // A limit on file size stands in for the disk, and needs no right to mount one.
    let script = r#"trap "" XFSZ; ulimit -f 64; exec "$0" gcdump collect --json -p "$1" -o "$2""#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script]).arg(harness::cli_path());
    limited
        .arg(fixture.pid().to_string())
        .arg(&file)
        .stdin(Stdio::null());
    Ran::of(&mut limited).fails("io", &["disk is full"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read(&file).unwrap(), b"before");
}
