//! What is worth keeping of a capture, to compare later ones with. It is small, whatever the heap.

use super::{
    Heap, Total, Work,
    holders::{Holders, Rows},
    totals_by_type,
};
use crate::{
    error::{Result, Warning, WarningKind},
    heap::{Origin, RootKind, Type, Unfinalized, type_name},
};

/// The most numerous say enough.
const UNFINALIZED_TYPES: usize = 16;

#[derive(Clone)]
pub(crate) struct Summary {
    pub origin: Origin,
    pub types: Vec<(Type, Total)>,
    /// The garbage that waits for finalizers, the most numerous first.
    pub unfinalized: Vec<Unfinalized>,
    /// How much of that a GC has found, so that it waits only for the finalizer thread.
    pub queued: u64,
    pub holders: Rows,
}

impl Summary {
    /// Enough for a diff by type.
    pub fn of_totals(origin: Origin, types: Vec<(Type, Total)>) -> Self {
        Self {
            origin,
            types,
            unfinalized: Vec::new(),
            queued: 0,
            holders: Rows::default(),
        }
    }

    pub fn of_types(heap: &Heap) -> Self {
        let graph = &heap.graph;
        let types = graph.types.iter().cloned().zip(totals_by_type(graph));
        Self::of_totals(graph.origin.clone(), types.collect())
    }

    pub fn new(heap: &Heap, work: Work<'_>) -> Result<Self> {
        Ok(Self::of_holders(&Holders::new(heap, work)?))
    }

    pub(super) fn of_holders(holders: &Holders<'_>) -> Self {
        let roots = holders.graph.roots.iter();
        Self {
            unfinalized: unfinalized(holders.heap),
            queued: roots
                .filter(|it| it.kind == RootKind::FinalizerQueue)
                .map(|it| holders.graph.references_to(it.node))
                .sum(),
            holders: holders.summary(),
            ..Self::of_types(holders.heap)
        }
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

/// A walk's own GC queues such garbage. In a runtime's memory most of it is yet to be found.
fn unfinalized(heap: &Heap) -> Vec<Unfinalized> {
    let (graph, mut totals) = (&heap.graph, vec![Total::default(); heap.graph.types.len()]);
    for root in graph
        .roots
        .iter()
        .filter(|root| root.kind == RootKind::FinalizerQueue)
    {
        let shape = graph.shape(root.node);
        totals[shape.type_index as usize] += shape.into();
    }
    let queued = graph.types.iter().zip(totals).filter(|it| it.1.count > 0);
    let queued = queued.map(|(entry, total)| Unfinalized {
        type_name: entry.name.clone(),
        count: total.count,
        bytes: total.bytes,
    });
    let mut all: Vec<_> = queued
        .chain(graph.origin.unfinalized.iter().cloned())
        .collect();
    all.sort_by_key(|it| std::cmp::Reverse(it.count));
    all.truncate(UNFINALIZED_TYPES);
    all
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
                "Capture {next} was taken before capture {number}, so growth shows as shrinking. \
                 Give the oldest first."
            );
            warnings.push(Warning::new(WarningKind::OutOfOrder, message));
        }
        if pair[0].is_other_program(pair[1]) {
            let message = format!(
                "Captures {number} and {next} are of different programs, so their difference is \
                 not growth."
            );
            warnings.push(Warning::new(WarningKind::DifferentPrograms, message));
        }
    }
    warnings
}
