//! Names what leaks: from one snapshot by its share of the heap, and from several by its growth.
//!
//! Both look for the step of a path where objects accumulate. That is often a wrapper of the
//! framework's, such as a delegate or a timer, so the suspect is the program's own type below it.

mod growth;
mod patterns;
mod share;
mod signature;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

pub(crate) use growth::Thresholds;
pub(crate) use patterns::{Pattern, Trail};
pub(super) use signature::signatures;

use super::{
    Heap, Summary, Total, Work,
    paths::{Class, Classes, PathId, PathTree},
};
use crate::error::Result;

#[derive(Debug)]
pub(crate) struct Suspect {
    pub id: String,
    pub type_name: String,
    pub count: u64,
    pub retained_bytes: u64,
    pub path: Vec<String>,
    pub pattern: Option<Pattern>,
    /// With several snapshots: its objects in each, and their bytes with all that they hold.
    pub series: Vec<Total>,
}

impl Suspect {
    pub fn growth(&self) -> Option<Total> {
        Some(self.series.last()?.saturating_sub(*self.series.first()?))
    }
}

/// The latest snapshot's paths, with the figures that both searches need.
struct Scene<'a> {
    tree: &'a PathTree,
    classes: &'a Classes,
    children: Vec<Vec<PathId>>,
    signatures: Vec<u64>,
    retained: Vec<u64>,
}

/// `series` is empty, or the summaries of all snapshots, ending with that of `heap`.
pub(crate) fn find(
    heap: &Heap,
    series: &[&Summary],
    thresholds: Thresholds,
    work: Work<'_>,
) -> Result<Vec<Suspect>> {
    let (retained, paths) = heap.retained_and_paths(work)?;
    let (tree, classes) = (&paths.tree, heap.classes());
    let scene = Scene {
        tree,
        classes,
        children: tree.children(),
        signatures: signatures(tree, classes),
        retained: retained.by_group(tree.steps.len(), |node| paths.of_node(node)),
    };
    let mut suspects = match series {
        [] => share::find(&scene, retained.total()),
        _ => growth::find(&scene, series, thresholds)?,
    };
    suspects.sort_by_cached_key(|suspect| {
        let bytes = suspect
            .growth()
            .map_or(suspect.retained_bytes, |growth| growth.bytes);
        (Reverse(bytes), suspect.id.clone())
    });
    Ok(suspects)
}

impl Scene<'_> {
    fn class(&self, path: PathId) -> Option<&Class> {
        self.tree.class(path, self.classes)
    }

    fn roots(&self) -> Vec<PathId> {
        (0..self.tree.steps.len() as PathId)
            .filter(|&path| self.tree[path].parent == path)
            .collect()
    }

    /// The nearest steps of the program's own types at or below `start` that `matters` accepts, or
    /// else `start`.
    fn own_types_below(&self, start: PathId, matters: impl Fn(PathId) -> bool) -> Vec<PathId> {
        let (mut own, mut pending) = (Vec::new(), vec![start]);
        while let Some(path) = pending.pop() {
            if self.class(path).is_some_and(|class| class.is_own) {
                own.push(path);
            } else {
                pending.extend(
                    self.children[path as usize]
                        .iter()
                        .filter(|&&child| matters(child)),
                );
            }
        }
        if own.is_empty() { vec![start] } else { own }
    }

    /// Paths that differ only far from their end are one suspect, shown by the fullest of them.
    fn suspects(&self, mut found: Vec<PathId>) -> Vec<(u64, Suspect)> {
        let signature = |path: PathId| self.signatures[path as usize];
        found.sort_unstable_by_key(|&path| {
            (signature(path), Reverse(self.tree[path].total.count), path)
        });
        found.dedup();
        let describe = |alike: &[PathId]| Suspect {
            id: signature::id(signature(alike[0])),
            type_name: self
                .class(alike[0])
                .map(|class| class.name.clone())
                .unwrap_or_default(),
            count: alike.iter().map(|&path| self.tree[path].total.count).sum(),
            retained_bytes: alike.iter().map(|&path| self.retained[path as usize]).sum(),
            path: self.tree.names(alike[0], self.classes),
            pattern: Trail::new(self.tree, self.classes, alike[0]).pattern(),
            series: Vec::new(),
        };
        let groups = found.chunk_by(|&one, &other| signature(one) == signature(other));
        groups
            .map(|alike| (signature(alike[0]), describe(alike)))
            .collect()
    }
}
