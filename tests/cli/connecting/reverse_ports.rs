//! Runtimes that connect to us, apps that we launch, and peers that are no runtimes.

use std::{
    fs,
    io::{Read, Write},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    process::{Child, Stdio},
};

use harness::{Fixture, FixtureBuilder, RUNTIMES};
use memory_introspect::{ErrorKind, Job};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Ran, command, counts, report_of, request, rows, run, set_limit, wait_until, warning_kinds,
};

struct Place {
    folder: TempDir,
    port: PathBuf,
    listen: String,
}

impl Place {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = folder.path().join("port");
        let listen = format!("{},listen", port.display());
        Self {
            folder,
            port,
            listen,
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn app(&self, scenario: &str) -> FixtureBuilder {
        Fixture::builder(scenario).env("DOTNET_DiagnosticPorts", &self.port)
    }

    /// For an app that cannot get ready by itself.
    fn spawn(&self, app: FixtureBuilder) -> KilledOnDrop {
        let mut command = app.env("TMPDIR", self.folder.path()).command();
        command.stdin(Stdio::piped()).stdout(Stdio::null());
        KilledOnDrop(command.spawn().unwrap())
    }

    fn listen(&self) -> Job {
        let job = start(json!({ "request": "listen", "path": self.port }));
        wait_until("the port", || {
            report_of(&job)["progress"]["phase"] == "listening"
        });
        job
    }

    fn send(&self, bytes: &[u8]) -> UnixStream {
        let mut peer = UnixStream::connect(&self.port).unwrap();
        peer.write_all(bytes).unwrap();
        peer
    }
}

fn start(request: Value) -> Job {
    Job::start(&request.to_string(), &[])
}

fn holds(file: &Path, text: &str) -> bool {
    let units: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    (fs::read(file).unwrap().windows(units.len())).any(|window| window == units)
}

fn launch(words: &str, output: &Path, app: &FixtureBuilder) -> Ran {
    let (app, mut tool) = (app.command(), command(words, &[&output]));
    tool.arg("--").arg(app.get_program()).args(app.get_args());
    tool.envs(
        app.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    Ran::of(&mut tool)
}

struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn advertise(cookie: u8) -> Vec<u8> {
    [
        &b"ADVR_V1\0"[..],
        &[cookie; 16],
        &7u64.to_le_bytes(),
        &[0; 2],
    ]
    .concat()
}

fn reply(payload: &[u8]) -> Vec<u8> {
    let size = (20 + payload.len() as u16).to_le_bytes();
    [&b"DOTNET_IPC_V1\0"[..], &size, &[0xFF, 0, 0, 0], payload].concat()
}

#[test]
fn a_suspended_app_is_traced_from_its_start_and_then_has_its_heap_captured() {
    for runtime in RUNTIMES {
        let place = Place::new();
        let (trace, heap) = (place.file("start.nettrace"), place.file("heap.gcdump"));
        let tracing = start(json!({
            "request": "collectTrace", "diagnosticPort": place.listen, "path": trace,
            "clrEvents": "jit", "clrEventLevel": "verbose", "rundown": false,
        }));
        let mut app = place.app("heap").runtime(runtime).start();
        tracing.cancel();
        tracing.wait().unwrap();
        assert!(
            holds(&trace, "Fixture.Program"),
            "Main's compilation, on {runtime}"
        );
        assert!(!place.port.exists());

        run("gcdump collect --dport {} -o {}", &[&place.listen, &heap]).text();
        let report = run("gcdump report --json {}", &[&heap]).json();
        assert_eq!(counts(&report, "Fixture.CacheEntry"), [1000]);
        assert_eq!(app.ask("runtime"), runtime.to_string());
    }
}

#[test]
fn every_capture_resumes_a_suspended_app() {
    for (words, name, figure) in [
        ("gcdump collect", "a.gcdump", "objects"),
        ("dump collect --type Mini", "a.dmp", "bytes"),
        ("trace collect --duration 500ms", "a.nettrace", "events"),
        ("counters collect --duration 3s", "a.csv", "values"),
    ] {
        let place = Place::new();
        let is_recording = words.contains("--duration");
        // A bare path means what it does in the matching Microsoft tool.
        let port = if is_recording {
            place.port.to_str().unwrap()
        } else {
            &place.listen
        };
        let words = format!("{words} --json --dport {{}} -o {{}}");
        let _app = place.spawn(place.app("events"));
        let report = run(&words, &[&port, &place.file(name)]).json();
        assert!(report[figure].as_u64().unwrap() > 0, "{report}");
        let warned = warning_kinds(&report).contains(&"justStarted");
        assert_eq!(warned, !is_recording, "{report}");
    }
}

#[test]
fn samples_through_a_listener_are_weighted_by_cpu_time() {
    let place = Place::new();
    let sample = json!({ "request": "sample", "diagnosticPort": place.listen, "durationMs": 1000 });
    let _app = place.spawn(place.app("cpu"));
    let (_, trace) = request(sample, &[]);
    let (profile, _) = request(json!({ "request": "reportProfile" }), &[&trace]);
    assert_eq!(profile["basis"], "cpu");
    assert!(
        rows(&profile, "methods")
            .iter()
            .any(|row| row["module"] == "Fixture")
    );
}

#[test]
fn a_recording_resumes_a_process_named_by_id_only_when_told_to() {
    let place = Place::new();
    let app = Fixture::builder("launcher").env("DOTNET_DefaultDiagnosticPortSuspend", "1");
    let mut app = place.spawn(app);
    let pid = app.0.id();
    request(
        json!({ "request": "sendCommand", "command": "waitForConnection", "pid": pid }),
        &[],
    );
    let file = place.file("a.nettrace");
    let trace = |flag: &str| {
        let words = format!("trace collect --json --clrevents exception -p {pid} -o {{}}{flag}");
        run(&words, &[&file])
    };
    trace("").fails("notReachable", &["suspended"]);
    trace(" --resume-runtime:false --duration 100ms --timeout 1")
        .fails("notReachable", &["still suspended"]);
    assert!(app.0.try_wait().unwrap().is_none());
    trace(" --resume-runtime").json();
    assert!(holds(&file, "first words at 0"));
    assert!(app.0.wait().unwrap().success());
}

#[test]
fn a_launched_app_is_seen_from_its_start_and_its_children_are_resumed() {
    let place = Place::new();
    let file = place.file("app.nettrace");
    let app = Fixture::builder("launcher").args(["--children", "2", "--exit", "42"]);
    let ran = launch(
        "trace collect --clrevents exception --show-child-io -o {}",
        &file,
        &app,
    );
    assert_eq!(ran.code, 42, "{ran:?}");
    assert!(
        ran.stdout
            .starts_with("first words at 2\nfirst words at 1\nfirst words at 0\n")
    );
    assert!(holds(&file, "first words at 2") && !holds(&file, "first words at 1"));
    assert!(!ran.stderr.contains("warning"), "{ran:?}");

    let ran = launch("counters collect --json -o {}", &place.file("a.csv"), &app);
    let report: Value = ran.stdout.parse().expect("the app's output is hidden");
    assert_eq!((ran.code, &report["exitCode"]), (42, &json!(42)));
}

#[test]
fn a_launched_app_ends_with_its_recording_and_one_that_is_no_runtime_is_explained() {
    let place = Place::new();
    let (file, pid_file) = (place.file("a.nettrace"), place.file("pid"));
    let app = Fixture::builder("events").command();
    let words = "trace collect --json --duration 300ms -o {} -- sh -c {} {}";
    let mut tool = command(words, &[&file, &r#"echo $$ > "$0"; exec "$@""#, &pid_file]);
    tool.arg(app.get_program()).args(app.get_args());
    assert_eq!(Ran::of(&mut tool).json()["ending"], "duration");
    let pid = fs::read_to_string(pid_file).unwrap();
    assert!(!Path::new("/proc").join(pid.trim()).exists());

    run(
        "trace collect --json -o {} -- sh -c {}",
        &[&file, &"exit 5"],
    )
    .fails("processExited", &["code 5", "--show-child-io"]);
    run(
        "trace collect --json -o {} -- {}",
        &[&file, &place.file("none")],
    )
    .fails("io", &["none"]);
    assert_eq!(run("trace collect -p 1 -- true", &[]).code, 2);
    assert_eq!(run("trace collect -p 1 --show-child-io", &[]).code, 2);
}

#[test]
fn bad_peers_cost_their_own_connections_and_hold_up_no_runtime() {
    let place = Place::new();
    let listening = place.listen();
    assert_eq!(
        place.port.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    let warns = |words: &str| wait_until(words, || listening.report().contains(words));
    let is_closed = |peer: &mut UnixStream| !matches!(peer.read(&mut [0]), Ok(1));
    assert!(is_closed(&mut place.send(b"GET / HTTP/1.1\r\n")));
    warns("did not begin as a .NET runtime does");
    drop(place.send(&advertise(1)[..20]));
    warns("ended before it had said");
    let mut silent: Vec<_> = (0..100).map(|_| place.send(b"")).collect();
    assert!(is_closed(&mut silent[0]));
    warns("one of too many");
    let _mute = place.send(&advertise(2));
    assert!(is_closed(&mut place.send(&advertise(2))));
    warns("the cookie of another runtime");

    let app = (place.app("heap")).env(
        "DOTNET_DiagnosticPorts",
        format!("{},nosuspend", place.port.display()),
    );
    let app = app.start();
    let capture =
        json!({ "request": "collectGraph", "diagnosticPort": place.listen, "pid": app.pid() });
    assert!(request(capture, &[]).0["objects"].as_u64().unwrap() > 1000);
    assert!(is_closed(&mut silent[99]));
    warns("within 5 seconds");
}

#[test]
fn a_full_port_turns_a_runtime_away() {
    // Both ends of each connection are in this process.
    set_limit(std::process::id(), libc::RLIMIT_NOFILE, 4096);
    let place = Place::new();
    let listening = place.listen();
    let connect = |number: u16| {
        let mut message = advertise(1);
        message[8..10].copy_from_slice(&number.to_le_bytes());
        // Of two with one cookie the later is closed, which shows that the earlier was judged.
        let peers = [place.send(&message), place.send(&message)];
        peers
            .iter()
            .for_each(|it| it.set_nonblocking(true).unwrap());
        let is_closed = |mut peer: &UnixStream| matches!(peer.read(&mut [0]), Ok(0));
        wait_until("a refusal", || peers.iter().any(is_closed));
        peers.into_iter().find(|peer| !is_closed(peer))
    };
    let _admitted: Vec<_> = (0..512).map(|number| connect(number).unwrap()).collect();
    assert!(!listening.report().contains("too many runtimes"));
    let _refused = connect(512);
    wait_until("the warning", || {
        listening.report().contains("too many runtimes")
    });
}

#[test]
fn a_bad_reply_is_a_clear_error() {
    let huge = reply(&[0xFF; 6]);
    let endless = [reply(&[4, 0, 0, 0, 0, 0]), vec![0xFF; 4]].concat();
    let cut = [reply(&[100, 0, 0, 0, 0, 0]), vec![1]].concat();
    for (answer, kind, words) in [
        (
            &b"HTTP/1.1 400 Bad Request\r\n"[..],
            ErrorKind::Protocol,
            "not the .NET diagnostics",
        ),
        (&huge, ErrorKind::Protocol, "4294967295 bytes"),
        (&endless, ErrorKind::Protocol, "cut short"),
        (&cut, ErrorKind::ProcessExited, "closed before"),
        (&huge[..10], ErrorKind::ProcessExited, "closed before"),
        (&[], ErrorKind::Timeout, "sent nothing"),
    ] {
        let place = Place::new();
        let _listening = place.listen();
        let mut peer = place.send(&advertise(1));
        let asking = start(json!({
            "request": "sendCommand", "command": "getEnvironment", "diagnosticPort": place.listen,
            "timeoutMs": if answer.is_empty() { 1000 } else { 60_000 },
        }));
        peer.read_exact(&mut [0; 20]).unwrap();
        peer.write_all(answer).unwrap();
        let _kept_open = answer.is_empty().then_some(peer);
        let error = asking.wait().unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(words),
            "{error:?}"
        );
    }
}

#[test]
fn listening_replaces_only_a_socket_that_was_left_behind() {
    let place = Place::new();
    let listen = || {
        run(
            "gcdump collect --json -t 1 --dport {} -o {}",
            &[&place.listen, &place.file("a")],
        )
    };
    fs::write(&place.port, "precious").unwrap();
    listen().fails("io", &["Choose another path"]);
    assert_eq!(fs::read_to_string(&place.port).unwrap(), "precious");
    fs::remove_file(&place.port).unwrap();
    let other = UnixListener::bind(&place.port).unwrap();
    listen().fails("io", &["PATH,connect"]);
    drop(other);
    listen().fails("timeout", &["DOTNET_DiagnosticPorts="]);
    assert!(!place.port.exists());
}
