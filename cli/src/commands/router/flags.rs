//! The modes and flags, which are dotnet-dsrouter's.

use std::{ffi::OsString, net::SocketAddr, time::Duration};

use clap::{Args, Subcommand, ValueEnum};
use memory_introspect::ErrorKind;

use super::{address, launch::Signal, log::Level, websocket::Site};
use crate::{
    duration,
    failure::{Failure, Outcome},
};

#[derive(Subcommand)]
pub enum Router {
    /// Tools connect to the router, and so does the runtime, over TCP
    ServerServer(Mode<IpcServer, TcpServer>),
    /// Tools connect to the router, which connects to the runtime over TCP
    ServerClient(Mode<IpcServer, TcpClient>),
    /// The router connects to a listening tool; the runtime connects to the router over TCP
    ClientServer(Mode<IpcClient, TcpServer>),
    /// The router connects to a listening tool, and to the runtime over TCP
    ClientClient(Mode<IpcClient, TcpClient>),
    /// Tools connect to the router, and so does the runtime, over a WebSocket
    ServerWebsocket(Mode<IpcServer, WebSocket>),
    /// The router connects to a listening tool; the runtime connects over a WebSocket
    ClientWebsocket(Mode<IpcClient, WebSocket>),
}

#[derive(Args)]
pub struct Mode<T: Args, R: Args> {
    #[command(flatten)]
    tools: T,
    #[command(flatten)]
    runtimes: R,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
pub struct IpcServer {
    /// The socket or pipe to create for tools (-ipcs) [default: one in the temp folder]
    #[arg(long, value_name = "PATH")]
    ipc_server: Option<String>,
}

#[derive(Args)]
pub struct IpcClient {
    /// The socket or pipe at which a tool listens (-ipcc)
    #[arg(long, value_name = "PATH")]
    ipc_client: String,
}

#[derive(Args)]
pub struct TcpServer {
    /// Where to listen for runtimes (-tcps). With no host, on loopback; * is every interface
    #[arg(long, value_name = "[HOST:]PORT", default_value = "127.0.0.1:0")]
    tcp_server: String,
    #[command(flatten)]
    forwarding: Forwarding,
}

#[derive(Args)]
pub struct TcpClient {
    /// Where the runtime listens (-tcpc)
    #[arg(long, value_name = "[HOST:]PORT")]
    tcp_client: String,
    #[command(flatten)]
    forwarding: Forwarding,
}

#[derive(Args)]
struct Forwarding {
    /// Not supported (-fp): forward the port with adb or iproxy
    #[arg(long, value_name = "DEVICE")]
    forward_port: Option<String>,
}

#[derive(Args)]
pub struct WebSocket {
    /// Where to listen for runtimes (-ws)
    #[arg(
        long,
        value_name = "URL",
        default_value = "ws://127.0.0.1:8088/diagnostics"
    )]
    web_socket: String,
    /// Also accept pages from this origin, such as https://app.example:8443. May be repeated
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
}

#[derive(Args)]
pub struct Options {
    /// Stop when no runtime has been connected for this long (-rt) [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = duration::parse)]
    pub runtime_timeout: Option<Duration>,
    /// How much goes to stderr (-v LEVEL)
    #[arg(long, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    pub log_level: Level,
    /// Signals to ignore, separated by ; (-bsig)
    #[arg(
        long,
        value_name = "SIGNALS",
        value_delimiter = ';',
        ignore_case = true
    )]
    pub block_signals: Vec<Signal>,
    /// A program to start with DOTNET_DiagnosticPorts set. It ends with the router
    #[arg(last = true)]
    pub command: Vec<String>,
}

pub struct Plan {
    pub tools: ToolSide,
    pub runtimes: RuntimeSide,
    pub options: Options,
}

pub enum ToolSide {
    Server(Option<String>),
    Client(String),
}

pub enum RuntimeSide {
    Server(SocketAddr, Option<Site>),
    Client(SocketAddr),
}

impl Router {
    pub(super) fn plan(self) -> Outcome<Plan> {
        let (tools, runtimes, options) = match self {
            Self::ServerServer(it) => (it.tools.side(), it.runtimes.side()?, it.options),
            Self::ServerClient(it) => (it.tools.side(), it.runtimes.side()?, it.options),
            Self::ClientServer(it) => (it.tools.side(), it.runtimes.side()?, it.options),
            Self::ClientClient(it) => (it.tools.side(), it.runtimes.side()?, it.options),
            Self::ServerWebsocket(it) => (it.tools.side(), it.runtimes.side()?, it.options),
            Self::ClientWebsocket(it) => (it.tools.side(), it.runtimes.side()?, it.options),
        };
        Ok(Plan {
            tools,
            runtimes,
            options,
        })
    }
}

impl IpcServer {
    fn side(self) -> ToolSide {
        ToolSide::Server(self.ipc_server)
    }
}

impl IpcClient {
    fn side(self) -> ToolSide {
        ToolSide::Client(self.ipc_client)
    }
}

impl TcpServer {
    fn side(self) -> Outcome<RuntimeSide> {
        self.forwarding.refuse("`adb reverse tcp:PORT tcp:PORT`")?;
        Ok(RuntimeSide::Server(address::tcp(&self.tcp_server)?, None))
    }
}

impl TcpClient {
    fn side(self) -> Outcome<RuntimeSide> {
        self.forwarding
            .refuse("`adb forward tcp:PORT tcp:PORT` or, for iOS, `iproxy PORT:PORT`")?;
        match address::tcp(&self.tcp_client)? {
            address if address.port() == 0 || address.ip().is_unspecified() => Err(Failure::usage(
                "--tcp-client needs the runtime's own host and port, such as 127.0.0.1:9000.",
            )),
            address => Ok(RuntimeSide::Client(address)),
        }
    }
}

impl WebSocket {
    fn side(self) -> Outcome<RuntimeSide> {
        let (address, path) = address::websocket(&self.web_socket)?;
        let site = Site::new(path, self.allow_origin)?;
        Ok(RuntimeSide::Server(address, Some(site)))
    }
}

impl Forwarding {
    fn refuse(&self, remedy: &str) -> Outcome {
        if self.forward_port.is_none() {
            return Ok(());
        }
        let message = format!(
            "The router does not forward ports to a device. Run {remedy}, and leave out \
             --forward-port."
        );
        Err(Failure::new(ErrorKind::Unsupported, message))
    }
}

const SHORT_FLAGS: [(&str, &str); 8] = [
    ("-ipcs", "--ipc-server"),
    ("-ipcc", "--ipc-client"),
    ("-tcps", "--tcp-server"),
    ("-tcpc", "--tcp-client"),
    ("-ws", "--web-socket"),
    ("-rt", "--runtime-timeout"),
    ("-fp", "--forward-port"),
    ("-bsig", "--block-signals"),
];

/// Rewrites what clap cannot express in a `router` command line: short flags of several letters,
/// and a `-v` that takes a level.
pub fn respell(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = arguments.collect();
    let is_flag = |word: &&OsString| word.as_encoded_bytes().starts_with(b"-");
    let command = words.iter().skip(1).find(|word| !is_flag(word));
    if command.is_none_or(|command| command != "router") {
        return words;
    }
    let end = words.iter().position(|word| word == "--");
    for index in 1..end.unwrap_or(words.len()) {
        let word = words[index].to_str().unwrap_or_default();
        let (flag, joined) = word.split_at(word.find('=').unwrap_or(word.len()));
        let next = words.get(index + 1).and_then(|next| next.to_str());
        let value = joined.strip_prefix('=').or(next).unwrap_or_default();
        let long = match SHORT_FLAGS.iter().find(|(short, _)| *short == flag) {
            Some((_, long)) => long,
            None if matches!(flag, "-v" | "--verbose") && Level::from_str(value, true).is_ok() => {
                "--log-level"
            }
            None => continue,
        };
        words[index] = format!("{long}{joined}").into();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_routers_own_flags_are_respelled() {
        for (given, read) in [
            (
                "x --json router m -ipcs a -rt=5 -v Debug -- app -ws",
                "x --json router m --ipc-server a --runtime-timeout=5 --log-level Debug -- app -ws",
            ),
            ("x router m -v -ws u", "x router m -v --web-socket u"),
            ("x leaks router -v info -rt", "x leaks router -v info -rt"),
        ] {
            let words = respell(given.split(' ').map(OsString::from));
            assert_eq!(words, read.split(' ').collect::<Vec<_>>());
        }
    }
}
