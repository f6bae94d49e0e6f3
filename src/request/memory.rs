//! Requests that still work when memory is short.

use super::{Output, Request, graph::heap_options};
use crate::{
    analysis::{Heap, Summary, Total},
    capture::{self, GcFigures},
    error::{Error, ErrorKind, Result},
    ipc::Target,
    os::{memory, process},
    report::{MemoryReport, WalkReport},
};

/// A summary without holders. A type of its own keeps it out of the search for suspects, where
/// every holder would seem new.
struct TypeTotals(Summary);

pub(super) fn measure(mut request: Request<'_>) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let (heap, committed) = (
        request.optional("gcHeapBytes")?,
        request.optional("gcCommittedBytes")?,
    );
    let context = request.begin()?;
    let known = |pid: Option<u32>| {
        pid.ok_or_else(|| {
            Error::invalid_argument(
                "A port does not tell which process to measure. Give its id or name.",
            )
        })
    };
    let (pid, gc) = match (target, heap, committed) {
        (Target::Pid(pid), Some(heap), Some(committed)) => (pid, GcFigures { heap, committed }),
        (target, None, None) => {
            let endpoint = target.locate()?;
            (
                known(endpoint.pid)?,
                GcFigures::ask(endpoint, timeout, context)?,
            )
        }
        _ => {
            let message = "Give gcHeapBytes and gcCommittedBytes together, and with pid.";
            return Err(Error::invalid_argument(message));
        }
    };
    let (resident, files) = process::resident_and_file_bytes(pid).ok_or_else(|| {
        let (kind, why) = match process::is_alive(pid) {
            true => (
                ErrorKind::Unsupported,
                "the system does not show us its memory",
            ),
            false => (ErrorKind::ProcessNotFound, "it is not running"),
        };
        Error::new(kind, format!("Cannot measure process {pid}: {why}."))
    })?;
    Output::report(&MemoryReport::new(
        pid,
        resident,
        (files, process::thread_count(pid)),
        &gc,
        // It takes a walk of the page tables, which a watcher that gives its own figures should not pay for.
        heap.is_none()
            .then(|| process::NativeUses::of(pid))
            .flatten(),
        memory::container(pid),
    ))
}

pub(super) fn save_walk(mut request: Request<'_>) -> Result<Output> {
    let (options, path) = (heap_options(&mut request)?, request.path("path")?);
    let max_file_bytes = request.positive("maxFileBytes")?;
    let baseline = request.input().map(totals_of).transpose()?;
    let context = request.begin()?;
    if options.max_nodes.is_some() {
        return Err(Error::invalid_argument(
            "A streamed walk has no node cap. Leave out maxNodes.",
        ));
    }
    let (census, file_bytes) = capture::save_heap_walk(&options, &path, max_file_bytes, context)?;
    let totals = (census.totals.into_iter()).map(|(count, bytes)| Total { count, bytes });
    let summary = Summary::of_totals(
        census.origin,
        census.types.into_iter().zip(totals).collect(),
    );
    let report = WalkReport::new(path, file_bytes, &summary, baseline.as_ref());
    if let Some(warning) = &report.warning {
        context.warn(warning.clone());
    }
    let warnings = summary.origin.warnings.clone();
    Ok(Output::json(&report)?.holding(TypeTotals(summary), warnings, context))
}

fn totals_of(input: &Output) -> Result<Summary> {
    let walked = input.data::<TypeTotals>().map(|totals| &totals.0);
    let of_types =
        |summary: &Summary| Summary::of_totals(summary.origin.clone(), summary.types.clone());
    (walked.or(input.data()).map(of_types))
        .or_else(|| input.data::<Heap>().map(Summary::of_types))
        .ok_or_else(|| {
            Error::invalid_argument("The baseline is not a graph, a summary or a saved walk.")
        })
}
