//! The arrays that can be containers, and the owners that each is filed under.

use super::{Families, FamilyId, Forest, Holders, NO_FAMILY, Place, Roots};
use crate::{
    analysis::{Work, bits::Bits},
    column::Column,
    error::Result,
    heap::Graph,
};

/// Smaller strings and arrays cannot reach the floor of a suspect in a few doublings.
pub(super) const BUFFER_BYTES: u64 = 16 << 10;
/// An array of this many references is filed under each of its referrers, so that a new way to it
/// hides nothing, and has a row for all of its items together.
pub(super) const LARGE_ARRAY: u64 = 16;

pub(super) struct Arrays {
    /// Those with references, and buffers. The runtime's tables are none.
    pub all: Bits,
    /// The large ones that a family other than their parent's refers to.
    shared: Bits,
    /// Such an array, a family and one of its referrers, in order.
    owners: Column<[u32; 3]>,
}

impl Arrays {
    pub fn new(
        (graph, families): (&Graph, &Families<'_>),
        roots: &Roots<'_>,
        forest: &Forest<'_>,
        work: Work<'_>,
    ) -> Result<Self> {
        let mut found = Self {
            all: Bits::none(graph, work)?,
            shared: Bits::none(graph, work)?,
            owners: Column::new(work.budget),
        };
        let (mut large, is_data) = (
            Bits::none(graph, work)?,
            families.table(|it| it.class.is_data),
        );
        for node in (0..graph.node_count()).filter(|&node| is_data[families.id(node) as usize]) {
            let (references, is_buffer) = (
                graph.element_count(node),
                graph.shape(node).size >= BUFFER_BYTES,
            );
            if (references > 0 || is_buffer) && !roots.is_table(node) {
                found.all.insert(node);
                if references >= LARGE_ARRAY || is_buffer {
                    large.insert(node);
                }
            }
        }
        // Spares the list most repeats, as where a million objects refer to the same few arrays.
        let (mut recent, mut node) = ([[0; 2]; 256], 0);
        for (edge, &array) in graph
            .edges
            .iter()
            .enumerate()
            .filter(|pair| large.has(*pair.1))
        {
            work.cancel.check_at(edge)?;
            while graph.edge_ends[node as usize] as usize <= edge {
                node += 1;
            }
            let family = families.id(node);
            let is_parents = forest
                .parent(array)
                .is_some_and(|it| families.id(it) == family);
            let slot = &mut recent[(array ^ family.wrapping_mul(31)) as usize % 256];
            let is_repeat = std::mem::replace(slot, [array + 1, family]) == [array + 1, family];
            if !is_parents && !is_repeat && !roots.is_table(node) {
                found.shared.insert(array);
                found.owners.push([array, family, node])?;
            }
        }
        found.owners.sort_unstable();
        Ok(found)
    }
}

impl Holders<'_> {
    /// Each place that an array is filed at, with the owner's family.
    pub(super) fn places_of(&self, array: u32) -> impl Iterator<Item = (Place, FamilyId)> {
        let Arrays { shared, owners, .. } = &self.arrays;
        let others = match shared.has(array) {
            true => &owners[owners.partition_point(|row| row[0] < array)..],
            false => &[],
        };
        let others = &others[..others.partition_point(|row| row[0] == array)];
        let others = others
            .chunk_by(|one, other| one[1] == other[1])
            .map(|alike| Some(alike[0][2]));
        std::iter::once(self.forest.parent(array))
            .chain(others)
            .map(move |owner| {
                (
                    Place { node: array, owner },
                    owner.map_or(NO_FAMILY, |it| self.families.id(it)),
                )
            })
    }
}
