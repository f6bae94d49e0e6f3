//! Microsoft's client reaches a real runtime through the router, in each mode.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Stdio},
};

use harness::{Fixture, FixtureBuilder};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::{
    support::relay::socket_of,
    support::{command, rows, run, signal, wait_until, warning_kinds},
};

pub struct Router {
    child: Child,
    stdout: BufReader<std::process::ChildStdout>,
    log: NamedTempFile,
    pub ipc: PathBuf,
    pub address: String,
}

impl Router {
    pub fn start(words: &str, values: &[&dyn AsRef<OsStr>]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = command(&format!("--json router {words}"), values);
        command.stderr(File::create(log.path()).unwrap());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut router = Self {
            stdout: BufReader::new(child.stdout.take().unwrap()),
            child,
            log,
            ipc: PathBuf::new(),
            address: String::new(),
        };
        let started: Value = serde_json::from_str(&router.next_line()).unwrap();
        router.ipc = started["ipc"].as_str().unwrap().into();
        router.address = started["address"].as_str().unwrap().into();
        assert_eq!(warning_kinds(&started), [""; 0]);
        router
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        wait_until(words, || self.log().contains(words));
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            signal(self.pid(), libc::SIGTERM);
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            eprintln!("The router said:\n{}", self.log());
        }
    }
}

/// Microsoft's client, and the relay that stands in for a device.
pub struct Peers {
    process: Fixture,
    pub folder: TempDir,
}

fn app() -> FixtureBuilder {
    Fixture::builder("dump-heap")
}

impl Peers {
    pub fn start() -> Self {
        let sdks = fs::read_dir(harness::dotnet_root().join("sdk")).unwrap();
        let sdk = (sdks.flatten()).find(|sdk| sdk.file_name().to_string_lossy().starts_with("10."));
        let peers = Fixture::builder("router-peers").arg("--sdk");
        Self {
            process: peers.arg(sdk.expect("SDK 10").path()).start(),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    fn tell(&mut self, what: &str, path: &Path) {
        let line = format!("{what} {}", path.display());
        assert_eq!(self.process.ask(&line), "ok");
    }

    pub fn connect_tool(&mut self, router: &Router) {
        self.tell("tool-connects", &router.ipc);
    }

    /// An app whose runtime connects to the router.
    pub fn device(&mut self, router: &Router, name: &str) -> Fixture {
        let port = self.folder.path().join(name);
        let url = match router.address.starts_with("ws:") {
            true => router.address.clone(),
            false => format!("tcp://{}", router.address),
        };
        self.tell(&format!("device-connects {url}"), &port);
        let ports = format!("{},nosuspend", port.display());
        let app = app().env("DOTNET_DiagnosticPorts", ports).start();
        router.says(&format!("process {} is connected", app.pid()));
        app
    }

    pub fn pid_seen(&mut self) -> u32 {
        let identity = self.process.ask("info");
        identity.split(' ').next().unwrap().parse().unwrap()
    }

    fn check_trace(&mut self) {
        let file = self.folder.path().join("routed.nettrace");
        self.tell("trace", &file);
        let report = run("trace report {} --wall --json", &[&file]).json();
        // Names come from the rundown, at the very end of the stream.
        let is_main = |row: &Value| row["name"].as_str().unwrap().contains("Program.Main");
        assert!(rows(&report, "methods").iter().any(is_main), "{report}");
        assert!(!warning_kinds(&report).contains(&"cutShort"), "{report}");
    }
}

fn info_and_a_trace_pass_through(mode: &str) {
    let mut peers = Peers::start();
    let (ipc, (tool_side, runtime_side)) = (
        peers.folder.path().join("tool"),
        mode.split_once('-').unwrap(),
    );
    let start =
        |flags: &str| Router::start(&format!("{mode} --ipc-{tool_side} {{}} {flags}"), &[&ipc]);
    let (router, app) = if runtime_side == "client" {
        let app = app().start();
        let listen = format!("device-listens {}", socket_of(&app).display());
        (start(&format!("-tcpc {}", peers.process.ask(&listen))), app)
    } else {
        let router = start(match runtime_side {
            "server" => "-tcps 127.0.0.1:0",
            _ => "-ws ws://127.0.0.1:0/diagnostics",
        });
        let app = peers.device(&router, "device");
        (router, app)
    };
    peers.process.ask(&format!("tool-connects {}", app.pid()));
    let identity = peers.process.ask("info");
    if tool_side == "server" {
        peers.connect_tool(&router);
    } else {
        // The tool comes last, so the router has had to wait for it.
        router.says("Waiting for");
        peers.tell("tool-listens", &ipc);
        assert_eq!(peers.process.ask("tool-accepts"), identity);
    }
    assert_eq!(peers.process.ask("info"), identity);
    peers.check_trace();
    assert_eq!(peers.pid_seen(), app.pid());
    assert!(!router.log().contains("warning"));
}

#[test]
fn server_server_carries_info_and_a_trace() {
    info_and_a_trace_pass_through("server-server");
}

#[test]
fn server_client_carries_info_and_a_trace() {
    info_and_a_trace_pass_through("server-client");
}

#[test]
fn client_server_carries_info_and_a_trace() {
    info_and_a_trace_pass_through("client-server");
}

#[test]
fn client_client_carries_info_and_a_trace() {
    info_and_a_trace_pass_through("client-client");
}

#[test]
fn server_websocket_carries_info_and_a_trace() {
    info_and_a_trace_pass_through("server-websocket");
}

#[test]
fn client_websocket_carries_info_and_a_trace() {
    info_and_a_trace_pass_through("client-websocket");
}

#[test]
fn tools_find_the_router_by_its_pid_and_stay_with_one_runtime_until_it_ends() {
    let (mut peers, mut router) = (Peers::start(), Router::start("server-server", &[]));
    let mut first = peers.device(&router, "first");
    let second = peers.device(&router, "second");
    peers
        .process
        .ask(&format!("tool-connects {}", router.pid()));
    for _ in 0..5 {
        assert_eq!(peers.pid_seen(), first.pid());
    }
    let port = format!("{},connect", router.ipc.display());
    let heap = run("gcdump report --json --diagnostic-port {}", &[&port]).json();
    assert!(heap["objects"].as_u64().unwrap() > 1000);

    // The router's own threads and files are not the app's, so its id must not stand for the app.
    let by_pid = run("memory --json -p {}", &[&router.pid().to_string()]);
    by_pid.fails("notReachable", &[]);

    first.kill();
    // A command that races the news of the exit is lost with its runtime.
    wait_until("the second runtime", || {
        let pid = crate::connecting::router_faults::pid_behind(&router.ipc);
        pid == Some(second.pid().into())
    });
    signal(router.pid(), libc::SIGINT);
    assert_eq!(router.exit_code(), Some(0));
    assert!(!router.ipc.exists());
}

#[test]
fn a_launched_program_is_told_the_port_and_ends_with_the_router() {
    let folder = tempfile::tempdir().unwrap();
    let (tool, seen) = (folder.path().join("tool"), folder.path().join("seen"));
    let script = r#"echo "$$ $1/$DOTNET_DiagnosticPorts" > "$0"; exec sleep 600"#;
    for (argument, before, after) in [("x", "x/", ""), ("${DOTNET_DiagnosticPorts}", "", "/")] {
        let words = "client-server -ipcc {} -- sh -c {} {} {}";
        let router = Router::start(words, &[&tool, &script, &seen, &argument]);
        let read = || fs::read_to_string(&seen).unwrap_or_default();
        wait_until("the program's line", || read().ends_with('\n'));
        let (line, address) = (read(), &router.address);
        let (pid, ports) = line.trim().split_once(' ').unwrap();
        assert_eq!(ports, format!("{before}{address},suspend,connect{after}"));
        drop(router);
        assert!(!Path::new("/proc").join(pid).exists());
        fs::remove_file(&seen).unwrap();
    }
}
