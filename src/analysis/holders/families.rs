//! A family is all the types that a series cannot tell apart: those of one name, as a walk spells
//! it. Each copy of a plug-in has its own types, and they count together.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    analysis::{Class, Heap, Total, Work},
    column::Column,
    error::Result,
    heap::Graph,
};

pub(crate) type FamilyId = u32;

pub(crate) struct Family<'a> {
    /// The same in every capture.
    pub key: u64,
    /// That of its first type.
    pub class: &'a Class,
    pub total: Total,
    /// Its objects in the graph, which are fewer than `total` in a sampled file.
    pub nodes: u64,
}

impl Family<'_> {
    /// How many objects of the whole heap `nodes` of the graph stand for.
    pub fn scaled(&self, nodes: u64) -> u64 {
        match self.total.count {
            count if count == self.nodes => nodes,
            count => (nodes as f64 * count as f64 / self.nodes as f64).round() as u64,
        }
    }
}

pub(crate) struct Families<'a> {
    graph: &'a Graph,
    of_shape: Column<FamilyId>,
    pub all: Vec<Family<'a>>,
}

pub(super) fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl<'a> Families<'a> {
    pub(super) fn new(heap: &'a Heap, work: Work<'_>) -> Result<Self> {
        let (graph, classes) = (&heap.graph, heap.classes());
        let (mut all, mut ids) = (Vec::new(), FxHashMap::default());
        let of_type: Vec<FamilyId> = (0..graph.types.len() as u32)
            .map(|index| {
                let class = &classes[classes.index_of_type(index)];
                // The program's `Node` is not the framework's.
                let key = hash((class.walk_name(), class.is_own));
                *ids.entry(key).or_insert_with(|| {
                    all.push(Family {
                        key,
                        class,
                        total: Total::default(),
                        nodes: 0,
                    });
                    all.len() as FamilyId - 1
                })
            })
            .collect();
        let mut of_shape = Column::new(work.budget);
        for (shape, count) in graph.counted_shapes() {
            let id = of_type[shape.type_index as usize];
            of_shape.push(id)?;
            all[id as usize].nodes += if graph.origin.is_survey {
                shape.fold.objects
            } else {
                count
            };
            all[id as usize].total += Total::of(shape, count);
        }
        Ok(Self {
            graph,
            of_shape,
            all,
        })
    }

    #[inline]
    pub fn id(&self, node: u32) -> FamilyId {
        self.of_shape[self.graph.shape_of[node as usize] as usize]
    }

    #[inline]
    pub fn of(&self, node: u32) -> &Family<'a> {
        &self[self.id(node)]
    }

    /// A table by family, for a hot loop.
    pub fn table<T>(&self, entry: impl FnMut(&Family<'a>) -> T) -> Vec<T> {
        self.all.iter().map(entry).collect()
    }
}

impl<'a> std::ops::Index<FamilyId> for Families<'a> {
    type Output = Family<'a>;

    #[inline]
    fn index(&self, id: FamilyId) -> &Family<'a> {
        &self.all[id as usize]
    }
}
