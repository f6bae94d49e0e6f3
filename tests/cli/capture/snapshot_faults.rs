//! What goes wrong around a snapshot of another process.

use std::{
    fs,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Child, Stdio},
    time::Duration,
};

use harness::{APM_CLASS, Fixture, Visited, c_library, children};
use serde_json::json;
use socket2::{Domain, SockAddr, Socket, Type};

use crate::{
    capture::snapshots::{snapshot, visited},
    connecting::doctor::doctor,
    dumps::collect::names_in,
    support::namespaces::over_tmpfs,
    support::relay::Relay,
    support::{Ran, command, counts, request, run, signal, wait_until},
};

/// A snapshot fails for that reason, and `auto` gives it as its reason to walk.
#[track_caller]
fn is_refused(target: &str, reason: &str) {
    let ran = |mode| {
        run(
            &format!("gcdump report --json {target} --heap-capture {mode}"),
            &[],
        )
    };
    ran("snapshot").fails("unsupported", &[reason]);
    let walked = ran("auto");
    assert!(
        walked.stderr.contains("was walked") && walked.stderr.contains(reason),
        "{walked:?}"
    );
    assert_eq!(counts(&walked.json(), "Fixture.CacheEntry"), [1000]);
}

#[track_caller]
fn is_refused_as_predicted(fixture: &Fixture, reason: &str) {
    doctor(fixture.pid()).notes("snapshot", &[reason]);
    is_refused(&format!("-p {}", fixture.pid()), reason);
}

#[test]
fn a_temp_directory_that_is_noexec_or_has_become_read_only_needs_root() {
    harness::needs::ROOT.require();
    let temp = tempfile::tempdir().unwrap();
    let app = Fixture::builder("heap")
        .env("TMPDIR", temp.path())
        .command();
    let fixture = Fixture::start(&mut over_tmpfs(&app, temp.path(), "noexec"));
    is_refused_as_predicted(&fixture, "noexec");
    // With no process id, it is the runtime that finds out.
    let theirs = PathBuf::from(format!(
        "/proc/{}/root{}",
        fixture.pid(),
        temp.path().display()
    ));
    let socket = names_in(&theirs)
        .into_iter()
        .find(|it| it.ends_with("-socket"));
    is_refused(
        &format!(
            "--diagnostic-port {}",
            theirs.join(socket.unwrap()).display()
        ),
        "noexec",
    );
    assert!(!names_in(&theirs).concat().contains("mi-agent"));

    let fixture = Fixture::start(&mut over_tmpfs(&app, temp.path(), "exec"));
    let mut remount = std::process::Command::new("nsenter");
    remount.args([
        "-m",
        "-t",
        &fixture.pid().to_string(),
        "mount",
        "-o",
        "remount,bind,ro",
    ]);
    harness::run(remount.arg(temp.path()));
    is_refused_as_predicted(&fixture, "read-only");
}

#[test]
fn a_forbidden_profiler_makes_dstrings_dump_and_is_refused_by_the_agent_itself() {
    let variable = "DOTNET_EnableDiagnostics_Profiler";
    let fixture = Fixture::builder("heap").env(variable, "0").start();
    is_refused_as_predicted(&fixture, variable);
    let mut strings = command(&format!("dstrings -p {}", fixture.pid()), &[]);
    let strings = Ran::of(strings.env("DOTNET_ROOT", harness::dotnet_root()));
    assert!(
        strings.code == 0 && strings.stderr.contains("Taking a dump"),
        "{strings:?}"
    );

    // A collector that is not told of the variable.
    let relay = Relay::new(&fixture, |_, piece| replace(piece, "Profiler", "Profilex"));
    is_refused(
        &format!("--diagnostic-port {}", relay.port.display()),
        variable,
    );
}

/// In UTF-16, with text of the same length.
fn replace(piece: &mut [u8], old: &str, new: &str) {
    let [old, new] =
        [old, new].map(|it| Vec::from_iter(it.encode_utf16().flat_map(u16::to_le_bytes)));
    while let Some(at) = piece.windows(old.len()).position(|it| it == old) {
        piece[at..at + old.len()].copy_from_slice(&new);
    }
}

#[test]
fn another_architecture_or_c_library() {
    let fixture = Fixture::builder("heap").start();
    for (old, new, reason) in [
        ("x64", "x86", "Linux x86"),
        ("linux-x64\0", "linux-musl", "on musl"),
    ] {
        let relay = Relay::new(&fixture, move |_, piece| replace(piece, old, new));
        is_refused(
            &format!("--diagnostic-port {}", relay.port.display()),
            reason,
        );
    }
}

#[test]
fn profiler_slots_that_are_all_taken() {
    let apm = c_library("apm");
    let with = |count: usize| {
        let list = format!("{}={APM_CLASS};", apm.display()).repeat(count);
        let fixture = Fixture::builder("heap").env("CORECLR_ENABLE_NOTIFICATION_PROFILERS", "1");
        fixture.env("CORECLR_NOTIFICATION_PROFILERS", list).start()
    };
    is_refused_as_predicted(&with(32), "slots");
    let fixture = with(31);
    request(
        json!({ "request": "sendCommand", "command": "attachProfiler", "pid": fixture.pid(), "path": apm, "guid": APM_CLASS }),
        &[],
    );
    is_refused(&format!("-p {}", fixture.pid()), "slots");
}

/// One whose heap takes long enough to read for a test to act meanwhile.
fn large() -> Visited {
    visited(Fixture::builder("heap").args(["--objects", "3000000"]))
}

fn stopped_collector(app: &Visited, flags: &[&str]) -> Child {
    let mut collector = app.collector();
    let collector = collector
        .args(flags)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("a copy", || !children(app.fixture.pid()).is_empty());
    signal(collector.id(), libc::SIGSTOP);
    collector
}

fn go_on(collector: Child) -> String {
    signal(collector.id(), libc::SIGCONT);
    String::from_utf8(collector.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn a_target_that_dies_midway_takes_its_copy_along() {
    let mut app = large();
    let collector = stopped_collector(&app, &[]);
    let copy = children(app.fixture.pid())[0];
    app.fixture.kill();
    let status = || fs::read_to_string(format!("/proc/{copy}/status")).unwrap_or_default();
    wait_until("the copy's end", || !status().contains("VmSize"));
    assert!(go_on(collector).contains("processExited"));
    assert_eq!(app.traces(), [""; 0]);
}

#[test]
fn the_agent_ends_a_copy_that_grows_while_its_collector_is_stopped() {
    let mut app =
        visited(Fixture::builder("heap").args(["--objects", "3000000", "--pages", "400"]));
    let collector = stopped_collector(&app, &["--budget-mb", "250"]);
    app.fixture.ask("rewrite");
    assert_eq!(app.leftovers(), [""; 0]);
    assert!(go_on(collector).contains("overBudget"));
}

#[test]
fn the_agent_leaves_a_collector_that_stays_stopped() {
    let (app, folder) = (large(), tempfile::tempdir().unwrap());
    let (pid, file) = (app.fixture.pid().to_string(), folder.path().join("heap"));
    let mut collector = command(
        "gcdump collect --heap-capture snapshot -t 3 -p {} -o {}",
        &[&pid, &file],
    );
    let mut collector = collector.spawn().unwrap();
    wait_until("a copy", || !children(app.fixture.pid()).is_empty());
    signal(collector.id(), libc::SIGSTOP);
    assert_eq!(app.leftovers(), [""; 0]);
    collector.kill().unwrap();
    collector.wait().unwrap();
}

#[test]
fn a_collector_that_is_killed_leaves_nothing() {
    let app = large();
    for awaited in ["mi-agent\n", "child"] {
        let mut collector = app.collector().stdout(Stdio::null()).spawn().unwrap();
        wait_until(awaited, || {
            app.traces().iter().any(|it| it.starts_with(awaited))
        });
        collector.kill().unwrap();
        collector.wait().unwrap();
        assert_eq!(app.leftovers(), [""; 0]);
    }
    assert_eq!(counts(&snapshot(&app), "Fixture.CacheEntry"), [1000]);
}

#[test]
fn rubbish_and_silence_cost_a_connection_and_no_pause() {
    let app = large();
    // This one keeps the agent there.
    let collector = stopped_collector(&app, &[]);
    let name = names_in(app.temp())
        .into_iter()
        .find(|it| it.starts_with("mi-agent-1-"));
    let path = app.temp().join(name.unwrap());
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let connect = || {
        let socket = Socket::new(Domain::UNIX, Type::from(libc::SOCK_SEQPACKET), None).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(120)))
            .unwrap();
        socket.connect(&SockAddr::unix(&path).unwrap()).unwrap();
        socket
    };
    let silent = [(); 20].map(|()| connect());
    assert!(go_on(collector).contains("Fixture.CacheEntry"));
    // The last is a whole order, but brings no socket for a helper.
    let order = [&b"mi-order"[..], &[1; 16], b"/bin/true\0"].concat();
    for rubbish in [&b"?"[..], &[0; 24], &[b'x'; 40_000], b"mi-order", &order] {
        let mut peer = connect();
        assert_eq!(peer.read(&mut [0; 64]).unwrap(), 24, "the greeting");
        peer.send(rubbish).unwrap();
        assert_eq!(
            peer.read(&mut [0; 64]).unwrap(),
            0,
            "a pause is always reported"
        );
    }
    assert_eq!(counts(&snapshot(&app), "Fixture.CacheEntry"), [1000]);
    assert_eq!(app.leftovers(), [""; 0]);
    drop(silent);
}
