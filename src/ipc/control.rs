//! The commands that read and change a process's settings, and let it start.

use serde::Deserialize;
use tokio::io::AsyncReadExt;

use super::{
    Endpoint,
    message::{Command, Opcode, Reply},
};
use crate::{
    error::{Error, ErrorKind, Result},
    limits,
};

/// The numbers are the protocol's.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PerfMapType {
    None = 0,
    All = 1,
    JitDump = 2,
    PerfMap = 3,
}

impl Endpoint {
    /// The runtime goes on once each port that suspends it has said so. A running one ignores it.
    pub async fn resume(&self) -> Result<()> {
        let (reply, _) = self.exchange(&Command::new(Opcode::ResumeRuntime)).await?;
        reply.accepted("resume").map(drop)
    }

    /// Names and values, in the runtime's order.
    pub async fn environment(&self) -> Result<Vec<(String, String)>> {
        let (reply, stream) = self.exchange(&Command::new(Opcode::Environment)).await?;
        let size = reply.accepted("list its environment")?.u32()?;
        if size > limits::ENVIRONMENT_BYTES {
            let message = format!(
                "The reply from {self} announces an environment of {size} bytes, which no process \
                 has. Check the port."
            );
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        let mut bytes = Vec::new();
        let read = stream.take(size.into()).read_to_end(&mut bytes).await;
        if read.ok() != Some(size as usize) {
            return Err(self.disconnected().await);
        }
        let mut block = Reply::continuation(bytes);
        let mut variables = Vec::new();
        for _ in 0..block.u32()? {
            let entry = block.string()?;
            // Windows has names that begin with the sign, such as `=C:`.
            if let Some((at, _)) = entry.match_indices('=').find(|&(at, _)| at > 0) {
                variables.push((entry[..at].to_owned(), entry[at + 1..].to_owned()));
            }
        }
        Ok(variables)
    }

    /// `None` removes the variable.
    pub async fn set_variable(&self, name: &str, value: Option<&str>) -> Result<()> {
        let command = Command::new(Opcode::SetVariable).string(name);
        self.order(&command.nullable_string(value), "set the variable")
            .await
    }

    pub async fn enable_perf_map(&self, kind: PerfMapType) -> Result<()> {
        let command = Command::new(Opcode::EnablePerfMap).u32(kind as u32);
        self.order(&command, "write a perf map").await
    }

    pub async fn disable_perf_map(&self) -> Result<()> {
        self.order(&Command::new(Opcode::DisablePerfMap), "end its perf map")
            .await
    }

    pub async fn apply_startup_hook(&self, path: &str) -> Result<()> {
        let command = Command::new(Opcode::ApplyStartupHook).string(path);
        self.order(&command, "apply the startup hook").await
    }

    /// Sends a command whose whole answer is an HRESULT.
    pub(super) async fn order(&self, command: &Command, action: &str) -> Result<()> {
        self.exchange(command).await?.0.succeeded(action)
    }
}
