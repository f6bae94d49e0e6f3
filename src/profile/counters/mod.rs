//! Turns the events of EventCounters and meters into values, and keeps none of them.

mod event_counters;
mod meters;
mod selection;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

pub(crate) use self::{
    meters::{METRICS_PROVIDER, MeterSession},
    selection::{Selection, Source},
};
use crate::{
    context::Context,
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    nettrace::{Event, Header, Sink},
};

/// The end of the year 9999, past which a time has no RFC 3339 form.
const LATEST_UNIX_MS: i128 = 253_402_300_799_999;

/// Written as RFC 3339, in UTC.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timestamp(pub SystemTime);

impl std::fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_rfc3339_millis(self.0.max(UNIX_EPOCH)).fmt(formatter)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum CounterType {
    /// A level.
    Metric,
    /// An increase over one interval.
    Rate,
}

/// One reading. Up to `value`, these are the fields of dotnet-counters' JSON.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CounterValue<'a> {
    pub timestamp: Timestamp,
    pub provider: &'a str,
    /// For people, with the unit.
    pub name: &'a str,
    pub tags: &'a str,
    pub counter_type: CounterType,
    pub meter_tags: &'a str,
    pub instrument_tags: &'a str,
    /// Always finite.
    pub value: f64,
    /// The name in the program's code, such as `gc-heap-size`.
    pub id: &'a str,
    /// The sum behind a meter's rate, from .NET 8 on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
}

pub(crate) trait CounterSink {
    /// Called once, before any value, with the name of the target's program.
    fn begin(&mut self, _process: &str) -> Result<()> {
        Ok(())
    }

    fn value(&mut self, value: &CounterValue<'_>) -> Result<()>;

    /// True ends the run early.
    fn has_enough(&self) -> bool {
        false
    }
}

/// Passes on the values that were asked for.
struct Outlet<'a> {
    selection: Selection,
    sink: &'a mut dyn CounterSink,
    count: u64,
}

impl Outlet<'_> {
    fn offer(&mut self, source: Source, value: &CounterValue<'_>) -> Result<()> {
        if !self.selection.admit(source, value.provider, value.id) {
            return Ok(());
        }
        self.count += 1;
        self.sink.value(value)
    }
}

pub(crate) struct CounterReader<'a> {
    header: Header,
    meters: meters::Meters<'a>,
    outlet: Outlet<'a>,
    context: &'a Context,
}

impl<'a> CounterReader<'a> {
    pub fn new(
        selection: Selection,
        session: MeterSession,
        sink: &'a mut dyn CounterSink,
        context: &'a Context,
    ) -> Self {
        Self {
            header: Header::default(),
            meters: meters::Meters::new(session, context),
            outlet: Outlet {
                selection,
                sink,
                count: 0,
            },
            context,
        }
    }

    /// Whether it is certain that no value will come.
    pub fn is_shut_out(&self) -> bool {
        let mut others = self.outlet.selection.of(Source::EventCounters);
        self.meters.refusal().is_some() && others.next().is_none()
    }

    pub fn sink_has_enough(&self) -> bool {
        self.outlet.sink.has_enough()
    }

    /// How many values were passed on.
    pub fn finish(self) -> Result<u64> {
        if let (Some(refusal), 0) = (self.meters.refusal(), self.outlet.count) {
            return Err(Error::new(ErrorKind::Protocol, refusal));
        }
        for wanted in self.outlet.selection.unseen() {
            let message = format!(
                "{wanted} gave no values. Check its spelling, that the process uses it, and that \
                 the run is longer than the refresh interval."
            );
            self.context
                .warn(Warning::new(WarningKind::NoValues, message));
        }
        Ok(self.outlet.count)
    }

    fn time_of(&self, event: &Event<'_>) -> Timestamp {
        let ticks = i128::from(event.timestamp) - i128::from(self.header.sync_ticks);
        let since_sync = ticks * 1000 / i128::from(self.header.ticks_per_second.max(1));
        let unix_ms = (i128::from(self.header.sync_unix_ms) + since_sync).clamp(0, LATEST_UNIX_MS);
        Timestamp(UNIX_EPOCH + Duration::from_millis(unix_ms as u64))
    }
}

impl Sink for CounterReader<'_> {
    fn header(&mut self, header: &Header) {
        self.header = *header;
    }

    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        let (provider, name) = (&event.metadata.provider, &event.metadata.name);
        let is_event_counter = name == "EventCounters";
        if !is_event_counter && provider != METRICS_PROVIDER {
            return Ok(());
        }
        // Any program can write an event of that name, and one such must not end a long run.
        let Ok(fields) = event.values() else {
            let message = format!("Some events of {provider} could not be read, and are left out.");
            self.context
                .warn(Warning::new(WarningKind::UnreadableEvents, message));
            return Ok(());
        };
        let time = self.time_of(event);
        match is_event_counter {
            true => event_counters::read(provider, &fields, time, &mut self.outlet),
            false => self.meters.read(name, &fields, time, &mut self.outlet),
        }
    }
}

type Fields = Map<String, Value>;

/// Empty where this runtime's version of the event lacks the field.
fn text<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// `Name (unit)`, or for a rate `Name (unit / 5 sec)`.
fn label(name: &str, unit: &str, rate_seconds: Option<f64>) -> String {
    match (unit, rate_seconds) {
        ("", None) => name.to_owned(),
        (_, None) => format!("{name} ({unit})"),
        ("" | "count", Some(seconds)) => format!("{name} (Count / {seconds} sec)"),
        (_, Some(seconds)) => format!("{name} ({unit} / {seconds} sec)"),
    }
}
