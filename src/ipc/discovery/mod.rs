//! From a process id or a process name to an endpoint, or to the reason that there is none.

mod listing;
#[cfg_attr(unix, path = "sockets.rs")]
#[cfg_attr(windows, path = "pipes.rs")]
mod ports;

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

pub(crate) use self::listing::{ListedProcess, list_processes, only_process_named};
use super::Endpoint;
use crate::{
    error::{Error, ErrorKind, Result},
    os::process::{self, Environment},
};

const PORT_PREFIX: &str = "dotnet-diagnostic-";
/// The runtime starts this thread just after the point where it may wait to be resumed.
const FINALIZER_THREAD: &str = "Finalizer";
/// A runtime that is being resumed just now looks suspended for a moment.
const START_GRACE: Duration = Duration::from_secs(2);
const START_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What stands in the way of a capture, and what to do about it.
pub(crate) struct Obstacle {
    pub kind: ErrorKind,
    pub problem: String,
    pub remedy: &'static str,
}

/// Where the reason lies that a process has no port for us.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(windows, allow(dead_code, reason = "only Unix tells the causes apart"))]
pub(crate) enum Cause {
    Socket,
    Permissions,
    Variables,
    Temp,
}

impl Obstacle {
    pub fn new(kind: ErrorKind, problem: String, remedy: &'static str) -> Self {
        Self {
            kind,
            problem,
            remedy,
        }
    }

    fn unreachable(problem: String, remedy: &'static str) -> Self {
        Self::new(ErrorKind::NotReachable, problem, remedy)
    }

    pub fn into_error(self) -> Error {
        Error::new(self.kind, format!("{} {}", self.problem, self.remedy))
    }
}

/// The runtime may still be suspended at its start: see [`refuse_suspended`].
pub(super) fn locate_pid(pid: u32) -> Result<Endpoint> {
    find_endpoint(pid).map_err(|(_, obstacle)| obstacle.into_error())
}

pub(crate) fn find_endpoint(pid: u32) -> Result<Endpoint, (Cause, Obstacle)> {
    match process::is_alive(pid).then(|| ports::find(pid)) {
        Some(Ok(address)) => Ok(Endpoint::new(address, Some(pid))),
        Some(Err(reason)) if process::is_alive(pid) => Err(reason),
        _ => {
            let problem = format!("No process has id {pid}.");
            let remedy = "`dotnet-introspect ps` lists the .NET processes.";
            Err((
                Cause::Socket,
                Obstacle::new(ErrorKind::ProcessNotFound, problem, remedy),
            ))
        }
    }
}

fn has_runtime(pid: u32) -> bool {
    process::has_thread_named(pid, FINALIZER_THREAD)
        || process::mapping_of(pid, "libcoreclr.so").is_some()
}

/// A runtime that waits at its start would accept a capture, and then send nothing.
pub(super) fn refuse_suspended(pid: Option<u32>, address: &Path) -> Result<()> {
    match pid.or_else(|| ports::suspendable_owner(address)) {
        Some(pid) => check_started(pid).map_err(Obstacle::into_error),
        None => Ok(()),
    }
}

/// Passes where the system does not tell.
pub(crate) fn check_started(pid: u32) -> Result<(), Obstacle> {
    if pid == std::process::id() {
        return Ok(());
    }
    let Some(variable) = Environment::of(pid).and_then(|found| found.suspending()) else {
        return Ok(());
    };
    let first_look = Instant::now();
    while process::is_alive(pid)
        && !process::has_thread_named(pid, FINALIZER_THREAD)
        && process::mapping_of(pid, "System.Private.CoreLib.dll").is_none()
    {
        if first_look.elapsed() > START_GRACE {
            return Err(Obstacle::unreachable(
                format!(
                    "Process {pid} is suspended at its start by {variable}, and waits for a tool to resume it."
                ),
                "Start that tool, or restart the process without the variable. A port that ends in \
                 \",nosuspend\" does not wait.",
            ));
        }
        thread::sleep(START_POLL_INTERVAL);
    }
    Ok(())
}
