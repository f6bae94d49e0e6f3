//! Requests that record any events, and report a trace's allocations and GC pauses.

use super::{
    Output, Request,
    trace::{self, Plan},
};
use crate::{
    capture::{Selection, StoppingEvent},
    error::{Error, Result, Warning, WarningKind},
    profile::View,
    report::{AllocationReport, GcPauseReport, TraceProfileList},
};

pub(super) fn collect(mut request: Request<'_>) -> Result<Output> {
    let selection = Selection {
        providers: request.optional("providers")?.unwrap_or_default(),
        profiles: request.optional("profiles")?.unwrap_or_default(),
        clr_events: request.optional("clrEvents")?,
        clr_event_level: request.optional("clrEventLevel")?,
        rundown: request.optional("rundown")?,
    };
    let has_timer = request.has_timer()?;
    if has_timer && selection.rundown == Some(false) {
        let message = "The timer needs rundown, to name its stacks.";
        return Err(Error::invalid_argument(message));
    }
    let (providers, rundown) = selection.resolve()?;
    let stopping_event = StoppingEvent::new(
        request.optional("stoppingEventProviderName")?,
        request.optional("stoppingEventName")?,
        request.optional("stoppingEventPayloadFilter")?,
        &providers,
    )?;
    let plan = Plan {
        providers,
        rundown,
        has_timer,
        activity: request.optional("allocationActivity")?,
        stopping_event,
        is_open_ended: true,
    };
    trace::record(request, plan)
}

pub(super) fn list_profiles(request: Request<'_>) -> Result<Output> {
    request.begin()?;
    Output::report(&TraceProfileList::new())
}

pub(super) fn report_allocations(mut request: Request<'_>) -> Result<Output> {
    let (held, top) = (request.trace()?, request.positive("top")?);
    let view = View {
        allocations: true,
        excluded_modules: request.optional("excludedModules")?.unwrap_or_default(),
        just_my_code: request.flag("justMyCode")?,
        wall: false,
    };
    let context = request.begin()?;
    let report = AllocationReport::new(&held.trace, &view, top)?;
    if report.total.samples == 0 {
        let message = "The trace has no allocation samples. Either under 100 KB was allocated, \
            or they were not recorded: the profile `allocations` records them.";
        context.warn(Warning::new(WarningKind::NoEvents, message));
    }
    Output::report(&report)
}

pub(super) fn report_gc_pauses(mut request: Request<'_>) -> Result<Output> {
    let (held, top) = (request.trace()?, request.positive("top")?);
    let context = request.begin()?;
    let report = GcPauseReport::new(&held.trace, top);
    if report.pauses == 0 {
        let message = "The trace has no GC pauses. Either there was no collection, or they were \
            not recorded: the profile `gc-collect` records them.";
        context.warn(Warning::new(WarningKind::NoEvents, message));
    }
    let found = &held.trace.gc_pauses;
    let (listed, all) = (found.collections.len(), found.counts.iter().sum::<u64>());
    if all > listed as u64 {
        let message = format!(
            "Only the last {listed} of {all} collections were kept for the list. The totals and \
             percentiles cover them all."
        );
        context.warn(Warning::new(WarningKind::ListShortened, message));
    }
    Output::report(&report)
}
