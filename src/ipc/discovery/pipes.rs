//! Diagnostics ports on Windows: a named pipe for each process.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use windows_sys::Win32::System::Pipes::WaitNamedPipeW;

use super::{Cause, Obstacle, PORT_PREFIX};
use crate::os::process;

const PIPES: &str = r"\\.\pipe\";

pub(super) fn owners() -> Vec<u32> {
    let entries = fs::read_dir(PIPES).into_iter().flatten().flatten();
    let owner = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let pid = name.to_str()?.strip_prefix(PORT_PREFIX)?.parse().ok()?;
        process::is_alive(pid).then_some(pid)
    };
    entries.filter_map(owner).collect()
}

pub(super) fn suspendable_owner(_: &Path) -> Option<u32> {
    None
}

pub(super) fn find(pid: u32) -> Result<PathBuf, (Cause, Obstacle)> {
    let pipe = format!("{PIPES}{PORT_PREFIX}{pid}");
    if exists(&pipe) {
        return Ok(pipe.into());
    }
    let problem = format!("Process {pid} has no diagnostics pipe.");
    let remedy = "Check that it is a .NET process, with diagnostics enabled.";
    Err((Cause::Socket, Obstacle::unreachable(problem, remedy)))
}

/// Asks without connecting. A pipe that is busy, or closed to us, does exist.
fn exists(pipe: &str) -> bool {
    let name: Vec<u16> = pipe.encode_utf16().chain([0]).collect();
    // SAFETY: the name ends in a NUL.
    let is_free = unsafe { WaitNamedPipeW(name.as_ptr(), 1) } != 0;
    is_free || io::Error::last_os_error().kind() != io::ErrorKind::NotFound
}
