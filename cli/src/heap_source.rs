//! The flags that say where a heap comes from, and what reading it may cost.

use std::path::Path;

use clap::{Args, value_parser};
use serde_json::{Value, json};

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    heap_capture::HeapCapture,
    input_path,
    jobs::Finished,
    replies::{Graph, Method},
    target::Target,
};

/// About what a request's client notices.
const LONG_PAUSE_MS: f64 = 500.0;

#[derive(Args)]
pub struct Budget {
    /// The most memory to use, with the event buffer of any walk [default: half of what is free]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u64).range(1..))]
    budget_mb: Option<u64>,
    /// For a dump: the folder of the runtime that it was taken on, if that is not installed
    #[arg(long, value_name = "FOLDER")]
    runtime_dir: Option<String>,
}

impl Budget {
    /// These flags, as they were given.
    pub fn flags(&self) -> Vec<String> {
        let budget = self.budget_mb.map(|limit| format!("--budget-mb={limit}"));
        let runtime = (self.runtime_dir.as_ref()).map(|folder| format!("--runtime-dir={folder}"));
        budget.into_iter().chain(runtime).collect()
    }

    pub fn load(&self, file: &Path, console: &Console) -> Outcome<Finished> {
        self.run(self.loading(file)?, &[], console)
    }

    /// For a caller that needs no single objects, so that a survey will do.
    pub fn load_any(&self, file: &Path, console: &Console) -> Outcome<Finished> {
        let mut request = self.loading(file)?;
        request["allowSurvey"] = true.into();
        self.run(request, &[], console)
    }

    fn loading(&self, file: &Path) -> Outcome<Value> {
        Ok(
            json!({ "request": "loadGraph", "path": input_path::as_text(file)?, "runtimeDir": self.runtime_dir }),
        )
    }

    pub fn open_dump(&self, file: &Path, console: &Console) -> Outcome<Finished> {
        let path = input_path::as_text(file)?;
        console.run(
            &json!({ "request": "openDump", "path": path, "runtimeDir": self.runtime_dir }),
            &[],
        )
    }

    /// The graphs among `inputs` are already in memory, and count against the budget.
    pub fn run(
        &self,
        mut request: Value,
        inputs: &[&Finished],
        console: &Console,
    ) -> Outcome<Finished> {
        request["budgetMb"] = json!(self.budget_mb);
        if self.budget_mb.is_some() && !inputs.is_empty() {
            request["budgetCoversInputs"] = true.into();
        }
        console.run(&request, inputs)
    }

    /// Loads an earlier capture, and keeps only what a comparison needs.
    pub fn summarize(&self, graph: Finished, console: &Console) -> Outcome<Finished> {
        self.run(json!({ "request": "summarizeGraph" }), &[&graph], console)
    }
}

/// A live process, and the limits on capturing it.
#[derive(Args)]
pub struct HeapSource {
    #[command(flatten)]
    pub target: Target,
    /// A walk pauses the process for seconds, a snapshot for milliseconds, and auto walks only if a
    /// snapshot fails [default: walk for gcdump, else auto]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    heap_capture: Option<HeapCapture>,
    /// Fail if the live heap has more objects than this [default: no cap]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_nodes: Option<u64>,
    /// The size of the event buffer in the process [default: 1024]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    buffer_mb: Option<u32>,
    #[command(flatten)]
    pub budget: Budget,
}

impl HeapSource {
    pub fn request(&self, name: &str) -> Outcome<Value> {
        self.target.aim(json!({
            "request": name,
            "maxNodes": self.max_nodes,
            "bufferMb": self.buffer_mb,
            "budgetMb": self.budget.budget_mb,
        }))
    }

    /// Runs a `collectGraph` request in the mode that was asked for, or else in `usual`.
    pub fn capture(
        &self,
        mut request: Value,
        usual: HeapCapture,
        console: &Console,
    ) -> Outcome<Finished> {
        let mode = self.heap_capture.unwrap_or(usual);
        request["heapCapture"] = json!(mode);
        let graph = console.run(&request, &[])?;
        let was_long = graph.pause_ms.is_some_and(|pause| pause >= LONG_PAUSE_MS);
        let taken: Graph = graph.read()?;
        let reason = taken.heap_capture_reason.as_deref().unwrap_or_default();
        if mode == HeapCapture::Auto && taken.heap_capture == Some(Method::Walk) {
            console.note(&format!("The heap was walked. {reason}"));
        } else if taken.is_survey() {
            console.note(&format!("The heap was surveyed. {reason}"));
        } else if self.heap_capture.is_none()
            && mode == HeapCapture::Walk
            && was_long
            && cfg!(target_os = "linux")
        {
            console.note("With --heap-capture snapshot, the pause would be milliseconds.");
        }
        Ok(graph)
    }

    /// As `graph`, but a survey will do, and is taken where a graph would not fit.
    pub fn graph_or_survey(&self, file: Option<&Path>, console: &Console) -> Outcome<Finished> {
        match file {
            Some(file) => self.budget.load_any(file, console),
            None if self.target.is_given() => {
                let mut request = self.request("collectGraph")?;
                request["allowSurvey"] = true.into();
                self.capture(request, HeapCapture::Auto, console)
            }
            None => self.graph(None, HeapCapture::Auto, console),
        }
    }

    /// From `file`, or else from the process.
    pub fn graph(
        &self,
        file: Option<&Path>,
        usual: HeapCapture,
        console: &Console,
    ) -> Outcome<Finished> {
        match file {
            Some(file) => self.budget.load(file, console),
            None if self.target.is_given() => {
                self.capture(self.request("collectGraph")?, usual, console)
            }
            None => Err(Failure::usage("Name a file, or a process with -p.")),
        }
    }
}
