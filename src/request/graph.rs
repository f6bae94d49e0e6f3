//! Requests that make, save and list a heap graph.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Output, Request};
use crate::{
    analysis::{Heap, Total, totals_by_type},
    capture::{self, HeapOptions},
    clr::{self, Runtime},
    context::Context,
    error::Result,
    heap::{self, Graph, gcdump},
    os::OutputFile,
    report::TypeRow,
};

pub(super) fn heap_options(request: &mut Request<'_>) -> Result<HeapOptions> {
    Ok(HeapOptions {
        target: request.target()?,
        timeout: request.timeout()?,
        max_nodes: request.positive("maxNodes")?,
        expect_large_graph: request.flag("expectLargeGraph")?,
        buffer_mb: request.buffer_mb()?,
        budget_bytes: request.budget_bytes()?,
    })
}

fn graph_output(graph: Graph, context: &Context) -> Result<Output> {
    let total: Total = totals_by_type(&graph).into_iter().sum();
    let output = Output::json(&json!({
        "objects": graph.node_count(),
        "references": graph.edges.len(),
        "bytes": total.bytes,
        "nativeBytes": graph.budget.used(),
        "pid": graph.origin.pid,
        "unixMs": graph.origin.unix_ms,
    }))?;
    let warnings = graph.origin.warnings.clone();
    Ok(output.holding(Heap::new(graph), warnings, context))
}

pub(super) fn collect(mut request: Request<'_>) -> Result<Output> {
    let options = heap_options(&mut request)?;
    let context = request.begin()?;
    graph_output(capture::collect_graph(&options, context)?, context)
}

pub(super) fn drain(mut request: Request<'_>) -> Result<Output> {
    let options = heap_options(&mut request)?;
    capture::drain_heap_walk(&options, request.begin()?)?;
    Output::json(&json!({}))
}

pub(super) fn load(mut request: Request<'_>) -> Result<Output> {
    let (path, budget) = (request.path("path")?, request.budget()?);
    let runtime_dir = request.optional_path("runtimeDir")?;
    let context = request.begin()?;
    let graph = if clr::is_dump(&path) {
        let runtime = Runtime::open(&path, runtime_dir.as_deref(), &context.cancel)?;
        clr::live_graph(&runtime, &budget, context).map_err(|error| error.in_file(&path))?
    } else {
        heap::load(&path, &budget, context)?
    };
    graph_output(graph, context)
}

pub(super) fn save(mut request: Request<'_>) -> Result<Output> {
    let (graph, path) = (request.graph()?, request.path("path")?);
    let context = request.begin()?;
    let bytes = gcdump::write(graph, OutputFile::create(&path)?, context)?;
    Output::json(&json!({ "path": path, "bytes": bytes }))
}

pub(super) fn list_types(mut request: Request<'_>) -> Result<Output> {
    let graph = request.graph()?;
    request.begin()?;
    Output::json(&BTreeMap::from([("types", TypeRow::all(graph))]))
}

pub(super) fn list_roots(mut request: Request<'_>) -> Result<Output> {
    let graph = request.graph()?;
    request.begin()?;
    Output::json(&BTreeMap::from([("roots", &graph.roots)]))
}
