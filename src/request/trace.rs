//! Requests that record, load and save a trace, and rank its methods.

use serde_json::json;

use super::{Output, Request};
use crate::{
    budget::{Budget, MB},
    capture::{self, Ending, Recording, StoppingEvent, TraceFile, Until},
    context::Context,
    error::{Error, Result, Warning},
    ipc::{Provider, Rundown, SessionConfig},
    os::memory,
    profile::{self, Trace, TraceReader},
    report::{ProfileReport, ProfileView},
};

const OWN_ASSEMBLIES: [&str; 3] = [
    "Memory.Introspect",
    "Memory.Introspect.Testing",
    "Memory.Introspect.AspNetCore",
];

/// What a trace job holds.
pub(super) struct HeldTrace {
    pub trace: Trace,
    spool: Option<TraceFile>,
}

/// What to record.
pub(super) struct Plan {
    pub providers: Vec<Provider>,
    pub rundown: Rundown,
    pub stopping_event: Option<StoppingEvent>,
    /// It needs no duration, and so its bytes are kept only if it has a path.
    pub is_open_ended: bool,
}

impl<'a> Request<'a> {
    pub(super) fn trace(&mut self) -> Result<&'a HeldTrace> {
        self.input_of("a trace")
    }

    pub(super) fn profile_view(&mut self) -> Result<ProfileView> {
        let excluded = self.optional("excludedModules")?;
        Ok(ProfileView {
            wall: self.flag("wall")?,
            excluded_modules: excluded.unwrap_or_else(|| OWN_ASSEMBLIES.map(String::from).into()),
        })
    }
}

pub(super) fn sample(request: Request<'_>) -> Result<Output> {
    let plan = Plan {
        providers: capture::sampling_providers(),
        rundown: Rundown::Full,
        stopping_event: None,
        is_open_ended: false,
    };
    record(request, plan)
}

pub(super) fn record(mut request: Request<'_>, plan: Plan) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let (buffer_mb, budget) = (request.buffer_mb()?, request.budget_bytes()?);
    let duration = request.milliseconds("durationMs")?;
    let path = request.optional_path("path")?;
    let context = request.begin()?;
    if !plan.is_open_ended && duration.is_none() {
        return Err(Error::invalid_argument("Option durationMs is required."));
    }
    let endpoint = target.locate()?;
    // Half is for the runtime's buffer, and half for the stacks and names.
    let half = budget.unwrap_or_else(|| memory::default_budget(endpoint.pid)) / 2;
    let recording = Recording {
        endpoint,
        timeout,
        session: SessionConfig {
            providers: plan.providers,
            buffer_mb: u64::from(buffer_mb).min(half / MB).max(1) as u32,
            rundown: plan.rundown,
        },
        duration,
    };
    let mut file = match &path {
        Some(path) => Some(TraceFile::named(path)?),
        None if plan.is_open_ended => None,
        None => Some(TraceFile::spool(half * 2)),
    };
    let budget = Budget::new(half);
    let mut reader = TraceReader::new(&budget);
    let mut observer = Until::new(plan.stopping_event, &mut reader, context);
    let recorded = capture::record(&recording, file.as_mut(), &mut observer, context)?;
    let mut trace = reader.finish(&recorded.reader);
    trace.warnings.extend(context.status().warnings);
    if let Some(error) = file.as_ref().and_then(TraceFile::failure) {
        context.warn(Warning::new("notKept", error.to_string()));
    }
    let details = Details {
        ending: recorded.ending,
        bytes: file.as_ref().map_or(0, TraceFile::length),
        reading_cpu_ms: recorded.reading_cost.as_secs_f64() * 1e3,
    };
    let spool = file.map_or(Ok(None), TraceFile::commit)?;
    trace_output(HeldTrace { trace, spool }, Some(details), &budget, context)
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    ending: Ending,
    bytes: u64,
    reading_cpu_ms: f64,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    events: u64,
    events_lost: u64,
    duration_ms: u64,
    native_bytes: u64,
    profiler_cpu_ms: Option<f64>,
    #[serde(flatten)]
    recorded: Option<Details>,
}

fn trace_output(
    held: HeldTrace,
    recorded: Option<Details>,
    budget: &Budget,
    context: &Context,
) -> Result<Output> {
    let output = Output::json(&Summary {
        events: held.trace.events,
        events_lost: held.trace.events_lost,
        duration_ms: held.trace.duration.as_millis() as u64,
        // Counting the spool has an undisposed result finalized, and its file closed, sooner.
        native_bytes: budget.used() + held.spool.as_ref().map_or(0, TraceFile::length),
        profiler_cpu_ms: held.trace.profiler_cpu_ms,
        recorded,
    })?;
    let warnings = held.trace.warnings.clone();
    Ok(output.holding(held, warnings, context))
}

pub(super) fn load(mut request: Request<'_>) -> Result<Output> {
    let (path, budget) = (request.path("path")?, request.budget()?);
    let context = request.begin()?;
    let trace = profile::load(&path, &budget, context)?;
    trace_output(HeldTrace { trace, spool: None }, None, &budget, context)
}

pub(super) fn save(mut request: Request<'_>) -> Result<Output> {
    let (held, path) = (request.trace()?, request.path("path")?);
    let context = request.begin()?;
    let not_kept =
        || Error::invalid_argument("Only a `sample` with no path keeps its bytes to be saved.");
    let spool = held.spool.as_ref().ok_or_else(not_kept)?;
    spool.save(&path, &context.cancel)?;
    Output::json(&json!({ "path": path, "bytes": spool.length() }))
}

pub(super) fn report(mut request: Request<'_>) -> Result<Output> {
    let (held, view) = (request.trace()?, request.profile_view()?);
    let (by_inclusive, top) = (request.flag("inclusive")?, request.positive("top")?);
    request.begin()?;
    Output::report(&ProfileReport::new(&held.trace, &view, by_inclusive, top))
}
