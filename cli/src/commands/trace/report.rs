//! `trace report`

use std::{path::PathBuf, time::Duration};

use clap::{Args, Subcommand, value_parser};
use serde_json::json;

use crate::{
    console::{Console, Finished},
    duration,
    failure::{Failure, Outcome},
    html::{self, Html},
    target::Target,
};

const SHOWN_ROWS: u32 = 20;
/// As in dotnet-trace.
const SHOWN_TOP_N_ROWS: u32 = 5;

#[derive(Args)]
pub struct Report {
    /// A .nettrace
    file: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// How long to record a process: 10s, or [[DD:]HH:]MM:SS [default: until Ctrl-C]
    #[arg(long, global = true, value_parser = duration::parse)]
    duration: Option<Duration>,
    /// Count every sample, waits included, in place of CPU time
    #[arg(long, global = true)]
    wall: bool,
    /// List only the N largest rows [default: 20, and all in JSON]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Drop this assembly's frames, so that their callers are charged
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',')]
    exclude_module: Option<Vec<String>>,
    /// The most memory to use [default: half of what is free]
    #[arg(long, global = true, value_name = "MB", value_parser = value_parser!(u64).range(1..))]
    budget_mb: Option<u64>,
    #[command(flatten)]
    html: Html,
    #[command(subcommand)]
    view: Option<View>,
}

#[derive(Subcommand)]
enum View {
    /// The methods that took the most time
    #[command(name = "topN", alias = "topn")]
    TopN {
        /// How many [default: 5, and all in JSON]
        #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
        number: Option<u32>,
        /// Rank a method by its time with its callees
        #[arg(long)]
        inclusive: bool,
    },
    /// Allocated bytes, by type and by call stack
    Allocations(Target),
    /// Each collection's generation, reason and pause
    GcPauses(Target),
}

impl Report {
    pub fn run(self, console: &Console) -> Outcome {
        let (wall, excluded) = (self.wall, &self.exclude_module);
        let top = |shown| self.top.or((!console.is_json()).then_some(shown));
        let methods = |top, inclusive| {
            json!({
                "request": "reportProfile",
                "top": top,
                "inclusive": inclusive,
                "wall": wall,
                "excludedModules": excluded,
            })
        };
        let rows = top(SHOWN_ROWS);
        let (profile, request) = match &self.view {
            None => ("cpu-sampling", methods(rows, false)),
            Some(View::TopN { number, inclusive }) => (
                "cpu-sampling",
                methods(number.or(top(SHOWN_TOP_N_ROWS)), *inclusive),
            ),
            Some(_) if wall => {
                return Err(Failure::usage("--wall is only for a ranking of methods."));
            }
            Some(View::Allocations(_)) => (
                "allocations",
                json!({ "request": "reportAllocations", "top": rows, "excludedModules": excluded }),
            ),
            Some(View::GcPauses(_)) if excluded.is_some() => {
                return Err(Failure::usage(
                    "gc-pauses has no stacks to exclude a module from.",
                ));
            }
            Some(View::GcPauses(_)) => (
                "gc-collect",
                json!({ "request": "reportGcPauses", "top": rows }),
            ),
        };
        let page = json!({
            "request": "saveProfilePage",
            "inclusive": request["inclusive"],
            "wall": wall,
            "excludedModules": excluded,
        });
        let page = self.html.request(page, self.file.as_deref())?;
        if page.is_some() && request["request"] != "reportProfile" {
            return Err(Failure::usage("--html is only for a ranking of methods."));
        }
        let trace = self.trace(profile, console)?;
        if let Some(page) = page {
            html::announce(&console.run(&page, &[&trace])?, console);
        }
        console.show(console.run(&request, &[&trace])?)
    }

    fn trace(&self, profile: &str, console: &Console) -> Outcome<Finished> {
        // The process may be named before the view or after it.
        let mut targets = vec![&self.target];
        if let Some(View::Allocations(target) | View::GcPauses(target)) = &self.view {
            targets.push(target);
        }
        targets.retain(|target| target.is_given());
        let request = match (&self.file, &targets[..], self.duration) {
            (Some(file), [], None) => return super::load(file, self.budget_mb, console),
            (Some(_), [], Some(_)) => {
                return Err(Failure::usage("--duration is for a process, not a file."));
            }
            (None, [target], duration) => {
                if duration.is_none() {
                    console.note("Press Ctrl-C to end the recording.");
                }
                target.aim(json!({
                    "request": "collectTrace",
                    "profiles": [profile],
                    "budgetMb": self.budget_mb,
                    "durationMs": duration.map(|duration| duration.as_millis() as u64),
                }))?
            }
            _ => {
                return Err(Failure::usage(
                    "Name either a file, or one process with -p.",
                ));
            }
        };
        console.run(&request, &[])
    }
}
