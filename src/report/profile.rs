//! A profile, by method.

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table, grouped, more_rows},
};
use crate::profile::{Basis, MethodTotal, Trace};

#[derive(Serialize)]
struct Call {
    name: String,
    samples: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MethodRow {
    name: String,
    module: String,
    samples: u64,
    inclusive_samples: u64,
    callers: Vec<Call>,
    callees: Vec<Call>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProfileReport {
    events: u64,
    events_lost: u64,
    duration_ms: u64,
    basis: Basis,
    samples: u64,
    methods: Vec<MethodRow>,
    #[serde(skip)]
    has_samples: bool,
    #[serde(skip)]
    omitted: usize,
}

pub(crate) struct ProfileView {
    pub wall: bool,
    pub excluded_modules: Vec<String>,
}

impl ProfileReport {
    pub fn new(trace: &Trace, view: &ProfileView, by_inclusive: bool, top: Option<usize>) -> Self {
        let (basis, stacks) = trace.profile(view.wall, &view.excluded_modules);
        let mut totals = stacks.by_method();
        if by_inclusive {
            totals.sort_by_key(|total| std::cmp::Reverse(total.inclusive));
        }
        let omitted = totals.len().saturating_sub(top.unwrap_or(usize::MAX));
        totals.truncate(totals.len() - omitted);
        let method = |index: u32| &stacks.methods[index as usize];
        let calls = |calls: Vec<(u32, u64)>| {
            let call = |(other, samples)| Call {
                name: method(other).name.clone(),
                samples,
            };
            calls.into_iter().map(call).collect()
        };
        let row = |total: MethodTotal| MethodRow {
            name: method(total.method).name.clone(),
            module: method(total.method).module.clone(),
            samples: total.own,
            inclusive_samples: total.inclusive,
            callers: calls(total.callers),
            callees: calls(total.callees),
        };
        Self {
            events: trace.events,
            events_lost: trace.events_lost,
            duration_ms: trace.duration.as_millis() as u64,
            basis,
            samples: stacks.total(),
            methods: totals.into_iter().map(row).collect(),
            has_samples: trace.has_samples(),
            omitted,
        }
    }
}

impl Report for ProfileReport {
    fn text(&self) -> String {
        let (events, samples) = (grouped(self.events), grouped(self.samples));
        if !self.has_samples {
            return format!(
                "{events} events, and no CPU samples. `trace collect` records them by default.\n"
            );
        }
        let measured = match self.basis {
            Basis::Cpu => format!("CPU time: {samples} ms"),
            Basis::Estimate => {
                format!("Estimated CPU time, as the trace has no CPU readings: {samples} samples")
            }
            Basis::Wall => format!("Wall time of all threads, waits included: {samples} samples"),
        };
        let mut table = Table::new(&[
            ("Own", Align::Right),
            ("Inclusive", Align::Right),
            ("Method", Align::Left),
        ]);
        let share = |part: u64| format!("{:.1}%", 100.0 * part as f64 / self.samples as f64);
        for row in &self.methods {
            table.row(&[
                &share(row.samples),
                &share(row.inclusive_samples),
                &row.name,
            ]);
        }
        let seconds = self.duration_ms as f64 / 1e3;
        let more = more_rows(self.omitted, "methods");
        format!("{measured} in {seconds:.1} s\n\n{}{more}", table.render())
    }
}
