//! Adds captures to the evidence, if they are a series at all.

use super::{Evidence, evidence::CONFIRMING_CAPTURES};
use crate::{
    analysis::{
        Heap, Summary, Total, Work,
        holders::LARGE_GROWTH_BYTES,
        series_warnings,
        suspects::{self, ASSEMBLY, Findings, LARGE_OBJECT_BYTES, Options},
    },
    budget::MB,
    error::Result,
    error::WarningKind,
    heap::Unfinalized,
};

/// Warnings after which a graph may lack the very objects that matter.
const UNSOUND: [WarningKind; 5] = [
    WarningKind::InsideGc,
    WarningKind::HeapDamaged,
    WarningKind::Truncated,
    WarningKind::Unrooted,
    WarningKind::DifferentPrograms,
];
/// Beside native growth, fewer than a note needs are a lead.
const LEAST_UNDISPOSED: u64 = 10;

#[derive(Clone, Default)]
pub(super) struct Capture {
    pub total: Total,
    pub unix_ms: Option<i64>,
    pub string_bytes: u64,
    pub assemblies: u64,
    /// A snapshot or a dump, which has the names of fields and forced no GC.
    pub is_from_memory: bool,
    pub queued: u64,
    /// Known only for the last.
    pub large_object_bytes: u64,
    pub undisposed: Option<Unfinalized>,
    pub has_serializers: bool,
}

impl Capture {
    fn of(summary: &Summary) -> Self {
        let named = |name| {
            summary
                .types
                .iter()
                .filter(move |entry| entry.0.name == name)
        };
        Self {
            total: summary.total(),
            unix_ms: summary.origin.unix_ms,
            string_bytes: named("System.String").map(|entry| entry.1.bytes).sum(),
            assemblies: named(ASSEMBLY).map(|entry| entry.1.count).sum(),
            large_object_bytes: 0,
            is_from_memory: summary.is_from_memory(),
            queued: summary.queued,
            undisposed: suspects::undisposed(summary, LEAST_UNDISPOSED)
                .next()
                .cloned(),
            has_serializers: suspects::has_serializers(summary.types.iter().map(|entry| &entry.0)),
        }
    }
}

impl Evidence {
    pub fn has_captures(&self) -> bool {
        !self.captures.is_empty()
    }

    /// A snapshot forces no GC, so the runtime's count includes collectible assemblies that are garbage.
    pub(super) fn live_assemblies_are_level(&self) -> bool {
        matches!(&self.captures[..], [first, .., last]
            if last.is_from_memory && last.assemblies < first.assemblies + self.captures.len() as u64)
    }

    /// With no GC to add to it, the queue behind a blocked finalizer need not grow. It never empties.
    pub(super) fn finalizer_queue_is_stalled(&self) -> bool {
        let waits = |it: &Capture| it.is_from_memory && it.queued > 0;
        self.captures.len() >= CONFIRMING_CAPTURES
            && self.captures.iter().all(waits)
            && self.captures.is_sorted_by_key(|it| it.queued)
    }

    /// Replaces the captures with `earlier` and `heap`. Returns their suspects, and the summary of `heap`.
    pub fn set_series(
        &mut self,
        earlier: &[&Summary],
        heap: &Heap,
        options: &Options,
        work: Work<'_>,
    ) -> Result<(Findings, Summary)> {
        let find = |earlier: &[&Summary]| suspects::find(earlier, heap, options, work);
        let (found, latest) = find(earlier)?;
        let series = [earlier, &[&latest]].concat();
        self.captures = series.iter().map(|summary| Capture::of(summary)).collect();
        let large = heap
            .graph
            .counted_shapes()
            .filter(|(shape, _)| shape.size >= LARGE_OBJECT_BYTES);
        self.captures[earlier.len()].large_object_bytes = large
            .map(|(shape, count)| Total::of(shape, count).bytes)
            .sum();
        self.objection = objection(&series);
        (self.growing, self.recent, self.notes, self.holders) = Default::default();
        if self.objection.is_some() {
            return Ok((found, latest));
        }
        self.notes.clone_from(&found.notes);
        match earlier {
            [] => self.holders.clone_from(&found.suspects),
            _ => self.growing.clone_from(&found.suspects),
        }
        if self.heap_is_level() {
            self.holders = find(&[])?.0.suspects;
            self.holders
                .retain(|holder| found.notes.iter().all(|note| note.id != holder.id));
        } else if let [_, .., before] = earlier
            && self.has_unexplained(latest.total().saturating_sub(before.total()).bytes)
        {
            let known = || found.suspects.iter().chain(&found.notes);
            self.recent = find(&[before])?.0.suspects;
            self.recent
                .retain(|recent| known().all(|it| it.id != recent.id));
        }
        Ok((found, latest))
    }

    /// Whether most of the last interval's gain is new. An old, slow leak must not hide a young, fast one.
    fn has_unexplained(&self, gain: u64) -> bool {
        let explained = self.growing.iter().filter_map(|it| it.gains().last());
        gain > MB && explained.sum::<u64>() < gain / 2
    }

    /// Takes the paths of its suspects from a dump of the same process, which has the names of classes
    /// and fields that a walk lacks. The dump stands in for the last capture.
    pub fn name_from(
        &mut self,
        earlier: &[&Summary],
        dump: &Heap,
        options: &Options,
        work: Work<'_>,
    ) -> Result<(Findings, Summary)> {
        let earlier = if self.growing.is_empty() {
            &[]
        } else {
            earlier
        };
        let (named, latest) = suspects::find(earlier, dump, options, work)?;
        for suspect in self.growing.iter_mut().chain(&mut self.holders) {
            if let Some(same) = named.suspects.iter().find(|it| it.id == suspect.id) {
                suspect.path.clone_from(&same.path);
                suspect.outline.clone_from(&same.outline);
                suspect.type_name.clone_from(&same.type_name);
            }
        }
        Ok((named, latest))
    }
}

/// Why these are no series, and what to do.
fn objection(series: &[&Summary]) -> Option<(String, &'static str)> {
    for (index, one) in series.iter().enumerate() {
        for (later, other) in series.iter().enumerate().skip(index + 1) {
            let (names, pids) = (
                format!("Captures {} and {}", index + 1, later + 1),
                [one, other].map(|it| it.origin.pid),
            );
            if pids[0] != pids[1] && !pids.contains(&0) {
                let reason = format!(
                    "{names} are of different processes, {} and {}, so their difference is not growth.",
                    pids[0], pids[1]
                );
                return Some((reason, "Give captures of one process, or one alone."));
            }
            if one.total() == other.total() && one.origin.unix_ms == other.origin.unix_ms {
                return Some((
                    format!("{names} are the same capture."),
                    "Give captures from different times, each once.",
                ));
            }
        }
    }
    let own_warnings = series
        .iter()
        .flat_map(|summary| summary.origin.warnings.iter().cloned());
    for warning in own_warnings.chain(series_warnings(series)) {
        if UNSOUND.contains(&warning.kind) {
            return Some((warning.message, "Take whole captures of one process."));
        }
        if warning.kind == WarningKind::OutOfOrder {
            let remedy = "A dump's time is its file's, which a copy changes: `touch` dumps in the order that they were taken.";
            return Some((warning.message, remedy));
        }
    }
    let shrinks = |one: &&Summary, next: &&Summary| {
        one.total().bytes > next.total().bytes + LARGE_GROWTH_BYTES / 2
    };
    let is_undated = series
        .iter()
        .any(|summary| summary.origin.unix_ms.is_none());
    (series.len() > 1 && is_undated && series.is_sorted_by(shrinks)).then(|| {
        let reason = "The files do not say when they were taken, and each heap is smaller than the one \
                      before, as a leak's would be in reverse.";
        (reason.to_owned(), "Give the oldest first.")
    })
}
