//! Unix sockets and Windows named pipes behind one type.

use std::{io, path::Path};

use interprocess::local_socket::{GenericFilePath, ToFsName, tokio::prelude::*};

pub(crate) type Connection = LocalSocketStream;

pub(super) async fn connect(address: &Path) -> io::Result<Connection> {
    #[cfg(unix)]
    let (address, _kept) = crate::os::process::sockets::short_name(address)?;
    Connection::connect(address.to_fs_name::<GenericFilePath>()?).await
}

/// The address of a port that the user named. On Windows a bare name is a pipe's.
pub(super) fn port_address(name: &str) -> std::path::PathBuf {
    if cfg!(windows) && !name.starts_with(r"\\") {
        return format!(r"\\.\pipe\{name}").into();
    }
    name.into()
}
