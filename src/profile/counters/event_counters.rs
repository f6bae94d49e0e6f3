//! The `EventCounters` event, which an `EventSource` writes for each of its counters.

use serde_json::Value;

use super::{CounterType, CounterValue, Fields, Outlet, Source, Timestamp, label, text};
use crate::error::Result;

pub(super) fn read(
    provider: &str,
    event: &Fields,
    timestamp: Timestamp,
    outlet: &mut Outlet<'_>,
) -> Result<()> {
    let Some(fields) = event.get("Payload").and_then(Value::as_object) else {
        return Ok(());
    };
    let number = |name| fields.get(name).and_then(Value::as_f64);
    let (counter_type, value, rate_seconds) = match text(fields, "CounterType") {
        "Sum" => {
            // A source has one interval for all of its listeners, so it may not be ours.
            let planned = text(fields, "Series").strip_prefix("Interval=");
            let planned = planned.and_then(|ms| Some(ms.parse::<f64>().ok()? / 1e3));
            let seconds = planned.or(number("IntervalSec"));
            (CounterType::Rate, number("Increment"), seconds)
        }
        _ => (CounterType::Metric, number("Mean"), None),
    };
    let Some(value) = value else {
        return Ok(());
    };
    let id = text(fields, "Name");
    let shown = match text(fields, "DisplayName") {
        "" => id,
        shown => shown,
    };
    let value = CounterValue {
        timestamp,
        provider,
        name: &label(shown, text(fields, "DisplayUnits"), rate_seconds),
        tags: text(fields, "Metadata"),
        counter_type,
        meter_tags: "",
        instrument_tags: "",
        value,
        id,
        total: None,
    };
    outlet.offer(Source::EventCounters, &value)
}
