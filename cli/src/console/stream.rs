//! Runs a job whose results and warnings are shown as they come.

use std::sync::atomic::Ordering;

use memory_introspect::Job;
use serde_json::Value;

use super::{Console, INTERRUPTED, POLL_INTERVAL, report_of};
use crate::failure::Outcome;

/// What has happened since the last poll. Often nothing.
pub struct News {
    /// Lines of the column `live`.
    pub lines: Vec<Value>,
    /// Whether a warning has been printed.
    pub warned: bool,
    pub is_last: bool,
}

impl Console {
    /// From here on, `--json` prints one object a line. False without `--json`.
    pub fn use_json_lines(&self) -> bool {
        self.json_lines.set(true);
        self.json
    }

    /// Returns the job's result. `show` returns false to end the job.
    pub fn stream(
        &self,
        request: &Value,
        mut show: impl FnMut(News) -> Outcome<bool>,
    ) -> Outcome<Value> {
        let job = Job::start(&request.to_string(), &[]);
        let mut offset = 0;
        loop {
            let verdict = job.wait_timeout(POLL_INTERVAL);
            let mut report = report_of(&job);
            let warned_before = self.warnings.borrow().len();
            self.warn_of(&report);
            let wants_more = show(News {
                lines: read_lines(&job, &mut offset)?,
                warned: self.warnings.borrow().len() > warned_before,
                is_last: verdict.is_some(),
            });
            if INTERRUPTED.load(Ordering::SeqCst) || !matches!(wants_more, Ok(true)) {
                job.cancel();
            }
            if let Err(failure) = wants_more {
                // The target's session should not outlive us.
                let _ = job.wait();
                return Err(failure);
            }
            if let Some(verdict) = verdict {
                verdict?;
                return Ok(report["result"].take());
            }
        }
    }
}

/// Lines are added whole, so the end of the column is the end of a line.
pub fn read_lines(job: &Job, offset: &mut u64) -> Outcome<Vec<Value>> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 16 << 10]);
    loop {
        let count = job.read("live", *offset, &mut buffer)?;
        bytes.extend_from_slice(&buffer[..count]);
        *offset += count as u64;
        if count < buffer.len() {
            let lines = serde_json::Deserializer::from_slice(&bytes).into_iter();
            return Ok(lines.map_while(Result::ok).collect());
        }
    }
}
