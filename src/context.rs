//! What a running job and its owner share: cancellation one way; progress and the verdict the other.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use crate::{
    cancel::Cancel,
    error::{Error, Result, Warning, WarningKind},
    feed::Feed,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Phase {
    #[default]
    Starting,
    Connecting,
    Listening,
    Walking,
    Recording,
    Stopping,
    Resolving,
    Analyzing,
    Reading,
    Writing,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Progress {
    pub phase: Phase,
    pub objects: u64,
    /// Bytes received, read or written so far.
    pub bytes: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Status {
    pub progress: Progress,
    /// How long the job has kept the target's threads stopped.
    pub pause: Option<Duration>,
    pub warnings: Vec<Warning>,
    pub verdict: Option<Result<()>>,
}

#[derive(Default)]
pub(crate) struct Context {
    pub cancel: Cancel,
    status: Mutex<Status>,
    settled: Condvar,
    feed: Mutex<Feed>,
}

impl Context {
    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    pub fn enter(&self, phase: Phase) {
        self.status.lock().progress.phase = phase;
    }

    pub fn advance(&self, objects: u64, bytes: u64) {
        let progress = &mut self.status.lock().progress;
        (progress.objects, progress.bytes) = (objects, bytes);
    }

    pub fn warn(&self, warning: Warning) {
        let warnings = &mut self.status.lock().warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Adds a line to the column `live`. It never waits for the reader.
    pub fn publish(&self, line: &[u8]) {
        if !self.feed.lock().push_line(line) {
            let message = "Some values are left out, because too many were waiting to be read. \
                           Read them as they arrive, or ask for fewer.";
            self.warn(Warning::new(WarningKind::LiveDropped, message));
        }
    }

    /// Adds bytes to the column `live`. False while its reader is too far behind.
    pub fn offer(&self, bytes: &[u8]) -> bool {
        self.feed.lock().push(bytes)
    }

    /// The owner has let go of the job, so nothing that it hands out will be read.
    pub fn abandon(&self) {
        self.feed.lock().is_abandoned = true;
    }

    pub fn is_abandoned(&self) -> bool {
        self.feed.lock().is_abandoned
    }

    pub fn read_live(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.feed.lock().read(offset, buffer).ok_or_else(|| {
            Error::invalid_argument("The column \"live\" has already been read past that offset.")
        })
    }

    pub fn warn_all(&self, warnings: impl IntoIterator<Item = Warning>) {
        warnings.into_iter().for_each(|warning| self.warn(warning));
    }

    pub fn add_pause(&self, pause: Duration) {
        let mut status = self.status.lock();
        if status.verdict.is_none() {
            *status.pause.get_or_insert_default() += pause;
        }
    }

    /// Wakes the owner. The first verdict stands, so a job can answer early and then tidy up.
    pub fn settle(&self, verdict: Result<()>) {
        self.status.lock().verdict.get_or_insert(verdict);
        self.settled.notify_all();
    }

    /// The verdict, or `None` when `deadline` passes first.
    pub fn wait(&self, deadline: Option<Instant>) -> Option<Result<()>> {
        let mut status = self.status.lock();
        let running = |status: &mut Status| status.verdict.is_none();
        match deadline {
            Some(deadline) => {
                _ = self
                    .settled
                    .wait_while_until(&mut status, running, deadline)
            }
            None => self.settled.wait_while(&mut status, running),
        }
        status.verdict.clone()
    }
}
