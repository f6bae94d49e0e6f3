//! Asks a runtime for its EventCounters and meters, and passes on their values as they arrive.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use serde::Serialize;

use super::{Ending, Observer, Peer, Recording, block_on, record};
use crate::{
    context::{Context, Phase},
    error::{Result, Warning, WarningKind},
    events::level,
    ipc::{Endpoint, ProcessInfo, Provider, Rundown, SessionConfig},
    profile::counters::{
        CounterReader, CounterSink, METRICS_PROVIDER, MeterSession, Selection, Source,
    },
};

const BUFFER_MB: u32 = 32;
const TIME_SERIES_KEYWORD: u64 = 0x2;
/// From this version on, tools that use this id and the same settings read meters side by side.
const SHARING_VERSION: u32 = 8;
const SHARED_SESSION: &str = "SHARED";

pub(crate) struct CounterOptions {
    pub selection: Selection,
    /// Whole seconds, because runtimes parse a fraction in the target's culture.
    pub interval_seconds: u32,
    pub max_histograms: u32,
    pub max_time_series: u32,
    /// `None`: until it is cancelled or the target exits.
    pub duration: Option<Duration>,
}

impl CounterOptions {
    /// With dotnet-counters' defaults, so that the two can share a session.
    pub fn new(selection: Selection) -> Self {
        Self {
            selection,
            interval_seconds: 1,
            max_histograms: 10,
            max_time_series: 1000,
            duration: None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CountersCollected {
    pub ending: Ending,
    pub values: u64,
    pub events_lost: u64,
}

impl Observer for CounterReader<'_> {
    fn has_seen_enough(&self) -> bool {
        self.is_shut_out() || self.sink_has_enough()
    }
}

pub(crate) fn collect_counters(
    endpoint: Endpoint,
    timeout: Duration,
    options: CounterOptions,
    sink: &mut dyn CounterSink,
    context: &Context,
) -> Result<CountersCollected> {
    context.enter(Phase::Connecting);
    let peer = Peer { endpoint, timeout };
    let process = block_on(async {
        let asking = ProcessInfo::ask(&peer.endpoint);
        let asking = peer.within_timeout("asking for the runtime's version", asking);
        context.cancel.unless_raised(asking).await
    })?;
    sink.begin(&process.entry_assembly)?;

    let client = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
    let meters = MeterSession {
        id: match process.major_version() {
            SHARING_VERSION.. => SHARED_SESSION.to_owned(),
            _ => client.clone(),
        },
        client,
        interval_seconds: options.interval_seconds,
    };
    let mut providers = event_sources(&options);
    providers.extend(metrics_provider(&options, &meters));
    let recording = Recording {
        timer: None,
        endpoint: peer.endpoint,
        timeout,
        session: SessionConfig {
            providers,
            buffer_mb: BUFFER_MB,
            rundown: Rundown::None,
        },
        duration: options.duration,
    };
    let mut reader = CounterReader::new(options.selection, meters, sink, context);
    let recorded = record(&recording, None, &mut reader, context)?;
    let events_lost = recorded.reader.events_lost();
    if events_lost > 0 {
        let message = format!(
            "The runtime dropped {events_lost} events, so values may be missing. Ask for fewer \
             providers, or for a longer refresh interval."
        );
        context.warn(Warning::new(WarningKind::EventsLost, message));
    }
    Ok(CountersCollected {
        ending: recorded.ending,
        values: reader.finish()?,
        events_lost,
    })
}

fn event_sources(options: &CounterOptions) -> Vec<Provider> {
    let mut providers: Vec<Provider> = Vec::new();
    for wanted in options.selection.of(Source::EventCounters) {
        let is_same = |name: &str| name.eq_ignore_ascii_case(&wanted.provider);
        if !is_same(METRICS_PROVIDER) && !providers.iter().any(|it| is_same(&it.name)) {
            providers.push(Provider {
                name: wanted.provider.clone(),
                keywords: 0,
                level: level::INFORMATIONAL,
                arguments: format!("EventCounterIntervalSec={}", options.interval_seconds),
            });
        }
    }
    providers
}

/// `None` when no meter is wanted, which leaves the process's one meter session to others.
fn metrics_provider(options: &CounterOptions, session: &MeterSession) -> Option<Provider> {
    let wanted = options.selection.of(Source::Meters);
    let instruments: Vec<String> = wanted
        .map(|wanted| match &wanted.name {
            Some(name) => format!("{}\\{name}", wanted.provider),
            None => wanted.provider.clone(),
        })
        .collect();
    (!instruments.is_empty()).then(|| Provider {
        name: METRICS_PROVIDER.to_owned(),
        keywords: TIME_SERIES_KEYWORD,
        level: level::INFORMATIONAL,
        arguments: format!(
            "SessionId={};ClientId={};RefreshInterval={};MaxHistograms={};MaxTimeSeries={};Metrics={}",
            session.id,
            session.client,
            options.interval_seconds,
            options.max_histograms,
            options.max_time_series,
            instruments.join(","),
        ),
    })
}
