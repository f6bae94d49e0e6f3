//! Gives each object one path: the shortest from the best kind of root that reaches it.

use rustc_hash::FxHashSet;

use super::{Folding, Label, PathId, PathTree, tree::Via};
use crate::{
    analysis::{Classes, Heap, Work},
    column::Column,
    error::Result,
    heap::{Graph, Root, RootKind},
};

/// `marks` holds a path plus one, or one of these.
const UNSEEN: u32 = 0;
pub(super) const BARRED: u32 = u32::MAX;

pub(crate) struct RootPaths {
    pub tree: PathTree,
    marks: Column<u32>,
}

impl RootPaths {
    /// Every object gets a path.
    pub(in crate::analysis) fn new(
        graph: &Graph,
        classes: &Classes,
        folding: Folding,
        work: Work<'_>,
    ) -> Result<Self> {
        let marks = Column::zeroed(graph.node_count() as usize, work.budget)?;
        let mut search = Search::from_roots(graph, (classes, folding), marks, |_| true, work)?;
        if search.queue.len() < graph.node_count() as usize {
            let is_seen = |node| search.paths.marks[node as usize] != UNSEEN;
            let (unrooted, from) = (
                unrooted_nodes(graph, is_seen, work)?,
                search.paths.tree.root(Label::Unrooted)?,
            );
            for &node in unrooted.iter() {
                search.visit((from, Via::Unknown), node)?;
                search.spread()?;
            }
        }
        Ok(search.paths)
    }

    /// As if the objects that `marks` bars, and the roots that `is_open` refuses, were gone.
    pub(super) fn avoiding(
        graph: &Graph,
        classes: &Classes,
        marks: Column<u32>,
        is_open: impl Fn(&Root) -> bool,
        work: Work<'_>,
    ) -> Result<Self> {
        Ok(Search::from_roots(graph, (classes, Folding::Whole), marks, is_open, work)?.paths)
    }

    #[inline]
    pub fn of_node(&self, node: u32) -> Option<PathId> {
        match self.marks[node as usize] {
            UNSEEN | BARRED => None,
            mark => Some(mark - 1),
        }
    }

    /// The object's path, ending with its own type even where that is folded into a collection.
    pub fn names_to(&self, node: u32, heap: &Heap) -> Vec<String> {
        let path = self
            .of_node(node)
            .map(|path| self.tree.names(path, heap.classes()));
        let (mut names, own) = (
            path.unwrap_or_default(),
            &heap.classes().of_node(&heap.graph, node).display_name,
        );
        if names.last() != Some(own) {
            names.push(own.clone());
        }
        names
    }

    pub(super) fn is_barred(&self, node: u32) -> bool {
        self.marks[node as usize] == BARRED
    }
}

struct Search<'a> {
    graph: &'a Graph,
    classes: &'a Classes,
    paths: RootPaths,
    queue: Column<u32>,
    next: usize,
    work: Work<'a>,
}

impl<'a> Search<'a> {
    fn from_roots(
        graph: &'a Graph,
        (classes, folding): (&'a Classes, Folding),
        marks: Column<u32>,
        is_open: impl Fn(&Root) -> bool,
        work: Work<'a>,
    ) -> Result<Self> {
        let tree = PathTree::new(folding, work.budget);
        let mut search = Self {
            graph,
            classes,
            paths: RootPaths { tree, marks },
            queue: Column::new(work.budget),
            next: 0,
            work,
        };
        let statics = graph
            .roots
            .iter()
            .filter(|root| root.kind <= RootKind::ThreadStatic);
        let statics: FxHashSet<u32> = statics.map(|root| root.node).collect();
        for of_kind in graph.roots.chunk_by(|one, other| one.kind == other.kind) {
            // Addresses differ from run to run, and must not decide between two roots.
            let mut roots: Vec<&Root> = of_kind.iter().filter(|root| is_open(root)).collect();
            roots.sort_by_key(|root| {
                (
                    root.name
                        .as_deref()
                        .and_then(|name| name.rsplit('.').next()),
                    &root.name,
                )
            });
            for root in roots {
                let from = search.paths.tree.root(root.into())?;
                search.visit((from, Via::Unknown), root.node)?;
            }
            search.enter_static_tables(of_kind[0].kind, &statics)?;
            search.spread()?;
        }
        Ok(search)
    }

    /// The runtime keeps statics in arrays under handles. Those that have a name were tried as
    /// roots, and the array is no second holder of theirs.
    fn enter_static_tables(&mut self, kind: RootKind, statics: &FxHashSet<u32>) -> Result<()> {
        let held = self.queue.len();
        while self.next < held && matches!(kind, RootKind::StrongHandle | RootKind::PinnedHandle) {
            let node = self.queue[self.next];
            self.next += 1;
            let is_table = self.classes.of_node(self.graph, node).is_object_array();
            for &target in self.graph.references(node) {
                if !(is_table && statics.contains(&target)) {
                    self.visit((self.paths.marks[node as usize] - 1, Via::Unknown), target)?;
                }
            }
        }
        Ok(())
    }

    fn spread(&mut self) -> Result<()> {
        while let Some(&node) = self.queue.get(self.next) {
            self.next += 1;
            self.work.cancel.check_at(self.next)?;
            let from = self.paths.marks[node as usize] - 1;
            let edges = self.graph.edge_range(node);
            let first_weak = edges
                .end
                .saturating_sub(self.graph.weak_table_edges(node).len());
            for edge in edges {
                let via = match self.graph.edge_fields.get(edge) {
                    _ if edge >= first_weak => Via::WeakTable,
                    Some(&field @ 1..) => Via::Field(self.graph.shape(node).type_index, field),
                    _ => Via::Unknown,
                };
                self.visit((from, via), self.graph.edges[edge])?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn visit(&mut self, from: (PathId, Via), node: u32) -> Result<()> {
        if self.paths.marks[node as usize] != UNSEEN {
            return Ok(());
        }
        self.paths.marks[node as usize] =
            self.paths
                .tree
                .place(from, node, self.graph, self.classes)?
                + 1;
        self.queue.push(node)
    }
}

/// The objects that no root reaches, first those that no other of them refers to.
///
/// They are live all the same: string literals and `Type` objects are on the frozen heap, which
/// needs no root.
pub(in crate::analysis) fn unrooted_nodes(
    graph: &Graph,
    is_rooted: impl Fn(u32) -> bool,
    work: Work<'_>,
) -> Result<Column<u32>> {
    let mut unrooted = Column::new(work.budget);
    let mut is_referred_to = Column::<u8>::zeroed(graph.node_count() as usize, work.budget)?;
    for node in (0..graph.node_count()).filter(|&node| !is_rooted(node)) {
        unrooted.push(node)?;
        for &target in graph.references(node) {
            is_referred_to[target as usize] = 1;
        }
    }
    unrooted.sort_unstable_by_key(|&node| (is_referred_to[node as usize], node));
    Ok(unrooted)
}
