//! How each type changed between two snapshots.

use std::{borrow::Cow, collections::BTreeMap};

use super::{Summary, Total, classes::plain_name};
use crate::{
    error::{Warning, WarningKind},
    heap::{Type, type_name},
};

pub(crate) struct TypeChange<'a> {
    pub entry: &'a Type,
    /// Its types in the later snapshot: none if it is gone, several if they cannot be told apart.
    pub later_types: Vec<usize>,
    /// `None` where a missing name leaves it unknown.
    pub before: Option<Total>,
    pub after: Total,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'a> {
    Id(u64),
    Name(Cow<'a, str>, &'a str),
}

pub(crate) fn diff<'a>(
    before: &'a Summary,
    after: &'a Summary,
) -> (Vec<TypeChange<'a>>, Option<Warning>) {
    let by_id = shares_type_ids(before, after);
    // Only memory tells the outer type of a nested one, so its names differ from a walk's.
    let is_mixed = before.is_from_memory() != after.is_from_memory();
    let identity = |entry: &'a Type| match entry.id {
        Some(id) if by_id => Identity::Id(id),
        _ if is_mixed => Identity::Name(plain_name(&entry.name).into(), entry.assembly()),
        _ => Identity::Name(entry.name.as_str().into(), entry.assembly()),
    };
    let mut groups = BTreeMap::<Identity<'_>, [Vec<usize>; 2]>::new();
    for (side, summary) in [before, after].into_iter().enumerate() {
        for (index, (entry, _)) in summary.types.iter().enumerate() {
            groups.entry(identity(entry)).or_default()[side].push(index);
        }
    }
    let is_blind = [before, after].map(|summary| !by_id && summary.has_unnamed_types());
    let (mut changes, mut merged) = (Vec::new(), Vec::new());
    for [earlier, later] in groups.into_values() {
        let sum =
            |summary: &Summary, types: &[usize]| types.iter().map(|&at| summary.types[at].1).sum();
        let entries = later
            .iter()
            .map(|&at| &after.types[at].0)
            .chain(earlier.iter().map(|&at| &before.types[at].0));
        let Some(entry) = entries.min_by_key(|entry| type_name::is_unnamed(&entry.name)) else {
            continue;
        };
        if later.is_empty() && (is_blind[1] || !by_id && type_name::is_unnamed(&entry.name)) {
            continue;
        }
        let is_unknown =
            earlier.is_empty() && is_blind[0] || !by_id && type_name::is_unnamed(&entry.name);
        let change = TypeChange {
            entry,
            before: (!is_unknown).then(|| sum(before, &earlier)),
            after: sum(after, &later),
            later_types: later,
        };
        if earlier.len().max(change.later_types.len()) > 1 && change.before != Some(change.after) {
            merged.push(type_name::display(&entry.name));
        }
        changes.push(change);
    }
    let message = format!(
        "These captures cannot tell apart types that share a name, so one row sums each of: {}. \
         Two captures of one process by this tool can.",
        merged.join("; ")
    );
    (
        changes,
        (!merged.is_empty()).then(|| Warning::new(WarningKind::SharedNames, message)),
    )
}

/// Ids mean the same only within one run of one process. In a container every run has the same
/// process id, so the names have to agree too.
fn shares_type_ids(before: &Summary, after: &Summary) -> bool {
    let named: BTreeMap<u64, &str> = (before.types.iter())
        .filter_map(|(entry, _)| Some((entry.id?, entry.name.as_str())))
        .collect();
    let (mut agreeing, mut differing) = (0, 0);
    for (entry, _) in &after.types {
        match entry.id.and_then(|id| named.get(&id)) {
            Some(name) if *name == entry.name || plain_name(name) == plain_name(&entry.name) => {
                agreeing += 1
            }
            Some(name) if type_name::is_unnamed(name) || type_name::is_unnamed(&entry.name) => {
                agreeing += 1
            }
            Some(_) => differing += 1,
            None => {}
        }
    }
    before.origin.pid == after.origin.pid && differing == 0 && agreeing > 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::test_heap::TestHeap;

    fn summary(pid: u32, counts: &[(&str, usize)]) -> Summary {
        let mut heap = TestHeap::default();
        for &(name, count) in counts {
            (0..count).for_each(|_| _ = heap.add(name, 24));
        }
        let mut summary = Summary::of_types(&heap.build());
        summary.origin.pid = pid;
        summary
    }

    fn counts(before: &Summary, after: &Summary) -> (Vec<(Option<u64>, u64)>, bool) {
        let (changes, warning) = diff(before, after);
        let count =
            |change: &TypeChange<'_>| (change.before.map(|total| total.count), change.after.count);
        (changes.iter().map(count).collect(), warning.is_some())
    }

    #[test]
    fn twins_are_told_apart_within_a_process_and_summed_aloud_across_two() {
        let before = summary(1, &[("Twin", 5), ("Twin#2", 50)]);
        let after = |pid| summary(pid, &[("Twin", 9), ("Twin#2", 50)]);
        assert_eq!(
            counts(&before, &after(1)),
            (vec![(Some(5), 9), (Some(50), 50)], false)
        );
        assert_eq!(counts(&before, &after(2)), (vec![(Some(55), 59)], true));
    }

    #[test]
    fn a_name_that_the_baseline_lacks_is_not_taken_for_growth() {
        let before = summary(1, &[("UNKNOWN 0x1", 5)]);
        assert_eq!(counts(&before, &summary(2, &[("Order", 5)])).0, [(None, 5)]);
        assert_eq!(
            counts(&before, &summary(1, &[("Order", 5)])).0,
            [(Some(5), 5)]
        );
    }

    #[test]
    fn a_type_that_is_gone_has_a_row() {
        let (before, after) = (summary(1, &[("Old", 2)]), summary(2, &[("New", 3)]));
        assert_eq!(counts(&before, &after).0, [(Some(0), 3), (Some(2), 0)]);
    }
}
