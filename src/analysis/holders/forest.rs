//! The shortest way to each object from an anchor: a static, or the only instance of a class.
//!
//! It gives holders their names, and is a hint when they are matched. No figure depends on it.

use super::{Families, Roots};
use crate::{
    analysis::{Work, bits::Bits, paths::unrooted_nodes},
    column::Column,
    error::Result,
    heap::{Graph, Root},
};

/// `above` holds an object plus one, a root past the last object, or one of these.
const UNSEEN: u32 = 0;
const SINGLETON: u32 = u32::MAX;
const UNROOTED: u32 = u32::MAX - 1;

/// What an object was reached from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Above<'a> {
    Object(u32),
    Root(&'a Root),
    Singleton,
    Unrooted,
}

pub(crate) struct Forest<'a> {
    graph: &'a Graph,
    above: Column<u32>,
}

struct Search<'a, 'w> {
    forest: Forest<'a>,
    order: Column<u32>,
    next: usize,
    /// Our own objects, which wait until no other way is left.
    ours: Bits,
    waiting: Vec<u32>,
    work: Work<'w>,
}

impl<'a> Forest<'a> {
    /// Also gives all objects, each after the one above it.
    pub(super) fn new(
        graph: &'a Graph,
        families: &Families<'_>,
        roots: &Roots<'_>,
        work: Work<'_>,
    ) -> Result<(Self, Column<u32>)> {
        let (nodes, above) = (
            graph.node_count(),
            Column::zeroed(graph.node_count() as usize, work.budget)?,
        );
        let (singletons, ours) = singletons_and_ours(graph, families, work)?;
        let mut search = Search {
            forest: Self { graph, above },
            order: Column::with_capacity(nodes as usize, work.budget)?,
            next: 0,
            ours,
            waiting: Vec::new(),
            work,
        };
        let root = |index: u32| &graph.roots[index as usize];
        let named = roots
            .live
            .partition_point(|&index| root(index).portable_name().is_some());
        for &index in &roots.live[..named] {
            search.visit(root(index).node, nodes + 1 + index)?;
        }
        for node in singletons {
            search.visit(node, SINGLETON)?;
        }
        search.spread()?;
        for of_kind in
            roots.live[named..].chunk_by(|&one, &other| root(one).kind == root(other).kind)
        {
            for &index in of_kind {
                search.visit(root(index).node, nodes + 1 + index)?;
            }
            search.spread()?;
        }
        search.pass_through_ours()?;
        if search.order.len() < nodes as usize {
            let is_seen = |node| search.forest.above[node as usize] != UNSEEN;
            for &node in unrooted_nodes(graph, is_seen, work)?.iter() {
                search.visit(node, UNROOTED)?;
                search.spread()?;
                search.pass_through_ours()?;
            }
        }
        Ok((search.forest, search.order))
    }

    #[inline]
    pub fn parent(&self, node: u32) -> Option<u32> {
        let above = self.above[node as usize];
        (above <= self.graph.node_count()).then(|| above - 1)
    }

    pub fn above(&self, node: u32) -> Above<'a> {
        match (self.parent(node), self.above[node as usize]) {
            (Some(parent), _) => Above::Object(parent),
            (_, SINGLETON) => Above::Singleton,
            (_, UNROOTED) => Above::Unrooted,
            (_, root) => {
                Above::Root(&self.graph.roots[(root - self.graph.node_count() - 1) as usize])
            }
        }
    }

    /// The objects that are live although no listed root reaches them.
    pub(super) fn unrooted(&self) -> impl Iterator<Item = u32> {
        (0..)
            .zip(self.above.iter())
            .filter(|pair| *pair.1 == UNROOTED)
            .map(|pair| pair.0)
    }
}

impl Search<'_, '_> {
    #[inline(always)]
    fn visit(&mut self, node: u32, above: u32) -> Result<()> {
        if self.forest.above[node as usize] != UNSEEN {
            return Ok(());
        }
        self.forest.above[node as usize] = above;
        self.order.push(node)
    }

    #[inline(always)]
    fn enter(&mut self, node: u32) -> Result<()> {
        let graph = self.forest.graph;
        graph
            .references(node)
            .iter()
            .try_for_each(|&target| self.visit(target, node + 1))
    }

    fn spread(&mut self) -> Result<()> {
        while let Some(&node) = self.order.get(self.next) {
            self.next += 1;
            self.work.cancel.check_at(self.next)?;
            if self.ours.has(node) {
                self.waiting.push(node);
            } else {
                self.enter(node)?;
            }
        }
        Ok(())
    }

    fn pass_through_ours(&mut self) -> Result<()> {
        while !self.waiting.is_empty() {
            for node in std::mem::take(&mut self.waiting) {
                self.enter(node)?;
            }
            self.spread()?;
        }
        Ok(())
    }
}

/// The program's own singletons come first. A library's needs two referrers, since with one it is
/// only a part of that referrer.
fn singletons_and_ours(
    graph: &Graph,
    families: &Families<'_>,
    work: Work<'_>,
) -> Result<(Vec<u32>, Bits)> {
    let is_of_note = families.table(|family| {
        family.class.is_ours || family.total.count == 1 && family.class.is_library()
    });
    let (mut singletons, mut ours) = (Vec::new(), Bits::none(graph, work)?);
    let mut of_libraries = Bits::none(graph, work)?;
    for node in (0..graph.node_count()).filter(|&node| is_of_note[families.id(node) as usize]) {
        let class = families.of(node).class;
        if class.is_ours {
            ours.insert(node);
            continue;
        }
        singletons.push(node);
        if !class.is_own {
            of_libraries.insert(node);
        }
    }
    if of_libraries.next(0).is_some() {
        let mut referred_to = Bits::none(graph, work)?;
        for &target in graph.edges.iter() {
            if of_libraries.has(target) && !referred_to.insert(target) {
                of_libraries.remove(target);
            }
        }
    }
    singletons.retain(|&node| !of_libraries.has(node));
    singletons.sort_by_key(|&node| {
        let class = families.of(node).class;
        (!class.is_own, class.walk_name())
    });
    Ok((singletons, ours))
}
