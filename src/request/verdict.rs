//! The request that weighs all evidence on a process's memory.

use super::{Output, Request};
use crate::{
    analysis::{Heap, Summary, verdict::Evidence},
    error::{Error, Result},
    report::{LeakReport, VerdictReport},
    sos::{self, Dump, Session},
};

/// Its inputs are, each optional: an earlier verdict, whose evidence it adds to; a series; and the
/// open dump that the series' graph is from.
pub(super) fn draw(mut request: Request<'_>) -> Result<Output> {
    let inputs: Vec<&Output> = std::iter::from_fn(|| request.input()).collect();
    let known = inputs.first().and_then(|first| first.data::<Evidence>());
    let dump = inputs.last().and_then(|last| last.data::<Dump>());
    let series = &inputs[usize::from(known.is_some())..inputs.len() - usize::from(dump.is_some())];
    let mut evidence = known.cloned().unwrap_or_default();
    if let Some(readings) = request.optional("readings")? {
        evidence.set_readings(readings);
    }
    evidence.last_reading = request.optional("lastReading")?.or(evidence.last_reading);
    evidence.stopped_by = request.optional("stoppedBy")?.or(evidence.stopped_by);
    let options = request.leak_options()?;
    let analysis = request.begin_analysis()?;
    let (work, mut leaks) = (analysis.work(), None);

    if let Some((latest, earlier)) = series.split_last() {
        let heap: &Heap = latest.data().ok_or_else(|| {
            Error::invalid_argument("The last capture among the inputs must be a graph job.")
        })?;
        let earlier = analysis.summaries(earlier)?;
        let mut earlier: Vec<&Summary> = earlier.iter().map(|summary| &**summary).collect();
        let (found, latest) = match dump.is_some() && evidence.has_captures() {
            true => evidence.name_from(&earlier, heap, &options.search, work)?,
            false => evidence.set_series(&earlier, heap, &options.search, work)?,
        };
        // A dump that names what holds the most is judged alone.
        earlier.retain(|_| found.unexplained.is_some());
        earlier.push(&latest);
        let report = LeakReport::of(&earlier, &found, options.top);
        analysis.context.warn_all(report.warnings.iter().cloned());
        leaks = Some(report);
    }
    let session = dump.map(|dump| Session {
        dump,
        budget: work.budget,
        context: analysis.context,
        wants_json: false,
        thread: None,
    });
    let live = series.last().and_then(|it| it.data::<Heap>());
    let checks = session
        .map(|session| sos::examine(&session, live.map(|it| &it.graph), &mut evidence))
        .transpose()?;
    let report = VerdictReport::new(&evidence, leaks, checks.unwrap_or_default());
    Ok(Output::report(&report)?.holding(evidence, Vec::new(), analysis.context))
}
