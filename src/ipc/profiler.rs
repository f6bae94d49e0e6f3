//! Asking a runtime to load a profiler.

use std::time::Duration;

use super::{
    Endpoint, ProcessInfo,
    message::{Command, INVALID_ARGUMENT, Opcode},
};
use crate::error::{Error, ErrorKind, Result};

const ATTACH: &str = "attach the profiler";

fn attach_command(timeout: Duration, clsid: [u8; 16], path: &str, client_data: &[u8]) -> Command {
    let timeout_ms = u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX);
    let command = Command::new(Opcode::AttachProfiler).u32(timeout_ms);
    let command = command.bytes(&clsid).string(path);
    command.u32(client_data.len() as u32).bytes(client_data)
}

impl Endpoint {
    /// The runtime's user, and its own name for its socket. It has none for a port of ours.
    #[cfg(can_fork)]
    pub async fn whereabouts(&self) -> Result<(Option<u32>, Option<std::path::PathBuf>)> {
        let (_, connection) = self.exchange(&Command::new(Opcode::ProcessInfo)).await?;
        let super::transport::Connection::UdSocket(stream) = &connection;
        let (user, address) = (stream.inner().peer_cred(), stream.inner().peer_addr());
        let path = address
            .ok()
            .and_then(|it| Some(it.as_pathname()?.to_owned()));
        Ok((user.ok().map(|it| it.uid()), path))
    }

    /// Ends once the profiler's `InitializeForAttach` has. `clsid` is laid out as in memory, and
    /// the runtime resolves `path` in its own file system.
    pub async fn attach_profiler(
        &self,
        timeout: Duration,
        clsid: [u8; 16],
        path: &str,
        client_data: &[u8],
    ) -> Result<()> {
        let command = attach_command(timeout, clsid, path, client_data);
        self.order(&command, ATTACH).await
    }

    /// The same, where `send` is to write the command's bytes to the socket.
    #[cfg(can_fork)]
    pub async fn attach_profiler_by(
        &self,
        (timeout, clsid, path, client_data): (Duration, [u8; 16], &str, &[u8]),
        send: impl FnOnce(std::os::fd::RawFd, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let bytes = attach_command(timeout, clsid, path, client_data).to_bytes()?;
        let mut connection = self.connect().await?;
        let super::transport::Connection::UdSocket(stream) = &connection;
        send(std::os::fd::AsRawFd::as_raw_fd(stream.inner()), &bytes)?;
        self.receive(&mut connection).await?.succeeded(ATTACH)
    }

    /// The runtime loads it when it is resumed.
    pub async fn set_startup_profiler(&self, clsid: [u8; 16], path: &str) -> Result<()> {
        let too_late = || {
            let message = "The runtime takes a startup profiler only while it is suspended at its \
                           start. Attach the profiler instead.";
            Error::new(ErrorKind::Unsupported, message)
        };
        // One that was never suspended would accept the command, and load nothing.
        if ProcessInfo::ask(self).await?.has_surely_started() {
            return Err(too_late());
        }
        let command = Command::new(Opcode::StartupProfiler).bytes(&clsid);
        match self
            .order(&command.string(path), "take a startup profiler")
            .await
        {
            Err(error) if error.hresult() == Some(INVALID_ARGUMENT) => {
                Err(too_late().with_hresult(INVALID_ARGUMENT))
            }
            answer => answer,
        }
    }
}
