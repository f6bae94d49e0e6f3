//! Requests that make, save and list a heap graph.

use std::{cell::Cell, collections::BTreeMap};

use serde_json::{Value, json};

use super::{Output, Request};
use crate::{
    analysis::{Collection, Heap, Total, cut_to_used_sizes, totals_by_type},
    capture::{self, HeapCapture, HeapOptions},
    clr::{self, Runtime},
    context::Context,
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    heap::{self, Graph, gcdump, sketch},
    image,
    os::{InputFile, OutputFile, OwnMemory},
    report::TypeRow,
    sos::{Dump, DuplicateOptions, DuplicateStrings, Session},
    work::Work,
};

pub(super) fn heap_options(request: &mut Request<'_>) -> Result<HeapOptions> {
    Ok(HeapOptions {
        target: request.target()?,
        timeout: request.timeout()?,
        max_nodes: request.positive("maxNodes")?,
        expect_large_graph: request.flag("expectLargeGraph")?,
        buffer_mb: request.buffer_mb()?,
        budget_bytes: request.budget_bytes()?,
        are_assemblies_kept: request.flag("assembliesKept")?,
    })
}

pub(super) fn no_objects() -> Error {
    let message = "This needs single objects, which a survey does not keep. `dotnet-introspect leaks` reads one.";
    Error::new(ErrorKind::Unsupported, message)
}

/// `result` holds the fields that only this source has.
fn graph_output(graph: Graph, mut result: Value, context: &Context) -> Result<Output> {
    let total: Total = totals_by_type(&graph).into_iter().sum();
    result["pid"] = graph.origin.pid.into();
    result["unixMs"] = json!(graph.origin.unix_ms);
    if graph.origin.is_survey {
        result["heapCapture"] = json!(HeapCapture::Survey);
        result["objects"] = total.count.into();
        result["references"] = Value::Null;
    } else {
        result["objects"] = graph.node_count().into();
        result["references"] = graph.edges.len().into();
    }
    result["bytes"] = total.bytes.into();
    result["nativeBytes"] = graph.budget.used().into();
    let output = Output::json(&result)?;
    let warnings = graph.origin.warnings.clone();
    Ok(output.holding(Heap::new(graph), warnings, context))
}

pub(super) fn collect(mut request: Request<'_>) -> Result<Output> {
    let options = heap_options(&mut request)?;
    let mode: HeapCapture = request.optional("heapCapture")?.unwrap_or_default();
    let allows_survey = request.flag("allowSurvey")?;
    let wants_duplicates = request.flag("duplicateStrings")?;
    if wants_duplicates && matches!(mode, HeapCapture::Walk | HeapCapture::Survey) {
        return Err(Error::invalid_argument(
            "A heap walk has no strings, nor has a survey. For duplicateStrings, set heapCapture to snapshot or auto.",
        ));
    }
    let collections: Option<Vec<Collection>> = request.optional("collections")?;
    let context = request.begin()?;
    let duplicates = Cell::new(None);
    let inspect = |runtime, graph: &Graph| {
        if wants_duplicates {
            duplicates.set(Some(live_duplicates(
                (runtime, graph),
                &DuplicateOptions::default(),
                true,
                context,
            )?));
        }
        Ok(())
    };
    let mut captured = capture::collect_graph(&options, (mode, allows_survey), &inspect, context)?;
    if let Some(collections) = collections {
        read_counts(&mut captured.graph, &collections)?;
    }
    let mut result = json!({ "heapCapture": captured.mode, "heapCaptureReason": captured.reason });
    match duplicates
        .take()
        .filter(|_| captured.mode == HeapCapture::Snapshot)
    {
        Some(found) => result["duplicateStrings"] = json!(found),
        None if wants_duplicates => context.warn(Warning::new(
            WarningKind::NoStrings,
            "Duplicate strings were not looked for, as no snapshot was taken.",
        )),
        None => {}
    }
    graph_output(captured.graph, result, context)
}

fn read_counts(graph: &mut Graph, collections: &[Collection]) -> Result<()> {
    if graph.origin.pid != std::process::id() || graph.origin.is_survey {
        let message = "Option collections is only for a walk or a snapshot of this process.";
        return Err(Error::invalid_argument(message));
    }
    let memory = OwnMemory::open().map_err(|error| {
        Error::new(
            ErrorKind::Io,
            format!("The collections' counts cannot be read: {error}."),
        )
    })?;
    cut_to_used_sizes(graph, collections, |at, bytes| memory.read(at, bytes))
}

pub(super) fn live_duplicates(
    (runtime, graph): (Runtime, &Graph),
    options: &DuplicateOptions,
    is_live_only: bool,
    context: &Context,
) -> Result<DuplicateStrings> {
    let session = Session {
        dump: &Dump::new(runtime),
        budget: &graph.budget,
        context,
        wants_json: true,
        thread: None,
    };
    DuplicateStrings::find(&session, options, is_live_only.then_some(graph))
}

pub(super) fn drain(mut request: Request<'_>) -> Result<Output> {
    let options = heap_options(&mut request)?;
    capture::drain_heap_walk(&options, request.begin()?)?;
    Output::json(&json!({}))
}

pub(super) fn load(mut request: Request<'_>) -> Result<Output> {
    let (path, budget) = (request.path("path")?, request.budget()?);
    let runtime_dir = request.optional_path("runtimeDir")?;
    let allows_survey = request.flag("allowSurvey")?;
    let context = request.begin()?;
    let size_limit = |start: &[u8]| image::size_limit(start).or(heap::size_limit(start));
    let input = InputFile::open(&path, size_limit, context)?;
    let is_dump = image::size_limit(&input.start).is_some();
    let graph = if is_dump {
        let (budget, cancel) = (&budget, &context.cancel);
        let runtime = Runtime::open(input, runtime_dir.as_deref(), Work { budget, cancel })?;
        clr::live_graph(&runtime, budget, context).map_err(|error| error.in_file(&path))?
    } else {
        heap::load(input, &budget, context)?
    };
    if graph.origin.is_survey && !allows_survey {
        return Err(no_objects().in_file(&path));
    }
    graph_output(graph, json!({ "isDump": is_dump }), context)
}

pub(super) fn save(mut request: Request<'_>) -> Result<Output> {
    let (graph, path) = (&request.heap_or_survey()?.graph, request.path("path")?);
    let context = request.begin()?;
    let file = OutputFile::create(&path)?;
    let bytes = match graph.origin.is_survey {
        true => sketch::write(graph, file)?,
        false => gcdump::write(graph, file, context)?,
    };
    Output::json(&json!({ "path": path, "bytes": bytes }))
}

pub(super) fn list_types(mut request: Request<'_>) -> Result<Output> {
    let graph = &request.heap_or_survey()?.graph;
    request.begin()?;
    Output::json(&BTreeMap::from([("types", TypeRow::all(graph))]))
}

pub(super) fn list_roots(mut request: Request<'_>) -> Result<Output> {
    let graph = request.graph()?;
    request.begin()?;
    Output::json(&BTreeMap::from([("roots", &graph.roots)]))
}
