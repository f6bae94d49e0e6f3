//! From a process id or a process name to an endpoint.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::Endpoint;
use crate::{
    error::{Error, ErrorKind, Result},
    os::process,
};

const PORT_PREFIX: &str = "dotnet-diagnostic-";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListedProcess {
    pub pid: u32,
    pub name: String,
    pub command_line: String,
}

/// The running processes that have a diagnostics port, by id.
pub(crate) fn list_processes() -> Vec<ListedProcess> {
    let mut pids: Vec<u32> = ports().into_iter().map(|(pid, _)| pid).collect();
    pids.sort_unstable();
    pids.dedup();
    let describe = |pid| {
        let arguments = process::arguments(pid).unwrap_or_default();
        ListedProcess {
            pid,
            name: program_name(&arguments),
            command_line: arguments.join(" "),
        }
    };
    pids.into_iter().map(describe).collect()
}

/// The app's name, also where the `dotnet` host runs it.
fn program_name(arguments: &[String]) -> String {
    let file_name = |path: &str| {
        let name = Path::new(path).file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    };
    let program = file_name(arguments.first().map_or("", String::as_str));
    let app = arguments.iter().find_map(|path| path.strip_suffix(".dll"));
    match app {
        Some(app) if program == "dotnet" => file_name(app),
        _ => program,
    }
}

pub(super) fn only_process_named(name: &str) -> Result<u32> {
    let mut matches = list_processes();
    matches.retain(|process| {
        let program = process.command_line.split(' ').next().unwrap_or_default();
        process.name == name || Path::new(program).ends_with(name)
    });
    match matches.as_slice() {
        [only] => Ok(only.pid),
        [] => Err(Error::new(
            ErrorKind::ProcessNotFound,
            format!("No .NET process is named {name}. `dotnet-introspect ps` lists them."),
        )),
        several => {
            let pids: Vec<String> = several.iter().map(|found| found.pid.to_string()).collect();
            Err(Error::invalid_argument(format!(
                "Several .NET processes are named {name}: {}. Choose one by its id.",
                pids.join(", ")
            )))
        }
    }
}

pub(super) fn locate_pid(pid: u32) -> Result<Endpoint> {
    if !process::is_alive(pid) {
        return Err(Error::new(
            ErrorKind::ProcessNotFound,
            format!("No process has id {pid}. `dotnet-introspect ps` lists the .NET processes."),
        ));
    }
    match ports().into_iter().find(|(owner, _)| *owner == pid) {
        Some((_, address)) => Ok(Endpoint {
            address,
            pid: Some(pid),
        }),
        None => Err(Error::new(
            ErrorKind::NotReachable,
            format!(
                "Process {pid} has no diagnostics port in {}. Check that it is a .NET process, \
                 with diagnostics enabled and the same temp directory as this one.",
                port_folder().display()
            ),
        )),
    }
}

fn port_folder() -> PathBuf {
    if cfg!(windows) {
        return r"\\.\pipe\".into();
    }
    let configured = std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty());
    configured.map_or_else(|| "/tmp".into(), PathBuf::from)
}

fn ports() -> Vec<(u32, PathBuf)> {
    let entries = fs::read_dir(port_folder()).into_iter().flatten().flatten();
    let with_owner = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let pid = port_owner(name.to_str()?.strip_prefix(PORT_PREFIX)?)?;
        process::is_alive(pid).then(|| (pid, entry.path()))
    };
    entries.filter_map(with_owner).collect()
}

/// A killed runtime leaves its socket behind. The start time tells it from a later process's.
#[cfg(unix)]
fn port_owner(name: &str) -> Option<u32> {
    let (pid, started) = name.strip_suffix("-socket")?.split_once('-')?;
    let (pid, started) = (pid.parse().ok()?, started.parse::<u64>().ok()?);
    (process::start_ticks(pid).is_none_or(|ticks| ticks == started)).then_some(pid)
}

#[cfg(windows)]
fn port_owner(name: &str) -> Option<u32> {
    name.parse().ok()
}
