//! Runs jobs for a person or a script: results on stdout, progress and warnings on stderr.

mod dialog;
#[path = "../../src/report/printable.rs"]
mod printable;
mod stream;

use std::{
    cell::{Cell, RefCell},
    io::{self, IsTerminal, Write},
    process::{self, ExitCode},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use bytesize::ByteSize;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use memory_introspect::{ErrorKind, Job};
use serde_json::{Value, json};

pub(crate) use self::printable::printable;
pub use self::stream::{News, read_lines};
use crate::failure::{Failure, Outcome};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Console {
    json: bool,
    json_lines: Cell<bool>,
    verbose: bool,
    warnings: RefCell<Vec<Value>>,
    ignored_warning: Cell<&'static str>,
    exit_code: Cell<u8>,
}

pub struct Finished {
    pub job: Job,
    pub result: Value,
    pub pause_ms: Option<f64>,
}

impl Finished {
    pub fn is_survey(&self) -> bool {
        self.result["heapCapture"] == "survey"
    }
}

impl Console {
    pub fn new(json: bool, verbose: bool) -> Self {
        // The first Ctrl-C lets the job stop its sessions and remove its files. The second does not.
        let _ = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::SeqCst) {
                process::exit(3);
            }
        });
        Self {
            json,
            json_lines: Cell::new(false),
            verbose,
            warnings: RefCell::default(),
            ignored_warning: Cell::new(""),
            exit_code: Cell::new(0),
        }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Only then may a long list be cut.
    pub fn is_read_by_a_person(&self) -> bool {
        !self.json && io::stdout().is_terminal()
    }

    pub fn run(&self, request: &Value, inputs: &[&Finished]) -> Outcome<Finished> {
        let inputs: Vec<&Job> = inputs.iter().map(|input| &input.job).collect();
        let job = Job::start(&request.to_string(), &inputs);
        let verdict = self.follow(&job);
        let mut report = report_of(&job);
        self.warn_of(&report);
        verdict?;
        // A recording takes Ctrl-C as its end, and what follows it should then run.
        if !report["result"]["ending"].is_null() {
            INTERRUPTED.store(false, Ordering::SeqCst);
        }
        Ok(Finished {
            job,
            result: report["result"].take(),
            pause_ms: report["pauseMs"].as_f64(),
        })
    }

    fn follow(&self, job: &Job) -> Outcome {
        // It draws only on a terminal, and clears itself on drop.
        let bar = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
        if let Ok(style) = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}") {
            bar.set_style(style);
        }
        let mut phase = Value::Null;
        loop {
            if INTERRUPTED.load(Ordering::SeqCst) {
                job.cancel();
            }
            if let Some(verdict) = job.wait_timeout(POLL_INTERVAL) {
                return Ok(verdict?);
            }
            let progress = report_of(job)["progress"].take();
            let line = progress_line(&progress);
            if self.verbose && progress["phase"] != phase {
                phase = progress["phase"].clone();
                bar.suspend(|| self.note(&line));
            }
            bar.set_message(line);
            bar.tick();
        }
    }

    /// Prints a `kind` and `message` once, and keeps them for the JSON.
    pub fn warn(&self, warning: &Value) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(warning) {
            let message = warning["message"].as_str().unwrap_or_default();
            self.note(&format!("warning: {message}"));
            warnings.push(warning.clone());
        }
    }

    /// Prints the warnings of a job's report.
    pub fn warn_of(&self, report: &Value) {
        for warning in report["warnings"].as_array().into_iter().flatten() {
            if warning["kind"] != self.ignored_warning.get() {
                self.warn(warning);
            }
        }
    }

    pub fn ignore_warning(&self, kind: &'static str) {
        self.ignored_warning.set(kind);
    }

    /// One line on stderr.
    pub fn note(&self, line: &str) {
        let _ = writeln!(io::stderr(), "{}", printable(line));
    }

    /// Prints a job's own report.
    pub fn show(&self, finished: Finished) -> Outcome {
        self.print(finished.result, finished.job.text())
    }

    /// As `show`, for one command among several that chooses its own form.
    pub fn show_as(&self, finished: Finished, as_json: bool) -> Outcome {
        match as_json && !self.json {
            true => self.print(Value::Null, &format!("{:#}\n", finished.result)),
            false => self.show(finished),
        }
    }

    /// For a command that runs until Ctrl-C.
    pub fn is_interrupted(&self) -> bool {
        INTERRUPTED.load(Ordering::SeqCst)
    }

    /// At a prompt, Ctrl-C ends one command and not the next.
    pub fn forget_interrupt(&self) {
        INTERRUPTED.store(false, Ordering::SeqCst);
    }

    /// Prints a result whose form for people is one line.
    pub fn say(&self, result: Value, line: &str) -> Outcome {
        self.print(result, &(printable(line) + "\n"))
    }

    /// Prints `result` with `--json`, and else `text` as it is.
    pub fn print(&self, mut result: Value, text: &str) -> Outcome {
        let written = if self.json {
            result["warnings"] = json!(*self.warnings.borrow());
            match self.json_lines.get() {
                true => io::stdout().write_all(format!("{result}\n").as_bytes()),
                false => io::stdout().write_all(format!("{result:#}\n").as_bytes()),
            }
        } else {
            io::stdout().write_all(text.as_bytes())
        };
        match written {
            // As under `head`: the reader has what it wanted.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::new(
                ErrorKind::Io,
                format!("Cannot print the result: {error}."),
            )),
            _ => Ok(()),
        }
    }

    /// The command found what a `--fail-on-…` flag asked about.
    pub fn mark_found(&self) {
        self.exit_code.set(1);
    }

    /// The result has been printed, and says that something does not work.
    pub fn mark_failed(&self) {
        self.exit_code.set(3);
    }

    /// Passes on the exit code of an app that the command launched.
    pub fn exit_with(&self, code: u8) {
        self.exit_code.set(code);
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(self.exit_code.get())
    }

    pub fn prints_json(&self) -> bool {
        self.json
    }

    pub fn fail(&self, failure: &Failure) -> ExitCode {
        self.note(&format!("error: {}", failure.message));
        let error = json!({ "error": { "kind": failure.kind, "message": failure.message } });
        let _ = self.print(error, "");
        ExitCode::from(failure.exit_code())
    }
}

pub fn report_of(job: &Job) -> Value {
    serde_json::from_str(&job.report()).unwrap_or_default()
}

pub fn progress_line(progress: &Value) -> String {
    let mut line = progress["phase"].as_str().unwrap_or_default().to_owned();
    if let Some(objects @ 1..) = progress["objects"].as_u64() {
        line += &format!(", {} objects", HumanCount(objects));
    }
    if let Some(bytes @ 1..) = progress["bytes"].as_u64() {
        line += &format!(", {}", ByteSize(bytes));
    }
    line
}
