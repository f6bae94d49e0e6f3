//! When a capture lets a runtime go on that is suspended at its start.

use std::time::{Duration, Instant};

use super::Peer;
use crate::{
    context::Context,
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    ipc::{ProcessInfo, Startup},
};

/// Some hosts never show that they have started, so the wait for it has to end.
const START_WAIT: Duration = Duration::from_secs(3);
/// For a caller who has given up. A running runtime begins its stream well within this.
pub(super) const FIRST_BYTES_WAIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

impl Peer {
    async fn info(&self) -> Result<ProcessInfo> {
        self.within_timeout("connecting", ProcessInfo::ask(&self.endpoint))
            .await
    }

    /// A session can start on a suspended runtime, but streams and stops only after it is resumed.
    pub(super) async fn may_be_suspended(&self) -> Result<bool> {
        Ok(self.endpoint.startup != Startup::Past && !self.info().await?.has_surely_started())
    }

    /// A recording calls this once its session has started, and so misses nothing.
    pub(super) async fn resume(&self) -> Result<()> {
        if self.endpoint.startup != Startup::Resume {
            return Ok(());
        }
        match self
            .within_timeout("resuming", self.endpoint.resume())
            .await
        {
            // Before .NET 5 nothing suspends a runtime.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
            resumed => resumed,
        }
    }

    pub(super) fn never_resumed(&self) -> Error {
        let message = format!(
            "Nothing was recorded, most likely because {} is still suspended at its start. Each \
             port in its DOTNET_DiagnosticPorts has to resume it, unless it is marked nosuspend.",
            self.endpoint
        );
        Error::new(ErrorKind::NotReachable, message)
    }

    /// Resumes a suspended runtime, and gives it the time to reach its `Main`. Also says whether it
    /// has just done so.
    pub(super) async fn await_start(&self) -> Result<(ProcessInfo, bool)> {
        let mut info = self.info().await?;
        if self.endpoint.startup != Startup::Resume || info.has_surely_started() {
            return Ok((info, false));
        }
        self.resume().await?;
        let resumed = Instant::now();
        while !info.has_surely_started() && resumed.elapsed() < START_WAIT {
            tokio::time::sleep(POLL_INTERVAL).await;
            info = self.info().await?;
        }
        let has_started = info.has_surely_started();
        Ok((info, has_started))
    }

    /// The first step of a heap capture or a dump. A suspended runtime has no heap yet.
    pub(super) async fn introduce(&self, context: &Context) -> Result<ProcessInfo> {
        let (info, has_just_started) = self.await_start().await?;
        if has_just_started {
            let message = "The app had not started yet, so this shows its first moments. It runs \
                           now: capture it again later.";
            context.warn(Warning::new(WarningKind::JustStarted, message));
        }
        Ok(info)
    }
}
