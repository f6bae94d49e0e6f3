//! A port that runtimes connect to, of which one is observed.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use memory_introspect::{ErrorKind, Job};
use serde_json::json;

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    jobs::{read_lines, report_of},
    replies::Arrival,
};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Dropping it closes the port.
pub struct Listener {
    path: String,
    job: Arc<Job>,
    resumer: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn open(path: &str) -> Outcome<Self> {
        let job = Job::start(
            &json!({ "request": "listen", "path": path }).to_string(),
            &[],
        );
        while report_of(&job)?.progress.phase != "listening" {
            job.wait_timeout(POLL_INTERVAL).transpose()?;
        }
        Ok(Self {
            path: path.to_owned(),
            job: Arc::new(job),
            resumer: None,
        })
    }

    /// The port of the first runtime to connect. `check` can end the wait with a failure.
    pub fn first(
        &mut self,
        resumes_others: bool,
        timeout: Option<Duration>,
        mut check: impl FnMut() -> Outcome,
        console: &Console,
    ) -> Outcome<String> {
        let (started, mut offset) = (Instant::now(), 0);
        let mut runtimes = loop {
            console.warn_of(&report_of(&self.job)?);
            let runtimes: Vec<Arrival> = read_lines(&self.job, &mut offset)?;
            if !runtimes.is_empty() {
                break runtimes;
            }
            check()?;
            if console.is_interrupted() {
                let message = "Cancelled before a runtime connected.";
                return Err(Failure::new(ErrorKind::Cancelled, message));
            }
            if let Some(timeout) = timeout.filter(|&timeout| started.elapsed() > timeout) {
                let message = format!(
                    "No .NET runtime connected to {} within {timeout:?}. Check that the app runs \
                     as this user, with diagnostics enabled.",
                    self.path
                );
                return Err(Failure::new(ErrorKind::Timeout, message));
            }
            self.job.wait_timeout(POLL_INTERVAL).transpose()?;
        };
        let first = runtimes.remove(0);
        if resumes_others {
            let job = self.job.clone();
            self.resumer = Some(thread::spawn(move || resume_all(&job, offset, runtimes)));
        }
        Ok(first.diagnostic_port)
    }
}

/// An app's children inherit its port, and each would wait there for ever.
fn resume_all(listening: &Job, mut offset: u64, mut runtimes: Vec<Arrival>) {
    // A job each, so that one that does not answer holds up no other.
    let mut resuming: Vec<Job> = Vec::new();
    while listening.wait_timeout(4 * POLL_INTERVAL).is_none() {
        resuming.retain(|job| job.wait_timeout(Duration::ZERO).is_none());
        runtimes.extend(read_lines(listening, &mut offset).unwrap_or_default());
        for runtime in runtimes.drain(..) {
            let port = runtime.diagnostic_port;
            let request =
                json!({ "request": "sendCommand", "command": "resume", "diagnosticPort": port });
            resuming.push(Job::start(&request.to_string(), &[]));
        }
    }
    // The socket is removed when the last job that uses it has ended.
    for job in resuming {
        if job.wait_timeout(20 * POLL_INTERVAL).is_none() {
            job.cancel();
            let _ = job.wait();
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.job.cancel();
        let _ = self.job.wait();
        let _ = self.resumer.take().map(JoinHandle::join);
    }
}
