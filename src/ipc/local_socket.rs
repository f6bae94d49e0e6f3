//! Names and connects to a Unix socket or a named pipe. The CLI's router compiles this file too.

use std::{
    io,
    path::{Path, PathBuf},
};

use interprocess::local_socket::tokio::prelude::*;

/// The address of a port that the user named. On Windows a bare name is a pipe's.
pub(crate) fn port_address(name: &str) -> PathBuf {
    if cfg!(windows) && !name.starts_with(r"\\") {
        return format!(r"\\.\pipe\{name}").into();
    }
    name.into()
}

#[cfg(unix)]
pub(crate) async fn connect(address: &Path) -> io::Result<LocalSocketStream> {
    use interprocess::local_socket::GenericFilePath;
    LocalSocketStream::connect(address.to_fs_name::<GenericFilePath>()?).await
}

/// Polls a busy pipe. `interprocess` would wait for it on a thread that nothing can cancel.
#[cfg(windows)]
pub(crate) async fn connect(address: &Path) -> io::Result<LocalSocketStream> {
    use std::time::Duration;

    use interprocess::{
        ConnectWaitMode,
        os::windows::named_pipe::{
            local_socket::tokio::Stream, pipe_mode::Bytes, tokio::DuplexPipeStream,
        },
    };

    loop {
        let at_once = ConnectWaitMode::Timeout(Duration::ZERO);
        match DuplexPipeStream::<Bytes>::connect_by_path_with_wait_mode(address, at_once).await {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            connected => return connected.map(|pipe| Stream::from(pipe).into()),
        }
    }
}

#[cfg(all(test, windows))]
#[test]
fn the_wait_for_a_busy_pipe_ends_with_its_caller() {
    use tokio::net::windows::named_pipe::ServerOptions;

    let name = format!(r"\\.\pipe\memory-introspect-busy-{}", std::process::id());
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    // Dropping the runtime would wait for a thread that is still connecting.
    runtime.enable_all().build().unwrap().block_on(async {
        let _only_instance = ServerOptions::new().create(&name).unwrap();
        let _first = connect(name.as_ref()).await.unwrap();
        let limit = std::time::Duration::from_millis(100);
        assert!(
            tokio::time::timeout(limit, connect(name.as_ref()))
                .await
                .is_err()
        );
    });
}
