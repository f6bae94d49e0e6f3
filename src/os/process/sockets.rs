//! Which Unix sockets a process listens on, and who listens on a socket.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use socket2::{Domain, SockAddr, Socket, Type};

use super::{Process, proc_text};

/// The bytes of a path that fit in a socket's address.
pub(crate) const LONGEST_PATH: usize = if cfg!(target_os = "linux") { 107 } else { 103 };
const LISTENING: &str = "00010000";

pub(crate) struct Listener {
    pub inode: u64,
    /// As its owner named it then. The file may be gone.
    pub path: PathBuf,
}

/// Equal for processes that have the same [`listeners`].
pub(crate) fn network_of(pid: u32) -> Option<PathBuf> {
    fs::read_link(pid.proc_path("ns/net")?).ok()
}

/// All that listen in the process's network namespace.
pub(crate) fn listeners(pid: u32) -> Vec<Listener> {
    let parse = |mut line: &str| {
        let mut fields = [""; 7];
        for field in &mut fields {
            (*field, line) = line.trim_start().split_once(' ')?;
        }
        let [_, _, _, flags, _, _, inode] = fields;
        let inode = inode.parse().ok().filter(|_| flags == LISTENING)?;
        let path = line.into();
        Some(Listener { inode, path })
    };
    let table = proc_text(pid, "net/unix").unwrap_or_default();
    table.lines().filter_map(parse).collect()
}

/// `None` where the process's descriptors cannot be read.
pub(crate) fn holds(pid: u32, listener: &Listener) -> Option<bool> {
    let wanted = PathBuf::from(format!("socket:[{}]", listener.inode));
    let mut descriptors = fs::read_dir(pid.proc_path("fd")?).ok()?.flatten();
    Some(descriptors.any(|entry| fs::read_link(entry.path()).is_ok_and(|link| link == wanted)))
}

/// A name for the socket at `path` that fits in an address, for as long as the file is kept. A way
/// through another process's root can be too long where that process's own was not.
pub(crate) fn short_name(path: &Path) -> io::Result<(PathBuf, Option<File>)> {
    #[cfg(target_os = "linux")]
    if path.as_os_str().len() > LONGEST_PATH {
        use std::os::{fd::AsRawFd, unix::fs::OpenOptionsExt};
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(path)?;
        return Ok((
            format!("/proc/self/fd/{}", file.as_raw_fd()).into(),
            Some(file),
        ));
    }
    Ok((path.to_owned(), None))
}

/// Connects, sends nothing and never waits. Gives the listener's process id, which is 0 for one
/// outside our PID namespace, and `None` where the system does not tell.
pub(crate) fn listener_at(path: &Path) -> io::Result<Option<u32>> {
    let (name, _kept) = short_name(path)?;
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.connect(&SockAddr::unix(name)?)?;
    Ok(peer(&socket).map(|(pid, _)| pid))
}

/// The process and the user at the other end.
#[cfg(target_os = "linux")]
pub(crate) fn peer(socket: &Socket) -> Option<(u32, u32)> {
    use std::os::fd::AsRawFd;
    let mut peer = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
    // SAFETY: the descriptor is open, and `peer` has room for `length` bytes.
    let code = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            level,
            option,
            (&raw mut peer).cast(),
            &mut length,
        )
    };
    (code == 0).then_some((peer.pid as u32, peer.uid))
}

#[cfg(not(target_os = "linux"))]
fn peer(_: &Socket) -> Option<(u32, u32)> {
    None
}
