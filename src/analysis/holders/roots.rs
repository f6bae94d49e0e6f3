//! What the roots of a graph really hold. The runtime keeps statics in arrays of its own, and lists
//! a plug-in's statics as roots although they die with the plug-in.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Families;
use crate::{
    analysis::{Work, bits::Bits},
    column::Column,
    error::Result,
    heap::{Graph, Root, RootKind},
};

pub(crate) const THREAD: &str = "System.Threading.Thread";
pub(crate) const LOADER_ALLOCATOR: &str = "System.Reflection.LoaderAllocator";

/// More statics of one name and type than a program declares by hand.
const REPEATED_STATICS: usize = 4;

/// What holds the objects of a row of roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Rooting {
    Root(RootKind),
    /// A slot of one of the runtime's tables.
    Table,
}

pub(crate) struct Roots<'a> {
    graph: &'a Graph,
    /// Indices of the graph's roots that keep their objects alive, the best anchor first.
    pub(super) live: Column<u32>,
    /// The `object[]`s under handles.
    tables: Bits,
    statics: Bits,
    /// The objects of statics that many classes have alike, as the inputs of a REPL do.
    repeated: Bits,
    /// For statics that share a name and a type: their place among those, from 1.
    twins: FxHashMap<u32, usize>,
}

impl Root {
    /// A static's field without its class, if every kind of capture names it. A walk names neither
    /// thread statics nor those of a generic class.
    pub(in crate::analysis) fn portable_name(&self) -> Option<&str> {
        let name = self.name.as_ref().filter(|name| !name.contains(">."))?;
        name.rsplit('.')
            .next()
            .filter(|_| self.kind == RootKind::Static)
    }
}

impl<'a> Roots<'a> {
    /// No root is listed yet.
    pub(super) fn with_tables(
        graph: &'a Graph,
        families: &Families<'_>,
        work: Work<'_>,
    ) -> Result<Self> {
        let mut roots = Self {
            graph,
            live: Column::new(work.budget),
            tables: Bits::none(graph, work)?,
            statics: Bits::none(graph, work)?,
            repeated: Bits::none(graph, work)?,
            twins: FxHashMap::default(),
        };
        for root in &graph.roots {
            let is_handle = matches!(root.kind, RootKind::StrongHandle | RootKind::PinnedHandle);
            if is_handle && families.of(root.node).class.is_object_array() {
                roots.tables.insert(root.node);
            }
        }
        Ok(roots)
    }

    pub(super) fn new(graph: &'a Graph, families: &Families<'_>, work: Work<'_>) -> Result<Self> {
        let mut roots = Self::with_tables(graph, families, work)?;
        let of_plugins = roots.statics_of_plugins(families, work)?;
        for (index, root) in (0..).zip(&graph.roots) {
            let is_static = root.kind <= RootKind::ThreadStatic;
            if is_static && of_plugins.has(root.node) {
                continue;
            }
            roots.live.push(index)?;
            if is_static {
                roots.statics.insert(root.node);
            }
        }
        // Addresses differ from run to run, and must not decide between two statics.
        let named = graph
            .roots
            .partition_point(|root| root.kind <= RootKind::ThreadStatic);
        let named = roots
            .live
            .partition_point(|&index| (index as usize) < named);
        roots.live[..named].sort_by_key(|&index| {
            let root = &graph.roots[index as usize];
            let name = root.portable_name();
            (name.is_none(), name, root.kind, &root.name)
        });
        roots.number_twins(families);
        roots.find_repeated(families);
        Ok(roots)
    }

    /// These are in a LoaderAllocator's `object[]`, or in an `object[]` within that.
    pub(super) fn statics_of_plugins(
        &self,
        families: &Families<'_>,
        work: Work<'_>,
    ) -> Result<Bits> {
        let (graph, mut found) = (self.graph, Bits::none(self.graph, work)?);
        let is_loader = families.table(|family| family.class.is(LOADER_ALLOCATOR));
        if !is_loader.contains(&true) {
            return Ok(found);
        }
        let arrays_in = |node: u32| {
            let targets = graph.references(node).iter().copied();
            targets.filter(|&target| families.of(target).class.is_object_array())
        };
        let loaders = (0..graph.node_count()).filter(|&node| is_loader[families.id(node) as usize]);
        let mut read = Bits::none(graph, work)?;
        for slots in loaders.flat_map(arrays_in) {
            work.cancel.check()?;
            if read.insert(slots) {
                let inner = arrays_in(slots).filter(|&inner| read.insert(inner));
                for array in inner.chain([slots]) {
                    graph
                        .references(array)
                        .iter()
                        .for_each(|&held| _ = found.insert(held));
                }
            }
        }
        // A static of the host may refer to the same object.
        self.table_slots().for_each(|held| found.remove(held));
        Ok(found)
    }

    /// A walk does not name a static's class, so their order in the tables is all that tells
    /// `Users._cache` from `Products._cache`.
    fn number_twins(&mut self, families: &Families<'_>) {
        let mut alike = FxHashMap::<_, FxHashSet<u32>>::default();
        for root in self.iter() {
            if let Some(name) = root.portable_name() {
                alike
                    .entry((name, families.id(root.node)))
                    .or_default()
                    .insert(root.node);
            }
        }
        let twins = alike.values().filter(|nodes| nodes.len() > 1).enumerate();
        let mut set_of: FxHashMap<u32, usize> = twins
            .flat_map(|(set, nodes)| nodes.iter().map(move |&node| (node, set)))
            .collect();
        let (mut counts, mut twins) = (vec![0; set_of.len()], FxHashMap::default());
        for held in self.table_slots().filter(|&held| self.statics.has(held)) {
            if let Some(set) = set_of.remove(&held) {
                counts[set] += 1;
                twins.insert(held, counts[set]);
            }
        }
        self.twins = twins;
    }

    fn find_repeated(&mut self, families: &Families<'_>) {
        let mut alike = FxHashMap::<_, Vec<u32>>::default();
        for root in self.iter() {
            // F# ends a name with its line.
            if let Some(name) = root.portable_name().and_then(|name| name.split('@').next()) {
                alike
                    .entry((name, families.id(root.node)))
                    .or_default()
                    .push(root.node);
            }
        }
        for nodes in alike
            .values()
            .filter(|nodes| nodes.len() >= REPEATED_STATICS)
        {
            nodes
                .iter()
                .for_each(|&node| _ = self.repeated.insert(node));
        }
    }

    fn table_slots(&self) -> impl Iterator<Item = u32> {
        (self.tables.iter()).flat_map(|table| self.graph.references(table).iter().copied())
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a Root> {
        self.live
            .iter()
            .map(|&index| &self.graph.roots[index as usize])
    }

    pub fn is_table(&self, node: u32) -> bool {
        self.tables.has(node)
    }

    pub fn twin_number(&self, root: &Root) -> Option<usize> {
        self.twins.get(&root.node).copied()
    }

    /// The objects of roots that can multiply, which the frozen heap and most statics cannot.
    pub(super) fn multiplying(
        &self,
        families: &Families<'_>,
    ) -> impl Iterator<Item = (Rooting, u32)> {
        let direct = self.iter().filter(|root| {
            // .NET 10 lists the table of a thread's statics among the roots of its stack.
            let is_table = self.tables.has(root.node)
                || root.kind == RootKind::Stack && families.of(root.node).class.is_object_array();
            !matches!(root.kind, RootKind::Static | RootKind::Other) && !is_table
        });
        let slots = self.table_slots().filter(|&held| !self.statics.has(held));
        let direct = direct.map(|root| (Rooting::Root(root.kind), root.node));
        let statics = self
            .repeated
            .iter()
            .map(|node| (Rooting::Root(RootKind::Static), node));
        direct
            .chain(statics)
            .chain(slots.map(|held| (Rooting::Table, held)))
    }
}
