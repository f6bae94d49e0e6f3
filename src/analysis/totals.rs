//! How many objects each type has, and how big they are.

use serde::Serialize;

use crate::heap::{Graph, Shape};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Total {
    pub count: u64,
    pub bytes: u64,
}

impl Total {
    /// `count` nodes of one shape.
    pub fn of(shape: &Shape, count: u64) -> Self {
        Self {
            count: shape.scaled(count) + shape.fold.objects,
            bytes: shape.scaled(count * shape.size) + shape.fold.bytes,
        }
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_sub(other.count),
            bytes: self.bytes.saturating_sub(other.bytes),
        }
    }
}

/// One node.
impl From<&Shape> for Total {
    fn from(shape: &Shape) -> Self {
        Self::of(shape, 1)
    }
}

impl std::ops::AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

impl std::iter::Sum for Total {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        let mut sum = Self::default();
        totals.for_each(|total| sum += total);
        sum
    }
}

/// In the order of the graph's types. A sampled heap's figures are scaled to the whole.
pub(crate) fn totals_by_type(graph: &Graph) -> Vec<Total> {
    let mut totals = vec![Total::default(); graph.types.len()];
    for (shape, count) in graph.counted_shapes() {
        totals[shape.type_index as usize] += Total::of(shape, count);
    }
    totals
}
