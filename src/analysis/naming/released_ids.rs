//! The ids that release 0.1.0 printed, which ignore lists still hold: a hash of the last three steps
//! of the root path, folded as that release did.

use super::ids::hashed;
use crate::{
    analysis::{
        Heap, Work,
        paths::{Folding, Label, RootPaths},
    },
    error::Result,
    heap::RootKind,
};

const STEPS: usize = 3;

pub(crate) struct ReleasedIds<'a> {
    heap: &'a Heap,
    paths: RootPaths,
}

impl<'a> ReleasedIds<'a> {
    pub fn new(heap: &'a Heap, work: Work<'_>) -> Result<Self> {
        let paths = RootPaths::new(&heap.graph, heap.classes(), Folding::Released, work)?;
        Ok(Self { heap, paths })
    }

    /// The id of a suspect that this object would have been one of.
    pub fn of(&self, node: u32) -> Option<String> {
        let (tree, classes, path) = (
            &self.paths.tree,
            self.heap.classes(),
            self.paths.of_node(node)?,
        );
        let words = tree
            .upwards(path)
            .filter_map(|step| match &tree[step].label {
                Label::Class(class) if step != path && classes[*class].is_object_array() => None,
                Label::Class(class) => Some(classes[*class].plain_name.as_str()),
                Label::Root(_, Some(name)) if name.contains(">.") => None,
                Label::Root(RootKind::Static, Some(name)) => name.rsplit('.').next(),
                _ => None,
            });
        Some(hashed(words.take(STEPS)))
    }
}
