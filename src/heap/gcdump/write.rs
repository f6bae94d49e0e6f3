//! Writes a graph in one pass, with no memory that grows with its objects.

use super::{
    DUMP_TYPE, DUMP_VERSION, GRAPH_TYPE, MAX_SIZE, SIGNATURE, TICKS_PER_MS, UNIX_EPOCH_TICKS,
    extras::Extras,
    folders::{self, Folder},
    output::{Output, Room, check_size},
    tag,
    type_table::TypeTable,
};
use crate::{
    context::{Context, Phase},
    error::Result,
    heap::Graph,
    limits,
    os::{OutputFile, WriteBehind},
};

/// Numbers that are encoded between two looks at the buffer.
const BATCH: usize = 2048;
const OLDEST_READER: i32 = 8;
/// An offset, two bytes of record and an address.
const MIN_BYTES_PER_NODE: u64 = 14;

/// Returns the file's size. Nothing appears at its path unless all of it was written.
pub(crate) fn write(graph: &Graph, file: OutputFile, context: &Context) -> Result<u64> {
    write_within(graph, file, limits::GCDUMP_BYTES, context)
}

pub(super) fn write_within(
    graph: &Graph,
    mut file: OutputFile,
    limit: u64,
    context: &Context,
) -> Result<u64> {
    context.enter(Phase::Writing);
    let size = WriteBehind::run(&mut file, |file| encode(graph, file, limit, context))?;
    context.cancel.check()?;
    file.commit()?;
    Ok(size)
}

fn encode(graph: &Graph, file: &WriteBehind, limit: u64, context: &Context) -> Result<u64> {
    let objects = u64::from(graph.node_count());
    check_size(
        objects * MIN_BYTES_PER_NODE + graph.edges.len() as u64,
        limit,
    )?;
    let folders = folders::of_graph(graph);
    let types = TypeTable::new(graph, &folders);

    let mut head = Output::at(0, limit);
    head.raw(SIGNATURE);
    head.begin_object(DUMP_TYPE, DUMP_VERSION, OLDEST_READER);
    head.begin_object(GRAPH_TYPE, 1, 0);
    head.i64(types.total_bytes as i64);
    head.i32(objects as i32);
    head.i32(types.rows.len() as i32);
    for row in &types.rows {
        head.string(&row.name);
        head.i32(row.size);
        head.string_or_null(&row.module);
        head.flush_if_full(file)?;
    }
    let mut tail = write_nodes(graph, &folders, &types, head, file, context)?;

    tail.i32((objects + folders.len() as u64) as i32);
    for (upper, lowers) in graph.addresses.runs() {
        for lowers in lowers.chunks(BATCH) {
            context.cancel.check()?;
            tail.with_room(8 * lowers.len(), |room| {
                let addresses = lowers.iter().map(|&lower| upper | u64::from(lower));
                addresses.for_each(|address| room.put(address.to_le_bytes()));
            });
            tail.flush_if_full(file)?;
        }
    }
    folders.iter().for_each(|_| tail.i64(0));
    tail.raw(&[
        tag::BYTE,
        u8::from(!graph.origin.is_32_bit),
        tag::END_OBJECT,
    ]);
    write_description(graph, &types, &mut tail)?;
    tail.flush(file)?;
    Ok(tail.position())
}

/// The table of offsets comes before the records that it points to, so both are written at once.
fn write_nodes(
    graph: &Graph,
    folders: &[Folder],
    types: &TypeTable,
    mut offsets: Output,
    file: &WriteBehind,
    context: &Context,
) -> Result<Output> {
    let node_count = graph.node_count() + folders.len() as u32;
    offsets.i32(node_count as i32);
    let records_start = offsets.position() + 4 * u64::from(node_count) + 4;
    let mut records = Output::at(records_start, offsets.limit);
    // Offset 0 means an undefined node, and readers expect its record there: type 0, size 0.
    records.raw(&[1, 0, 0]);
    let describe = |node: u32| match node.checked_sub(graph.node_count()) {
        None => {
            let shape = graph.shape_of[node as usize] as usize;
            let size = graph.shapes[shape].size.min(MAX_SIZE) as i32;
            (types.row_of_shape[shape], size, graph.references(node))
        }
        Some(folder) => {
            let children = folders[folder as usize].children.as_slice();
            (types.first_folder + folder, 0, children)
        }
    };
    // The children of a node that filled its batch. They go on in the next ones.
    let (mut next, mut unwritten): (u32, &[u32]) = (0, &[]);
    while next < node_count || !unwritten.is_empty() {
        let start = (records.position() - records_start) as usize;
        records.with_room((BATCH + 3) * Room::MOST_COMPACT_BYTES, |room| {
            let (room_start, mut numbers) = (room.used, 0);
            loop {
                let (now, later) =
                    unwritten.split_at(unwritten.len().min(BATCH.saturating_sub(numbers)));
                now.iter()
                    .for_each(|child| room.compact(child.wrapping_sub(next - 1) as i32));
                (unwritten, numbers) = (later, numbers + now.len());
                if numbers >= BATCH || next == node_count {
                    break;
                }
                let (row, size, children) = describe(next);
                offsets.i32((start + room.used - room_start) as i32);
                let has_own_size = size != types.rows[row as usize].size;
                room.compact((row << 1 | u32::from(has_own_size)) as i32);
                if has_own_size {
                    room.compact(size);
                }
                room.compact(children.len() as i32);
                (next, unwritten, numbers) = (next + 1, children, numbers + 3);
            }
        });
        records.flush_if_full(file)?;
        offsets.flush_if_full(file)?;
        context.cancel.check()?;
        context.advance(next.into(), records.position());
    }
    offsets.i32((records.position() - records_start) as i32);
    offsets.flush(file)?;
    Ok(records)
}

fn write_description(graph: &Graph, types: &TypeTable, out: &mut Output) -> Result<()> {
    let origin = &graph.origin;
    out.raw(&[u8::from(!origin.is_32_bit)]);
    out.f32(types.average_weights[0]);
    out.f32(types.average_weights[1]);
    // No JavaScript heap, and no segments.
    out.raw(&[tag::NULL, tag::NULL]);
    out.string(&extras(graph, types)?.to_log()?);
    let to_ticks = |ms: i64| (ms.saturating_mul(TICKS_PER_MS)).saturating_add(UNIX_EPOCH_TICKS);
    out.i64(origin.unix_ms.map_or(0, to_ticks));
    let machine_name = "";
    out.string_or_null(machine_name);
    out.string_or_null(&origin.process_name);
    out.i32(origin.pid as i32);
    // Committed memory and working set.
    out.raw(&[0; 16]);
    let is_sampled = types.rows.iter().any(|row| row.weight != 1.0);
    let weighted = if is_sampled { &types.rows[..] } else { &[] };
    out.i32(weighted.len() as i32);
    weighted.iter().for_each(|row| out.f32(row.weight));

    // COM details are in a region that old readers skip, by way of forward reference 0.
    out.raw(&[tag::SKIP_REGION, 0, 0, 0, 0, tag::NULL]);
    let region_end = out.position();
    out.raw(&[tag::STRING]);
    out.string("dotnet-introspect");
    out.raw(&[tag::END_OBJECT, tag::END_OBJECT]);
    let forward_references = out.position();
    out.i32(1);
    out.i32(region_end as i32);
    let trailer = out.position();
    out.i32(forward_references as i32);
    out.i32(trailer as i32);
    Ok(())
}

fn extras(graph: &Graph, types: &TypeTable) -> Result<Extras> {
    let mut large_objects = Vec::new();
    if graph.shapes.iter().any(|shape| shape.size > MAX_SIZE) {
        let sizes = (0..graph.node_count()).map(|node| (node, graph.shape(node).size));
        large_objects.extend(sizes.filter(|&(_, size)| size > MAX_SIZE));
    }
    let named = if graph.edge_fields.is_empty() {
        &[]
    } else {
        &graph.types[..]
    };
    Ok(Extras {
        fields: named.iter().map(|entry| entry.fields.clone()).collect(),
        edge_fields: super::field_names::encode(graph)?,
        runtime_version: graph.origin.runtime_version.clone(),
        pause_ns: graph.origin.pause.map(|pause| pause.as_nanos() as u64),
        warnings: graph.origin.warnings.clone(),
        type_ids: graph.types.iter().map(|entry| entry.id).collect(),
        bucket_types: types.bucket_types.clone(),
        dependent_edges: graph.dependent_edges.to_vec(),
        large_objects,
        unfinalized: graph.origin.unfinalized.clone(),
        allocations: graph.sampled.clone(),
    })
}
