//! The free space that pinned objects keep. The GC cannot slide them down, so the gap below each stays.

use super::Scene;
use crate::{
    analysis::holders::{Form, Group, Rooting},
    column::Column,
    error::Result,
    heap::RootKind,
};

/// What lies further below an object is in another region of the heap.
const REGION_BYTES: u64 = 4 << 20;
/// Objects from this size on are never moved, pinned or not.
pub(crate) const LARGE_OBJECT_BYTES: u64 = 85_000;

impl Scene<'_> {
    pub(super) fn gap_bytes(&self, group: &Group) -> Result<u64> {
        let (graph, members) = (self.holders.graph, &self.measured.members);
        let pins = group.members.iter().filter(|&&index| {
            members.candidates[index].row.form == Form::Roots(Rooting::Root(RootKind::PinnedHandle))
        });
        // The address of each pinned object, and the highest end of an object below it.
        let mut pinned = Column::<[u64; 2]>::new(self.work.budget);
        for node in pins.flat_map(|&index| members.items(index, self.holders)) {
            let shape = graph.shape(node);
            // A sampled file lacks the neighbours.
            if shape.size < LARGE_OBJECT_BYTES && shape.weight == 1.0 {
                pinned.push([graph.addresses.get(node), 0])?;
            }
        }
        if pinned.is_empty() {
            return Ok(0);
        }
        pinned.sort_unstable();
        for (node, address) in (0..).zip(graph.addresses.iter()) {
            self.work.cancel.check_at(node as usize)?;
            let above = pinned.partition_point(|pin| pin[0] <= address);
            if let Some([_, end]) = pinned.get_mut(above) {
                *end = address.saturating_add(graph.shape(node).size).max(*end);
            }
        }
        let gaps = pinned
            .iter()
            .map(|&[address, end]| address.saturating_sub(end).min(address % REGION_BYTES));
        Ok(gaps.sum())
    }
}
