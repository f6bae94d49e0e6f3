//! The one loop that waits for a job of the library, whoever is watching.

use std::time::Duration;

use memory_introspect::Job;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    failure::Outcome,
    replies::{self, Report},
};

pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Finished {
    pub job: Job,
    pub result: Value,
    pub pause_ms: Option<f64>,
}

impl Finished {
    pub fn read<T: DeserializeOwned>(&self) -> Outcome<T> {
        replies::read(&self.result)
    }
}

/// A job as one poll finds it.
pub struct Poll<'a> {
    pub job: &'a Job,
    pub report: &'a Report,
    pub is_last: bool,
}

/// `watch` sees each poll, and returns false to cancel the job.
pub fn run(
    request: &Value,
    inputs: &[&Finished],
    mut watch: impl FnMut(Poll<'_>) -> Outcome<bool>,
) -> Outcome<Finished> {
    let inputs = Vec::from_iter(inputs.iter().map(|input| &input.job));
    let job = Job::start(&request.to_string(), &inputs);
    // The first poll does not wait, so that a cancellation from before the start counts at once.
    let mut patience = Duration::ZERO;
    loop {
        let verdict = job.wait_timeout(std::mem::replace(&mut patience, POLL_INTERVAL));
        let report = report_of(&job)?;
        let goes_on = watch(Poll {
            job: &job,
            report: &report,
            is_last: verdict.is_some(),
        });
        if !matches!(goes_on, Ok(true)) {
            job.cancel();
        }
        // The target's session should not outlive us.
        goes_on.inspect_err(|_| drop(job.wait()))?;
        if let Some(verdict) = verdict {
            verdict?;
            let Report {
                result, pause_ms, ..
            } = report;
            return Ok(Finished {
                job,
                result,
                pause_ms,
            });
        }
    }
}

pub fn report_of(job: &Job) -> Outcome<Report> {
    serde_json::from_str(&job.report()).map_err(replies::unreadable)
}

/// What the column `live` has gained. Lines are added whole, so its end is the end of a line.
pub fn read_lines<T: DeserializeOwned>(job: &Job, offset: &mut u64) -> Outcome<Vec<T>> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 16 << 10]);
    loop {
        let count = job.read("live", *offset, &mut buffer)?;
        bytes.extend_from_slice(&buffer[..count]);
        *offset += count as u64;
        if count < buffer.len() {
            let lines = serde_json::Deserializer::from_slice(&bytes).into_iter();
            return lines.collect::<Result<_, _>>().map_err(replies::unreadable);
        }
    }
}
