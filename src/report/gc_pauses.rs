//! How long collections kept the process stopped.

use std::cmp::Reverse;

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table, grouped, more_rows},
};
use crate::{events::collection::CollectionKind, profile::Trace};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CollectionRow {
    number: u32,
    generation: u32,
    reason: &'static str,
    kind: CollectionKind,
    start_ms: f64,
    /// Absent if the trace ends first.
    duration_ms: Option<f64>,
    pause_ms: f64,
    pauses: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct GcPauseReport {
    events_lost: u64,
    duration_ms: u64,
    collections_by_generation: [u64; 3],
    pub pauses: u64,
    total_pause_ms: f64,
    paused_percent: f64,
    p50_ms: f64,
    p90_ms: f64,
    p99_ms: f64,
    max_ms: f64,
    collections: Vec<CollectionRow>,
}

fn milliseconds(nanoseconds: u64) -> f64 {
    (nanoseconds / 1000) as f64 / 1e3
}

impl GcPauseReport {
    /// Collections are in time order. `top` keeps those that paused longest.
    pub fn new(trace: &Trace, top: Option<usize>) -> Self {
        let found = &trace.gc_pauses;
        let mut listed: Vec<_> = found.collections.iter().collect();
        if let Some(top) = top {
            listed.sort_by_key(|it| Reverse(it.paused));
            listed.truncate(top);
            listed.sort_by_key(|it| it.start);
        }
        let rows = listed.iter().map(|it| CollectionRow {
            number: it.number,
            generation: it.generation,
            reason: it.reason,
            kind: it.kind,
            start_ms: milliseconds(it.start.max(0) as u64),
            duration_ms: it.end.map(|end| milliseconds(end.abs_diff(it.start))),
            pause_ms: milliseconds(it.paused),
            pauses: it.pauses,
        });
        Self {
            events_lost: trace.events_lost,
            duration_ms: trace.duration.as_millis() as u64,
            collections_by_generation: found.counts,
            pauses: found.pause_count(),
            total_pause_ms: milliseconds(found.total),
            paused_percent: 100.0 * found.total as f64 / trace.duration.as_nanos().max(1) as f64,
            p50_ms: milliseconds(found.percentile(50)),
            p90_ms: milliseconds(found.percentile(90)),
            p99_ms: milliseconds(found.percentile(99)),
            max_ms: milliseconds(found.longest),
            collections: rows.collect(),
        }
    }
}

impl Report for GcPauseReport {
    fn text(&self) -> String {
        let seconds = self.duration_ms as f64 / 1e3;
        if self.pauses == 0 {
            return format!("No GC pauses in {seconds:.1} s.\n");
        }
        let mut table = Table::new(&[
            ("GC", Align::Right),
            ("At (s)", Align::Right),
            ("Pause (ms)", Align::Right),
            ("Gen", Align::Right),
            ("Kind", Align::Left),
            ("Reason", Align::Left),
        ]);
        for row in &self.collections {
            table.row(&[
                &row.number.to_string(),
                &format!("{:.3}", row.start_ms / 1e3),
                &format!("{:.3}", row.pause_ms),
                &row.generation.to_string(),
                ["blocking", "background", "foreground"][row.kind as usize],
                row.reason,
            ]);
        }
        let [young, middle, old] = self.collections_by_generation.map(grouped);
        let all: u64 = self.collections_by_generation.iter().sum();
        let Self {
            total_pause_ms,
            paused_percent,
            p50_ms,
            p90_ms,
            p99_ms,
            max_ms,
            ..
        } = self;
        format!(
            "Paused for {total_pause_ms:.1} ms of {seconds:.1} s ({paused_percent:.2}%)\n\
             Collections: {young} of gen 0, {middle} of gen 1, {old} of gen 2\n\
             Pauses: {}; p50 {p50_ms} ms, p90 {p90_ms} ms, p99 {p99_ms} ms, longest {max_ms} ms\n\n{}{}",
            grouped(self.pauses),
            table.render(),
            more_rows(all as usize - self.collections.len(), "collections"),
        )
    }
}
