//! A set of objects, at one bit each. Even a large heap's fits in the processor's cache.

use super::Work;
use crate::{column::Column, error::Result, heap::Graph, parallel::side_by_side};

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

    /// Asks `keeps` on two threads.
    pub fn retain(&mut self, work: Work<'_>, keeps: impl Fn(u32) -> bool + Sync) -> Result<()> {
        let sift = |first: usize, words: &mut [u64]| {
            for (index, word) in (first..).zip(words) {
                work.cancel.check_at(index * 64)?;
                let (mut left, mut kept) = (*word, 0);
                while left != 0 {
                    let bit = left.trailing_zeros();
                    kept |= u64::from(keeps(index as u32 * 64 + bit)) << bit;
                    left &= left - 1;
                }
                *word = kept;
            }
            Ok(())
        };
        let half = self.0.len() / 2;
        let (early, late) = self.0.split_at_mut(half);
        side_by_side(|| sift(0, early), || sift(half, late)).map(drop)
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
