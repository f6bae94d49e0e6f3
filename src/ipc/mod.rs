//! The runtime's diagnostics protocol: finding its port, and sending it commands.
//!
//! Each command takes a connection of its own. Nothing here has a deadline: callers set one.

mod control;
mod discovery;
mod dump;
mod endpoint;
mod guid;
mod header;
mod local_socket;
mod message;
mod port;
mod process_info;
mod profiler;
mod reverse;
mod session;
mod target;
mod transport;

pub(crate) use control::PerfMapType;
pub(crate) use discovery::{
    Cause, ListedProcess, Obstacle, check_started, find_endpoint, list_processes,
    only_process_named,
};
pub(crate) use dump::{DumpConfig, DumpReply, DumpType};
pub(crate) use endpoint::{Endpoint, Startup};
pub(crate) use guid::Guid;
pub(crate) use port::Port;
pub(crate) use process_info::ProcessInfo;
pub(crate) use reverse::{Arrival, Server};
pub(crate) use session::{
    FULL_RUNDOWN_KEYWORDS, Provider, Rundown, Session, SessionConfig, StopRequest, StreamConfig,
};
pub(crate) use target::Target;
pub(crate) use transport::block_on;
