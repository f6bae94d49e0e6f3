//! What a runtime, or whatever stands at its port, sends. Both ends of each socket are in this
//! process.

use std::{
    hash::{BuildHasher, RandomState},
    io::Write,
    os::unix::net::UnixStream,
    path::Path,
    time::Duration,
};

use tokio::{io::AsyncWriteExt, net::UnixListener};

use super::{fair, scratch};
use crate::{
    error::{Error, Result},
    ipc::{
        DumpConfig, DumpType, Endpoint, Port, ProcessInfo, Rundown, Server, Session, SessionConfig,
        Target, block_on,
    },
};

const SEPARATOR: u8 = b'|';
const CONNECTIONS: usize = 8;

/// A byte that chooses the command, and then what each connection says, with `|` between them.
pub fn replies(bytes: &[u8]) {
    let Some((&choice, rest)) = bytes.split_first() else {
        return;
    };
    let messages: Vec<_> = rest.splitn(CONNECTIONS, |&it| it == SEPARATOR).collect();
    let path = scratch("port");
    if choice == b'A' {
        return advertise(&path, &messages);
    }
    fair(block_on(async {
        let listener = UnixListener::bind(&path).unwrap();
        let endpoint = locate(&path, "connect", None)?;
        tokio::select! {
            biased;
            answer = ask(choice, &endpoint) => answer,
            never = answer(&listener, &messages) => never,
        }
    }));
}

fn locate(path: &Path, mode: &str, pid: Option<u32>) -> Result<Endpoint> {
    let (text, wait) = (
        format!("{},{mode}", path.display()),
        Duration::from_secs(60),
    );
    Target::Port(Port::parse(&text, pid, wait, Default::default())?).locate_even_if_suspended()
}

async fn ask(choice: u8, endpoint: &Endpoint) -> Result<()> {
    match choice {
        b'I' => {
            let info = ProcessInfo::describe(endpoint).await?;
            let json = serde_json::to_string(&(info.major_version(), info));
            json.map(drop).map_err(Error::internal)
        }
        b'E' => endpoint.environment().await.map(drop),
        b'D' => {
            let config = DumpConfig {
                dump_type: DumpType::Mini,
                logging: false,
                verbose_logging: false,
                crash_report: false,
            };
            config.write(endpoint, "dump").await.map(drop)
        }
        b'S' => {
            let config = SessionConfig {
                providers: Vec::new(),
                buffer_mb: 1,
                rundown: Rundown::Modules,
            };
            Session::start(endpoint, &config).await?.close().await
        }
        b'P' => endpoint.set_startup_profiler([0; 16], "profiler").await,
        b'R' => endpoint.resume().await,
        _ => endpoint.set_variable("name", None).await,
    }
}

/// Once the messages have run out, a connection gets nothing.
async fn answer(listener: &UnixListener, messages: &[&[u8]]) -> Result<()> {
    let (mut messages, mut open) = (messages.iter(), Vec::new());
    loop {
        let (mut connection, _) = listener.accept().await.unwrap();
        let _ = connection
            .write_all(messages.next().unwrap_or(&&[][..]))
            .await;
        let _ = connection.shutdown().await;
        open.push(connection);
    }
}

/// Whatever earlier peers have said at a port that we listen at, a runtime still gets in.
fn advertise(path: &Path, messages: &[&[u8]]) {
    let _server = Server::named(path.to_str().unwrap()).unwrap();
    let say = |message: &[u8]| {
        let mut connection = UnixStream::connect(path).unwrap();
        let _ = connection.write_all(message);
        connection
    };
    let peers = messages.iter().map(|message| (say(message), message));
    let _staying: Vec<_> = peers.filter(|peer| !peer.1.ends_with(b"\n")).collect();
    let (cookie, pid) = (RandomState::new().hash_one(0), std::process::id());
    let words = [cookie, cookie, pid.into()].map(u64::to_le_bytes);
    let _runtime = say(&[b"ADVR_V1\0", words.as_flattened(), &[0; 2]].concat());
    locate(path, "listen", Some(pid)).unwrap();
}
