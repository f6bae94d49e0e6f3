//! Immediate dominators, by the simple Lengauer-Tarjan algorithm on explicit stacks.
//!
//! Semi-NCA is simpler, but quadratic on a linked list whose items are also in an index. Most
//! objects have one referrer, so only the edges outside the search tree are stored.

use super::{Work, paths::unrooted_nodes};
use crate::{column::Column, error::Result, heap::Graph};

/// Objects are numbered from 1 in depth-first order. Number 0 stands for all the roots.
pub(super) struct Dominators {
    pub node_of: Column<u32>,
    pub dominator: Column<u32>,
}

/// Ends a list in `Search::other_edges`, whose first entry is a dummy.
const END: u32 = 0;

struct Search {
    number_of: Column<u32>,
    node_of: Column<u32>,
    parent: Column<u32>,
    /// For each number, a list of its referrers other than its parent: referrer and next entry.
    first_other_edge: Column<u32>,
    other_edges: Column<[u32; 2]>,
    visited: u32,
}

impl Search {
    fn run(graph: &Graph, work: Work<'_>) -> Result<Self> {
        let nodes = graph.node_count() as usize;
        let mut search = Self {
            number_of: Column::zeroed(nodes, work.budget)?,
            node_of: Column::zeroed(nodes + 1, work.budget)?,
            parent: Column::zeroed(nodes + 1, work.budget)?,
            first_other_edge: Column::zeroed(nodes + 1, work.budget)?,
            other_edges: Column::zeroed(1, work.budget)?,
            visited: 0,
        };
        let mut stack = Column::new(work.budget);
        for root in &graph.roots {
            search.descend(graph, root.node, &mut stack, work)?;
        }
        if (search.visited as usize) < nodes {
            let unrooted =
                unrooted_nodes(graph, |node| search.number_of[node as usize] != 0, work)?;
            for &node in unrooted.iter() {
                if search.number_of[node as usize] == 0 {
                    search.descend(graph, node, &mut stack, work)?;
                }
            }
        }
        search.number_of.shrink_to(0)?;
        Ok(search)
    }

    /// `stack` holds a number, and its next and last edge.
    fn descend(
        &mut self,
        graph: &Graph,
        root: u32,
        stack: &mut Column<[u32; 3]>,
        work: Work<'_>,
    ) -> Result<()> {
        let Some(mut current) = self.follow(graph, 0, root, work)? else {
            return Ok(());
        };
        loop {
            let [from, next, end] = current;
            if next == end {
                let Some(resumed) = stack.pop() else {
                    return Ok(());
                };
                current = resumed;
                continue;
            }
            current[1] += 1;
            if let Some(entered) = self.follow(graph, from, graph.edges[next as usize], work)? {
                if next + 1 < end {
                    stack.push(current)?;
                }
                current = entered;
            }
        }
    }

    #[inline(always)]
    fn follow(
        &mut self,
        graph: &Graph,
        from: u32,
        node: u32,
        work: Work<'_>,
    ) -> Result<Option<[u32; 3]>> {
        let known = self.number_of[node as usize];
        if known != 0 {
            let first = &mut self.first_other_edge[known as usize];
            self.other_edges.push([from, *first])?;
            *first = self.other_edges.len() as u32 - 1;
            return Ok(None);
        }
        self.visited += 1;
        let number = self.visited;
        work.cancel.check_at(number as usize)?;
        self.number_of[node as usize] = number;
        (self.node_of[number as usize], self.parent[number as usize]) = (node, from);
        let edges = graph.edge_range(node);
        Ok(Some([number, edges.start as u32, edges.end as u32]))
    }
}

/// The part of the search tree that has been processed, with its paths compressed.
struct Forest<'a> {
    ancestor: &'a mut [u32],
    /// The number with the least semidominator on the way to `ancestor`.
    best: &'a mut [u32],
    path: Column<u32>,
}

impl Forest<'_> {
    /// Numbers above `current` are processed, and `number` is one of them.
    fn least_above(&mut self, number: u32, current: u32, semi: &[u32]) -> Result<u32> {
        let mut top = number;
        while self.ancestor[top as usize] > current {
            self.path.push(top)?;
            top = self.ancestor[top as usize];
        }
        while let Some(below) = self.path.pop() {
            let (theirs, own) = (self.best[top as usize], self.best[below as usize]);
            if semi[theirs as usize] < semi[own as usize] {
                self.best[below as usize] = theirs;
            }
            self.ancestor[below as usize] = self.ancestor[top as usize];
            top = below;
        }
        Ok(self.best[number as usize])
    }
}

impl Dominators {
    pub fn new(graph: &Graph, work: Work<'_>) -> Result<Self> {
        let mut search = Search::run(graph, work)?;
        let count = search.node_of.len();
        let mut dominator = Column::<u32>::zeroed(count, work.budget)?;
        // Until a number is processed, its `best` heads the list of those that it semidominates,
        // which `dominator` links.
        let mut best = Column::<u32>::zeroed(count, work.budget)?;
        // Once a number's edges are read, their place holds its semidominator.
        let semi = &mut *search.first_other_edge;
        let mut forest = Forest {
            ancestor: &mut search.parent,
            best: &mut best,
            path: Column::new(work.budget),
        };
        for current in (0..count as u32).rev() {
            work.cancel.check_at(current as usize)?;
            let at = current as usize;
            let mut waiting = std::mem::replace(&mut forest.best[at], current);
            while waiting != END {
                let least = forest.least_above(waiting, current, semi)?;
                let found = if semi[least as usize] < current {
                    least
                } else {
                    current
                };
                waiting = std::mem::replace(&mut dominator[waiting as usize], found);
            }
            let (parent, mut edge) = (forest.ancestor[at], semi[at]);
            let mut least = parent;
            while edge != END {
                let [from, next] = search.other_edges[edge as usize];
                least = least.min(match from <= current {
                    true => from,
                    false => semi[forest.least_above(from, current, semi)? as usize],
                });
                edge = next;
            }
            semi[at] = least;
            dominator[at] = match least == parent {
                true => parent,
                false => std::mem::replace(&mut forest.best[least as usize], current),
            };
        }
        for number in 1..count {
            if dominator[number] != semi[number] {
                dominator[number] = dominator[dominator[number] as usize];
            }
        }
        let node_of = search.node_of;
        Ok(Self { node_of, dominator })
    }
}
