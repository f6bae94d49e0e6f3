//! Requests that look inside a dump.

use std::cell::Cell;

use serde_json::json;

use super::{
    Output, Request,
    graph::{heap_options, live_duplicates},
};
use crate::{
    budget::Budget,
    capture::{self, HeapCapture},
    clr::Runtime,
    context::Phase,
    error::{Error, Result},
    heap::Graph,
    image,
    os::{InputFile, memory},
    sos::{self, Dump, DuplicateOptions, DuplicateStrings, Session},
    work::Work,
};

impl<'a> Request<'a> {
    fn dump(&mut self) -> Result<&'a Dump> {
        self.input_of("an openDump")
    }

    fn in_dump(
        mut self,
        wants_json: bool,
        work: impl FnOnce(&Session<'_>) -> Result<Output>,
    ) -> Result<Output> {
        let (dump, budget) = (self.dump()?, &self.budget()?);
        let context = self.begin()?;
        context.enter(Phase::Analyzing);
        work(&Session {
            dump,
            budget,
            context,
            wants_json,
            thread: None,
        })
    }
}

pub(super) fn open(mut request: Request<'_>) -> Result<Output> {
    let (path, runtime_dir) = (request.path("path")?, request.optional_path("runtimeDir")?);
    let context = request.begin()?;
    let input = InputFile::open(&path, image::size_limit, context)?;
    let (budget, cancel) = (&Budget::new(memory::default_budget(None)), &context.cancel);
    let runtime = Runtime::open(input, runtime_dir.as_deref(), Work { budget, cancel })?;
    let origin = runtime.origin.clone();
    let output = Output::json(&json!({
        "pid": origin.pid,
        "runtimeVersion": origin.runtime_version,
        "hasHeap": runtime.require_heap().is_ok(),
        "insideGc": runtime.layout.is_inside_gc,
    }))?;
    Ok(output.holding(Dump::new(runtime), origin.warnings, context))
}

pub(super) fn command(mut request: Request<'_>) -> Result<Output> {
    let (line, text_only) = (
        request.required::<String>("command")?,
        request.flag("textOnly")?,
    );
    let thread = request.optional("thread")?;
    request.in_dump(!text_only, |session| {
        let answer = sos::run(&line, &session.on_thread(thread)?)?;
        let mut output = Output::json(&if text_only { json!({}) } else { answer.json })?;
        output.text = answer.text;
        Ok(output)
    })
}

pub(super) fn duplicate_strings(mut request: Request<'_>) -> Result<Output> {
    let defaults = DuplicateOptions::default();
    let options = DuplicateOptions {
        least_count: request
            .optional("minCount")?
            .unwrap_or(defaults.least_count),
        least_bytes: request
            .optional("minBytes")?
            .unwrap_or(defaults.least_bytes),
        shown_length: (request.positive::<u16>("maxLength")?)
            .map_or(defaults.shown_length, Into::into),
        with_generations: request.optional("generations")?.unwrap_or(true),
        with_strings: request.optional("duplicates")?.unwrap_or(true),
    };
    if !request.has_inputs() {
        return live_duplicate_strings(request, &options);
    }
    request.in_dump(true, |session| {
        Output::report(&DuplicateStrings::find(session, &options, None)?)
    })
}

/// From a snapshot, with the same figures as from a dump.
fn live_duplicate_strings(mut request: Request<'_>, options: &DuplicateOptions) -> Result<Output> {
    let heap_options = heap_options(&mut request)?;
    let (context, found) = (request.begin()?, Cell::new(None));
    let inspect = |runtime, graph: &Graph| {
        found.set(Some(live_duplicates(
            (runtime, graph),
            options,
            false,
            context,
        )?));
        Ok(())
    };
    capture::collect_graph(
        &heap_options,
        (HeapCapture::Snapshot, false),
        &inspect,
        context,
    )?;
    Output::report(
        &found
            .take()
            .ok_or_else(|| Error::internal("a snapshot was not inspected"))?,
    )
}
