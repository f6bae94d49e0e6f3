//! `paths`

use std::path::PathBuf;

use clap::{ArgGroup, Args, value_parser};
use serde_json::json;

use crate::{
    console::Console, failure::Outcome, heap_capture::HeapCapture, heap_source::HeapSource,
};

#[derive(Args)]
#[command(group(ArgGroup::new("objects").required(true)))]
pub struct Paths {
    /// A .gcdump, a dump, or a .nettrace that holds a heap walk
    #[arg(conflicts_with = "Target")]
    file: Option<PathBuf>,
    /// The objects of this type, with or without its namespace
    #[arg(short, long = "type", value_name = "NAME", group = "objects")]
    type_name: Option<String>,
    /// The object at this hexadecimal address
    #[arg(long, group = "objects")]
    address: Option<String>,
    /// List the N fullest paths, and as many for each further holder
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    top: Option<u32>,
    #[command(flatten)]
    source: HeapSource,
}

impl Paths {
    pub fn run(self, console: &Console) -> Outcome {
        let graph = self
            .source
            .graph(self.file.as_deref(), HeapCapture::Auto, console)?;
        let top = self.top.or(console.is_json().then_some(u32::MAX));
        let request = json!({ "request": "findPaths", "type": self.type_name, "address": self.address, "top": top });
        console.show(self.source.budget.run(request, &[&graph], console)?)
    }
}
