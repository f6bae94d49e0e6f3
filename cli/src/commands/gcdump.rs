//! `gcdump`, with dotnet-gcdump's verbs and flags.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, value_parser};
use serde_json::{Value, json};

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    heap_capture::HeapCapture,
    heap_source::{Budget, HeapSource},
    html::{self, Html},
    jobs::Finished,
    output_path,
    replies::Graph,
    type_order::TypeOrder,
};

const TYPES_ON_A_TERMINAL: u32 = 50;

#[derive(Subcommand)]
pub enum Gcdump {
    /// Capture a process's heap into a .gcdump
    Collect {
        #[command(flatten)]
        capture: Capture,
        /// The file to write [default: DATE_TIME_PID.gcdump]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Keep only types and holders, in a .survey for `leaks`. It needs little memory
        #[arg(long, conflicts_with_all = ["heap_capture", "discard", "max_nodes", "buffer_mb"])]
        survey: bool,
        /// Build and save nothing, to measure what the runtime alone costs
        #[arg(long, hide = true)]
        discard: bool,
    },
    /// List a heap's types, from a file or a process
    Report {
        /// A .gcdump, a dump, or a .nettrace that holds a heap walk
        #[arg(conflicts_with = "Target")]
        file: Option<PathBuf>,
        #[command(flatten)]
        source: HeapSource,
        /// An earlier capture to compare with
        #[arg(short, long, value_name = "FILE")]
        baseline: Option<PathBuf>,
        /// Put first the types that have most of this or, with a baseline, that gained most [default: bytes]
        #[arg(long, value_name = "FIGURE", ignore_case = true)]
        sort: Option<TypeOrder>,
        /// List only the types whose names contain this, in any letter case
        #[arg(long, value_name = "TEXT")]
        filter: Option<String>,
        /// List only the first N types [default: all, or 50 on a terminal]
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
        top: Option<u32>,
        #[command(flatten)]
        html: Html,
        /// Accepted as dotnet-gcdump does, which has only this one
        #[arg(short = 't', long, value_parser = ["heapstat"], ignore_case = true)]
        report_type: Option<String>,
    },
    /// Turn a .nettrace that holds a heap walk into a .gcdump
    Convert {
        /// The file to read
        file: PathBuf,
        /// The file to write [default: FILE with the extension .gcdump]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        budget: Budget,
    },
    /// List the .NET processes that can be reached
    Ps,
}

#[derive(Args)]
pub struct Capture {
    /// Give up after this many seconds without progress
    #[arg(short, long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(flatten)]
    source: HeapSource,
}

impl Capture {
    fn request(&self, name: &str) -> Outcome<Value> {
        let mut request = self.source.request(name)?;
        request["timeoutMs"] = json!(u64::from(self.timeout) * 1000);
        Ok(request)
    }
}

impl Gcdump {
    pub fn run(self, console: &Console) -> Outcome {
        match self {
            Self::Collect {
                capture,
                discard: true,
                ..
            } => {
                let drained = console.run(&capture.request("drainHeapWalk")?, &[])?;
                console.say(json!({ "pauseMs": drained.pause_ms }), "Discarded.")
            }
            Self::Collect {
                capture,
                output,
                survey,
                ..
            } => {
                let mut request = capture.request("collectGraph")?;
                let default = format!(
                    "{}_{}",
                    output_path::timestamp(),
                    capture.source.target.label()
                );
                let extension = if survey { "survey" } else { "gcdump" };
                let path =
                    output_path::with_extension(&output.unwrap_or(default.into()), extension);
                output_path::check_writable(&path)?;
                let graph = if survey {
                    request["heapCapture"] = "survey".into();
                    console.run(&request, &[])?
                } else {
                    (capture.source).capture(request, HeapCapture::Walk, console)?
                };
                save(&graph, &path, console)
            }
            Self::Report {
                file,
                source,
                baseline,
                sort,
                filter,
                top,
                html,
                ..
            } => {
                let page = html.request(json!({ "request": "saveHeapPage" }), file.as_deref())?;
                let baseline = baseline
                    .map(|file| source.budget.load(&file, console))
                    .transpose()?;
                let graph = source.graph(file.as_deref(), HeapCapture::Walk, console)?;
                let inputs: Vec<&Finished> = baseline.iter().chain([&graph]).collect();
                let top = top.or(console.is_read_by_a_person().then_some(TYPES_ON_A_TERMINAL));
                let request =
                    json!({ "request": "reportHeap", "sort": sort, "filter": filter, "top": top });
                let report = source.budget.run(request, &inputs, console)?;
                if let Some(page) = page {
                    html::announce(&source.budget.run(page, &inputs, console)?, console)?;
                }
                console.show(report)
            }
            Self::Convert {
                file,
                output,
                budget,
            } => {
                let path = output.unwrap_or_else(|| file.with_extension("gcdump"));
                if path
                    .canonicalize()
                    .is_ok_and(|path| file.canonicalize().ok() == Some(path))
                {
                    return Err(Failure::usage(
                        "That would write over the input. Name another file with -o.",
                    ));
                }
                save(&budget.load(&file, console)?, &path, console)
            }
            Self::Ps => super::ps(console),
        }
    }
}

fn save(graph: &Finished, path: &Path, console: &Console) -> Outcome {
    let path = output_path::as_text(path)?;
    console.run(&json!({ "request": "saveGraph", "path": path }), &[graph])?;
    let saved: Graph = graph.read()?;
    let mut result = json!({
        "path": path,
        "objects": saved.objects,
        "references": saved.references,
        "bytes": saved.bytes,
    });
    let mut line = format!("Wrote {path}: {}.", saved.totals());
    if let Some(pause_ms) = graph.pause_ms {
        result["pauseMs"] = json!(pause_ms);
        result["heapCapture"] = json!(saved.heap_capture);
        result["heapCaptureReason"] = json!(saved.heap_capture_reason);
        line += &format!(" The process was paused for {pause_ms:.0} ms.");
    }
    console.say(result, &line)
}
