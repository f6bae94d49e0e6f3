//! The tools' side: a Unix socket, or a named pipe on Windows.

use std::{
    io,
    time::{SystemTime, UNIX_EPOCH},
};

pub use interprocess::local_socket::tokio::Listener;
use interprocess::local_socket::{
    GenericFilePath, ListenerOptions, Name, ToFsName, tokio::prelude::*,
};
use memory_introspect::ErrorKind;
use tempfile::NamedTempFile;

use super::{
    link::Link,
    local_socket::{self, port_address},
};
use crate::failure::{Failure, Outcome};

/// Where Microsoft's tools look when they are given the router's process id.
///
/// On Unix they take it only if an older file has the name of a runtime's socket, so an empty one
/// is made. A real socket there would make the router pass for the app, with its own memory and threads.
pub fn default_address() -> (String, Option<NamedTempFile>) {
    let pid = std::process::id();
    let stem = format!("dotnet-diagnostic-dsrouter-{pid}");
    if cfg!(windows) {
        return (stem, None);
    }
    let signpost = tempfile::Builder::new()
        .prefix(&format!("dotnet-diagnostic-{pid}-"))
        .suffix("-socket")
        .tempfile();
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let file = format!("{stem}-{}-socket", now.unwrap_or_default().as_secs());
    let path = std::env::temp_dir().join(file);
    (path.display().to_string(), signpost.ok())
}

fn name(address: &str) -> io::Result<Name<'static>> {
    port_address(address).to_fs_name::<GenericFilePath>()
}

pub async fn connect(address: &str) -> io::Result<Link> {
    Ok(Link::new(
        local_socket::connect(&port_address(address)).await?,
    ))
}

pub async fn accept(listener: &Listener) -> io::Result<Link> {
    Ok(Link::new(listener.accept().await?))
}

/// Only this user can connect. Dropping the listener removes its file.
pub async fn listen(address: &str) -> Outcome<Listener> {
    #[cfg(unix)]
    remove_if_abandoned(address).await;
    create_private(address).map_err(|error| {
        let message = format!("Cannot listen at {address}: {error}. Choose another --ipc-server.");
        Failure::new(ErrorKind::Io, message)
    })
}

/// A router that was killed leaves its socket behind.
#[cfg(unix)]
async fn remove_if_abandoned(address: &str) {
    use std::{fs, os::unix::fs::FileTypeExt};

    let is_socket = fs::symlink_metadata(address).is_ok_and(|it| it.file_type().is_socket());
    let is_refusal = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && connect(address).await.is_err_and(is_refusal) {
        let _ = fs::remove_file(address);
    }
}

#[cfg(unix)]
fn create_private(address: &str) -> io::Result<Listener> {
    use interprocess::os::unix::local_socket::ListenerOptionsExt;

    let options = || name(address).map(|name| ListenerOptions::new().name(name));
    match options()?.mode(0o600).create_tokio() {
        // macOS takes a socket's mode from the umask alone.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => {
            let options = options()?;
            // SAFETY: no pointers are involved, and no other thread is creating files.
            let usual = unsafe { libc::umask(0o177) };
            let listener = options.create_tokio();
            // SAFETY: as above.
            unsafe { libc::umask(usual) };
            listener
        }
        created => created,
    }
}

#[cfg(windows)]
fn create_private(address: &str) -> io::Result<Listener> {
    use interprocess::os::windows::{
        local_socket::ListenerOptionsExt, security_descriptor::SecurityDescriptor,
    };

    // All access for the owner, and nothing inherited.
    let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
    let options = ListenerOptions::new().name(name(address)?);
    options.security_descriptor(owner_only).create_tokio()
}
