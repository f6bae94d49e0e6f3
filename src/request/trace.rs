//! Requests that record, load and save a trace, and rank its methods.

use std::time::Duration;

use serde_json::json;

use super::{Output, Request};
use crate::{
    budget::{Budget, MB},
    capture::{self, Ending, Recording, StoppingEvent, TraceFile, Until},
    context::Context,
    error::{Error, Result, Warning, WarningKind},
    heap::type_name::OUR_ASSEMBLIES,
    ipc::{Provider, Rundown, SessionConfig},
    os::InputFile,
    os::memory,
    profile::{self, Trace, TraceReader, View},
    report::{Grouping, ProfileReport, Ranking},
};

#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
enum Sampler {
    Runtime,
    Timer,
}

/// What a trace job holds.
pub(super) struct HeldTrace {
    pub trace: Trace,
    spool: Option<TraceFile>,
}

/// What to record.
pub(super) struct Plan {
    pub providers: Vec<Provider>,
    pub rundown: Rundown,
    pub has_timer: bool,
    pub activity: Option<u32>,
    pub stopping_event: Option<StoppingEvent>,
    /// It needs no duration, and so its bytes are kept only if it has a path.
    pub is_open_ended: bool,
}

impl<'a> Request<'a> {
    pub(super) fn trace(&mut self) -> Result<&'a HeldTrace> {
        self.input_of("a trace")
    }

    pub(super) fn has_timer(&mut self) -> Result<bool> {
        Ok(self.optional("sampler")? == Some(Sampler::Timer))
    }

    pub(super) fn profile_view(&mut self) -> Result<View> {
        let excluded = self.optional("excludedModules")?;
        Ok(View {
            wall: self.flag("wall")?,
            allocations: self.flag("allocations")?,
            excluded_modules: excluded.unwrap_or_else(|| OUR_ASSEMBLIES.map(String::from).into()),
            just_my_code: self.flag("justMyCode")?,
        })
    }

    pub(super) fn ranking(&mut self) -> Result<Ranking> {
        Ok(Ranking {
            inclusive: self.flag("inclusive")?,
            top: self.positive("top")?,
            ..Ranking::default()
        })
    }
}

pub(super) fn sample(mut request: Request<'_>) -> Result<Output> {
    let plan = Plan {
        providers: capture::sampling_providers(),
        rundown: Rundown::Full,
        has_timer: request.has_timer()?,
        activity: None,
        stopping_event: None,
        is_open_ended: false,
    };
    record(request, plan)
}

pub(super) fn record(mut request: Request<'_>, mut plan: Plan) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let (buffer_mb, budget) = (request.buffer_mb()?, request.budget_bytes()?);
    let duration = request.milliseconds("durationMs")?;
    let path = request.optional_path("path")?;
    let context = request.begin()?;
    if plan.has_timer {
        (plan.providers, plan.rundown) = (capture::with_timer(plan.providers)?, Rundown::Full);
    }
    if !plan.is_open_ended && duration.is_none() {
        return Err(Error::invalid_argument("Option durationMs is required."));
    }
    let endpoint = target.locate()?;
    // Half is for the runtime's buffer, and half for the stacks and names.
    let half = budget.unwrap_or_else(|| memory::default_budget(endpoint.pid)) / 2;
    let budget = Budget::new(half);
    let recording = Recording {
        endpoint,
        timeout,
        session: SessionConfig {
            providers: plan.providers,
            buffer_mb: u64::from(buffer_mb).min(half / MB).max(1) as u32,
            rundown: plan.rundown,
        },
        duration,
        timer: plan.has_timer.then(|| budget.clone()),
    };
    let mut file = match &path {
        Some(path) => Some(TraceFile::named(path)?),
        None if plan.is_open_ended => None,
        None => Some(TraceFile::spool(half * 2)),
    };
    let mut reader = TraceReader::new(&budget);
    reader.activity = plan.activity;
    let mut observer = Until::new(plan.stopping_event, &mut reader, context);
    let recorded = capture::record(&recording, file.as_mut(), &mut observer, context)?;
    let mut trace = reader.finish(&recorded.reader);
    trace.warnings.extend(context.status().warnings);
    if let Some(error) = file.as_ref().and_then(TraceFile::failure) {
        context.warn(Warning::new(WarningKind::NotKept, error.to_string()));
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

impl HeldTrace {
    fn spool(&self) -> Result<&TraceFile> {
        let message = "Only a `sample` with no path keeps its bytes to be saved.";
        (self.spool.as_ref()).ok_or_else(|| Error::invalid_argument(message))
    }
}

pub(super) fn save(mut request: Request<'_>) -> Result<Output> {
    let (held, path) = (request.trace()?, request.path("path")?);
    let context = request.begin()?;
    let spool = held.spool()?;
    spool.save(&path, &context.cancel)?;
    Output::json(&json!({ "path": path, "bytes": spool.length() }))
}

/// The last moments of a timer's profile.
pub(super) fn narrow(mut request: Request<'_>) -> Result<Output> {
    let (held, budget) = (request.trace()?, request.budget()?);
    let last = Duration::from_millis(request.required("durationMs")?);
    let context = request.begin()?;
    if !held.trace.is_timed {
        return Err(Error::invalid_argument(
            "Only a timer's profile can be narrowed.",
        ));
    }
    let (file, skipped) = (
        held.spool()?.reread()?,
        held.trace.duration.saturating_sub(last),
    );
    let trace = profile::read(
        InputFile::of(&file, "the trace".as_ref(), context)?,
        skipped,
        &budget,
        context,
    )?;
    trace_output(HeldTrace { trace, spool: None }, None, &budget, context)
}

pub(super) fn report(mut request: Request<'_>) -> Result<Output> {
    let (trace, view) = (&request.trace()?.trace, request.profile_view()?);
    let ranking = Ranking {
        by: request.optional("by")?.unwrap_or_default(),
        filter: request.optional("filter")?,
        method: request.optional("method")?,
        ..request.ranking()?
    };
    let budget = request.budget()?;
    let context = request.begin()?;
    let (lines, warnings) = match ranking.by {
        Grouping::Line => trace.lines(&view, &budget, &context.cancel)?,
        _ => Default::default(),
    };
    warnings.into_iter().for_each(|it| context.warn(it));
    Output::report(&ProfileReport::new(
        trace,
        trace.profile(&view)?,
        lines,
        &ranking,
    ))
}
