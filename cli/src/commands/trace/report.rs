//! `trace report`

use std::{path::PathBuf, time::Duration};

use clap::{Args, Subcommand, ValueEnum, value_parser};
use serde_json::{Value, json};

use super::Sampler;
use crate::{
    console::Console,
    duration,
    failure::{Failure, Outcome},
    html::{self, Html},
    jobs::Finished,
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
    /// What samples a process [default: runtime]
    #[arg(long, global = true, ignore_case = true)]
    sampler: Option<Sampler>,
    /// Count every sample, waits included, in place of CPU time
    #[arg(long, global = true)]
    wall: bool,
    /// List only the N largest rows [default: 20, and all in JSON]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Drop this assembly's frames, so that their callers are charged
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',')]
    exclude_module: Option<Vec<String>>,
    /// Drop the framework's frames and native ones, so that your own code is charged
    #[arg(long, global = true)]
    just_my_code: bool,
    /// What a row is [default: method]
    #[arg(long, global = true, ignore_case = true)]
    by: Option<Grouping>,
    /// List only the rows with this text in a name
    #[arg(long, global = true, value_name = "TEXT")]
    filter: Option<String>,
    /// Show the callers and callees of this method, or of those with this text in a name
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "by")]
    method: Option<String>,
    /// The most memory to use [default: half of what is free]
    #[arg(long, global = true, value_name = "MB", value_parser = value_parser!(u64).range(1..))]
    budget_mb: Option<u64>,
    #[command(flatten)]
    html: Html,
    #[command(subcommand)]
    view: Option<View>,
}

#[derive(Clone, Copy, ValueEnum, serde::Serialize)]
#[serde(rename_all = "camelCase")]
enum Grouping {
    Method,
    /// An assembly or a native library
    Module,
    /// A source line, where there is a PDB
    Line,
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
    /// Allocated bytes, by type, by method and by call stack
    Allocations(Target),
    /// Each collection's generation, reason and pause
    GcPauses(Target),
}

impl Report {
    pub fn run(self, console: &Console) -> Outcome {
        let top = |shown| self.top.or((!console.is_json()).then_some(shown));
        let is_ranking = self.by.is_some() || self.filter.is_some() || self.method.is_some();
        let rows = top(SHOWN_ROWS);
        let (profile, request) = match &self.view {
            None => ("cpu-sampling", self.ranking(rows)),
            Some(View::TopN { number, .. }) => (
                "cpu-sampling",
                self.ranking(number.or(top(SHOWN_TOP_N_ROWS))),
            ),
            Some(_) if self.wall || self.sampler.is_some() => {
                return Err(Failure::usage(
                    "--wall and --sampler are only for a ranking of methods by time.",
                ));
            }
            Some(View::Allocations(_)) if is_ranking => ("allocations", self.ranking(rows)),
            Some(View::Allocations(_)) => (
                "allocations",
                json!({
                    "request": "reportAllocations",
                    "top": rows,
                    "excludedModules": self.exclude_module,
                    "justMyCode": self.just_my_code,
                }),
            ),
            Some(View::GcPauses(_))
                if self.exclude_module.is_some() || self.just_my_code || is_ranking =>
            {
                return Err(Failure::usage(
                    "gc-pauses has no stacks to exclude a module from, or to rank.",
                ));
            }
            Some(View::GcPauses(_)) => (
                "gc-collect",
                json!({ "request": "reportGcPauses", "top": rows }),
            ),
        };
        if self.wall && matches!(self.sampler, Some(Sampler::Timer)) {
            return Err(Failure::usage(
                "The timer samples only threads that run, so it has no --wall.",
            ));
        }
        let page = (self.html).request(self.about_view("saveProfilePage"), self.file.as_deref())?;
        if page.is_some() && matches!(self.view, Some(View::GcPauses(_))) {
            return Err(Failure::usage(
                "--html is only for methods and allocations.",
            ));
        }
        let trace = self.trace(profile, console)?;
        if let Some(page) = page {
            html::announce(&console.run(&page, &[&trace])?, console)?;
        }
        console.show(console.run(&request, &[&trace])?)
    }

    fn about_view(&self, request: &str) -> Value {
        let allocations = matches!(self.view, Some(View::Allocations(_)));
        // Our own assemblies are left out of time alone.
        let excluded = (self.exclude_module.as_deref()).or(allocations.then_some(&[]));
        json!({
            "request": request,
            "inclusive": matches!(self.view, Some(View::TopN { inclusive: true, .. })),
            "wall": self.wall,
            "allocations": allocations,
            "excludedModules": excluded,
            "justMyCode": self.just_my_code,
        })
    }

    fn ranking(&self, top: Option<u32>) -> Value {
        let mut request = self.about_view("reportProfile");
        (request["top"], request["by"]) = (json!(top), json!(self.by));
        (request["filter"], request["method"]) = (json!(self.filter), json!(self.method));
        request["budgetMb"] = json!(self.budget_mb);
        request
    }

    fn trace(&self, profile: &str, console: &Console) -> Outcome<Finished> {
        // The process may be named before the view or after it.
        let mut targets = vec![&self.target];
        if let Some(View::Allocations(target) | View::GcPauses(target)) = &self.view {
            targets.push(target);
        }
        targets.retain(|target| target.is_given());
        let request = match (&self.file, &targets[..], self.duration) {
            (Some(_), [], _) if self.sampler.is_some() => {
                return Err(Failure::usage("--sampler is for a process, not a file."));
            }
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
                    "sampler": self.sampler,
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
