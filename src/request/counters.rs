//! The request that reads counters, into a file, the column `live`, or both.

use super::{Output, Request};
use crate::{
    capture::{self, CounterOptions},
    context::Context,
    error::{Error, Result},
    limits::COUNTER_INTERVAL_SECONDS,
    profile::counters::{CounterSink, CounterValue, Selection},
    report::CounterFile,
};

struct Destinations<'a> {
    file: Option<CounterFile>,
    live: Option<&'a Context>,
}

impl CounterSink for Destinations<'_> {
    fn begin(&mut self, process: &str) -> Result<()> {
        self.file
            .as_mut()
            .map_or(Ok(()), |file| file.begin(process))
    }

    fn value(&mut self, value: &CounterValue<'_>) -> Result<()> {
        if let Some(context) = self.live {
            context.publish(&serde_json::to_vec(value).map_err(Error::internal)?);
        }
        self.file.as_mut().map_or(Ok(()), |file| file.value(value))
    }
}

pub(super) fn collect(mut request: Request<'_>) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let options = options(&mut request)?;
    let (path, format) = (request.optional_path("path")?, request.optional("format")?);
    let live = request.flag("live")?;
    let context = request.begin()?;
    if path.is_none() && !live {
        return Err(Error::invalid_argument(
            "The values have nowhere to go. Set path, live or both.",
        ));
    }
    let endpoint = target.locate()?;
    let file = path.map(|path| CounterFile::create(&path, format.unwrap_or_default()));
    let mut destinations = Destinations {
        file: file.transpose()?,
        live: live.then_some(context),
    };
    let collected =
        capture::collect_counters(endpoint, timeout, options, &mut destinations, context);
    // Hours of values are worth keeping, whatever ended the run.
    let file = (destinations.file).filter(|file| collected.is_ok() || file.has_values());
    let saved = file.map_or(Ok(()), CounterFile::commit);
    let collected = collected?;
    saved?;
    Output::json(&collected)
}

fn options(request: &mut Request<'_>) -> Result<CounterOptions> {
    let list: Option<String> = request.optional("counters")?;
    let mut options = CounterOptions::new(Selection::parse(&list.unwrap_or_default())?);
    options.duration = request.milliseconds("durationMs")?;
    for (name, option, most) in [
        (
            "refreshIntervalSeconds",
            &mut options.interval_seconds,
            COUNTER_INTERVAL_SECONDS,
        ),
        (
            "maxHistograms",
            &mut options.max_histograms,
            i32::MAX as u32,
        ),
        (
            "maxTimeSeries",
            &mut options.max_time_series,
            i32::MAX as u32,
        ),
    ] {
        *option = request.positive(name)?.unwrap_or(*option);
        if *option > most {
            let message = format!("Option {name} must be at most {most}.");
            return Err(Error::invalid_argument(message));
        }
    }
    Ok(options)
}
