//! Runs jobs for a person or a script: results on stdout, progress and warnings on stderr.

mod dialog;
#[path = "../../src/report/printable.rs"]
mod printable;
mod running;

use std::{
    cell::{Cell, RefCell},
    io::{self, IsTerminal, Write},
    process::{self, ExitCode},
    sync::atomic::{AtomicBool, Ordering},
};

use memory_introspect::ErrorKind;
use serde_json::{Value, json};

pub(crate) use self::printable::printable;
pub use self::running::News;
use crate::{
    failure::{Failure, Outcome},
    jobs::Finished,
    replies::{Report, Warning},
};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Console {
    json: bool,
    json_lines: Cell<bool>,
    verbose: bool,
    warnings: RefCell<Vec<Warning>>,
    ignored_warning: Cell<&'static str>,
    exit_code: Cell<u8>,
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

    /// Prints it once, and keeps it for the JSON. True if it was new.
    pub fn warn(&self, warning: &Warning) -> bool {
        let mut known = self.warnings.borrow_mut();
        let is_new = warning.kind != self.ignored_warning.get() && !known.contains(warning);
        if is_new {
            self.note(&format!("warning: {}", warning.message));
            known.push(warning.clone());
        }
        is_new
    }

    /// True if one of the job's warnings was new.
    pub fn warn_of(&self, report: &Report) -> bool {
        report.warnings.iter().filter(|it| self.warn(it)).count() > 0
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

    pub fn fail(&self, failure: &Failure) -> ExitCode {
        self.note(&format!("error: {}", failure.message));
        let error = json!({ "error": { "kind": failure.kind, "message": failure.message } });
        let _ = self.print(error, "");
        ExitCode::from(failure.exit_code())
    }
}
