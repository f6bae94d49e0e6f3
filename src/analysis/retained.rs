//! What each object keeps alive: the dominator tree, laid out so that a subtree is a range.

use super::{Work, dominators::Dominators};
use crate::{column::Column, error::Result, heap::Graph};

/// A position is an object's place in the tree's preorder.
pub(crate) struct Retained {
    position_of: Column<u32>,
    node_at: Column<u32>,
    /// Just past the last object that this one dominates.
    end_at: Column<u32>,
    bytes_before: Column<u64>,
}

impl Retained {
    pub(super) fn new(graph: &Graph, work: Work<'_>) -> Result<Self> {
        let Dominators { node_of, dominator } = Dominators::new(graph, work)?;
        let nodes = graph.node_count() as usize;
        // First how many objects each one dominates, then the next free position among them.
        let mut room = Column::<u32>::zeroed(nodes + 1, work.budget)?;
        for number in (1..=nodes).rev() {
            room[dominator[number] as usize] += room[number] + 1;
        }
        room[0] = 0;
        let column = || Column::<u32>::zeroed(nodes, work.budget);
        let (mut position_of, mut node_at, mut end_at) = (column()?, column()?, column()?);
        for number in 1..=nodes {
            work.cancel.check_at(number)?;
            let position = room[dominator[number] as usize];
            let end = position + 1 + std::mem::replace(&mut room[number], position + 1);
            room[dominator[number] as usize] = end;
            position_of[node_of[number] as usize] = position;
            (node_at[position as usize], end_at[position as usize]) = (node_of[number], end);
        }
        drop((room, node_of, dominator));
        let mut bytes_before = Column::<u64>::zeroed(nodes + 1, work.budget)?;
        let mut sum = 0;
        for (after, &node) in bytes_before[1..].iter_mut().zip(node_at.iter()) {
            sum += graph.shape(node).bytes();
            *after = sum;
        }
        Ok(Self {
            position_of,
            node_at,
            end_at,
            bytes_before,
        })
    }

    /// The bytes that would be freed with the object, its own included.
    pub fn of_node(&self, node: u32) -> u64 {
        self.at(self.position_of[node as usize] as usize)
    }

    /// An object dominates itself.
    pub fn dominates(&self, node: u32, other: u32) -> bool {
        let position = self.position_of[node as usize];
        (position..self.end_at[position as usize]).contains(&self.position_of[other as usize])
    }

    fn at(&self, position: usize) -> u64 {
        self.bytes_before[self.end_at[position] as usize] - self.bytes_before[position]
    }

    /// What each group retains. An object that another of its group dominates is not counted again.
    pub fn by_group(&self, groups: usize, group_of: impl Fn(u32) -> Option<u32>) -> Vec<u64> {
        let mut tallies = vec![(0u64, 0u32); groups];
        for (position, &node) in self.node_at.iter().enumerate() {
            let Some(group) = group_of(node) else {
                continue;
            };
            let (bytes, counted_until) = &mut tallies[group as usize];
            if position as u32 >= *counted_until {
                (*bytes, *counted_until) = (*bytes + self.at(position), self.end_at[position]);
            }
        }
        tallies.into_iter().map(|tally| tally.0).collect()
    }

    pub fn by_type(&self, graph: &Graph) -> Vec<u64> {
        self.by_group(graph.types.len(), |node| Some(graph.shape(node).type_index))
    }

    /// The objects that no other object dominates, the largest first.
    pub fn largest(&self, limit: usize) -> Vec<u32> {
        let (mut largest, mut position) = (Vec::<(u64, u32)>::new(), 0);
        while position < self.node_at.len() {
            let bytes = self.at(position);
            let rank = largest.partition_point(|other| other.0 >= bytes);
            if rank < limit {
                largest.insert(rank, (bytes, self.node_at[position]));
                largest.truncate(limit);
            }
            position = self.end_at[position] as usize;
        }
        largest.into_iter().map(|found| found.1).collect()
    }

    /// Every object after its dominator, with how many objects it dominates.
    pub fn preorder(&self) -> impl Iterator<Item = (u32, u32)> {
        let ends = (1..).zip(self.end_at.iter()).map(|(next, end)| end - next);
        self.node_at.iter().copied().zip(ends)
    }

    /// The same, of the chosen objects and those that they dominate.
    pub fn preorder_from(
        &self,
        is_chosen: impl Fn(u32) -> bool,
    ) -> impl Iterator<Item = (u32, u32)> {
        let mut left = 0;
        self.preorder().filter(move |&(node, dominated)| {
            let is_below = left > 0;
            let is_wanted = is_below || is_chosen(node);
            left = if is_below {
                left - 1
            } else {
                dominated * u32::from(is_wanted)
            };
            is_wanted
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use crate::analysis::test_heap::{TestHeap, work};

    fn reachable(edges: &[Vec<u32>], roots: &[u32], without: Option<u32>) -> Vec<bool> {
        let (mut seen, mut pending) = (vec![false; edges.len()], roots.to_vec());
        while let Some(node) = pending.pop() {
            if Some(node) != without && !std::mem::replace(&mut seen[node as usize], true) {
                pending.extend(&edges[node as usize]);
            }
        }
        seen
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded(1500))]

        #[test]
        fn an_object_retains_what_its_removal_would_free(
            mut edges in (2u32..40).prop_flat_map(|nodes| vec(vec(0..nodes, 0..4), nodes as usize)),
        ) {
            let roots = [0, 1];
            let alive = reachable(&edges, &roots, None);
            let mut heap = TestHeap::default();
            for (node, targets) in edges.iter_mut().enumerate() {
                // Distinct powers of two, so that equal sums mean equal sets.
                heap.add(["A", "B"][node % 2], 1 << node);
                targets.retain(|_| alive[node]);
                targets.iter().for_each(|&target| heap.link(node as u32, target));
            }
            roots.into_iter().for_each(|node| heap.hold("Root", node));
            let heap = heap.build();
            let (retained, mut by_type) = (heap.retained(work()).unwrap(), [0; 2]);
            for node in 0..edges.len() {
                let left = reachable(&edges, &roots, Some(node as u32));
                let freed = (0..edges.len()).filter(|&other| other == node || alive[other] && !left[other]);
                let freed: u64 = freed.map(|other| 1 << other).sum();
                prop_assert_eq!(retained.of_node(node as u32), freed);
                by_type[node % 2] |= freed;
            }
            prop_assert_eq!(retained.by_type(&heap.graph), by_type);
        }
    }

    /// A quadratic algorithm would take hours here, and a recursive one would overflow its stack.
    #[test]
    fn a_long_chain_with_an_index_and_back_links_is_analysed() {
        const LENGTH: u32 = 500_000;
        let mut heap = TestHeap::default();
        let (owner, index) = (heap.add("Owner", 24), heap.add("Index", 24));
        let first = heap.add("Link", 32);
        heap.link(owner, first);
        heap.link(owner, index);
        for next in first + 1..first + LENGTH {
            heap.add("Link", 32);
            heap.link(next - 1, next);
            heap.link(next, next - 1);
            heap.link(index, next);
        }
        heap.hold("Owner", owner);
        let heap = heap.build();
        let (retained, _) = heap.retained_and_paths(work()).unwrap();
        assert_eq!(
            [index, first + 9].map(|node| retained.of_node(node)),
            [24, 32]
        );
        assert_eq!(retained.of_node(owner), 48 + 32 * u64::from(LENGTH));
    }
}
