//! The one door for C, C# and the CLI: a JSON request starts a [`Job`], which ends in a report.
//!
//! `docs/requests.md` lists the requests.

mod analysis;
mod client;
mod columns;
mod counters;
mod dump;
mod dump_analysis;
mod events;
mod export;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod job;
mod memory;
mod options;
mod output;
mod page;
mod process;
mod trace;
mod tracking;
mod verdict;

pub use job::Job;

use self::{options::Request, output::Output};
use crate::error::{Error, Result};

type Handler = fn(Request<'_>) -> Result<Output>;

const HANDLERS: &[(&str, Handler)] = &[
    ("listProcesses", process::list),
    ("checkProcess", process::check),
    ("sendCommand", client::send_command),
    ("streamEvents", client::stream_events),
    ("listen", client::listen),
    ("collectDump", dump::collect),
    ("collectCounters", counters::collect),
    ("collectGraph", graph::collect),
    ("trackAllocations", tracking::start),
    ("drainHeapWalk", graph::drain),
    ("saveHeapWalk", memory::save_walk),
    ("measureMemory", memory::measure),
    ("openDump", dump_analysis::open),
    ("analyzeDump", dump_analysis::command),
    ("findDuplicateStrings", dump_analysis::duplicate_strings),
    ("loadGraph", graph::load),
    ("saveGraph", graph::save),
    ("listTypes", graph::list_types),
    ("listRoots", graph::list_roots),
    ("summarizeGraph", analysis::summarize),
    ("retainedSizes", analysis::retained_sizes),
    ("findRetained", analysis::find_retained),
    ("reportHeap", analysis::report_heap),
    ("reportRetained", analysis::report_retained),
    ("findPaths", analysis::find_paths),
    ("findLeaks", analysis::find_leaks),
    ("drawVerdict", verdict::draw),
    ("saveHeapPage", page::heap),
    ("saveProfilePage", page::profile),
    ("sample", trace::sample),
    ("collectTrace", events::collect),
    ("listTraceProfiles", events::list_profiles),
    ("reportAllocations", events::report_allocations),
    ("reportGcPauses", events::report_gc_pauses),
    ("loadTrace", trace::load),
    ("saveTrace", trace::save),
    ("narrowTrace", trace::narrow),
    ("reportProfile", trace::report),
    ("exportProfile", export::profile),
    ("exportAllocations", export::allocations),
];

fn run(mut request: Request<'_>) -> Result<Output> {
    let name: String = request.required("request")?;
    let Some((_, handler)) = HANDLERS.iter().find(|(known, _)| *known == name) else {
        let names: Vec<&str> = HANDLERS.iter().map(|(name, _)| *name).collect();
        return Err(Error::invalid_argument(format!(
            "There is no request named {name:?}. The requests are: {}.",
            names.join(", ")
        )));
    };
    handler(request)
}
