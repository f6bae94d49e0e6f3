//! `investigate`
//!
//! The routes (`live`, `files`) run steps, which the `journal` records. What they gather goes to the
//! library, whose `verdict` says what to gather next.

mod files;
mod heap;
mod journal;
mod live;
mod quoting;
mod summary;
mod triage;
mod verdict;

use std::{path::PathBuf, time::Duration};

use clap::{ArgGroup, Args, value_parser};
use memory_introspect::ErrorKind;
use serde_json::{Value, json};

use self::{journal::Journal, triage::Process, verdict::Verdict};
use crate::{
    console::{Console, printable},
    duration,
    failure::{Failure, Outcome},
    heap_capture::HeapCapture,
    heap_source::Budget,
};

#[derive(Args)]
#[command(group(ArgGroup::new("subject").required(true)))]
pub struct Investigate {
    /// A dump, or one or more captures of one process
    #[arg(group = "subject", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The process, by id
    #[arg(short, long, group = "subject", value_name = "PID", value_parser = value_parser!(i32).range(1..))]
    process_id: Option<i32>,
    /// The process, by name
    #[arg(short, long, group = "subject")]
    name: Option<String>,
    /// What was observed, for the summary
    #[arg(long, value_name = "TEXT")]
    symptom: Option<String>,
    /// The folder for the summary, the page, captures and a dump
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    /// The time between captures, and the length of the triage: 30s, 5m or 00:05:00
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration::parse)]
    interval: Duration,
    /// Capture the heap without asking. This does not allow a dump
    #[arg(short, long)]
    yes: bool,
    /// A walk pauses the process for seconds, a snapshot for milliseconds, and auto walks only if a
    /// snapshot fails
    #[arg(long, value_name = "MODE", default_value = "auto", ignore_case = true)]
    heap_capture: HeapCapture,
    /// Track allocations from the first capture to the last, to show the lines that allocate each suspect
    #[arg(long, conflicts_with = "files")]
    track_allocations: bool,
    /// Take a dump without asking, if one is needed
    #[arg(long)]
    allow_dump: bool,
    #[command(flatten)]
    budget: Budget,
}

/// One run.
struct Case<'a> {
    console: &'a Console,
    options: &'a Investigate,
    journal: Journal<'a>,
    verdict: Verdict,
    /// The process or a file has been read, so a failure is no longer a wrong id or path.
    has_begun: bool,
}

impl Investigate {
    pub fn run(self, console: &Console) -> Outcome {
        let process =
            (self.process_id.map(Process::Id)).or_else(|| self.name.clone().map(Process::Named));
        let target = match &process {
            Some(process) => process.to_string(),
            None => {
                let names = self.files.iter().map(|file| file.to_string_lossy());
                names.collect::<Vec<_>>().join(", ")
            }
        };
        let mut case = Case {
            console,
            options: &self,
            journal: Journal::open(&self.output, target, self.symptom.clone(), console)?,
            verdict: Verdict::default(),
            has_begun: false,
        };
        let walked = match process {
            Some(process) => case.follow_process(process),
            None => case.read_files(),
        };
        case.close(walked.err())
    }
}

impl Case<'_> {
    fn close(mut self, failure: Option<Failure>) -> Outcome {
        let stopped_by = json!(
            failure
                .as_ref()
                .map(|it| json!({ "kind": it.kind, "message": it.message }))
        );
        // Ctrl-C has ended the steps, and the verdict on them is still due.
        self.console.forget_interrupt();
        self.weigh(json!({ "stoppedBy": stopped_by }), &[])?;
        let remedies: Vec<String> = self
            .journal
            .skipped
            .iter()
            .map(|it| it.remedy.clone())
            .collect();
        self.verdict
            .conclusion
            .next
            .extend(remedies.iter().cloned());
        if let Err(failure) = self.journal.save(Some(&self.verdict)) {
            // The verdict cost the process its pauses, so it is printed even so.
            self.console.note(&format!("error: {}", failure.message));
        }
        match failure {
            // A file with no heap is evidence, of a kind that decides nothing.
            Some(failure) if failure.kind == ErrorKind::NoHeap => {
                self.print(Value::Null, &remedies)
            }
            // A wrong id or a missing file is an error, as in every other command.
            Some(failure) if !self.has_begun && failure.kind != ErrorKind::Cancelled => {
                Err(failure)
            }
            _ => self.print(stopped_by, &remedies),
        }
    }

    fn print(&self, stopped_by: Value, remedies: &[String]) -> Outcome {
        let (journal, conclusion) = (&self.journal, &self.verdict.conclusion);
        let mut result = json!(conclusion);
        result["stoppedBy"] = stopped_by;
        result["symptom"] = json!(journal.symptom);
        result["steps"] = json!(journal.steps);
        result["skipped"] = json!(journal.skipped);
        result["summaryPath"] = json!(journal.path);
        result["pagePath"] = json!(journal.page);

        let mut lines: Vec<String> = remedies.iter().map(|it| format!("Next: {it}")).collect();
        lines.push(String::new());
        lines.extend(journal.skipped.iter().map(|it| format!("Skipped: {it}")));
        lines.push(format!("Summary: {}", journal.path));
        lines.extend(journal.page.iter().map(|page| format!("Page:    {page}")));
        let text = lines
            .iter()
            .fold(self.verdict.text().to_owned(), |text, line| {
                text + &printable(line) + "\n"
            });
        self.console
            .conclude(result, &text, conclusion.is_decided())
    }

    /// The command line for `words`, which read files under this run's budget.
    fn reading_command(&self, words: &[&str]) -> String {
        let flags = self.options.budget.flags();
        quoting::command(
            words
                .iter()
                .copied()
                .chain(flags.iter().map(String::as_str)),
        )
    }
}

/// For a step that the verdict can do without. The journal has its failure.
fn optional<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(failure) if failure.kind == ErrorKind::Cancelled => Err(failure),
        outcome => Ok(outcome.ok()),
    }
}
