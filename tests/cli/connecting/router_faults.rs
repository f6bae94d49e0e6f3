//! The router among bad peers, and its guards.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    path::Path,
    time::Duration,
};

use crate::{
    connecting::router_modes::{Peers, Router},
    support::{run, signal},
};

const PROCESS_INFO: &[u8] = b"DOTNET_IPC_V1\0\x14\0\x04\0\0\0";
const ADVERTISE: &[u8] = b"ADVR_V1\0sixteen byte key\x07\0\0\0\0\0\0\0\0\0";

fn tool(ipc: &Path, bytes: &[u8]) -> UnixStream {
    let mut stream = UnixStream::connect(ipc).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

fn runtime(router: &Router, bytes: &[u8]) -> TcpStream {
    let address = router.address.trim_start_matches("ws://");
    let mut stream = TcpStream::connect(address.split('/').next().unwrap()).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

pub fn pid_behind(ipc: &Path) -> Option<u64> {
    let mut reply = [0; 28];
    tool(ipc, PROCESS_INFO).read_exact(&mut reply).ok()?;
    Some(u64::from_le_bytes(reply[20..].try_into().unwrap()))
}

#[test]
fn bad_and_silent_peers_cost_only_their_own_connections() {
    let (mut peers, router) = (Peers::start(), Router::start("server-server", &[]));
    let silent: Vec<_> = (0..100)
        .map(|_| (tool(&router.ipc, b""), runtime(&router, b"")))
        .collect();
    router.says("the oldest of 64");
    assert_eq!((&silent[0].0).read(&mut [0]).unwrap(), 0);
    assert_eq!((&silent[0].1).read(&mut [0]).unwrap(), 0);

    let _foreign = runtime(&router, b"GET / HTTP/1.1\r\n\r\n");
    router.says("not a runtime's advertise message");
    let _foreign = tool(&router.ipc, &[0xFF; 64]);
    router.says("not a diagnostics message");
    let cut = runtime(&router, &ADVERTISE[..20]);
    cut.shutdown(Shutdown::Write).unwrap();
    router.says("hung up before the end");

    let app = peers.device(&router, "device");
    // Passed on, these would block the runtime's one diagnostics thread.
    let half = tool(&router.ipc, &PROCESS_INFO[..10]);
    let _huge = tool(&router.ipc, b"DOTNET_IPC_V1\0\xFF\xFF\x04\0\0\0");
    peers.connect_tool(&router);
    assert_eq!(peers.pid_seen(), app.pid());
    half.set_nonblocking(true).unwrap();
    assert!((&half).read(&mut [0]).is_err(), "the answer waited for it");
}

fn open_route(router: &Router) -> (UnixStream, TcpStream) {
    let (tool, mut runtime) = (tool(&router.ipc, PROCESS_INFO), runtime(router, ADVERTISE));
    let mut command = [0; 20];
    runtime.read_exact(&mut command).unwrap();
    assert_eq!(command, PROCESS_INFO);
    (tool, runtime)
}

#[test]
fn a_route_past_the_limit_is_closed_and_the_others_go_on() {
    let router = Router::start("server-server", &[]);
    let mut routes: Vec<_> = (0..64).map(|_| open_route(&router)).collect();
    let (mut late, _runtime) = (tool(&router.ipc, PROCESS_INFO), runtime(&router, ADVERTISE));
    router.says("64 routes are open already");
    assert_eq!(late.read(&mut [0]).unwrap(), 0);
    for (tool, runtime) in &mut routes {
        runtime.write_all(b"!").unwrap();
        assert_eq!(tool.read(&mut [0]).unwrap(), 1);
    }
}

#[test]
fn a_tool_that_does_not_read_holds_back_its_own_route_alone() {
    let router = Router::start("server-server", &[]);
    let (_stuck, mut flood) = open_route(&router);
    let patience = Duration::from_millis(300);
    flood.set_write_timeout(Some(patience)).unwrap();
    let megabyte = vec![0; 1 << 20];
    let taken = (0..200).take_while(|_| flood.write_all(&megabyte).is_ok());
    assert!(taken.count() < 100, "only the system's buffers may fill");

    let (mut tool, mut runtime) = open_route(&router);
    runtime.write_all(b"reply").unwrap();
    drop(runtime);
    let mut reply = String::new();
    tool.read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "reply");
}

#[test]
fn a_listening_runtime_is_offered_once_it_makes_sense_and_anew_when_it_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let ipc = folder.path().join("tool");
    let tool = UnixListener::bind(&ipc).unwrap();
    let device = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = device.local_addr().unwrap().to_string();
    let router = Router::start("client-client -ipcc {} -tcpc {}", &[&ipc, &address]);
    let answer = |reply: &[u8]| {
        let mut asker = device.accept().unwrap().0;
        asker.read_exact(&mut [0; 20]).unwrap();
        asker.write_all(reply).unwrap();
    };
    let info = |pid| [&b"DOTNET_IPC_V1\0\x2C\0\xFF\0\0\0"[..], &[pid; 24]].concat();
    let offer_of = |pid: u8| {
        let (mut offer, mut advertise) = (tool.accept().unwrap().0, [0; 34]);
        offer.read_exact(&mut advertise).unwrap();
        assert_eq!(advertise[8..32], [pid; 24]);
        offer
    };
    answer(&[0xFF; 20]);
    router.says("not a diagnostics message");
    answer(&info(1));
    let mut first = offer_of(1);
    answer(&info(2));
    assert_eq!(first.read(&mut [0]).unwrap(), 0);
    answer(&info(2));
    offer_of(2);
}

#[test]
fn the_websocket_is_for_local_and_named_origins_and_bounded_messages() {
    let flags = "-ws ws://127.0.0.1:0/diag --allow-origin https://app.example:8443/";
    let router = Router::start(&format!("server-websocket {flags}"), &[]);
    let handshake = |path: &str, origin: Option<&str>| {
        let origin = origin.map_or(String::new(), |it| format!("Origin: {it}\r\n"));
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n{origin}\r\n"
        );
        let (stream, mut status) = (runtime(&router, request.as_bytes()), String::new());
        BufReader::new(&stream).read_line(&mut status).unwrap();
        (status[9..12].to_owned(), stream)
    };
    for (origin, status) in [
        (None, "101"),
        (Some("http://localhost:5000"), "101"),
        (Some("http://[::1]:5000"), "101"),
        (Some("https://app.example:8443"), "101"),
        (Some("https://app.example"), "403"),
        (Some("http://localhost.example"), "403"),
        (Some("http://127.0.0.1.example"), "403"),
        (Some("null"), "403"),
    ] {
        assert_eq!(handshake("/diag", origin).0, status, "{origin:?}");
    }
    router.says("from null, which no --allow-origin names");
    assert_eq!(handshake("/other", None).0, "404");

    let mut stream = handshake("/diag", None).1;
    let terabyte_frame = [&[0x82, 0xFF][..], &(1_u64 << 40).to_be_bytes(), &[0; 4]];
    stream.write_all(&terabyte_frame.concat()).unwrap();
    router.says("too long");
}

#[test]
fn the_socket_is_private_and_replaces_only_an_abandoned_one() {
    let folder = tempfile::tempdir().unwrap();
    let (socket, file) = (folder.path().join("socket"), folder.path().join("file"));
    drop(UnixListener::bind(&socket).unwrap());
    fs::write(&file, "kept").unwrap();
    let mut router = Router::start("server-server -ipcs {} -bsig SIGINT;SIGQUIT", &[&socket]);
    assert!(router.address.starts_with("127.0.0.1:"));
    let mode = fs::metadata(&socket).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    signal(router.pid(), libc::SIGINT);
    signal(router.pid(), libc::SIGQUIT);

    for taken in [&socket, &file] {
        run("router server-server --json -ipcs {}", &[taken]).fails("io", &["Choose another"]);
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), "kept");
    let _runtime = runtime(&router, ADVERTISE);
    router.says("process 7 is connected");
    signal(router.pid(), libc::SIGTERM);
    assert_eq!(router.exit_code(), Some(0));
    assert!(!socket.exists());
}

#[test]
fn an_address_beyond_loopback_gets_a_warning() {
    // The tools' socket is made first and cannot be, so no port is ever opened.
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("missing/socket");
    for (flags, is_exposed) in [
        ("server-server -tcps 192.0.2.1:9000", true),
        ("server-websocket -ws ws://192.0.2.1:9000/", true),
        ("server-server -tcps :0", false),
    ] {
        let ran = run(&format!("router {flags} --json -ipcs {{}}"), &[&socket]);
        ran.fails("io", &["--ipc-server"]);
        assert_eq!(ran.stderr.contains("no authentication"), is_exposed);
        assert_eq!(ran.stdout.contains("notLoopback"), is_exposed);
    }
}

#[test]
fn the_runtime_timeout_fails_if_none_came_and_succeeds_once_one_has_left() {
    let mut router = Router::start("server-server -rt 100ms -v none", &[]);
    assert_eq!(router.exit_code(), Some(3));
    assert!(router.log().contains("No runtime connected") && !router.ipc.exists());

    let mut router = Router::start("server-server -rt 2", &[]);
    drop(runtime(&router, ADVERTISE));
    assert_eq!(router.exit_code(), Some(0));
}

#[test]
fn what_the_router_cannot_do_is_refused_with_a_remedy() {
    for (flags, kind, remedy) in [
        ("server-server -fp Android", "unsupported", "adb reverse"),
        ("server-client -tcpc :1 -fp iOS", "unsupported", "iproxy"),
        (
            "server-websocket -ws wss://127.0.0.1:0/",
            "unsupported",
            "TLS",
        ),
        ("server-websocket -ws 8088", "invalidArgument", "ws://"),
        (
            "server-websocket --allow-origin *",
            "invalidArgument",
            "https://",
        ),
        ("server-server -tcps 127.0.0.1", "invalidArgument", "port"),
        ("server-client -tcpc :0", "invalidArgument", "port"),
    ] {
        run(&format!("router {flags} --json"), &[]).fails(kind, &[remedy]);
    }
}
