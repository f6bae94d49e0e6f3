//! Runs jobs on the console: with a spinner, or with results that are shown as they come.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

use super::Console;
use crate::{
    failure::Outcome,
    jobs::{self, Finished},
    replies::Recording,
};

/// What has happened since the last poll. Often nothing.
pub struct News {
    /// Lines of the column `live`.
    pub lines: Vec<Value>,
    /// Whether a warning has been printed.
    pub warned: bool,
    pub is_last: bool,
}

impl Console {
    pub fn run(&self, request: &Value, inputs: &[&Finished]) -> Outcome<Finished> {
        // It draws only on a terminal, and clears itself on drop.
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        if let Ok(style) = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}") {
            bar.set_style(style);
        }
        let mut phase = "starting".to_owned();
        let finished = jobs::run(request, inputs, |poll| {
            let progress = &poll.report.progress;
            if poll.is_last {
                bar.finish_and_clear();
                self.warn_of(poll.report);
                return Ok(true);
            }
            if self.verbose && progress.phase != phase {
                phase.clone_from(&progress.phase);
                bar.suspend(|| self.note(&progress.line()));
            }
            bar.set_message(progress.line());
            bar.tick();
            Ok(!self.is_interrupted())
        })?;
        // A recording takes Ctrl-C as its end, and what follows it should then run.
        if finished.read::<Recording>()?.ending.is_some() {
            self.forget_interrupt();
        }
        Ok(finished)
    }

    /// From here on, `--json` prints one object a line. False without `--json`.
    pub fn use_json_lines(&self) -> bool {
        self.json_lines.set(true);
        self.json
    }

    /// `show` returns false to end the job.
    pub fn stream(
        &self,
        request: &Value,
        mut show: impl FnMut(News) -> Outcome<bool>,
    ) -> Outcome<Finished> {
        let mut offset = 0;
        jobs::run(request, &[], |poll| {
            let warned = self.warn_of(poll.report);
            let (lines, is_last) = (jobs::read_lines(poll.job, &mut offset)?, poll.is_last);
            Ok(show(News {
                lines,
                warned,
                is_last,
            })? && !self.is_interrupted())
        })
    }
}
