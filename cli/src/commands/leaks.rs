//! `leaks`

use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use serde_json::json;

use crate::{
    console::Console,
    duration,
    failure::{Failure, Outcome},
    heap_source::HeapSource,
    html::{self, Html},
    output_path, replies,
};

#[derive(Args)]
pub struct Leaks {
    /// One capture, or several of one process, the oldest first
    #[arg(conflicts_with = "Target", value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    source: HeapSource,
    /// Track the process's allocations for this long, between two captures, to show the lines that
    /// allocate each suspect: 60s, 5m or 00:05:00
    #[arg(long, value_name = "TIME", requires = "Target", conflicts_with = "files", value_parser = duration::parse)]
    track_allocations: Option<Duration>,
    /// Also write the live bytes of each tracked stack, as a pprof profile
    #[arg(long, value_name = "FILE")]
    pprof: Option<PathBuf>,
    /// Exit with 1 if there is a suspect
    #[arg(long)]
    fail_on_growth: bool,
    /// Leave out the suspect with this id
    #[arg(long, value_name = "ID")]
    ignore: Vec<String>,
    /// List only the first N suspects
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    top: Option<u32>,
    #[command(flatten)]
    html: Html,
}

impl Leaks {
    pub fn run(self, console: &Console) -> Outcome {
        if self.fail_on_growth && self.files.len() < 2 && self.track_allocations.is_none() {
            return Err(Failure::usage(
                "--fail-on-growth needs two files or more, or --track-allocations.",
            ));
        }
        (self.pprof.as_deref()).map_or(Ok(()), output_path::check_writable)?;
        let page = json!({ "request": "saveHeapPage", "ignore": self.ignore, "top": self.top });
        let page = self
            .html
            .request(page, self.files.last().map(PathBuf::as_path))?;
        let budget = &self.source.budget;
        let mut series = Vec::new();
        for file in self.files.iter().take(self.files.len().saturating_sub(1)) {
            series.push(budget.summarize(budget.load_any(file, console)?, console)?);
        }
        let mut tracking = None;
        if let Some(time) = self.track_allocations {
            let request = self
                .source
                .target
                .aim(json!({ "request": "trackAllocations" }))?;
            tracking = Some(console.run(&request, &[])?);
            series.push(budget.summarize(self.source.graph_or_survey(None, console)?, console)?);
            let words = humantime::format_duration(time);
            console.note(&format!("Waiting {words}. Keep the process under load."));
            console.wait(time)?;
        }
        let latest = self.files.last().map(PathBuf::as_path);
        series.push(self.source.graph_or_survey(latest, console)?);
        drop(tracking);
        let request = json!({ "request": "findLeaks", "ignore": self.ignore, "top": self.top });
        let inputs: Vec<_> = series.iter().collect();
        let leaks = budget.run(request, &inputs, console)?;
        if let Some(page) = page {
            html::announce(&budget.run(page, &inputs, console)?, console)?;
        }
        if let Some(path) = &self.pprof {
            let path = output_path::as_text(path)?;
            let request = json!({ "request": "exportAllocations", "path": path });
            match console.run(&request, &inputs[inputs.len() - 1..]) {
                Ok(_) => console.note(&format!("Wrote {path}.")),
                // The suspects cost the process its pauses, so they are shown even so.
                Err(failure) => {
                    console.note(&format!("error: {}", failure.message));
                    console.mark_failed();
                }
            }
        }
        if self.fail_on_growth && !leaks.read::<replies::Leaks>()?.suspects.is_empty() {
            console.mark_found();
        }
        console.show(leaks)
    }
}
