//! Turns a builder's references from addresses into nodes, in place.

use super::{FieldId, Graph, address_index::AddressIndex, builder::too_large};
use crate::{cancel::Cancel, error::Result, limits, parallel::side_by_side};

/// From here on a second thread saves more than it costs.
const PARALLEL_NODES: usize = if cfg!(test) { 16 } else { 1 << 18 };

/// Where there are `fields`, an address carries its field in the byte that it never uses.
pub(super) const FIELD_SHIFT: u32 = 56;

/// The nodes by address, and the one that stands for all other addresses.
type Lookup<'a> = (&'a AddressIndex<'a>, Option<u32>);

/// `edges` holds each address as two halves. Returns how many edges are left at its start, and at
/// that of `fields`, which is empty or has room for each.
pub(super) fn resolve_edges(
    edge_ends: &mut [u32],
    (edges, fields): (&mut [u32], &mut [FieldId]),
    index: Lookup<'_>,
    cancel: &Cancel,
) -> Result<usize> {
    if edge_ends.len() < PARALLEL_NODES {
        return resolve_part(edge_ends, 0, (edges, fields), index, cancel);
    }
    let middle = edge_ends.partition_point(|&end| (end as usize) < edges.len() / 4);
    let (early_ends, late_ends) = edge_ends.split_at_mut(middle);
    let split = early_ends.last().copied().unwrap_or(0);
    let (early, late) = edges.split_at_mut(2 * split as usize);
    let (early_fields, late_fields) = fields.split_at_mut(fields.len().min(split as usize));
    let (kept_early, kept_late) = side_by_side(
        || resolve_part(early_ends, 0, (early, early_fields), index, cancel),
        || resolve_part(late_ends, split, (late, late_fields), index, cancel),
    )?;
    edges.copy_within(
        2 * split as usize..2 * split as usize + kept_late,
        kept_early,
    );
    if !fields.is_empty() {
        fields.copy_within(split as usize..split as usize + kept_late, kept_early);
    }
    late_ends
        .iter_mut()
        .for_each(|end| *end += kept_early as u32);
    Ok(kept_early + kept_late)
}

/// Each node is written at or before the halves it was read from.
fn resolve_part(
    edge_ends: &mut [u32],
    first_edge: u32,
    (edges, fields): (&mut [u32], &mut [FieldId]),
    (index, nowhere): Lookup<'_>,
    cancel: &Cancel,
) -> Result<usize> {
    let (mut read, mut kept) = (0, 0);
    let mask = if fields.is_empty() {
        u64::MAX
    } else {
        (1 << FIELD_SHIFT) - 1
    };
    for (node, end) in edge_ends.iter_mut().enumerate() {
        cancel.check_at(node)?;
        while read < (*end - first_edge) as usize {
            let address = u64::from(edges[2 * read]) | u64::from(edges[2 * read + 1]) << 32;
            if let Some(target) = index.find(address & mask).or(nowhere) {
                if let Some(field) = fields.get_mut(kept) {
                    *field = (address >> FIELD_SHIFT) as FieldId;
                }
                edges[kept] = target;
                kept += 1;
            }
            read += 1;
        }
        *end = kept as u32;
    }
    Ok(kept)
}

/// Puts each value after its key's own references, moving the later edges up from the back.
pub(super) fn merge_dependent_edges(graph: &mut Graph) -> Result<()> {
    graph.dependent_edges.sort_unstable();
    let (mut unmoved, mut unshifted_nodes) = (graph.edges.len(), graph.edge_ends.len());
    if (unmoved + graph.dependent_edges.len()) as u64 > limits::GRAPH_EDGES {
        return Err(too_large());
    }
    graph.edges.extend_by(graph.dependent_edges.len())?;
    let has_fields = !graph.edge_fields.is_empty();
    if has_fields {
        graph.edge_fields.extend_by(graph.dependent_edges.len())?;
    }
    let mut key_end = 0;
    for (before, &[key, value]) in graph.dependent_edges.iter().enumerate().rev() {
        let key = key as usize;
        if key < unshifted_nodes {
            key_end = graph.edge_ends[key] as usize;
        }
        let shift = before + 1;
        graph.edges.copy_within(key_end..unmoved, key_end + shift);
        graph.edges[key_end + before] = value;
        if has_fields {
            graph
                .edge_fields
                .copy_within(key_end..unmoved, key_end + shift);
            graph.edge_fields[key_end + before] = 0;
        }
        for end in &mut graph.edge_ends[key..unshifted_nodes] {
            *end += shift as u32;
        }
        (unmoved, unshifted_nodes) = (key_end, key);
    }
    Ok(())
}
