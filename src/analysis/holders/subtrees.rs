//! The size of each object's subtree in the forest: a cheap first guess at what hangs on it.

use super::Holders;
use crate::{analysis::Work, column::Column, error::Result};

/// Sizes are counted in these, so that 32 bits reach 32 GB.
const UNIT_BYTES: u64 = 8;

pub(super) struct Subtrees {
    below: Column<u32>,
    /// In a survey: the most that is known to lie below one of each node's objects.
    heaviest: Vec<u32>,
}

impl Subtrees {
    #[inline]
    pub fn of(&self, node: u32) -> u64 {
        u64::from(self.below[node as usize]) * UNIT_BYTES
    }

    /// That, and the part of it that one object has.
    #[inline]
    pub fn with_heaviest(&self, node: u32) -> (u64, u64) {
        let (all, heaviest) = (self.of(node), self.heaviest.get(node as usize));
        (all, heaviest.map_or(all, |&it| u64::from(it) * UNIT_BYTES))
    }
}

impl Holders<'_> {
    pub(super) fn bytes_below(&self, work: Work<'_>) -> Result<Subtrees> {
        let mut below = Column::<u32>::zeroed(self.order.len(), work.budget)?;
        for (node, units) in (0..).zip(below.iter_mut()) {
            *units = u32::try_from(self.graph.shape(node).bytes() / UNIT_BYTES).unwrap_or(u32::MAX);
        }
        for (step, &node) in self.order.iter().rev().enumerate() {
            work.cancel.check_at(step)?;
            if let Some(parent) = self.forest.parent(node) {
                below[parent as usize] =
                    below[parent as usize].saturating_add(below[node as usize]);
            }
        }
        let heaviest = match self.graph.origin.is_survey {
            true => self.heaviest_below(&below),
            false => Vec::new(),
        };
        Ok(Subtrees { below, heaviest })
    }

    /// What lies below a few objects further down is below as few of a node's own.
    fn heaviest_below(&self, below: &[u32]) -> Vec<u32> {
        let mut heaviest = vec![0; below.len()];
        for &node in self.order.iter().rev() {
            let mean = u64::from(below[node as usize]) / self.graph.objects_in(node).max(1);
            let most = heaviest[node as usize].max(mean as u32);
            for index in [node].into_iter().chain(self.forest.parent(node)) {
                heaviest[index as usize] = heaviest[index as usize].max(most);
            }
        }
        heaviest
    }
}
