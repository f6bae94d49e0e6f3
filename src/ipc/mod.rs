//! The runtime's diagnostics protocol: finding its port, and sending it commands.
//!
//! Each command takes a connection of its own. Nothing here has a deadline: callers set one.

mod discovery;
mod dump;
mod endpoint;
mod message;
mod process_info;
mod profiler;
mod session;
mod target;
mod transport;

pub(crate) use discovery::{
    Cause, ListedProcess, Obstacle, check_started, find_endpoint, list_processes,
    only_process_named,
};
pub(crate) use dump::{DumpConfig, DumpReply, DumpType};
pub(crate) use endpoint::Endpoint;
pub(crate) use process_info::ProcessInfo;
pub(crate) use session::{Provider, Rundown, Session, SessionConfig};
pub(crate) use target::Target;
