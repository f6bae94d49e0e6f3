//! What is worth keeping of a snapshot, to compare later ones with. It is small, whatever the heap.

use rustc_hash::FxHashMap;

use super::{Heap, Total, Work, suspects::signatures, totals_by_type};
use crate::{
    error::{Result, Warning},
    heap::{Origin, Type, type_name},
};

#[derive(Clone)]
pub(crate) struct Summary {
    pub origin: Origin,
    pub types: Vec<(Type, Total)>,
    /// By the signature of a path: its objects, and their bytes with all that is below them.
    pub paths: FxHashMap<u64, Total>,
}

impl Summary {
    /// Enough for a diff by type.
    pub fn of_types(heap: &Heap) -> Self {
        let graph = &heap.graph;
        Self {
            origin: graph.origin.clone(),
            types: graph
                .types
                .iter()
                .cloned()
                .zip(totals_by_type(graph))
                .collect(),
            paths: FxHashMap::default(),
        }
    }

    pub fn new(heap: &Heap, work: Work<'_>) -> Result<Self> {
        let (mut summary, tree) = (Self::of_types(heap), &heap.paths(work)?.tree);
        let figures = tree.steps.iter().zip(tree.bytes_below());
        for (signature, (step, bytes)) in signatures(tree, heap.classes()).into_iter().zip(figures)
        {
            let count = step.total.count;
            *summary.paths.entry(signature).or_default() += Total { count, bytes };
        }
        Ok(summary)
    }

    pub fn total(&self) -> Total {
        self.types.iter().map(|entry| entry.1).sum()
    }

    /// Whether a dump or a frozen copy was its source, which alone know field names.
    pub fn is_from_memory(&self) -> bool {
        self.types.iter().any(|entry| !entry.0.fields.is_empty())
    }

    pub fn has_unnamed_types(&self) -> bool {
        self.types
            .iter()
            .any(|entry| type_name::is_unnamed(&entry.0.name))
    }

    fn is_other_program(&self, other: &Self) -> bool {
        let names = [&self.origin.process_name, &other.origin.process_name];
        if names.iter().all(|name| !name.is_empty()) {
            return names[0] != names[1];
        }
        let own_assemblies = |summary: &Self| -> Vec<String> {
            let own = summary
                .types
                .iter()
                .filter(|entry| !entry.0.is_of_framework());
            let mut assemblies: Vec<String> =
                own.map(|entry| entry.0.assembly().to_owned()).collect();
            assemblies.sort_unstable();
            assemblies.dedup();
            assemblies
        };
        let (ours, theirs) = (own_assemblies(self), own_assemblies(other));
        !ours.is_empty() && !theirs.is_empty() && !ours.iter().any(|name| theirs.contains(name))
    }
}

/// What makes a series, oldest first, a poor one to compare.
pub(crate) fn series_warnings(series: &[&Summary]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (number, pair) in (1..).zip(series.windows(2)) {
        let next = number + 1;
        if let (Some(earlier), Some(later)) = (pair[0].origin.unix_ms, pair[1].origin.unix_ms)
            && later < earlier
        {
            let message = format!(
                "Snapshot {next} was taken before snapshot {number}, so growth shows as shrinking. \
                 Give the oldest first."
            );
            warnings.push(Warning::new("outOfOrder", message));
        }
        if pair[0].is_other_program(pair[1]) {
            let message = format!(
                "Snapshots {number} and {next} are of different programs, so their difference is \
                 not growth."
            );
            warnings.push(Warning::new("differentPrograms", message));
        }
    }
    warnings
}
