//! `trace`, with dotnet-trace's verbs and flags.

mod collect;
mod convert;
mod report;

use std::path::Path;

use clap::Subcommand;
use serde_json::json;

use crate::{console::Console, failure::Outcome, input_path, jobs::Finished};

#[derive(Subcommand)]
pub enum Trace {
    /// Record a .nettrace
    Collect(collect::Collect),
    /// Report methods, allocations or GC pauses, from a file or a process
    Report(report::Report),
    /// Write a trace's CPU samples for another viewer
    Convert(convert::Convert),
    /// List the profiles that `collect` takes
    ListProfiles,
    /// List the .NET processes that can be reached
    Ps,
}

impl Trace {
    pub fn run(self, console: &Console) -> Outcome {
        match self {
            Self::Collect(command) => command.run(console),
            Self::Convert(command) => command.run(console),
            Self::Report(command) => command.run(console),
            Self::ListProfiles => {
                console.show(console.run(&json!({ "request": "listTraceProfiles" }), &[])?)
            }
            Self::Ps => super::ps(console),
        }
    }
}

fn load(file: &Path, budget_mb: Option<u64>, console: &Console) -> Outcome<Finished> {
    let path = input_path::as_text(file)?;
    console.run(
        &json!({ "request": "loadTrace", "path": path, "budgetMb": budget_mb }),
        &[],
    )
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "camelCase")]
enum Sampler {
    /// Works everywhere and also shows waits, but slows the app and misses short methods
    Runtime,
    /// Cheap and exact, on Linux. It wraps one of the runtime's signal handlers for good
    Timer,
}
