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

use rustc_hash::FxHashMap;

pub(crate) use growth::Thresholds;
pub(crate) use patterns::{Pattern, Trail};
pub(super) use signature::signatures;

use super::{
    Heap, Summary, Total, Work,
    paths::{Class, Classes, Label, PathId, PathTree},
};
use crate::{error::Result, heap::RootKind};

/// One step has many objects for those of another when it has this many times as many.
const FAN_OUT: u64 = 4;
/// More objects than this are a part of the many above them, and no holder of their own.
const FEW_OBJECTS: u64 = 4;
/// The end of a path that an outline shows, unless a holder of the program's own is nearer.
const OUTLINED_STEPS: usize = 6;

#[derive(Debug)]
pub(crate) struct Suspect {
    pub id: String,
    pub type_name: String,
    pub count: u64,
    pub retained_bytes: u64,
    pub path: Vec<String>,
    /// The path without the framework's plumbing far above the suspect.
    pub outline: Vec<String>,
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

/// The steps that a search blames.
#[derive(Default)]
struct Found {
    /// For the number of their objects.
    many: Vec<PathId>,
    /// For the size of a few.
    large: Vec<PathId>,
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

    /// Under a handle or a stack, an `object[]` is the runtime's table of statics or of a thread's.
    fn is_static_table(&self, path: PathId) -> bool {
        let above = &self.tree[self.tree[path].parent].label;
        let is_unnamed = matches!(
            above,
            Label::Root(
                RootKind::StrongHandle | RootKind::PinnedHandle | RootKind::Stack,
                _
            )
        );
        is_unnamed && self.class(path).is_some_and(Class::is_object_array)
    }

    /// The nearest heavy steps below `start` that have just a few objects. Their weight is
    /// not that of the many: one of a hundred services leaks, or all orders refer to one catalogue.
    fn funnels(
        &self,
        start: PathId,
        objects: impl Fn(PathId) -> u64,
        is_heavy: impl Fn(PathId) -> bool,
    ) -> Vec<PathId> {
        let few = (objects(start) / FAN_OUT).min(FEW_OBJECTS);
        let (mut funnels, mut pending) = (Vec::new(), vec![start]);
        while let Some(path) = pending.pop() {
            for &child in self.children[path as usize]
                .iter()
                .filter(|&&child| is_heavy(child))
            {
                if objects(child) <= few {
                    funnels.push(child)
                } else {
                    pending.push(child)
                }
            }
        }
        funnels
    }

    /// The nearest steps of the program's own types at or below `start` that `matters` accepts, or
    /// else `start`.
    fn own_types_below(&self, start: PathId, matters: impl Fn(PathId) -> bool) -> Vec<PathId> {
        let (mut own, mut pending) = (Vec::new(), vec![start]);
        while let Some(path) = pending.pop() {
            let is_event = self.tree[path].is_multicast;
            if !is_event && self.class(path).is_some_and(|class| class.is_own) {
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

    /// A dictionary's keys multiply with its values, and are no second leak.
    fn drop_keys(&self, found: &mut Vec<PathId>) {
        let is_container = |&step: &PathId| {
            self.class(step)
                .is_some_and(|class| class.is_collection || class.is_data())
        };
        let container = |path| self.tree.upwards(path).skip(1).find(is_container);
        let weight = |path: PathId| (self.retained[path as usize], path);
        let mut heaviest = FxHashMap::<Option<PathId>, PathId>::default();
        for &path in found.iter() {
            let best = heaviest.entry(container(path)).or_insert(path);
            *best = std::cmp::max_by_key(*best, path, |&path| weight(path));
        }
        found.retain(|&path| {
            let Some(&best) = container(path).and_then(|step| heaviest.get(&Some(step))) else {
                return true;
            };
            let [count, entries] = [path, best].map(|path| self.tree[path].total.count);
            best == path
                || self.class(path).is_some_and(|class| class.is_own)
                || count.abs_diff(entries) > entries / 10
        });
    }

    /// What holds one large object is not why it is large.
    fn pattern(&self, path: PathId, is_many: bool) -> Option<Pattern> {
        let is_at_fault = is_many || self.class(path).is_some_and(|class| class.is_collection);
        Trail::new(self.tree, self.classes, path)
            .pattern()
            .filter(|pattern| {
                is_at_fault || !matches!(pattern, Pattern::Collection | Pattern::ServiceProvider)
            })
    }

    /// A service of a web app is some twenty steps from a static, nearly all of them Kestrel's.
    fn outline(&self, path: PathId) -> Vec<String> {
        let is_own = |step| self.class(step).is_none_or(|class| class.is_own);
        let holder = self.tree.upwards(path).skip(1).position(is_own);
        let near = holder.map_or(0, |between| between + 1).min(OUTLINED_STEPS);
        let is_shown = |(distance, step)| (step, distance < near || is_own(step));
        let steps: Vec<_> = self.tree.upwards(path).enumerate().map(is_shown).collect();
        let (mut outline, mut names) = (Vec::new(), self.tree.names(path, self.classes));
        for run in steps.chunk_by(|one, other| one.1 == other.1) {
            let named = names.drain(names.len() - run.len()..).rev();
            match run {
                [(_, false), _, _, ..] => outline.push(format!("({} more)", run.len())),
                _ => outline.extend(named),
            }
        }
        outline.reverse();
        outline
    }

    /// Paths that differ only far from their end are one suspect, shown by the fullest of them.
    fn suspects(&self, Found { mut many, large }: Found) -> Vec<(u64, Suspect)> {
        self.drop_keys(&mut many);
        many.sort_unstable();
        let mut found = [&many[..], &large].concat();
        found.retain(|&path| !Trail::new(self.tree, self.classes, path).is_runtimes_own());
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
            outline: self.outline(alike[0]),
            pattern: self.pattern(alike[0], many.binary_search(&alike[0]).is_ok()),
            series: Vec::new(),
        };
        let groups = found.chunk_by(|&one, &other| signature(one) == signature(other));
        groups
            .map(|alike| (signature(alike[0]), describe(alike)))
            .collect()
    }
}
