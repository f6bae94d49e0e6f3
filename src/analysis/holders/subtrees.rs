//! The size of each object's subtree in the forest: a cheap first guess at what hangs on it.

use super::Holders;
use crate::{analysis::Work, column::Column, error::Result};

/// Sizes are counted in these, so that 32 bits reach 32 GB.
const UNIT_BYTES: u64 = 8;

pub(super) struct Subtrees(Column<u32>);

impl Subtrees {
    #[inline]
    pub fn of(&self, node: u32) -> u64 {
        u64::from(self.0[node as usize]) * UNIT_BYTES
    }
}

impl Holders<'_> {
    pub(super) fn bytes_below(&self, work: Work<'_>) -> Result<Subtrees> {
        let mut below = Column::<u32>::zeroed(self.order.len(), work.budget)?;
        for (node, units) in (0..).zip(below.iter_mut()) {
            let shape = self.graph.shape(node);
            *units = u32::try_from(shape.scaled(shape.size) / UNIT_BYTES).unwrap_or(u32::MAX);
        }
        for (step, &node) in self.order.iter().rev().enumerate() {
            work.cancel.check_at(step)?;
            if let Some(parent) = self.forest.parent(node) {
                below[parent as usize] =
                    below[parent as usize].saturating_add(below[node as usize]);
            }
        }
        Ok(Subtrees(below))
    }
}
