//! `leaks`

use std::path::PathBuf;

use clap::{Args, value_parser};
use serde_json::json;

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    heap_source::HeapSource,
    html::{self, Html},
};

#[derive(Args)]
pub struct Leaks {
    /// One capture, or several of one process, the oldest first
    #[arg(conflicts_with = "Target", value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    source: HeapSource,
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
        if self.fail_on_growth && self.files.len() < 2 {
            return Err(Failure::usage("--fail-on-growth needs two files or more."));
        }
        let page = json!({ "request": "saveHeapPage", "ignore": self.ignore, "top": self.top });
        let page = self
            .html
            .request(page, self.files.last().map(PathBuf::as_path))?;
        let budget = &self.source.budget;
        let mut series = Vec::new();
        for file in self.files.iter().take(self.files.len().saturating_sub(1)) {
            series.push(budget.summarize(budget.load_any(file, console)?, console)?);
        }
        let latest = self.files.last().map(PathBuf::as_path);
        series.push(self.source.graph_or_survey(latest, console)?);
        let request = json!({ "request": "findLeaks", "ignore": self.ignore, "top": self.top });
        let inputs: Vec<_> = series.iter().collect();
        let leaks = budget.run(request, &inputs, console)?;
        if let Some(page) = page {
            html::announce(&budget.run(page, &inputs, console)?, console);
        }
        if self.fail_on_growth && leaks.result["suspects"] != json!([]) {
            console.mark_found();
        }
        console.show(leaks)
    }
}
