//! One runtime's diagnostics port, and what it means when talking to it fails.

use std::{fmt, io, path::PathBuf, time::Duration};

use super::{
    message::{Command, Reply},
    reverse::Caller,
    transport::{self, Connection},
};
use crate::{
    error::{Error, ErrorKind, Result},
    os::process,
};

/// A dying process closes its sockets a little before it is seen to be dead.
const EXIT_POLLS: u32 = 25;
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub address: PathBuf,
    /// Unknown for a named port, whose process may be in another container.
    pub pid: Option<u32>,
    /// Set where the runtime connects to us, and `address` is ours.
    pub caller: Option<Caller>,
    pub startup: Startup,
}

/// What a capture does about a runtime that may be suspended at its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Startup {
    /// It is known not to be.
    Past,
    Resume,
    /// Another tool will resume it.
    Leave,
}

impl Endpoint {
    pub(super) fn new(address: PathBuf, pid: Option<u32>) -> Self {
        Self {
            address,
            pid,
            caller: None,
            startup: Startup::Past,
        }
    }

    /// Sends `command` and reads its reply. A stream, if the command has one, follows.
    pub(super) async fn exchange(&self, command: &Command) -> Result<(Reply, Connection)> {
        let mut connection = self.send(command).await?;
        let reply = self.receive(&mut connection).await?;
        Ok((reply, connection))
    }

    pub(super) async fn connect(&self) -> Result<Connection> {
        match &self.caller {
            Some(caller) => caller.connection().await,
            None => match transport::connect(&self.address).await {
                Ok(connection) => Ok(connection),
                Err(error) => Err(self.unreachable(&error).await),
            },
        }
    }

    pub(super) async fn send(&self, command: &Command) -> Result<Connection> {
        let bytes = command.to_bytes()?;
        let mut connection = self.connect().await?;
        match transport::write(&mut connection, &bytes).await {
            Ok(()) => Ok(connection),
            Err(_) => Err(self.disconnected().await),
        }
    }

    pub(super) async fn receive(&self, connection: &mut Connection) -> Result<Reply> {
        match Reply::read(connection).await {
            Ok(reply) => Ok(reply),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let message = format!(
                    "The reply from {self} is not the .NET diagnostics protocol. Check the port."
                );
                Err(Error::new(ErrorKind::Protocol, message))
            }
            Err(_) => Err(self.disconnected().await),
        }
    }

    /// The failure for a connection that ended too soon.
    pub async fn disconnected(&self) -> Error {
        if let Some(caller) = &self.caller {
            caller.hung_up();
        }
        self.exited().await.unwrap_or_else(|| {
            let message = format!(
                "The connection to {self} closed before the work was done. Check that the process \
                 is still running, and try again."
            );
            let kind = match self.pid {
                Some(_) => ErrorKind::Protocol,
                None => ErrorKind::ProcessExited,
            };
            Error::new(kind, message)
        })
    }

    async fn unreachable(&self, error: &io::Error) -> Error {
        let address = self.address.display();
        if error.kind() == io::ErrorKind::PermissionDenied {
            let message = format!("Not allowed to open {address}. Run as the user who owns it.");
            return Error::new(ErrorKind::PermissionDenied, message);
        }
        self.exited().await.unwrap_or_else(|| {
            let message = format!(
                "Cannot connect to {address}: {error}. Check that a .NET runtime listens there."
            );
            Error::new(ErrorKind::NotReachable, message)
        })
    }

    async fn exited(&self) -> Option<Error> {
        let pid = self.pid?;
        for _ in 0..EXIT_POLLS {
            if !process::is_alive(pid) {
                let message = format!(
                    "Process {pid} exited before the work was done. If it was killed for its \
                     memory, capture earlier or lower the memory budget."
                );
                return Some(Error::new(ErrorKind::ProcessExited, message));
            }
            tokio::time::sleep(EXIT_POLL_INTERVAL).await;
        }
        None
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(formatter, "process {pid}"),
            None => write!(formatter, "port {}", self.address.display()),
        }
    }
}
