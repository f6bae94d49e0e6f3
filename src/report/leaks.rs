//! The suspects of one snapshot, or of a series.

use serde::Serialize;

use super::{
    Report,
    text::{counted_path, grouped, signed, size},
};
use crate::{
    analysis::{
        Heap, Summary, Total, Work, series_warnings,
        suspects::{self, Pattern, Suspect, Thresholds},
    },
    error::{Result, Warning},
    heap::type_name,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SuspectRow {
    id: String,
    #[serde(rename = "type")]
    type_name: String,
    display_name: String,
    count: u64,
    retained_bytes: u64,
    path: Vec<String>,
    outline: Vec<String>,
    pattern: Option<Pattern>,
    advice: Option<String>,
    /// Of the heap, or of its growth.
    share: f64,
    #[serde(flatten)]
    growth: Option<Growth>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Growth {
    count_delta: u64,
    bytes_delta: u64,
    series: Vec<Total>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot {
    objects: u64,
    bytes: u64,
    unix_ms: Option<i64>,
}

#[derive(Serialize)]
pub(crate) struct LeakReport {
    /// `share` for one snapshot, `growth` for several.
    basis: &'static str,
    snapshots: Vec<Snapshot>,
    suspects: Vec<SuspectRow>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

pub(crate) struct LeakOptions {
    pub thresholds: Thresholds,
    pub ignored_ids: Vec<String>,
    pub top: Option<usize>,
}

impl LeakReport {
    /// `earlier` is oldest first.
    pub fn new(
        earlier: &[&Summary],
        heap: &Heap,
        options: &LeakOptions,
        work: Work<'_>,
    ) -> Result<Self> {
        let (retained, _) = heap.retained_and_paths(work)?;
        let latest = Summary::new(heap, work)?;
        let series = [earlier, &[&latest]].concat();
        let compared = if earlier.is_empty() { &[] } else { &series[..] };
        let mut suspects = suspects::find(heap, compared, options.thresholds, work)?;
        let whole = match earlier.first() {
            None => latest.total().bytes,
            Some(first) => {
                let growths = suspects
                    .iter()
                    .filter_map(Suspect::growth)
                    .map(|growth| growth.bytes);
                latest
                    .total()
                    .saturating_sub(first.total())
                    .bytes
                    .max(growths.sum())
            }
        };
        suspects.retain(|suspect| {
            !options
                .ignored_ids
                .iter()
                .any(|id| id.eq_ignore_ascii_case(&suspect.id))
        });
        suspects.truncate(options.top.unwrap_or(usize::MAX));
        let snapshot = |summary: &&Summary| Snapshot {
            objects: summary.total().count,
            bytes: summary.total().bytes,
            unix_ms: summary.origin.unix_ms,
        };
        let mut warnings = series_warnings(&series);
        warnings.extend(heap.weak_table_warning(retained));
        Ok(Self {
            basis: if earlier.is_empty() {
                "share"
            } else {
                "growth"
            },
            snapshots: series.iter().map(snapshot).collect(),
            suspects: suspects
                .into_iter()
                .map(|suspect| SuspectRow::new(suspect, whole))
                .collect(),
            warnings,
        })
    }
}

impl SuspectRow {
    fn new(suspect: Suspect, whole: u64) -> Self {
        let growth = suspect.growth();
        let part = growth.map_or(suspect.retained_bytes, |growth| growth.bytes);
        Self {
            id: suspect.id,
            display_name: type_name::display(&suspect.type_name),
            type_name: suspect.type_name,
            count: suspect.count,
            retained_bytes: suspect.retained_bytes,
            path: suspect.path,
            outline: suspect.outline,
            pattern: suspect.pattern,
            advice: suspect.pattern.map(super::likely),
            share: part as f64 / whole.max(1) as f64,
            growth: growth.map(|growth| Growth {
                count_delta: growth.count,
                bytes_delta: growth.bytes,
                series: suspect.series,
            }),
        }
    }
}

impl Report for LeakReport {
    fn text(&self) -> String {
        let intervals = self.snapshots.len() - 1;
        let (first, last) = (self.snapshots[0].bytes, self.snapshots[intervals].bytes);
        let mut text = match intervals {
            0 => format!("The heap holds {}.\n", size(last)),
            _ => format!(
                "The heap went from {} to {} in {} snapshots.\n",
                size(first),
                size(last),
                intervals + 1
            ),
        };
        if self.suspects.is_empty() {
            text += match intervals {
                0 => {
                    "No suspect: nothing retains an outsized share. Several snapshots, taken under load, show slow leaks.\n"
                }
                _ => "No suspect: nothing grew in every interval.\n",
            };
        }
        for (rank, suspect) in (1..).zip(&self.suspects) {
            let (retained, percent) = (
                size(suspect.retained_bytes),
                (suspect.share * 100.0).round(),
            );
            let (finding, change) = match &suspect.growth {
                None => (format!("{retained}, {percent}% of the heap"), String::new()),
                Some(growth) => (
                    format!(
                        "{retained}, grew in {intervals} of {intervals} intervals ({percent}% of all growth)"
                    ),
                    match growth.count_delta {
                        0 => format!(" (+{} bytes)", grouped(growth.bytes_delta)),
                        count => format!(" ({})", signed(count as i64)),
                    },
                ),
            };
            text += &format!("\n{rank}. {finding:<64}  id {}\n", suspect.id);
            text += &format!(
                "   {}{change}\n",
                counted_path(&suspect.outline, suspect.count)
            );
            text.extend(suspect.advice.iter().map(|advice| format!("   {advice}\n")));
        }
        text
    }
}
