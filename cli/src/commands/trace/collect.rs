//! `trace collect`

use std::{path::PathBuf, time::Duration};

use clap::Args;
use serde_json::json;

use super::convert::AlsoExport;
use crate::{console::Console, duration, failure::Outcome, output_path, target::Target};

#[derive(Args)]
pub struct Collect {
    #[command(flatten)]
    target: Target,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// How long to record: 10s, or [[DD:]HH:]MM:SS
    #[arg(long, value_parser = duration::parse)]
    duration: Duration,
    #[command(flatten)]
    export: AlsoExport,
}

impl Collect {
    pub fn run(self, console: &Console) -> Outcome {
        let path = output_path::as_text(&self.output)?;
        let duration_ms = self.duration.as_millis() as u64;
        let request = json!({ "request": "sample", "path": path, "durationMs": duration_ms });
        let mut trace = console.run(&self.target.aim(request)?, &[])?;
        self.export.run(&mut trace, &self.output, console)?;
        console.say(trace.result, &format!("Wrote {path}."))
    }
}
