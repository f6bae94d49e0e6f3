//! Unix sockets and Windows named pipes behind one type.

use std::{io, path::Path};

use interprocess::local_socket::tokio::prelude::*;
use tokio::io::AsyncWriteExt;

use crate::error::{Error, ErrorKind, Result};

pub(crate) type Connection = LocalSocketStream;

/// Runs `work` on this thread. Its descriptors and timers end with it.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_io().enable_time().build().map_err(|error| {
        let message = format!("Cannot start the work: {error}. Check the limit on open files.");
        Error::new(ErrorKind::Io, message)
    })?;
    runtime.block_on(work)
}

pub(super) async fn connect(address: &Path) -> io::Result<Connection> {
    #[cfg(unix)]
    let (address, _kept) = crate::os::process::sockets::short_name(address)?;
    super::local_socket::connect(address.as_ref()).await
}

pub(super) async fn write(connection: &mut Connection, bytes: &[u8]) -> io::Result<()> {
    let written = connection.write_all(bytes).await;
    // Closing it would otherwise start a thread to flush it, which stays in the host for good.
    #[cfg(windows)]
    match connection {
        Connection::NamedPipe(pipe) => pipe.inner().assume_flushed(),
    }
    written
}
