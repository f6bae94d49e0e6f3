//! Bulk data, copied out in pieces.

use super::output::Output;
use crate::analysis::Heap;

/// Copies from byte `offset` of the column, and returns how many bytes. `None`: no such column.
pub(super) fn read(output: &Output, name: &str, offset: u64, buffer: &mut [u8]) -> Option<usize> {
    let offset = usize::try_from(offset).unwrap_or(usize::MAX);
    if name == "text" {
        return Some(copy(output.text.as_bytes(), offset, buffer));
    }
    let heap = output
        .data::<Heap>()
        .filter(|it| !it.graph.origin.is_survey)?;
    let graph = &heap.graph;
    let nodes = graph.node_count();
    Some(match name {
        "address" => gather(nodes, offset, buffer, |node| {
            graph.addresses.get(node).to_ne_bytes()
        }),
        "size" => gather(nodes, offset, buffer, |node| {
            graph.shape(node).size.to_ne_bytes()
        }),
        "type" => gather(nodes, offset, buffer, |node| {
            graph.shape(node).type_index.to_ne_bytes()
        }),
        "retainedSize" => {
            let retained = heap.retained_if_known()?;
            gather(nodes, offset, buffer, |node| {
                retained.of_node(node).to_ne_bytes()
            })
        }
        "edgeEnd" => copy(bytemuck::cast_slice(&graph.edge_ends), offset, buffer),
        "edges" => copy(bytemuck::cast_slice(&graph.edges), offset, buffer),
        _ => return None,
    })
}

fn copy(source: &[u8], offset: usize, buffer: &mut [u8]) -> usize {
    let rest = source.get(offset..).unwrap_or_default();
    let count = rest.len().min(buffer.len());
    buffer[..count].copy_from_slice(&rest[..count]);
    count
}

/// For a column that is computed, node by node.
fn gather<const WIDTH: usize>(
    nodes: u32,
    offset: usize,
    buffer: &mut [u8],
    item: impl Fn(u32) -> [u8; WIDTH],
) -> usize {
    let (mut skipped, mut written) = (offset % WIDTH, 0);
    for node in offset / WIDTH..nodes as usize {
        if written == buffer.len() {
            break;
        }
        written += copy(&item(node as u32), skipped, &mut buffer[written..]);
        skipped = 0;
    }
    written
}
