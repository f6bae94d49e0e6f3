//! The events of `System.Diagnostics.Metrics`, which speaks for all meters of a process.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{CounterType, CounterValue, Fields, Outlet, Source, Timestamp, label, text};
use crate::{
    context::Context,
    error::{Result, Warning, WarningKind},
    limits::INSTRUMENT_TAG_BYTES,
};

pub(crate) const METRICS_PROVIDER: &str = "System.Diagnostics.Metrics";

/// How we are known to the provider, whose events reach every listener.
pub(crate) struct MeterSession {
    pub id: String,
    /// Tells apart the clients of a shared session.
    pub client: String,
    pub interval_seconds: u32,
}

/// Meter, name and, from .NET 9 on, the number that tells namesakes apart.
type Instrument = (String, String, i64);

pub(super) struct Meters<'a> {
    session: MeterSession,
    /// The tags of the meter and of the instrument. `None` for namesakes that cannot be told apart.
    tags: HashMap<Instrument, Option<(String, String)>>,
    tag_bytes: usize,
    refusal: Option<String>,
    warned: HashSet<WarningKind>,
    context: &'a Context,
}

impl<'a> Meters<'a> {
    pub fn new(session: MeterSession, context: &'a Context) -> Self {
        Self {
            session,
            tags: HashMap::new(),
            tag_bytes: 0,
            refusal: None,
            warned: HashSet::new(),
            context,
        }
    }

    /// Why the runtime will send us no meters, if it has said so.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    pub fn read(
        &mut self,
        event: &str,
        fields: &Fields,
        time: Timestamp,
        outlet: &mut Outlet<'_>,
    ) -> Result<()> {
        // Every event starts with whom it is about, under one name or another.
        let about = fields.values().next().and_then(Value::as_str);
        let is_ours = about == Some(&self.session.id);
        match event {
            _ if self.refusal.is_some() => {}
            "MultipleSessionsNotSupportedError" if !is_ours => {
                self.refuse("Stop that one first.");
            }
            "MultipleSessionsConfiguredIncorrectlyError" if about == Some(&self.session.client) => {
                self.refuse(&format!(
                    "Stop it, or share it by using its settings: --refresh-interval {} \
                     --maxHistograms {} --maxTimeSeries {}.",
                    text(fields, "expectedRefreshInterval"),
                    text(fields, "expectedMaxHistograms"),
                    text(fields, "expectedMaxTimeSeries"),
                ));
            }
            _ if !is_ours => {}
            "BeginInstrumentReporting" => self.remember_tags(fields),
            "TimeSeriesLimitReached" => self.warn_once(
                WarningKind::TimeSeriesLimit,
                "Some time series are left out. Raise MaxTimeSeries (--maxTimeSeries).",
            ),
            "HistogramLimitReached" => self.warn_once(
                WarningKind::HistogramLimit,
                "Some histograms are left out. Raise MaxHistograms (--maxHistograms).",
            ),
            "Error" | "ObservableInstrumentCallbackError" => {
                let cause = text(fields, "errorMessage").lines().next();
                let cause = cause.unwrap_or_default();
                let message =
                    format!("A meter failed in the target, so values are missing: {cause}");
                self.warn_once(WarningKind::MeterFailed, &message);
            }
            _ => return self.publish(event, fields, time, outlet),
        }
        Ok(())
    }

    fn publish(
        &self,
        event: &str,
        fields: &Fields,
        timestamp: Timestamp,
        outlet: &mut Outlet<'_>,
    ) -> Result<()> {
        let (counter_type, field) = match event {
            "CounterRateValuePublished" => (CounterType::Rate, "rate"),
            "UpDownCounterRateValuePublished" => (CounterType::Metric, "value"),
            "GaugeValuePublished" => (CounterType::Metric, "lastValue"),
            "HistogramValuePublished" => (CounterType::Metric, "quantiles"),
            _ => return Ok(()),
        };
        let is_rate = counter_type == CounterType::Rate;
        let id = text(fields, "instrumentName");
        let seconds = is_rate.then_some(self.session.interval_seconds.into());
        let name = label(id, text(fields, "unit"), seconds);
        let fixed_tags = self.tags.get(&instrument(fields)).and_then(Option::as_ref);
        let mut offer = |tags: &str, value: &str| {
            // An instrument that measured nothing in this interval sends an empty text.
            let Some(value) = number(value) else {
                return Ok(());
            };
            let value = CounterValue {
                timestamp,
                provider: text(fields, "meterName"),
                name: &name,
                tags,
                counter_type,
                meter_tags: fixed_tags.map_or("", |tags| &tags.0),
                instrument_tags: fixed_tags.map_or("", |tags| &tags.1),
                value,
                id,
                total: number(text(fields, "value")).filter(|_| is_rate),
            };
            outlet.offer(Source::Meters, &value)
        };
        let (tags, reading) = (text(fields, "tags"), text(fields, field));
        if field != "quantiles" {
            return offer(tags, reading);
        }
        let comma = if tags.is_empty() { "" } else { "," };
        for (quantile, value) in reading.split(';').filter_map(|it| it.split_once('=')) {
            if let Some(quantile) = number(quantile) {
                let percentile = (quantile * 1e5).round() / 1e3;
                offer(&format!("{tags}{comma}Percentile={percentile}"), value)?;
            }
        }
        Ok(())
    }

    fn remember_tags(&mut self, fields: &Fields) {
        let (of_meter, own) = (text(fields, "meterTags"), text(fields, "instrumentTags"));
        let key = instrument(fields);
        if let Some(known) = self.tags.get_mut(&key) {
            if known
                .take_if(|it| (&*it.0, &*it.1) != (of_meter, own))
                .is_some()
            {
                let message = format!(
                    "{} has several instruments named {}, whose values only .NET 9 and later tell apart. \
                     Their own tags and those of their meters are left out.",
                    key.0, key.1
                );
                self.warn_once(WarningKind::TagsDropped, &message);
            }
            return;
        }
        // Without a number, one that has no tags can still be the namesake of one that has.
        if of_meter.is_empty() && own.is_empty() && fields.contains_key("instrumentId") {
            return;
        }
        let texts = key.0.len() + key.1.len() + of_meter.len() + own.len();
        let bytes = self.tag_bytes + texts + size_of::<(Instrument, (String, String))>();
        if bytes > INSTRUMENT_TAG_BYTES {
            let message = "The process made so many instruments that the later ones lack their \
                           meter's and their own tags. Ask for fewer counters.";
            return self.warn_once(WarningKind::TagsDropped, message);
        }
        self.tag_bytes = bytes;
        self.tags
            .insert(key, Some((of_meter.to_owned(), own.to_owned())));
    }

    fn refuse(&mut self, advice: &str) {
        let message = format!(
            "Meters cannot be read, because another session is already reading them in this \
             process. {advice}"
        );
        self.warn_once(WarningKind::MetersBusy, &message);
        self.refusal = Some(message);
    }

    /// The target can repeat a complaint for ever, in ever new words.
    fn warn_once(&mut self, kind: WarningKind, message: &str) {
        if self.warned.insert(kind.clone()) {
            self.context.warn(Warning::new(kind, message));
        }
    }
}

fn instrument(fields: &Fields) -> Instrument {
    let id = fields.get("instrumentId").and_then(Value::as_i64);
    let (meter, name) = (text(fields, "meterName"), text(fields, "instrumentName"));
    (meter.to_owned(), name.to_owned(), id.unwrap_or(0))
}

/// Older runtimes write some numbers in the target's culture, though never with grouping.
fn number(text: &str) -> Option<f64> {
    let plain = text.replace([',', '\u{66B}'], ".").replace('\u{2212}', "-");
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}
