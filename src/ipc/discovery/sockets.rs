//! Diagnostics ports on Unix: a socket in the process's own temp directory.
//!
//! Its name holds the process's id as that process sees it, and its start time. Neither proves
//! whose it is, since containers repeat ids and a killed runtime leaves its socket behind.

use std::{
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{Cause, Obstacle, PORT_PREFIX, has_runtime};
use crate::{
    error::ErrorKind,
    os::process::{
        self, Environment, files,
        sockets::{self, LONGEST_PATH, Listener},
    },
};

fn own_temp_folder() -> PathBuf {
    let configured = env::var_os("TMPDIR").filter(|folder| !folder.is_empty());
    configured.map_or_else(|| "/tmp".into(), PathBuf::from)
}

fn socket_name(pid: u32, inner_id: u32) -> String {
    let started = process::start_ticks(pid).unwrap_or(0);
    format!("{PORT_PREFIX}{inner_id}-{started}-socket")
}

/// The sockets in `folder`, each with the process id in its name.
fn sockets_in(folder: &Path) -> Vec<(u32, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let with_id = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let (id, _) = name.to_str()?.strip_prefix(PORT_PREFIX)?.split_once('-')?;
        Some((id.parse().ok()?, entry.path()))
    };
    entries.filter_map(with_id).collect()
}

/// The path that the process gave its port, whatever has become of its variables and of the file.
fn bound_path(pid: u32, listeners: &[Listener]) -> Option<&Path> {
    let prefix = format!("{PORT_PREFIX}{}-", process::inner_id(pid));
    let port = listeners.iter().find(|listener| {
        let name = listener
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        // The runtime cuts a name that is a little too long.
        let is_cut = listener.path.as_os_str().len() >= LONGEST_PATH && prefix.starts_with(&*name);
        (is_cut || name.starts_with(&prefix)) && sockets::holds(pid, listener) == Some(true)
    });
    port.map(|listener| listener.path.as_path())
}

pub(super) fn owners() -> Vec<u32> {
    let mut networks: Vec<(PathBuf, Vec<Listener>)> = Vec::new();
    let (mut owners, mut examined) = (Vec::new(), Vec::new());
    for pid in process::all() {
        let Some(network) = sockets::network_of(pid) else {
            continue;
        };
        let known = networks.iter().position(|(known, _)| *known == network);
        let index = known.unwrap_or_else(|| {
            networks.push((network, sockets::listeners(pid)));
            networks.len() - 1
        });
        let (_, listeners) = &networks[index];
        if !listeners.is_empty() {
            examined.push(pid);
            let port = bound_path(pid, listeners).and_then(|path| files::reach(pid, path));
            owners.extend(port.map(|_| pid));
        }
    }
    // Where the system tells us nothing of a process, a socket's name is all there is to go by.
    for (pid, path) in sockets_in(&own_temp_folder()) {
        let is_current =
            process::start_ticks(pid).is_none() || path.ends_with(socket_name(pid, pid));
        if !examined.contains(&pid) && is_current && process::is_alive(pid) {
            owners.push(pid);
        }
    }
    owners
}

/// The process behind a named port, if it was told to wait at its start. This does not connect,
/// since a relay would pass on a connection that says nothing, and the runtime would wait on it.
pub(super) fn suspendable_owner(port: &Path) -> Option<u32> {
    let (own, port) = (std::process::id(), std::path::absolute(port).ok()?);
    let listener = sockets::listeners(own)
        .into_iter()
        .find(|it| it.path == port)?;
    let holds = |pid| sockets::holds(pid, &listener) == Some(true);
    if holds(own) {
        return None;
    }
    let may_wait = |pid| Environment::of(pid).is_some_and(|found| found.suspending().is_some());
    process::all()
        .into_iter()
        .find(|&pid| may_wait(pid) && holds(pid))
}

pub(super) fn find(pid: u32) -> Result<PathBuf, (Cause, Obstacle)> {
    let mut search = Search { pid, refusal: None };
    let (own_temp, inner_id) = (own_temp_folder(), process::inner_id(pid));
    let usual = own_temp.join(socket_name(pid, inner_id));
    if search.confirms(&usual) {
        return Ok(usual);
    }
    let listeners = sockets::listeners(pid);
    let bound = bound_path(pid, &listeners);
    let reached = bound.and_then(|path| files::reach(pid, path));
    if let Some(path) = reached.filter(|path| search.confirms(path)) {
        return Ok(path);
    }
    let environment = Environment::of(pid);
    let their_temp =
        (environment.as_ref()).and_then(|found| files::reach(pid, &found.temp_folder()));
    for folder in [Some(own_temp), their_temp].iter().flatten() {
        for (id, path) in sockets_in(folder) {
            if id == inner_id && search.confirms(&path) {
                return Ok(path);
            }
        }
    }
    Err(match (search.refusal, bound, environment) {
        (Some(refusal), ..) => refusal,
        (None, Some(path), _) => lost(pid, path),
        (None, None, _) if process::is_closed_to_us(pid) => forbidden(pid, process::user(pid)),
        (None, None, Some(environment)) => never_made(pid, &environment),
        (None, None, None) => unreachable(
            Cause::Socket,
            format!(
                "Process {pid} has no diagnostics socket in {}.",
                own_temp_folder().display()
            ),
            "Check that it is a .NET process, with diagnostics enabled and the same TMPDIR as this one.",
        ),
    })
}

struct Search {
    pid: u32,
    /// Why a socket that may well be the right one did not let us in.
    refusal: Option<(Cause, Obstacle)>,
}

impl Search {
    fn confirms(&mut self, path: &Path) -> bool {
        let pid = self.pid;
        let error = match sockets::listener_at(path) {
            Ok(listener) => return listener.is_none_or(|listener| listener == pid),
            Err(error) => error,
        };
        match error.kind() {
            io::ErrorKind::NotFound
            | io::ErrorKind::NotADirectory
            | io::ErrorKind::InvalidInput
            | io::ErrorKind::ConnectionRefused => {}
            io::ErrorKind::PermissionDenied => {
                let owner = path.metadata().ok().map(|file| file.uid());
                if owner.is_some() && process::user(pid).is_none_or(|user| Some(user) == owner) {
                    self.refusal = Some(forbidden(pid, owner));
                }
            }
            _ => {
                self.refusal = Some(unreachable(
                    Cause::Socket,
                    format!(
                        "Cannot connect to process {pid} at {}: {error}.",
                        path.display()
                    ),
                    "Check that it is not stopped, and our limit on open files.",
                ));
            }
        }
        false
    }
}

fn unreachable(cause: Cause, problem: String, remedy: &'static str) -> (Cause, Obstacle) {
    (cause, Obstacle::unreachable(problem, remedy))
}

fn forbidden(pid: u32, user: Option<u32>) -> (Cause, Obstacle) {
    // SAFETY: the call takes nothing and cannot fail.
    let own = unsafe { libc::geteuid() };
    let theirs = user.map_or("another user".to_owned(), |user| format!("user {user}"));
    let problem = format!(
        "Not allowed to reach process {pid}: it runs as {theirs}, and this one as user {own}."
    );
    let remedy = match user == Some(own) || own == 0 {
        true => {
            "Run with its user and group, or with the SYS_PTRACE and DAC_OVERRIDE capabilities."
        }
        false => "Run as its user, or as root.",
    };
    (
        Cause::Permissions,
        Obstacle::new(ErrorKind::PermissionDenied, problem, remedy),
    )
}

fn lost(pid: u32, path: &Path) -> (Cause, Obstacle) {
    let fate = match files::reach(pid, path) {
        Some(_) => "replaced by another file",
        None => "deleted",
    };
    unreachable(
        Cause::Socket,
        format!(
            "The diagnostics socket of process {pid}, {}, has been {fate}.",
            path.display()
        ),
        "The runtime makes it only once: restart the process, and keep whatever cleans that folder \
         away from dotnet-diagnostic-*.",
    )
}

fn never_made(pid: u32, environment: &Environment) -> (Cause, Obstacle) {
    let because = |reason: &str| format!("Process {pid} has no diagnostics socket: {reason}.");
    if !has_runtime(pid) {
        let problem = because("it is not a .NET process, or has not loaded its runtime yet");
        let remedy = "`dotnet-introspect ps` lists the .NET processes. If this is a launcher, name its child.";
        return unreachable(Cause::Socket, problem, remedy);
    }
    let switches = ["EnableDiagnostics", "EnableDiagnostics_IPC"];
    if let Some(variable) = switches.iter().find_map(|it| environment.turning_off(it)) {
        let problem = because(&format!("it was started with {variable}=0"));
        return unreachable(
            Cause::Variables,
            problem,
            "Restart it without that variable.",
        );
    }
    let temp = environment.temp_folder();
    let length = temp
        .join(socket_name(pid, process::inner_id(pid)))
        .as_os_str()
        .len();
    if length > LONGEST_PATH {
        let problem = because(&format!(
            "its TMPDIR is too long. The socket's path would have {length} bytes, and {LONGEST_PATH} fit"
        ));
        return unreachable(Cause::Temp, problem, "Restart it with a shorter TMPDIR.");
    }
    if let Some(fault) = files::why_unwritable(pid, &temp) {
        let problem = because(&format!("its temp directory, {}, {fault}", temp.display()));
        let remedy = "Restart it with TMPDIR set to a folder that it may write to.";
        return unreachable(Cause::Temp, problem, remedy);
    }
    unreachable(
        Cause::Socket,
        because("its runtime made none"),
        "Check that its runtimeconfig.json does not turn diagnostics off, that its temp directory \
         could hold a socket when it started, and that a NativeAOT app has EventSourceSupport.",
    )
}
