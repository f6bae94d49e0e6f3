//! Where a suspect's objects were allocated.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::Scene;
use crate::{
    analysis::holders::Group,
    figures::{grouped, size},
    heap::{Sampled, SourceFrame, type_name::is_own_assembly},
};

const MOST_SITES: usize = 5;
/// The starts of the names of assemblies that allocate only on behalf of others.
const PLUMBING: [&str; 3] = [
    "System.Private.CoreLib",
    "System.Collections",
    "System.Linq",
];

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Site {
    #[serde(flatten)]
    frame: SourceFrame,
    /// The heaviest of its stacks, from the allocation outwards.
    stack: Vec<SourceFrame>,
    /// An estimate.
    bytes: u64,
    samples: u64,
    pub description: String,
}

/// `Orders.cs:14`. The path may be of any system.
fn file_and_line(frame: &SourceFrame) -> Option<String> {
    let name = frame.file.as_ref()?.rsplit(['/', '\\']).next()?;
    Some(format!("{name}:{}", frame.line?))
}

impl Site {
    fn new(stack: Vec<SourceFrame>, depth: usize, (bytes, samples): (u64, u64)) -> Self {
        let frame = stack[depth].clone();
        // An async method has a second frame, which only starts it.
        let mut callers = stack[depth..].iter().filter(|it| it.method != frame.method);
        // Inlined methods have no frames, so the line may only call the one that allocates.
        let description = format!(
            "Allocated at or called from {}{}{} (about {}, {} sample{}).",
            file_and_line(&frame).map_or(String::new(), |at| format!("{at} in ")),
            frame.method,
            (callers.find_map(file_and_line)).map_or(String::new(), |at| format!(", from {at}")),
            size(bytes),
            grouped(samples),
            if samples == 1 { "" } else { "s" }
        );
        Self {
            frame,
            stack,
            bytes,
            samples,
            description,
        }
    }
}

/// The first frame of the program's own. Where the framework works alone, the first that is more
/// telling than a list's or a string's.
fn depth_of_site<'a>(stack: impl Iterator<Item = &'a SourceFrame> + Clone) -> usize {
    let is_own = |it: &SourceFrame| !it.is_of_framework() && is_own_assembly(&it.assembly);
    let is_telling = |it: &SourceFrame| !PLUMBING.iter().any(|name| it.assembly.starts_with(name));
    (stack.clone().position(is_own))
        .or_else(|| stack.clone().position(is_telling))
        .unwrap_or(0)
}

/// The heaviest first.
fn sites(sampled: &Sampled, is_held: impl Fn(u32) -> bool) -> Vec<Site> {
    let mut stacks = sampled.by_stack(is_held);
    stacks.sort_by_key(|&(_, _, bytes)| Reverse(bytes));
    let mut sites = BTreeMap::new();
    for (stack, samples, bytes) in stacks {
        let depth = depth_of_site(sampled.stack(stack));
        if let Some(frame) = sampled.stack(stack).nth(depth) {
            let (_, _, sum) = sites.entry(frame).or_insert((stack, depth, (0u64, 0)));
            *sum = (sum.0.saturating_add(bytes), sum.1 + samples);
        }
    }
    let mut sites = Vec::from_iter(sites.into_values());
    sites.sort_by_key(|&(_, _, sum)| Reverse(sum));
    let site = |(stack, depth, sum)| Site::new(sampled.stack(stack).cloned().collect(), depth, sum);
    sites.into_iter().take(MOST_SITES).map(site).collect()
}

impl Scene<'_> {
    /// `None` unless allocations were tracked.
    pub(super) fn sites(&self, group: &Group) -> Option<Vec<Site>> {
        let sampled = self.holders.graph.sampled.as_ref()?;
        Some(sites(sampled, |node| self.measured.holds(group, node)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_the_programs_own_frame_or_else_the_first_that_is_no_plumbing() {
        let depth = |assemblies: &str| {
            let stack = Vec::from_iter(assemblies.split(' ').map(|name| SourceFrame {
                method: format!("{name}.Class.Method"),
                assembly: name.to_owned(),
                ..SourceFrame::default()
            }));
            depth_of_site(stack.iter())
        };
        assert_eq!(
            depth("System.Text.Json FSharp.Core Memory.Introspect Shop Cart"),
            3
        );
        assert_eq!(
            depth("System.Private.CoreLib System.Collections.Concurrent System.Net.Http"),
            2
        );
        assert_eq!(depth("System.Linq System.Private.CoreLib"), 0);
    }
}
