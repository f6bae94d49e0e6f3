//! `router`: joins tools on a local socket to runtimes on TCP or a WebSocket.

mod address;
mod flags;
#[path = "../../../../src/ipc/header.rs"]
mod header;
mod ipc;
mod launch;
mod link;
mod lobby;
#[path = "../../../../src/ipc/local_socket.rs"]
mod local_socket;
mod log;
mod pool;
mod routes;
mod websocket;

use std::{
    net::SocketAddr,
    rc::Rc,
    time::{Duration, Instant},
};

use memory_introspect::ErrorKind;
use serde_json::json;
use tokio::{
    net::TcpListener,
    task::{LocalSet, spawn_local},
};

pub use self::flags::{Router, respell};
use self::{
    flags::{Plan, RuntimeSide, ToolSide},
    routes::{Door, Routes},
};
use crate::{
    console::Console,
    failure::{Failure, Outcome},
    replies::Warning,
};

const TICK: Duration = Duration::from_millis(50);

/// The tools' side, once it is open.
enum Tools {
    Accepted(ipc::Listener),
    Dialled(String),
}

/// The runtimes' side, once it is open.
enum Runtimes {
    Accepted(Door),
    Dialled(SocketAddr),
}

impl Router {
    pub fn run(self, console: &Console) -> Outcome {
        let plan = self.plan()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| Failure::new(ErrorKind::Io, format!("Cannot start: {error}.")))?;
        // The tasks end with the set, and the socket's file goes with them.
        LocalSet::new().block_on(&runtime, serve(plan, console))
    }
}

async fn serve(plan: Plan, console: &Console) -> Outcome {
    if let RuntimeSide::Server(address, _) = &plan.runtimes
        && let Some(message) = address::exposure(*address)
    {
        console.warn(&Warning {
            kind: "notLoopback".into(),
            message,
        });
    }
    let (ipc_address, _signpost) = match &plan.tools {
        ToolSide::Server(Some(path)) | ToolSide::Client(path) => (path.clone(), None),
        ToolSide::Server(None) => ipc::default_address(),
    };
    let tools = match plan.tools {
        ToolSide::Server(_) => Tools::Accepted(ipc::listen(&ipc_address).await?),
        ToolSide::Client(path) => Tools::Dialled(path),
    };
    let (address, runtimes) = open(plan.runtimes).await?;
    let (tool_role, start) = match tools {
        Tools::Accepted(_) => ("connect", "nosuspend"),
        Tools::Dialled(_) => ("listen", "suspend"),
    };
    let runtime_role = match runtimes {
        Runtimes::Accepted(_) => "connect",
        Runtimes::Dialled(_) => "listen",
    };
    let ports = format!("{address},{start},{runtime_role}");
    let _app = launch::start(&plan.options.command, &ports)?;
    launch::ignore_signals(&plan.options.block_signals)?;
    console.use_json_lines();
    console.say(
        json!({ "pid": std::process::id(), "ipc": ipc_address, "address": address, "diagnosticPorts": ports }),
        &format!(
            "Routing. Give the app DOTNET_DiagnosticPorts={ports} and the tool \
             --diagnostic-port {ipc_address},{tool_role}"
        ),
    )?;

    let routes = Rc::new(Routes::new(plan.options.log_level));
    // A runtime that listens is only called when a tool has a command for it.
    let is_on_demand = matches!(
        (&tools, &runtimes),
        (Tools::Accepted(_), Runtimes::Dialled(_))
    );
    match (tools, runtimes) {
        (Tools::Accepted(listener), Runtimes::Accepted(door)) => {
            spawn_local(routes.clone().accept_tools(listener, None));
            spawn_local(routes.clone().accept_runtimes(door, None));
        }
        (Tools::Accepted(listener), Runtimes::Dialled(address)) => {
            spawn_local(routes.clone().accept_tools(listener, Some(address)));
        }
        (Tools::Dialled(path), Runtimes::Accepted(door)) => {
            spawn_local(routes.clone().accept_runtimes(door, Some(path)));
        }
        (Tools::Dialled(path), Runtimes::Dialled(address)) => {
            spawn_local(routes.clone().dial_both(path, address));
        }
    }
    let patience = plan.options.runtime_timeout;
    watch(&routes, patience, is_on_demand, console).await
}

async fn open(side: RuntimeSide) -> Outcome<(String, Runtimes)> {
    let (wanted, websocket) = match side {
        RuntimeSide::Client(address) => {
            return Ok((address.to_string(), Runtimes::Dialled(address)));
        }
        RuntimeSide::Server(address, websocket) => (address, websocket),
    };
    let refuse = |error| {
        let message = format!("Cannot listen at {wanted}: {error}. Choose another address.");
        Failure::new(ErrorKind::Io, message)
    };
    let listener = TcpListener::bind(wanted).await.map_err(refuse)?;
    let bound = listener.local_addr().map_err(refuse)?;
    let address = match &websocket {
        Some(site) => format!("ws://{bound}{}", site.path),
        None => bound.to_string(),
    };
    let door = Door {
        listener,
        websocket,
    };
    Ok((address, Runtimes::Accepted(door)))
}

/// Returns at Ctrl-C, or when no runtime has been there for `patience`.
async fn watch(
    routes: &Routes,
    patience: Option<Duration>,
    is_on_demand: bool,
    console: &Console,
) -> Outcome {
    let mut absent_since = Instant::now();
    while !console.is_interrupted() {
        tokio::time::sleep(TICK).await;
        if routes.has_runtime() || (is_on_demand && !routes.has_waiting_tool()) {
            absent_since = Instant::now();
        }
        if let Some(patience) = patience.filter(|&limit| absent_since.elapsed() > limit) {
            let time = humantime::format_duration(patience);
            if routes.has_met_runtime() {
                routes
                    .log
                    .info(&format!("No runtime for {time}: stopping."));
                break;
            }
            let message = format!(
                "No runtime connected in {time}. Check the app's DOTNET_DiagnosticPorts, or raise \
                 --runtime-timeout."
            );
            return Err(Failure::new(ErrorKind::Timeout, message));
        }
    }
    Ok(())
}
