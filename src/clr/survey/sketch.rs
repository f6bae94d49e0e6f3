//! Turns the tree that the copy has made into a graph, whose nodes each stand for many objects.

use agent::survey::{Answer, Link, MOST_NODES, Node, Row, Step};
use rustc_hash::FxHashMap;

use crate::{
    budget::{Budget, Charge},
    clr::{
        Runtime, Walker,
        names::{Offsets, name_fields, name_types},
    },
    column::Column,
    error::Result,
    heap::{Fold, Graph, Root, RootKind, Type, type_name},
    work::Work,
};

type NodeWords = [u64; size_of::<Node>() / 8];
type LinkWords = [u64; size_of::<Link>() / 8];

/// What the lists and tables below take for a node or a link.
const BYTES_OF_AN_ENTRY: usize = 96;

/// By their numbers.
const KINDS: [RootKind; RootKind::Other as usize] = {
    use RootKind::*;
    [
        Static,
        ThreadStatic,
        StrongHandle,
        PinnedHandle,
        Interop,
        Stack,
        FinalizerQueue,
        DependentHandle,
    ]
};

pub(super) fn parent_for(kind: RootKind) -> u64 {
    match kind {
        RootKind::Other => Node::NONE.into(),
        _ => u64::from(Node::ROOTS) + kind as u64,
    }
}

pub(super) fn node(words: &NodeWords) -> Node {
    // SAFETY: it is made of integers, with no padding.
    unsafe { std::mem::transmute::<NodeWords, Node>(*words) }
}

fn link(words: &LinkWords) -> Link {
    // SAFETY: it is made of integers, with no padding.
    unsafe { std::mem::transmute::<LinkWords, Link>(*words) }
}

/// The names of statics. The copy knows each by its place here, from 1.
pub(super) struct Labels {
    names: Vec<String>,
    /// The threads' statics of one name are counted together.
    of_threads: FxHashMap<String, usize>,
    charge: Charge,
}

impl Labels {
    pub fn new(budget: &Budget) -> Self {
        Self {
            names: Vec::new(),
            of_threads: FxHashMap::default(),
            charge: budget.charge(),
        }
    }

    pub fn root(&mut self, address: u64, kind: RootKind, name: String) -> Result<Row> {
        let next = self.names.len() + 1;
        let label = match kind {
            RootKind::ThreadStatic => *self.of_threads.entry(name.clone()).or_insert(next),
            _ => next,
        };
        if label == next {
            self.charge.grow_for::<String>(name.len())?;
            self.names.push(name);
        }
        Ok([address, parent_for(kind), label as u64])
    }

    fn name(&self, place: u32) -> Option<String> {
        self.names.get((place as usize).checked_sub(1)?).cloned()
    }
}

pub(super) struct Sketch {
    nodes: Column<NodeWords>,
    links: Column<LinkWords>,
    /// Between the parts of a chain that was entered in several places.
    joints: Vec<Edge>,
    /// An address and a node.
    sampled: Column<[u64; 2]>,
}

/// A node of the graph, before those are put in order.
struct Entry {
    address: u64,
    method_table: u64,
    fold: Fold,
}

/// From a node of the sketch or a kind of root, through a place, to an entry.
type Edge = (u32, u32, u32);

impl Sketch {
    pub fn nodes(runtime: &Runtime, answer: &Answer, work: Work<'_>) -> Result<Column<NodeWords>> {
        read_list(runtime, answer.nodes, work)
    }

    /// While the copy still has its heap.
    pub fn read(runtime: &Runtime, answer: &Answer, work: Work<'_>) -> Result<Self> {
        let nodes = Self::nodes(runtime, answer, work)?;
        Ok(Self {
            joints: joints(&nodes, runtime)?,
            nodes,
            links: read_list(runtime, answer.links, work)?,
            sampled: read_list(runtime, answer.sampled, work)?,
        })
    }

    /// The first entries are the sketch's nodes. The others stand only for references, to objects
    /// that are counted elsewhere.
    fn entries_and_edges(&self) -> (Vec<Entry>, Vec<Edge>) {
        let (mut entries, mut edges) = (Vec::new(), self.joints.clone());
        let (mut singles, mut repeats) = (FxHashMap::default(), Vec::new());
        for (index, node) in (0..).zip(self.nodes.iter().map(node)) {
            let (place, is_far) = (node.step & Step::PLACE, node.step == Step::FAR);
            let is_counted = node.parent >= Node::ROOTS || place == Step::ELEMENT;
            let above = self.nodes.get(node.parent as usize).map(self::node);
            let is_link = above.is_some_and(|it| it.method_table == node.method_table);
            let mut references = node.references * u64::from((is_counted || is_link) && !is_far);
            // A link to one object of many would make all of them look held by it.
            if node.count == 1 && !is_far {
                singles.insert(node.address, index);
                repeats.push((
                    node.parent,
                    place,
                    node.method_table,
                    references.saturating_sub(1),
                ));
                references = 1;
            }
            let fold = Fold {
                objects: node.count,
                bytes: node.bytes,
                references,
                is_far: is_far.into(),
            };
            if !fold.is_empty() {
                edges.push((node.parent, place, index));
            }
            entries.push(Entry {
                address: node.address,
                method_table: node.method_table,
                fold,
            });
        }
        for link in self.links.iter().map(link) {
            let is_counted = link.step == Step::ELEMENT
                || u64::from(link.parent) == parent_for(RootKind::ThreadStatic);
            match singles.get(&link.address) {
                Some(&single) => edges.push((link.parent, link.step, single)),
                None => {
                    repeats.push((link.parent, link.step, link.method_table, is_counted.into()))
                }
            }
        }
        repeats.retain(|it| it.3 > 0);
        repeats.sort_unstable();
        for alike in
            repeats.chunk_by(|one, other| (one.0, one.1, one.2) == (other.0, other.1, other.2))
        {
            let (parent, place, method_table, _) = alike[0];
            edges.push((parent, place, entries.len() as u32));
            entries.push(Entry {
                address: 0,
                method_table,
                fold: Fold {
                    references: alike.iter().fold(0, |sum, it| it.3.saturating_add(sum)),
                    ..Fold::default()
                },
            });
        }
        (entries, edges)
    }

    /// Also gives the node of each sampled object that is alive.
    pub fn into_graph(
        self,
        labels: &Labels,
        runtime: &Runtime,
        work: Work<'_>,
    ) -> Result<(Graph, Vec<Option<u32>>)> {
        let mut charge = work.budget.charge();
        charge.grow(((self.nodes.len() + self.links.len()) * BYTES_OF_AN_ENTRY) as u64)?;
        let (entries, mut edges) = self.entries_and_edges();
        let sampled = self.sampled;
        drop((self.nodes, self.links, self.joints));
        // As in any graph, nodes are in the order of their addresses, and references in that of their fields.
        edges.sort_by_key(|&(parent, place, _)| (parent, place == Step::DEPENDENT, place));
        let mut order =
            Vec::from_iter((0..entries.len()).filter(|&it| !entries[it].fold.is_empty()));
        order.sort_by_key(|&index| entries[index].address);
        let mut node_of = vec![0; entries.len()];
        (0..)
            .zip(&order)
            .for_each(|(node, &index)| node_of[index] = node);

        let (mut graph, mut offsets) = (Graph::empty(work.budget), Offsets::default());
        let mut type_indices = FxHashMap::default();
        let edges_from = |parent: u32| &edges[edges.partition_point(|it| it.0 < parent)..];
        for (node, &index) in (0..).zip(&order) {
            let Entry {
                method_table, fold, ..
            } = entries[index];
            let next = type_indices.len() as u32;
            let type_index = *type_indices.entry(method_table).or_insert(next);
            if type_index == next {
                graph.add_type(Type {
                    id: Some(method_table),
                    ..Type::default()
                })?;
            }
            let own = edges_from(index as u32)
                .iter()
                .take_while(|it| it.0 as usize == index);
            for &(_, place, target) in own {
                let target = node_of[target as usize];
                let field = match place {
                    Step::ELEMENT | Step::LOADER | Step::DEPENDENT | Step::FAR => 0,
                    _ => offsets.id_of(type_index, 8 * u64::from(place)),
                };
                graph.add_reference(target, field)?;
                if place == Step::DEPENDENT {
                    graph.dependent_edges.push([node, target])?;
                }
            }
            graph.add_fold(type_index, fold)?;
        }
        for &(parent, place, target) in edges_from(Node::ROOTS) {
            let kind = KINDS.get((parent - Node::ROOTS) as usize);
            graph.add_root(Root {
                kind: kind.copied().unwrap_or(RootKind::Other),
                node: node_of[target as usize],
                name: labels.name(place),
            })?;
        }
        drop((entries, edges, charge));

        name_types(&mut graph, runtime, work)?;
        let method_tables = Vec::from_iter(graph.types.iter().filter_map(|it| it.id));
        name_fields(&mut graph, &method_tables, &offsets, runtime, work)?;
        graph.origin = runtime.origin.clone();
        (graph.origin.warnings).extend(type_name::unnamed_warning(&graph.types));
        let sampled = sampled
            .iter()
            .map(|it| node_of.get(it[1] as usize).copied());
        Ok((graph.sealed_as_sketch()?, sampled.collect()))
    }
}

/// A list that is read from its head and from its tail ends where the last objects of the two parts
/// refer to each other.
fn joints(nodes: &[NodeWords], runtime: &Runtime) -> Result<Vec<Edge>> {
    let all = || (0..).zip(nodes.iter().map(node));
    let goes_on = |it: &Node| {
        let above = nodes.get(it.parent as usize).map(node);
        it.count > 1
            && it.step != Step::FAR
            && above.is_some_and(|above| above.method_table == it.method_table)
    };
    let ends = all().filter(|(_, it)| goes_on(it) || it.count == 1 && it.step != Step::FAR);
    let ends =
        FxHashMap::from_iter(ends.map(|(index, it)| (it.last_address, (index, it.method_table))));
    let (mut walker, mut joints) = (Walker::new(runtime), Vec::new());
    for (index, part) in all().filter(|(_, it)| goes_on(it)) {
        let Some(last) = walker.read(part.last_address).filter(|it| it.length == 0) else {
            continue;
        };
        walker.references(&last, |offset, target| {
            if let Some(&(other, method_table)) = ends.get(&target)
                && method_table == part.method_table
                && other != index
            {
                joints.push((index, (offset / 8) as u32, other));
            }
            Ok(())
        })?;
    }
    Ok(joints)
}

fn read_list<T: bytemuck::Pod>(
    runtime: &Runtime,
    [address, length]: [u64; 2],
    work: Work<'_>,
) -> Result<Column<T>> {
    let mut list = Column::zeroed(length.min(MOST_NODES as u64) as usize, work.budget)?;
    let bytes = bytemuck::cast_slice_mut(&mut list);
    match runtime.memory().read_some(address, bytes) == bytes.len() && list.len() as u64 == length {
        true => Ok(list),
        false => Err(runtime.image.fault("Its sketch could not be read")),
    }
}
