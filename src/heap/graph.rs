//! The model that every source becomes and every analysis reads: 12 bytes an object, 4 a reference.
//!
//! Nodes are real objects, numbered in arrival order. Roots are a list beside them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Sampled,
    nodes::{Addresses, Shape},
};
use crate::{
    budget::{Budget, Charge},
    cancel::Cancel,
    column::Column,
    error::{Error, ErrorKind, Result, Warning},
    limits,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Type {
    /// Spelled as in Microsoft's files. Not unique: a nested type comes without its outer type.
    pub name: String,
    /// The path of the defining assembly, or empty.
    pub module: String,
    /// The address of its MethodTable, which is `RuntimeTypeHandle.Value`.
    pub id: Option<u64>,
    /// The names of the fields that its references come from, where the source knows them.
    pub fields: Vec<String>,
}

/// Counts a type's `fields` from 1. 0 is no field, as for an array's element.
pub(crate) type FieldId = u8;

impl Type {
    /// The simple name of its assembly, or empty.
    pub fn assembly(&self) -> &str {
        super::type_name::assembly(&self.module)
    }

    pub fn is_of_framework(&self) -> bool {
        use super::type_name::is_frameworks;
        match self.assembly() {
            "" => is_frameworks(&self.name) || !self.name.contains('.'),
            assembly => is_frameworks(assembly),
        }
    }
}

/// In the order that they explain an object best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum RootKind {
    Static,
    ThreadStatic,
    StrongHandle,
    PinnedHandle,
    Interop,
    Stack,
    FinalizerQueue,
    /// A weak table's value whose key is not known.
    DependentHandle,
    Other,
}

impl RootKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Static => "static",
            Self::ThreadStatic => "thread static",
            Self::StrongHandle => "strong handle",
            Self::PinnedHandle => "pinned handle",
            Self::Interop => "interop handle",
            Self::Stack => "stack",
            Self::FinalizerQueue => "finalizer queue",
            Self::DependentHandle => "weak table value",
            Self::Other => "root",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Root {
    pub kind: RootKind,
    pub node: u32,
    /// A static's field, after its class where the source knows that.
    pub name: Option<String>,
}

/// Where a graph came from, as far as its source says.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Origin {
    pub pid: u32,
    pub process_name: String,
    pub runtime_version: String,
    pub unix_ms: Option<i64>,
    pub is_32_bit: bool,
    /// Its nodes are then folds, and no objects.
    pub is_survey: bool,
    /// Its collections' arrays have the size of the part that is in use, as a memory guard asks for.
    pub has_used_sizes: bool,
    pub pause: Option<Duration>,
    pub warnings: Vec<Warning>,
    /// From a runtime's memory: the garbage whose finalizers have not run, the most numerous first.
    pub unfinalized: Vec<Unfinalized>,
}

/// The objects of one type that wait for their finalizer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Unfinalized {
    pub type_name: String,
    pub count: u64,
    pub bytes: u64,
}

pub(crate) struct Graph {
    pub addresses: Addresses,
    pub shape_of: Column<u32>,
    pub shapes: Column<Shape>,
    shape_counts: Column<u32>,
    /// A node's references end here in `edges`, and start where the node before it ends.
    pub edge_ends: Column<u32>,
    pub edges: Column<u32>,
    /// Empty, or the field of each edge.
    pub edge_fields: Column<FieldId>,
    /// The edges that lead from a weak table's key to its value, sorted.
    pub dependent_edges: Column<[u32; 2]>,
    pub types: Vec<Type>,
    /// Sorted, without repeats.
    pub roots: Vec<Root>,
    pub origin: Origin,
    /// Where allocations were tracked. It is set last, when the nodes are final.
    pub sampled: Option<Sampled>,
    pub budget: Budget,
    /// Pays for the types, roots and samples.
    pub charge: Charge,
}

impl Graph {
    pub fn empty(budget: &Budget) -> Self {
        Self {
            addresses: Addresses::new(budget),
            shape_of: Column::new(budget),
            shapes: Column::new(budget),
            shape_counts: Column::new(budget),
            edge_ends: Column::new(budget),
            edges: Column::new(budget),
            edge_fields: Column::new(budget),
            dependent_edges: Column::new(budget),
            types: Vec::new(),
            roots: Vec::new(),
            origin: Origin::default(),
            sampled: None,
            budget: budget.clone(),
            charge: budget.charge(),
        }
    }

    pub fn add_type(&mut self, added: Type) -> Result<u32> {
        let text = added.name.len() + added.module.len();
        self.charge.grow_for::<Type>(text)?;
        self.types.push(added);
        Ok(self.types.len() as u32 - 1)
    }

    pub fn add_root(&mut self, root: Root) -> Result<()> {
        let text = root.name.as_ref().map_or(0, String::len);
        self.charge.grow_for::<Root>(text)?;
        self.roots.push(root);
        Ok(())
    }

    /// The last step of every source: checks the sizes, orders the roots, returns unused memory.
    pub(super) fn seal(&mut self) -> Result<()> {
        self.shape_counts = Column::zeroed(self.shapes.len(), &self.budget)?;
        let counts = &mut *self.shape_counts;
        for &shape in self.shape_of.iter() {
            counts[shape as usize] += 1;
        }
        let bytes = self.counted_shapes().fold(0u64, |sum, (shape, count)| {
            let bytes = shape.size.saturating_mul(count);
            sum.saturating_add(bytes.max(shape.scaled(bytes)))
        });
        if bytes > limits::HEAP_BYTES {
            let message = "The objects' sizes add up to more than a process can hold.";
            return Err(Error::new(ErrorKind::Inconsistent, message));
        }
        self.roots.sort_unstable();
        self.roots.dedup();
        self.addresses.shrink_to_fit()?;
        for column in [&mut self.shape_of, &mut self.edge_ends, &mut self.edges] {
            column.shrink_to(column.len())?;
        }
        Ok(())
    }

    /// Takes so many bytes off each of these objects.
    pub fn shrink_objects(&mut self, spare: impl IntoIterator<Item = (u32, u64)>) -> Result<()> {
        for (node, bytes) in spare {
            let shape = *self.shape(node);
            let size = shape.size.saturating_sub(bytes);
            self.shape_of[node as usize] = self.shapes.len() as u32;
            self.shapes.push(Shape { size, ..shape })?;
        }
        self.seal()
    }

    pub fn node_count(&self) -> u32 {
        self.shape_of.len() as u32
    }

    #[inline]
    pub fn shape(&self, node: u32) -> &Shape {
        &self.shapes[self.shape_of[node as usize] as usize]
    }

    #[inline]
    pub fn references(&self, node: u32) -> &[u32] {
        &self.edges[self.edge_range(node)]
    }

    #[inline]
    pub fn edge_range(&self, node: u32) -> std::ops::Range<usize> {
        let node = node as usize;
        let start = node.checked_sub(1).map_or(0, |last| self.edge_ends[last]);
        start as usize..self.edge_ends[node] as usize
    }

    /// 1, but in a survey.
    #[inline]
    pub fn objects_in(&self, node: u32) -> u64 {
        match self.origin.is_survey {
            true => self.shape(node).fold.objects,
            false => 1,
        }
    }

    /// For how many references an edge to `node` counts, as in [`Fold::references`]: 1, but in a survey.
    #[inline]
    pub fn references_to(&self, node: u32) -> u64 {
        match self.origin.is_survey {
            true => self.shape(node).fold.references,
            false => 1,
        }
    }

    /// Of each of the arrays that `node` stands for.
    #[inline]
    pub fn element_count(&self, node: u32) -> u64 {
        if !self.origin.is_survey {
            return self.edge_range(node).len() as u64;
        }
        let counts = self
            .references(node)
            .iter()
            .map(|&it| self.references_to(it));
        counts.sum::<u64>().div_ceil(self.objects_in(node).max(1))
    }

    /// Whether a survey knows only that it lies somewhere below its parent.
    pub fn is_far(&self, node: u32) -> bool {
        self.shape(node).fold.is_far != 0
    }

    /// The field through which `node` has that edge.
    pub fn field_name(&self, node: u32, edge: usize) -> Option<&str> {
        let index = usize::from(*self.edge_fields.get(edge)?).checked_sub(1)?;
        let name = self.types[self.shape(node).type_index as usize]
            .fields
            .get(index)?;
        (!name.is_empty()).then_some(name)
    }

    /// For the kinds of root that have no name.
    pub fn has_root(&self, kind: RootKind, node: u32) -> bool {
        self.roots
            .binary_search(&Root {
                kind,
                node,
                name: None,
            })
            .is_ok()
    }

    /// The values that `key` keeps alive through weak tables. They are its last references.
    #[inline]
    pub fn weak_table_edges(&self, key: u32) -> &[[u32; 2]] {
        let later =
            &self.dependent_edges[self.dependent_edges.partition_point(|edge| edge[0] < key)..];
        &later[..later.iter().take_while(|edge| edge[0] == key).count()]
    }

    pub fn is_weak_table_edge(&self, key: u32, value: u32) -> bool {
        self.weak_table_edges(key).contains(&[key, value])
    }

    /// Each shape, with how many nodes have it.
    pub fn counted_shapes(&self) -> impl Iterator<Item = (&Shape, u64)> {
        let counts = self.shape_counts.iter().map(|&count| u64::from(count));
        self.shapes.iter().zip(counts)
    }

    /// 1 for each object that a root reaches, and 0 for the others.
    pub(super) fn rooted(&self, cancel: &Cancel) -> Result<Column<u8>> {
        self.reachable(self.roots.iter().map(|root| root.node), |_| true, cancel)
    }

    /// The same if the objects that are gone held nothing, and with only the roots that `counts`.
    pub fn live_without(
        &self,
        is_gone: impl Fn(u32) -> bool,
        counts: impl Fn(&Root) -> bool,
        cancel: &Cancel,
    ) -> Result<Column<u8>> {
        let nodes = || 0..self.node_count();
        let below = self.reachable(nodes().filter(|&it| is_gone(it)), |_| true, cancel)?;
        // A walk lists some live objects with no root at all.
        let others = nodes().filter(|&node| below[node as usize] == 0);
        let roots = self.roots.iter().filter(|root| counts(root));
        let starts = roots.map(|root| root.node).chain(others);
        self.reachable(starts, |node| !is_gone(node), cancel)
    }

    /// The same from `starts`, through only those objects that it `may_enter`.
    pub fn reachable(
        &self,
        starts: impl Iterator<Item = u32>,
        may_enter: impl Fn(u32) -> bool,
        cancel: &Cancel,
    ) -> Result<Column<u8>> {
        let mut seen = Column::<u8>::zeroed(self.shape_of.len(), &self.budget)?;
        let mut pending = Column::<u32>::new(&self.budget);
        let mut reach = |node: u32, pending: &mut Column<u32>| {
            let is_new = may_enter(node) && std::mem::replace(&mut seen[node as usize], 1) == 0;
            if is_new { pending.push(node) } else { Ok(()) }
        };
        let mut count = 0;
        for start in starts {
            reach(start, &mut pending)?;
            while let Some(node) = pending.pop() {
                count += 1;
                cancel.check_at(count)?;
                for &target in self.references(node) {
                    reach(target, &mut pending)?;
                }
            }
        }
        Ok(seen)
    }
}
