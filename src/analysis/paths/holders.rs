//! Everything that holds some objects. After each search the holders that it found are taken away
//! and the search runs again, so that fixing one leak does not merely reveal the next.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Label, PathId, RootPaths, search::BARRED, trail};
use crate::{
    analysis::{
        Cause, Heap, Total, Work,
        holders::{LOADER_ALLOCATOR, statics_of_plugins},
    },
    column::Column,
    error::Result,
    heap::{Root, RootKind},
    limits::PATH_SEARCHES,
};

#[derive(Debug)]
pub(crate) struct Holder {
    pub path: Vec<String>,
    /// `None` where the source names no root.
    pub root_kind: Option<RootKind>,
    /// Of the objects that were asked about.
    pub total: Total,
    /// False where these objects are also on a path of an earlier round.
    pub is_first: bool,
    pub cause: Option<Cause>,
}

/// At most `limit` paths from each round, the fullest first. Objects that `is_ignored` accepts
/// hold nothing.
pub(crate) fn holders(
    heap: &Heap,
    is_target: impl Fn(u32) -> bool,
    is_ignored: Option<&dyn Fn(u32) -> bool>,
    limit: usize,
    work: Work<'_>,
) -> Result<Vec<Holder>> {
    let (graph, classes) = (&heap.graph, heap.classes());
    let nodes = || 0..graph.node_count();
    let barring = |is_barred: &dyn Fn(u32) -> bool| -> Result<Column<u32>> {
        let mut marks = Column::zeroed(graph.node_count() as usize, work.budget)?;
        nodes()
            .filter(|&node| is_barred(node))
            .for_each(|node| marks[node as usize] = BARRED);
        Ok(marks)
    };
    // A plug-in's own statics lead to its LoaderAllocator, but are not what keeps it loaded.
    let is_loader = |node| classes.of_node(graph, node).is(LOADER_ALLOCATOR);
    let of_plugins = (nodes()
        .find(|&node| is_target(node))
        .filter(|&it| is_loader(it)))
    .map(|_| statics_of_plugins(heap, work))
    .transpose()?;
    let is_live = |root: &Root| {
        root.kind > RootKind::ThreadStatic
            || !of_plugins.as_ref().is_some_and(|it| it.has(root.node))
    };
    let is_ignored = is_ignored.or(of_plugins.is_some().then_some(&|_| false));
    let mut search = (is_ignored)
        .map(|is_ignored| RootPaths::avoiding(graph, classes, barring(is_ignored)?, is_live, work))
        .transpose()?;
    let (mut found, mut closed_roots) = (Vec::new(), FxHashSet::<Label>::default());
    for round in 0..PATH_SEARCHES {
        let paths = search.as_ref().map_or_else(|| heap.paths(work), Ok)?;
        let tree = &paths.tree;
        let mut totals = FxHashMap::<PathId, Total>::default();
        for node in nodes().filter(|&node| is_target(node)) {
            if let Some(path) = paths.of_node(node) {
                *totals.entry(path).or_default() += graph.shape(node).into();
            }
        }
        let mut fullest: Vec<(PathId, Total)> = totals.into_iter().collect();
        fullest.sort_unstable_by_key(|&(path, total)| (Reverse(total.count), path));
        found.extend(fullest.iter().take(limit).map(|&(path, total)| Holder {
            path: tree.names(path, classes),
            root_kind: match tree.root_of(path) {
                Label::Root(kind, _) => Some(*kind),
                _ => None,
            },
            total,
            is_first: round == 0,
            cause: trail::cause(tree, classes, path),
        }));
        if fullest.is_empty() || round + 1 == PATH_SEARCHES {
            break;
        }
        let mut is_holder = vec![false; tree.steps.len()];
        for &(path, _) in &fullest {
            let holder = tree[path].parent;
            is_holder[holder as usize] = true;
            closed_roots
                .extend((tree[holder].parent == holder).then(|| tree[holder].label.clone()));
        }
        let marks = barring(&|node| {
            let holds = paths
                .of_node(node)
                .is_some_and(|path| is_holder[path as usize]);
            paths.is_barred(node) || holds && !is_target(node)
        })?;
        drop(search);
        let is_open = |root: &Root| {
            is_live(root) && !(is_target(root.node) && closed_roots.contains(&root.into()))
        };
        search = Some(RootPaths::avoiding(graph, classes, marks, is_open, work)?);
    }
    let mut seen = FxHashSet::default();
    found.retain(|holder| seen.insert(holder.path.clone()));
    Ok(found)
}
