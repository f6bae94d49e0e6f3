//! Turns a stored file into a graph: folders become roots, and size buckets rejoin their types.

use std::{fs::File, path::Path, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    MAX_SIZE,
    extras::Extras,
    folders,
    input::{Input, damaged},
    parse::Stored,
    type_table::without_bucket,
};
use crate::{
    budget::Budget,
    cancel::Cancel,
    column::Column,
    context::Context,
    error::{Result, Warning, WarningKind},
    heap::{
        Graph, Root, RootKind, Type,
        nodes::{Addresses, Fold, Shape},
        type_name,
    },
    parallel::side_by_side,
};

/// In the map from the file's nodes to the graph's: a folder, or a node that was never listed.
const NO_OBJECT: u32 = u32::MAX;
const DOTNET_GCDUMP_NODES: usize = 10_000_000;

pub(in crate::heap) fn read(
    file: File,
    path: &Path,
    budget: &Budget,
    context: &Context,
) -> Result<Graph> {
    let mut input = Input::new(file, path, budget)?;
    let mut stored = Stored::parse(&mut input, budget)?;
    let mut graph = Graph::empty(budget);
    let mut node_map = Column::<u32>::zeroed(stored.offsets.len(), budget)?;
    find_roots(&stored, &mut node_map, &mut graph)?;
    let mut objects = 0;
    for (node, mapped) in (0..).zip(node_map.iter_mut()) {
        if *mapped == NO_OBJECT || !stored.is_defined(node) {
            *mapped = NO_OBJECT;
        } else {
            (*mapped, objects) = (objects, objects + 1);
        }
    }
    for root in &mut graph.roots {
        root.node = node_map[root.node as usize];
    }
    graph.shape_of = Column::with_capacity(objects as usize, budget)?;
    input.seek(stored.addresses_position)?;
    ((), (graph.edges, graph.edge_ends)) = side_by_side(
        || {
            copy_shapes(&stored, &node_map, &mut graph, context)?;
            copy_addresses(&mut input, &node_map, &mut graph.addresses)
        },
        || read_edges(&stored, &node_map, budget, &context.cancel),
    )?;
    graph.origin = std::mem::take(&mut stored.origin);
    let extras = stored.extras.take();
    let nodes = node_map.len();
    drop((stored, node_map));
    graph.seal()?;
    match extras {
        Some(extras) => restore(extras, &mut graph)?,
        None => inspect_foreign(&mut graph, nodes, &context.cancel)?,
    }
    Ok(graph)
}

/// Walks the folders from the top, and marks each in `node_map`.
fn find_roots(stored: &Stored, node_map: &mut [u32], graph: &mut Graph) -> Result<()> {
    let mut pending = vec![(stored.top, RootKind::Other, None::<&str>)];
    let mut charge = graph.budget.charge();
    while let Some((node, kind, field)) = pending.pop() {
        if node_map[node as usize] == NO_OBJECT || !stored.is_defined(node) {
            continue;
        }
        let mut record = stored.record(node)?;
        let name = &stored.rows[record.row].name;
        if record.size != 0 || !(node == stored.top || folders::is_folder_name(name)) {
            let name = field.map(str::to_owned);
            graph.add_root(Root { kind, node, name })?;
            continue;
        }
        node_map[node as usize] = NO_OBJECT;
        let kind = folders::kind_of(name, kind);
        let field = folders::static_field(name, stored.extras.is_some());
        for _ in 0..record.child_count {
            charge.grow_for::<Root>(0)?;
            pending.push((record.next_child()?, kind, field));
        }
    }
    Ok(())
}

fn copy_addresses(
    input: &mut Input<'_>,
    node_map: &[u32],
    addresses: &mut Addresses,
) -> Result<()> {
    let mut block = [[0; 8]; 512];
    for nodes in node_map.chunks(block.len()) {
        input.fill(block[..nodes.len()].as_flattened_mut())?;
        for (&mapped, &address) in nodes.iter().zip(&block) {
            if mapped != NO_OBJECT {
                addresses.push(u64::from_le_bytes(address))?;
            }
        }
    }
    Ok(())
}

/// The graph's `edges` and `edge_ends`.
fn read_edges(
    stored: &Stored,
    node_map: &[u32],
    budget: &Budget,
    cancel: &Cancel,
) -> Result<(Column<u32>, Column<u32>)> {
    let mut edges = Column::new(budget);
    let mut ends = Column::with_capacity(node_map.len(), budget)?;
    // Records that overlap could otherwise multiply a small file into a huge graph.
    let mut edges_left = stored.records.len();
    for (node, _) in (0..).zip(node_map).filter(|(_, to)| **to != NO_OBJECT) {
        cancel.check_at(node as usize)?;
        let mut record = stored.record(node)?;
        edges_left = (edges_left.checked_sub(record.child_count as usize))
            .ok_or_else(|| damaged("its references"))?;
        for _ in 0..record.child_count {
            let target = node_map[record.next_child()? as usize];
            if target != NO_OBJECT {
                edges.push(target)?;
            }
        }
        ends.push(edges.len() as u32)?;
    }
    Ok((edges, ends))
}

fn copy_shapes(
    stored: &Stored,
    node_map: &[u32],
    graph: &mut Graph,
    context: &Context,
) -> Result<()> {
    let mut types = TypeMap::new(stored, graph)?;
    let mut shapes = FxHashMap::<(usize, u64), u32>::default();
    // Most types have one size, so the row's latest shape saves looking it up.
    let mut latest = vec![None; stored.rows.len()];
    let mut charge = graph.budget.charge();
    let large_objects = (stored.extras.as_ref()).map_or(&[][..], |extras| &extras.large_objects);
    for (node, _) in (0..).zip(node_map).filter(|(_, to)| **to != NO_OBJECT) {
        let mut record = stored.record(node)?;
        if record.size == MAX_SIZE
            && let Ok(found) = large_objects.binary_search_by_key(&node, |large| large.0)
        {
            record.size = large_objects[found].1;
        }
        let known = latest[record.row]
            .filter(|&(size, _)| size == record.size)
            .map(|it| it.1);
        let shape = match known.or_else(|| shapes.get(&(record.row, record.size)).copied()) {
            Some(shape) => shape,
            None => {
                charge.grow_for::<[u64; 3]>(0)?;
                let shape = Shape {
                    size: record.size,
                    type_index: types.type_of(record.row, graph)?,
                    weight: stored.rows[record.row].weight,
                    fold: Fold::default(),
                };
                shapes.insert((record.row, record.size), graph.shapes.len() as u32);
                graph.shapes.push(shape)?;
                graph.shapes.len() as u32 - 1
            }
        };
        latest[record.row] = Some((record.size, shape));
        graph.shape_of.push(shape)?;
        if node.is_multiple_of(1 << 16) {
            context.cancel.check()?;
            context.advance(node.into(), stored.offsets[node as usize].into());
        }
    }
    Ok(())
}

/// From the file's types to the graph's.
struct TypeMap<'a> {
    stored: &'a Stored,
    /// The row that stands for each row's type: its own, unless it is a size bucket.
    base_rows: Vec<usize>,
    assigned: Vec<Option<u32>>,
}

impl<'a> TypeMap<'a> {
    fn new(stored: &'a Stored, graph: &mut Graph) -> Result<Self> {
        let rows = &stored.rows;
        let mut map = Self {
            stored,
            base_rows: (0..rows.len()).collect(),
            assigned: vec![None; rows.len()],
        };
        let Some(extras) = &stored.extras else {
            let mut first_rows = FxHashMap::default();
            let (buckets, plain): (Vec<usize>, Vec<usize>) =
                (0..rows.len()).partition(|&row| without_bucket(&rows[row].name) != rows[row].name);
            let key = |row: usize| (without_bucket(&rows[row].name), &rows[row].module);
            for row in plain {
                first_rows.entry(key(row)).or_insert(row);
            }
            for row in buckets {
                map.base_rows[row] = *first_rows.entry(key(row)).or_insert(row);
            }
            return Ok(map);
        };
        let count = extras.type_ids.len();
        let beyond = |&base: &u32| base as usize >= count;
        if count + extras.bucket_types.len() >= rows.len() || extras.bucket_types.iter().any(beyond)
        {
            return Err(damaged("its collection log"));
        }
        for (row, &id) in (1..).zip(&extras.type_ids) {
            let index = map.type_of(row, graph)?;
            graph.types[index as usize].id = id;
        }
        for (row, &base) in (count + 1..).zip(&extras.bucket_types) {
            map.base_rows[row] = base as usize + 1;
        }
        Ok(map)
    }

    fn type_of(&mut self, row: usize, graph: &mut Graph) -> Result<u32> {
        let row = self.base_rows[row];
        if let Some(index) = self.assigned[row] {
            return Ok(index);
        }
        let stored = &self.stored.rows[row];
        let index = graph.add_type(Type {
            name: without_bucket(&stored.name).to_owned(),
            module: stored.module.clone(),
            ..Type::default()
        })?;
        Ok(*self.assigned[row].insert(index))
    }
}

fn restore(extras: Extras, graph: &mut Graph) -> Result<()> {
    for edge in extras.dependent_edges {
        if edge.iter().any(|&node| node >= graph.node_count()) {
            return Err(damaged("its collection log"));
        }
        graph.dependent_edges.push(edge)?;
    }
    graph.dependent_edges.sort_unstable();
    super::field_names::restore(&extras.edge_fields, graph)?;
    for (entry, fields) in graph.types.iter_mut().zip(extras.fields) {
        entry.fields = fields;
    }
    graph.origin.runtime_version = extras.runtime_version;
    graph.origin.pause = extras.pause_ns.map(Duration::from_nanos);
    graph.origin.warnings = extras.warnings;
    graph.origin.unfinalized = extras.unfinalized;
    match graph.set_sampled(extras.allocations)? {
        true => Ok(()),
        false => Err(damaged("its collection log")),
    }
}

/// Other tools save a damaged graph without saying so. `nodes` also counts those that were never listed.
pub(super) fn inspect_foreign(graph: &mut Graph, nodes: usize, cancel: &Cancel) -> Result<()> {
    let reachable: u32 = graph
        .rooted(cancel)?
        .iter()
        .map(|&seen| u32::from(seen))
        .sum();
    let objects = graph.node_count();
    let warnings = &mut graph.origin.warnings;
    if reachable < objects - reachable {
        let (kind, cause) = match nodes >= DOTNET_GCDUMP_NODES {
            true => (
                WarningKind::Truncated,
                "so the file looks truncated: dotnet-gcdump stops at ten million objects",
            ),
            false => (
                WarningKind::Unrooted,
                "so what is shown under an unknown root may be no leak: the tool that wrote the file kept garbage, or lost roots",
            ),
        };
        let message = format!(
            "Only {reachable} of {objects} objects can be reached from a root, {cause}. \
             `dotnet-introspect gcdump collect` captures a whole live heap."
        );
        warnings.push(Warning::new(kind, message));
    }
    if graph.shapes.iter().any(|shape| shape.weight != 1.0) {
        let message = "The file holds a sample of the heap. Counts and sizes are estimates, \
            scaled by its multipliers.";
        warnings.push(Warning::new(WarningKind::Sampled, message));
    }
    warnings.extend(type_name::unnamed_warning(&graph.types));
    Ok(())
}
