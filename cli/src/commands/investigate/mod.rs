//! `investigate`
//!
//! The routes (`live`, `files`) run steps, which the `journal` records and which add to the
//! `evidence`. The `verdict` is drawn from that evidence alone.

mod conclusion;
mod dump;
mod evidence;
mod files;
mod findings;
mod heap;
mod journal;
mod live;
mod quoting;
mod summary;
mod triage;
mod verdict;
mod written_memory;

use std::{path::PathBuf, time::Duration};

use clap::{ArgGroup, Args, value_parser};
use memory_introspect::ErrorKind;
use serde_json::json;

use self::{
    conclusion::{Conclusion, Verdict},
    evidence::Evidence,
    journal::Journal,
    triage::Process,
};
use crate::{
    console::{Console, printable},
    duration,
    failure::{Failure, Outcome},
    heap_source::Budget,
};

#[derive(Args)]
#[command(group(ArgGroup::new("subject").required(true)))]
pub struct Investigate {
    /// A dump, or one or more snapshots of one process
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
    /// The folder for the summary, the page, snapshots and a dump
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    /// The time between snapshots, and the length of the triage: 30s, 5m or 00:05:00
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration::parse)]
    interval: Duration,
    /// Take heap snapshots without asking. This does not allow a dump
    #[arg(short, long)]
    yes: bool,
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
    evidence: Evidence,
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
            evidence: Evidence::default(),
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
        self.evidence.stopped_by = failure;
        let mut conclusion = verdict::draw(&self.evidence);
        let skipped = self.journal.skipped.iter();
        conclusion.next.extend(skipped.map(|it| it.remedy.clone()));
        if let Err(failure) = self.journal.save(Some(&conclusion)) {
            // The verdict cost the process its pauses, so it is printed even so.
            self.console.note(&format!("error: {}", failure.message));
        }
        let is_untouched = self.evidence.is_empty();
        match self.evidence.stopped_by.take() {
            // A wrong id or a missing file is an error, as in every other command.
            Some(failure) if is_untouched && failure.kind != ErrorKind::Cancelled => Err(failure),
            stopped_by => self.print(&conclusion, stopped_by),
        }
    }

    fn print(&self, conclusion: &Conclusion, stopped_by: Option<Failure>) -> Outcome {
        let journal = &self.journal;
        let mut result = json!(conclusion);
        result["stoppedBy"] =
            json!(stopped_by.map(|it| json!({ "kind": it.kind, "message": it.message })));
        result["symptom"] = json!(journal.symptom);
        result["steps"] = json!(journal.steps);
        result["skipped"] = json!(journal.skipped);
        result["summaryPath"] = json!(journal.path);
        result["pagePath"] = json!(journal.page);

        let mut lines = conclusion.lines();
        lines.push(String::new());
        lines.extend(journal.skipped.iter().map(|it| format!("Skipped: {it}")));
        lines.push(format!("Summary: {}", journal.path));
        lines.extend(journal.page.iter().map(|page| format!("Page:    {page}")));
        let text: String = lines.iter().map(|line| printable(line) + "\n").collect();
        let is_decided = conclusion.verdict != Verdict::CouldNotTell;
        self.console.conclude(result, &text, is_decided)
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
