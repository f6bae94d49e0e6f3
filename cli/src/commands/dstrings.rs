//! `dstrings`

use std::path::PathBuf;

use clap::Args;
use memory_introspect::ErrorKind;
use serde_json::json;

use crate::{
    console::Console,
    failure::{Failure, Outcome},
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
        // It is removed, with the dump in it, however the command ends.
        let mut folder = None;
        let file = match self.file {
            Some(file) => file,
            None if self.target.is_given() => {
                // The process is not stopped for a dump that could not be read.
                if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
                    let message = "This reads a dump, and dumps can be read only on Linux x64.";
                    return Err(Failure::new(ErrorKind::Unsupported, message));
                }
                let made = tempfile::tempdir().map_err(|error| {
                    Failure::new(
                        ErrorKind::Io,
                        format!("Cannot make a folder for the dump: {error}. Set TMPDIR."),
                    )
                })?;
                let file = folder.insert(made).path().join("core");
                let request = json!({ "request": "collectDump", "type": "heap", "path": output_path::as_text(&file)? });
                console.run(&self.target.aim(request)?, &[])?;
                file
            }
            None => return Err(Failure::usage("Name a dump, or a process with -p.")),
        };
        let dump = self.budget.open_dump(&file, console)?;
        let request = json!({
            "request": "findDuplicateStrings",
            "minCount": self.count,
            "minBytes": u64::from(self.size) << 10,
            "maxLength": self.length,
            "generations": self.generations || !self.dup,
            "duplicates": self.dup || !self.generations,
        });
        console.show(self.budget.run(request, &[&dump], console)?)
    }
}
