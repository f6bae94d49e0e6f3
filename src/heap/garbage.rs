//! Drops the objects that no root reaches. A heap walk has none, but memory is full of them.

use super::Graph;
use crate::{cancel::Cancel, column::Column, error::Result};

const DROPPED: u32 = u32::MAX;

impl Graph {
    pub fn without_garbage(self, cancel: &Cancel) -> Result<Self> {
        let live = self.rooted(cancel)?;
        self.with_only(live, cancel)
    }

    /// In place, keeping the order. `live` has 1 for each object that stays.
    pub(super) fn with_only(mut self, live: Column<u8>, cancel: &Cancel) -> Result<Self> {
        let mut new_node = Column::<u32>::zeroed(self.shape_of.len(), &self.budget)?;
        let mut kept = 0;
        for (new, &is_live) in new_node.iter_mut().zip(live.iter()) {
            *new = if is_live == 0 { DROPPED } else { kept };
            kept += u32::from(is_live);
        }
        drop(live);
        if kept == self.node_count() {
            return Ok(self);
        }
        self.addresses
            .retain(|node| new_node[node] != DROPPED, &self.budget)?;
        let (mut start, mut edges) = (0, 0);
        for (node, &new) in new_node.iter().enumerate() {
            cancel.check_at(node)?;
            let end = self.edge_ends[node] as usize;
            if new != DROPPED {
                for edge in start..end {
                    let target = new_node[self.edges[edge] as usize];
                    if target == DROPPED {
                        continue;
                    }
                    self.edges[edges] = target;
                    if let Some(&field) = self.edge_fields.get(edge) {
                        self.edge_fields[edges] = field;
                    }
                    edges += 1;
                }
                self.edge_ends[new as usize] = edges as u32;
                self.shape_of[new as usize] = self.shape_of[node];
            }
            start = end;
        }
        self.edges.shrink_to(edges)?;
        self.edge_fields.shrink_to(edges)?;
        self.edge_ends.shrink_to(kept as usize)?;
        self.shape_of.shrink_to(kept as usize)?;
        self.roots
            .iter_mut()
            .for_each(|root| root.node = new_node[root.node as usize]);
        self.roots.retain(|root| root.node != DROPPED);
        let mut pairs = 0;
        for index in 0..self.dependent_edges.len() {
            self.dependent_edges[pairs] =
                self.dependent_edges[index].map(|node| new_node[node as usize]);
            pairs += usize::from(!self.dependent_edges[pairs].contains(&DROPPED));
        }
        self.dependent_edges.shrink_to(pairs)?;
        drop(new_node);
        self.seal()?;
        self.drop_unused_types()?;
        Ok(self)
    }

    fn drop_unused_types(&mut self) -> Result<()> {
        let mut old_types = std::mem::take(&mut self.types);
        let (mut new_type, mut new_shape) = (vec![None; old_types.len()], Vec::new());
        let (mut shapes, mut types) = (Column::new(&self.budget), Vec::new());
        for (shape, count) in self.counted_shapes() {
            new_shape.push(shapes.len() as u32);
            if count > 0 {
                let old = shape.type_index as usize;
                let type_index = *new_type[old].get_or_insert_with(|| {
                    types.push(std::mem::take(&mut old_types[old]));
                    types.len() as u32 - 1
                });
                shapes.push(super::Shape {
                    type_index,
                    ..*shape
                })?;
            }
        }
        self.shape_of
            .iter_mut()
            .for_each(|shape| *shape = new_shape[*shape as usize]);
        (self.shapes, self.types) = (shapes, types);
        self.seal()
    }
}
