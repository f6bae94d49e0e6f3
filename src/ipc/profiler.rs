//! Asking a runtime to load a profiler.

use std::time::Duration;

use super::{
    Endpoint,
    message::{Command, Opcode},
};
use crate::error::Result;

impl Endpoint {
    /// Ends once the profiler's `InitializeForAttach` has. `clsid` is laid out as in memory, and
    /// the runtime resolves `path` in its own file system.
    #[allow(dead_code)]
    pub async fn attach_profiler(
        &self,
        timeout: Duration,
        clsid: [u8; 16],
        path: &str,
        client_data: &[u8],
    ) -> Result<()> {
        let timeout_ms = u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX);
        let command = Command::new(Opcode::AttachProfiler).u32(timeout_ms);
        let command = command.bytes(&clsid).string(path);
        let command = command.u32(client_data.len() as u32).bytes(client_data);
        let (reply, _) = self.exchange(&command).await?;
        reply.succeeded("attach the profiler")
    }
}
