//! The record of a run, which is on disk before and after every step.

use std::{
    fmt, fs,
    io::{self, Write},
    path::{self, Path, PathBuf},
    time::Duration,
};

use memory_introspect::ErrorKind;
use serde::Serialize;
use tempfile::NamedTempFile;

use super::{summary, verdict::Verdict};
use crate::{
    console::Console,
    failure::{Failure, Outcome},
    output_path,
};

/// The summary is for reading. A step's command prints the rest.
const EVIDENCE_LINES: usize = 24;

#[derive(Serialize)]
pub struct Step {
    pub title: String,
    pub command: String,
    pub evidence: Option<String>,
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Skipped {
    /// `snapshots` or `dump`
    pub step: &'static str,
    pub reason: String,
    #[serde(skip)]
    pub remedy: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = self.step.replace("snapshots", "captures");
        write!(formatter, "the {step}. {}", self.reason)
    }
}

pub struct Journal<'a> {
    pub console: &'a Console,
    folder: PathBuf,
    /// What the path of each of the run's files starts with.
    stem: String,
    pub path: String,
    pub page: Option<String>,
    pub started: String,
    pub target: String,
    pub symptom: Option<String>,
    pub steps: Vec<Step>,
    pub skipped: Vec<Skipped>,
}

impl<'a> Journal<'a> {
    pub fn open(
        folder: &Path,
        target: String,
        symptom: Option<String>,
        console: &'a Console,
    ) -> Outcome<Self> {
        let refuse = |error| unwritable(folder, &error);
        fs::create_dir_all(folder).map_err(refuse)?;
        let mut journal = Self {
            console,
            // So that the commands work from any folder.
            folder: path::absolute(folder).map_err(refuse)?,
            stem: String::new(),
            path: String::new(),
            page: None,
            started: String::new(),
            target,
            symptom,
            steps: Vec::new(),
            skipped: Vec::new(),
        };
        loop {
            let now = jiff::ZonedDateTime::now();
            let name = format!("{}_memory_analysis", now.strftime("%Y-%m-%d-%H%M%S"));
            journal.started = now.strftime("%Y-%m-%d %H:%M:%S %:z").to_string();
            journal.stem = output_path::as_text(&journal.folder.join(name))?.to_owned();
            journal.path = journal.file("_SUMMARY.md");
            let draft = journal.draft(None).map_err(refuse)?;
            match draft.persist_noclobber(&journal.path) {
                Ok(_) => return Ok(journal),
                // Another run began in this second.
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                    console.wait(Duration::from_millis(200))?;
                }
                Err(failed) => return Err(refuse(failed.error)),
            }
        }
    }

    /// The path of a file beside the summary.
    pub fn file(&self, ending: &str) -> String {
        format!("{}{ending}", self.stem)
    }

    fn draft(&self, verdict: Option<&Verdict>) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(summary::render(self, verdict).as_bytes())?;
        Ok(file)
    }

    pub fn save(&self, verdict: Option<&Verdict>) -> Outcome {
        let replace = |draft: NamedTempFile| Ok(draft.persist(&self.path).map(drop)?);
        (self.draft(verdict).and_then(replace)).map_err(|error| unwritable(&self.folder, &error))
    }

    /// `work` gives its result and its evidence, and `command` does the same work.
    pub fn step<T>(
        &mut self,
        title: &str,
        command: String,
        work: impl FnOnce() -> Outcome<(T, String)>,
    ) -> Outcome<T> {
        self.begin(title, command)?;
        self.end(work())
    }

    pub fn begin(&mut self, title: &str, command: String) -> Outcome {
        self.console.check_interrupt()?;
        self.add(Step {
            title: title.to_owned(),
            command,
            evidence: None,
            error: None,
        })
    }

    pub fn add(&mut self, step: Step) -> Outcome {
        let line = format!("{}. {}", self.steps.len() + 1, step.title);
        let evidence = step.evidence.as_deref().map(shortened);
        self.steps.push(Step { evidence, ..step });
        self.save(None)?;
        self.console.note(&line);
        Ok(())
    }

    /// For a last step that went another way than planned.
    pub fn replace_command(&mut self, command: String) -> Outcome {
        if let Some(step) = self.steps.last_mut() {
            step.command = command;
        }
        self.save(None)
    }

    /// Of the step that has begun.
    pub fn end<T>(&mut self, outcome: Outcome<(T, String)>) -> Outcome<T> {
        if let Some(step) = self.steps.last_mut() {
            step.evidence = outcome
                .as_ref()
                .ok()
                .map(|(_, evidence)| shortened(evidence));
            step.error = outcome
                .as_ref()
                .err()
                .map(|failure| failure.message.clone());
        }
        if outcome.is_err() {
            self.console.note("   That failed.");
        }
        self.save(None)?;
        Ok(outcome?.0)
    }

    pub fn skip(&mut self, step: &'static str, reason: &str, remedy: String) -> Outcome {
        let reason = reason.to_owned();
        self.skipped.push(Skipped {
            step,
            reason,
            remedy,
        });
        self.save(None)
    }
}

fn shortened(evidence: &str) -> String {
    let mut lines: Vec<&str> = evidence.lines().take(EVIDENCE_LINES + 1).collect();
    if let Some(excess) = lines.get_mut(EVIDENCE_LINES) {
        *excess = "... (the command prints the rest)";
    }
    lines.join("\n")
}

fn unwritable(folder: &Path, error: &io::Error) -> Failure {
    let message = format!(
        "Cannot write the summary in {}: {}. Name another folder with -o.",
        folder.display(),
        error.kind()
    );
    Failure::new(ErrorKind::Io, message)
}
