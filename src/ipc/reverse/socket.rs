//! A listening socket or pipe that only its owner can talk to.

use std::{io, path::Path};

use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName, tokio::prelude::*};

use crate::{
    error::{Error, ErrorKind, Result},
    ipc::transport::{self, Connection},
    os::process,
};

/// Dropping it removes its file.
pub(super) struct Socket(LocalSocketListener);

impl Socket {
    pub async fn bind(address: &Path) -> Result<Self> {
        let mut bound = listen(address);
        if bound.is_err() && is_left_behind(address).await {
            bound = std::fs::remove_file(address).and_then(|()| listen(address));
        }
        bound.map(Self).map_err(|error| explain(address, &error))
    }

    pub async fn accept(&self) -> io::Result<Connection> {
        self.0.accept().await
    }
}

/// On Windows, a pipe's default rights let other users read, but not send.
fn listen(address: &Path) -> io::Result<LocalSocketListener> {
    let options = ListenerOptions::new().name(address.to_fs_name::<GenericFilePath>()?);
    #[cfg(target_os = "linux")]
    let options = interprocess::os::unix::local_socket::ListenerOptionsExt::mode(options, 0o600);
    let listener = options.create_tokio()?;
    #[cfg(all(unix, not(target_os = "linux")))]
    std::fs::set_permissions(address, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(listener)
}

/// A socket at which nobody listens, as after a crash.
async fn is_left_behind(address: &Path) -> bool {
    #[cfg(unix)]
    let is_socket = (address.symlink_metadata())
        .is_ok_and(|file| std::os::unix::fs::FileTypeExt::is_socket(&file.file_type()));
    #[cfg(windows)]
    let is_socket = false;
    is_socket
        && (transport::connect(address).await)
            .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

fn explain(address: &Path, error: &io::Error) -> Error {
    use io::ErrorKind as Io;
    let (kind, advice) = match error.kind() {
        Io::AddrInUse | Io::AlreadyExists => (
            ErrorKind::Io,
            "Choose another path. If a runtime or a router listens there, write PATH,connect.",
        ),
        Io::NotFound => (ErrorKind::Io, "Create the folder first."),
        Io::PermissionDenied | Io::ReadOnlyFilesystem => (
            ErrorKind::PermissionDenied,
            "Choose a folder that this user may write to.",
        ),
        Io::InvalidInput => (
            ErrorKind::InvalidArgument,
            "A socket's path must be under about 100 bytes.",
        ),
        _ => (ErrorKind::Io, "Choose another path."),
    };
    let address = address.display();
    Error::new(
        kind,
        format!("Cannot listen at {address}: {error}. {advice}"),
    )
}

/// The peer's id among our processes, if it is the runtime that calls itself `pid` and not a relay.
pub(super) fn local_pid(connection: &Connection, pid: u64) -> Option<u32> {
    let peer = i64::from(connection.peer_creds().ok()?.pid()?);
    let peer = u32::try_from(peer).ok().filter(|&peer| peer > 0)?;
    (u64::from(process::inner_id(peer)) == pid).then_some(peer)
}
