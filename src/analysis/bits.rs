//! A set of objects, at one bit each. Even a large heap's fits in the processor's cache.

use super::Work;
use crate::{column::Column, error::Result, heap::Graph};

pub(super) struct Bits(Column<u64>);

impl Bits {
    pub fn none(graph: &Graph, work: Work<'_>) -> Result<Self> {
        Column::zeroed((graph.node_count() as usize).div_ceil(64), work.budget).map(Self)
    }

    #[inline]
    pub fn has(&self, node: u32) -> bool {
        self.0[node as usize / 64] >> (node % 64) & 1 != 0
    }

    /// Whether it was absent.
    #[inline]
    pub fn insert(&mut self, node: u32) -> bool {
        let is_new = !self.has(node);
        self.0[node as usize / 64] |= 1 << (node % 64);
        is_new
    }

    #[inline]
    pub fn remove(&mut self, node: u32) {
        self.0[node as usize / 64] &= !(1 << (node % 64));
    }

    /// The first member that is `start` or later.
    #[inline]
    pub fn next(&self, start: u32) -> Option<u32> {
        let first = start as usize / 64;
        match self.0.get(first)? >> (start % 64) {
            0 => {
                let word = first + 1 + self.0[first + 1..].iter().position(|&word| word != 0)?;
                Some(word as u32 * 64 + self.0[word].trailing_zeros())
            }
            rest => Some(start + rest.trailing_zeros()),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        std::iter::successors(self.next(0), |&node| self.next(node + 1))
    }
}
