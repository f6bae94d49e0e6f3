//! Hands the evidence to the library, which draws the verdict and says what would help next.

use indicatif::HumanCount;
use memory_introspect::ErrorKind;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::Case;
use crate::{
    console::Finished,
    failure::{Failure, Outcome},
};

/// The reply to `drawVerdict`. What is serialized is a part of this command's own JSON.
#[derive(Default, Serialize, Deserialize)]
pub struct Conclusion {
    pub verdict: String,
    cause: Option<String>,
    pub message: String,
    pub findings: Vec<Finding>,
    pub next: Vec<String>,
    #[serde(skip_serializing)]
    pub needs: Needs,
    #[serde(skip_serializing, default)]
    pub suspects: Vec<Suspect>,
    #[serde(skip_serializing)]
    pub evidence: Option<String>,
    #[serde(skip_serializing)]
    pub checks: Vec<Check>,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    kind: String,
    growth: String,
    pub message: String,
    bytes: Option<u64>,
    count: Option<u64>,
    path: Vec<String>,
    #[serde(skip_serializing)]
    outline: Vec<String>,
    pub advice: Option<String>,
    #[serde(rename = "allocationSites")]
    sites: Vec<Value>,
}

#[derive(Default, Deserialize)]
pub struct Needs {
    pub capture: bool,
    pub reading: bool,
    pub dump: Option<String>,
}

#[derive(Deserialize)]
pub struct Suspect {
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Deserialize)]
pub struct Check {
    pub title: String,
    pub command: Vec<String>,
    pub evidence: Option<String>,
    pub error: Option<String>,
}

impl Conclusion {
    pub fn is_decided(&self) -> bool {
        self.verdict != "couldNotTell"
    }
}

impl Finding {
    pub fn sites(&self) -> impl Iterator<Item = &str> {
        self.sites
            .iter()
            .filter_map(|it| it["description"].as_str())
    }

    pub fn chain(&self) -> Option<String> {
        let (last, holders) = self.outline.split_last()?;
        let counted = format!("{} x {last}", HumanCount(self.count?));
        Some([holders, &[counted]].concat().join(" -> "))
    }
}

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
            conclusion: read(&drawn.result)?,
            job: Some(drawn),
        };
        Ok(())
    }
}

/// A part of a job's report.
pub fn read<T: DeserializeOwned>(value: &Value) -> Outcome<T> {
    T::deserialize(value).map_err(|error| {
        Failure::new(
            ErrorKind::Internal,
            format!("A report cannot be read: {error}."),
        )
    })
}
