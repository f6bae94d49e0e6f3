//! Builds a graph from objects that refer to each other by address.
//!
//! While they arrive it only appends. `finish` turns the addresses into nodes, in place.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{
    FieldId, Graph, Root, RootKind, Type,
    address_index::AddressIndex,
    edges::{FIELD_SHIFT, merge_dependent_edges, resolve_edges},
    nodes::{Fold, Shape},
};
use crate::{
    budget::{Budget, Charge},
    cancel::Cancel,
    column::Column,
    error::{Error, ErrorKind, Result},
    limits,
};

const RECENT_SHAPES: usize = 512;

/// A type id and size, and their shape.
type RecentShape = Option<((u64, u64), u32)>;

pub(crate) struct GraphBuilder {
    /// Until `finish`, its `edges` hold each address as two halves.
    graph: Graph,
    type_indices: FxHashMap<u64, u32>,
    shape_indices: FxHashMap<(u64, u64), u32>,
    /// Saves most objects the hash lookup.
    recent_shapes: Box<[RecentShape; RECENT_SHAPES]>,
    declared_edges: u32,
    has_fields: bool,
    nowhere: Option<u32>,
    named_roots: Vec<(u64, RootKind, Option<String>)>,
    /// The addresses of the others, of which there can be millions.
    roots: BTreeMap<RootKind, Column<u64>>,
    dependent_handles: Column<[u64; 2]>,
    charge: Charge,
}

impl GraphBuilder {
    pub fn new(budget: &Budget) -> Self {
        Self {
            graph: Graph::empty(budget),
            type_indices: FxHashMap::default(),
            shape_indices: FxHashMap::default(),
            recent_shapes: Box::new([None; RECENT_SHAPES]),
            declared_edges: 0,
            has_fields: false,
            nowhere: None,
            named_roots: Vec::new(),
            roots: BTreeMap::new(),
            dependent_handles: Column::new(budget),
            charge: budget.charge(),
        }
    }

    /// For a source that knows the field of each reference.
    pub fn with_fields(budget: &Budget) -> Self {
        Self {
            has_fields: true,
            ..Self::new(budget)
        }
    }

    /// What building a graph of this size takes at its peak, with room for growth and types.
    pub fn bytes_needed(objects: u64, references: u64) -> u64 {
        (objects * 13 + references * 8) * 9 / 8 + (1 << 20)
    }

    /// The object's `edge_count` references may be added before or after it, but in object order.
    #[inline(always)]
    pub fn object(&mut self, address: u64, type_id: u64, size: u64, edge_count: u64) -> Result<()> {
        let declared = u64::from(self.declared_edges).saturating_add(edge_count);
        check_size(self.graph.shape_of.len() + 1, declared)?;
        self.declared_edges = declared as u32;
        let slot = ((type_id >> 3) ^ size.wrapping_mul(31)) as usize % RECENT_SHAPES;
        let shape = match self.recent_shapes[slot] {
            Some((recent, shape)) if recent == (type_id, size) => shape,
            _ => {
                let shape = self.shape(type_id, size)?;
                self.recent_shapes[slot] = Some(((type_id, size), shape));
                shape
            }
        };
        self.graph.addresses.push(address)?;
        self.graph.shape_of.push(shape)?;
        self.graph.edge_ends.push(self.declared_edges)
    }

    #[cold]
    fn shape(&mut self, type_id: u64, size: u64) -> Result<u32> {
        if let Some(&shape) = self.shape_indices.get(&(type_id, size)) {
            return Ok(shape);
        }
        self.charge.grow_for::<([u64; 3], [u64; 2])>(0)?;
        let type_index = match self.type_indices.get(&type_id) {
            Some(&index) => index,
            None => self.graph.add_type(Type {
                id: Some(type_id),
                ..Type::default()
            })?,
        };
        self.type_indices.insert(type_id, type_index);
        let shape = self.graph.shapes.len() as u32;
        self.graph.shapes.push(Shape {
            size,
            type_index,
            weight: 1.0,
            fold: Fold::default(),
        })?;
        self.shape_indices.insert((type_id, size), shape);
        Ok(shape)
    }

    #[inline(always)]
    pub fn reference(&mut self, target: u64) -> Result<()> {
        let halves = [target as u32, (target >> 32) as u32];
        self.graph.edges.extend_by(2)?.copy_from_slice(&halves);
        Ok(())
    }

    #[inline(always)]
    pub fn field_reference(&mut self, target: u64, field: FieldId) -> Result<()> {
        self.reference(target & ((1 << FIELD_SHIFT) - 1) | u64::from(field) << FIELD_SHIFT)
    }

    /// Adds a last object, of type id 0, for the references that would else be dropped. Whether
    /// anything live has one then shows in whether that object is live.
    pub fn lead_dangling_references_to(&mut self, address: u64) -> Result<()> {
        self.nowhere = Some(self.graph.node_count());
        self.object(address, 0, 0, 0)
    }

    pub fn objects(&self) -> u64 {
        self.graph.node_count().into()
    }

    pub fn root(&mut self, address: u64, kind: RootKind, name: Option<String>) -> Result<()> {
        let Some(text) = name.as_ref().map(String::len) else {
            let new = || Column::new(&self.graph.budget);
            return self.roots.entry(kind).or_insert_with(new).push(address);
        };
        self.charge.grow_for::<Root>(text)?;
        self.named_roots.push((address, kind, name));
        Ok(())
    }

    pub fn dependent_handle(&mut self, key: u64, value: u64) -> Result<()> {
        self.dependent_handles.push([key, value])
    }

    /// `describe` gives the name and module of a type id.
    ///
    /// What points outside the listed objects is dropped: from .NET 8 on, a walk can miss the newest
    /// objects of the frozen heap.
    pub fn finish(
        self,
        mut describe: impl FnMut(u64) -> (String, String),
        cancel: &Cancel,
    ) -> Result<Graph> {
        let mut graph = self.graph;
        let received = graph.edges.len() / 2;
        if received != self.declared_edges as usize {
            let message = format!(
                "The heap walk's objects declare {} references, but {received} arrived.",
                self.declared_edges
            );
            return Err(Error::new(ErrorKind::Inconsistent, message));
        }
        let index = AddressIndex::build(&graph.addresses, &graph.budget)?;
        graph.edge_fields =
            Column::zeroed(if self.has_fields { received } else { 0 }, &graph.budget)?;
        let edges = (&mut *graph.edges, &mut *graph.edge_fields);
        let kept = resolve_edges(&mut graph.edge_ends, edges, (&index, self.nowhere), cancel)?;
        graph.edges.shrink_to(kept)?;
        graph.edge_fields.shrink_to(kept)?;

        let count = self.roots.values().map(|it| it.len()).sum::<usize>() + self.named_roots.len();
        graph.charge.grow((count * size_of::<Root>()) as u64)?;
        graph.roots.reserve_exact(count);
        let unnamed = (self.roots.iter())
            .flat_map(|(&kind, addresses)| addresses.iter().map(move |&it| (it, kind, None)));
        for (address, kind, name) in unnamed.chain(self.named_roots) {
            graph
                .charge
                .grow(name.as_ref().map_or(0, String::len) as u64)?;
            graph
                .roots
                .extend(index.find(address).map(|node| Root { kind, node, name }));
        }
        drop(self.roots);
        let mut roots = Vec::new();
        for &[key, value] in self.dependent_handles.iter() {
            match (index.find(key), index.find(value)) {
                (Some(key), Some(value)) => graph.dependent_edges.push([key, value])?,
                // A frozen key never dies.
                (None, Some(node)) if key != 0 => roots.push(Root {
                    kind: RootKind::DependentHandle,
                    node,
                    name: None,
                }),
                _ => {}
            }
        }
        drop(index);
        for root in roots {
            graph.add_root(root)?;
        }
        merge_dependent_edges(&mut graph)?;
        for entry in &mut graph.types {
            (entry.name, entry.module) = describe(entry.id.unwrap_or_default());
            let text = entry.name.len() + entry.module.len();
            graph.charge.grow(text as u64)?;
        }
        graph.seal()?;
        Ok(graph)
    }
}

pub(crate) fn check_node_limit(objects: u64, cap: Option<u64>) -> Result<()> {
    let Some(cap) = cap.filter(|&cap| objects > cap) else {
        return Ok(());
    };
    let message = format!(
        "The heap has {objects} objects, more than the cap of {cap}. Raise MaxNodeCount \
         (--max-nodes)."
    );
    Err(Error::new(ErrorKind::NodeLimit, message))
}

#[inline(always)]
fn check_size(objects: usize, references: u64) -> Result<()> {
    match objects > limits::GRAPH_NODES || references > limits::GRAPH_EDGES {
        true => Err(too_large()),
        false => Ok(()),
    }
}

pub(super) fn too_large() -> Error {
    let message = format!(
        "The heap is past the limit of {} objects and {} references.",
        limits::GRAPH_NODES,
        limits::GRAPH_EDGES
    );
    Error::new(ErrorKind::TooLarge, message)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn address(node: u32) -> u64 {
        0x7f00_ffff_ff00 + u64::from(node) * 24
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded(256))]

        #[test]
        fn references_resolve_and_weak_table_values_follow_their_keys(
            lists in vec(vec(0u32..40, 0..5), 30),
            mut pairs in vec((0u32..30, 0u32..30), 0..20),
        ) {
            let mut builder = GraphBuilder::new(&Budget::unlimited());
            for (node, list) in lists.iter().enumerate() {
                builder.object(address(node as u32), 1, 24, list.len() as u64).unwrap();
                list.iter().for_each(|&target| builder.reference(address(target)).unwrap());
            }
            for &(key, value) in &pairs {
                builder.dependent_handle(address(key), address(value)).unwrap();
            }
            let graph = builder.finish(|_| Default::default(), &Cancel::default()).unwrap();
            pairs.sort();
            for (node, list) in (0..).zip(&lists) {
                let values = pairs.iter().filter(|pair| pair.0 == node).map(|pair| pair.1);
                let listed = list.iter().copied().filter(|&target| target < 30);
                prop_assert_eq!(graph.references(node), listed.chain(values).collect::<Vec<_>>());
            }
        }
    }

    /// So many real objects would take 24 GB.
    #[test]
    fn one_object_past_the_limit_is_too_large() {
        assert!(check_size(2_000_000_000, 0).is_ok());
        let refused = check_size(2_000_000_001, 0).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::TooLarge);
    }

    #[test]
    fn missing_references_are_a_failure() {
        let mut builder = GraphBuilder::new(&Budget::unlimited());
        builder.object(address(0), 1, 24, 2).unwrap();
        builder.reference(address(0)).unwrap();
        let finished = builder.finish(|_| Default::default(), &Cancel::default());
        assert_eq!(finished.err().unwrap().kind(), ErrorKind::Inconsistent);
    }
}
