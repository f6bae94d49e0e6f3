//! Asking a runtime who it is.

use super::{
    Endpoint,
    message::{Command, Opcode},
};
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct ProcessInfo {
    /// Empty before .NET 6, like the version.
    pub entry_assembly: String,
    pub runtime_version: String,
}

impl ProcessInfo {
    pub async fn ask(endpoint: &Endpoint) -> Result<Self> {
        let (reply, _) = endpoint
            .exchange(&Command::new(Opcode::ProcessInfo2))
            .await?;
        if reply.is_unknown_command() {
            return Ok(Self::default());
        }
        let mut reply = reply.accepted("describe its process")?;
        let (_pid, _cookie) = (reply.u64()?, reply.array::<16>()?);
        for _command_line_system_and_architecture in 0..3 {
            reply.string()?;
        }
        Ok(Self {
            entry_assembly: reply.string()?,
            runtime_version: reply.string()?,
        })
    }

    /// 0 when the runtime does not say.
    pub fn major_version(&self) -> u32 {
        let major = self.runtime_version.split('.').next();
        major.and_then(|major| major.parse().ok()).unwrap_or(0)
    }
}
