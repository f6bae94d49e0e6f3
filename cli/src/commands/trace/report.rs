//! `trace report`

use std::path::PathBuf;

use clap::{Args, value_parser};
use serde_json::json;

use crate::{console::Console, failure::Outcome};

#[derive(Args)]
pub struct Report {
    /// A .nettrace
    file: PathBuf,
    /// Count every sample, waits included, in place of CPU time
    #[arg(long)]
    wall: bool,
    /// List only the first N rows
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    top: Option<u32>,
}

impl Report {
    pub fn run(self, console: &Console) -> Outcome {
        let trace = super::load(&self.file, console)?;
        let request = json!({ "request": "reportProfile", "wall": self.wall, "top": self.top });
        console.show(console.run(&request, &[&trace])?)
    }
}
