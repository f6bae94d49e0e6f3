//! Hands the evidence to the library, which draws the verdict and says what would help next.

use serde_json::{Value, json};

use super::Case;
use crate::{failure::Outcome, jobs::Finished, replies::Conclusion};

/// The latest verdict, whose job holds all evidence so far.
#[derive(Default)]
pub struct Verdict {
    job: Option<Finished>,
    pub conclusion: Conclusion,
}

impl Verdict {
    /// For a terminal. It starts with the verdict in words.
    pub fn text(&self) -> &str {
        self.job.as_ref().map_or("", |finished| finished.job.text())
    }
}

impl Case<'_> {
    /// Adds `options` and `inputs` to the evidence.
    pub(super) fn weigh(&mut self, mut options: Value, inputs: &[&Finished]) -> Outcome {
        options["request"] = json!("drawVerdict");
        let inputs: Vec<&Finished> = self
            .verdict
            .job
            .iter()
            .chain(inputs.iter().copied())
            .collect();
        let drawn = self.options.budget.run(options, &inputs, self.console)?;
        self.verdict = Verdict {
            conclusion: drawn.read()?,
            job: Some(drawn),
        };
        Ok(())
    }
}
