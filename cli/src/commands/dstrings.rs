//! `dstrings`

use std::path::{Path, PathBuf};

use clap::Args;
use memory_introspect::ErrorKind;
use serde_json::{Value, json};

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    heap_capture::HeapCapture,
    heap_source::Budget,
    output_path,
    target::Target,
};

#[derive(Args)]
pub struct Dstrings {
    /// A Heap or Full dump
    #[arg(conflicts_with = "Target")]
    file: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// A snapshot pauses the process for milliseconds, and auto takes a dump only if a snapshot fails.
    /// A walk has no strings
    #[arg(long, value_name = "MODE", default_value = "auto", ignore_case = true)]
    heap_capture: HeapCapture,
    /// Show only the duplicated strings
    #[arg(long)]
    dup: bool,
    /// Show only the figures by generation
    #[arg(long = "gen")]
    generations: bool,
    /// The fewest copies that are listed
    #[arg(short, long, value_name = "N", default_value_t = 128)]
    count: u64,
    /// The least size of all copies together that is listed
    #[arg(short, long, value_name = "KB", default_value_t = 100)]
    size: u32,
    /// How much of a string is shown
    #[arg(short, long, value_name = "CHARACTERS", default_value_t = 64)]
    length: u16,
    #[command(flatten)]
    budget: Budget,
}

impl Dstrings {
    pub fn run(self, console: &Console) -> Outcome {
        let request = json!({
            "request": "findDuplicateStrings",
            "minCount": self.count,
            "minBytes": u64::from(self.size) << 10,
            "maxLength": self.length,
            "generations": self.generations || !self.dup,
            "duplicates": self.dup || !self.generations,
        });
        if let Some(file) = &self.file {
            return self.in_dump(file, request, console);
        }
        if !self.target.is_given() {
            return Err(Failure::usage("Name a dump, or a process with -p."));
        }
        self.heap_capture.require_strings()?;
        match self
            .budget
            .run(self.target.aim(request.clone())?, &[], console)
        {
            // Elsewhere, the process is not stopped for a dump that could not be read.
            Err(failure)
                if self.heap_capture.may_fall_back(&failure) && cfg!(target_os = "linux") =>
            {
                console.note(&format!("Taking a dump. {}", failure.message));
            }
            found => return console.show(found?),
        }
        // It is removed, with the dump in it, however the command ends.
        let folder = tempfile::tempdir().map_err(|error| {
            let message = format!("Cannot make a folder for the dump: {error}. Set TMPDIR.");
            Failure::new(ErrorKind::Io, message)
        })?;
        let file = folder.path().join("core");
        let dump = json!({ "request": "collectDump", "type": "heap", "path": output_path::as_text(&file)? });
        console.run(&self.target.aim(dump)?, &[])?;
        self.in_dump(&file, request, console)
    }

    fn in_dump(&self, file: &Path, request: Value, console: &Console) -> Outcome {
        let dump = self.budget.open_dump(file, console)?;
        console.show(self.budget.run(request, &[&dump], console)?)
    }
}
