//! `retained`

use std::path::PathBuf;

use clap::{Args, value_parser};
use serde_json::json;

use crate::{
    console::Console, failure::Outcome, heap_capture::HeapCapture, heap_source::HeapSource,
};

#[derive(Args)]
pub struct Retained {
    /// A .gcdump, a dump, or a .nettrace that holds a heap walk
    #[arg(conflicts_with = "Target")]
    file: Option<PathBuf>,
    /// Only what the objects of this type retain, with or without its namespace
    #[arg(short, long = "type", value_name = "NAME", conflicts_with = "address")]
    type_name: Option<String>,
    /// Only what the object at this hexadecimal address retains
    #[arg(long)]
    address: Option<String>,
    /// Show N levels of the tree [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    depth: Option<u32>,
    /// List the N largest rows below each row, and as many types [default: 5]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    top: Option<u32>,
    #[command(flatten)]
    source: HeapSource,
}

impl Retained {
    pub fn run(self, console: &Console) -> Outcome {
        let graph = (self.source).graph(self.file.as_deref(), HeapCapture::Auto, console)?;
        let request = json!({
            "request": "reportRetained", "type": self.type_name, "address": self.address,
            "depth": self.depth, "top": self.top,
        });
        console.show(self.source.budget.run(request, &[&graph], console)?)
    }
}
