//! The dominator tree, merged and folded as root paths are: what retains what, at a glance.

use rustc_hash::FxHashMap;

use super::{Label, PathTree};
use crate::{
    analysis::{Heap, Work},
    column::Column,
    error::Result,
};

/// The bytes below a step are those that its objects alone keep alive.
pub(crate) fn retained_tree(heap: &Heap, work: Work<'_>) -> Result<PathTree> {
    let (graph, classes) = (&heap.graph, heap.classes());
    let best_roots: FxHashMap<_, _> = graph
        .roots
        .iter()
        .rev()
        .map(|root| (root.node, root))
        .collect();
    let mut tree = PathTree::new(work.budget);
    // The open dominators: the step of each, and its last position.
    let mut open = Column::<[u32; 2]>::new(work.budget);
    for (position, (node, dominated)) in (0..).zip(heap.retained(work)?.preorder()) {
        work.cancel.check_at(position as usize)?;
        while open.last().is_some_and(|&[_, last]| last < position) {
            open.pop();
        }
        let from = match open.last() {
            Some(&[step, _]) => step,
            None => tree.root(
                best_roots
                    .get(&node)
                    .map_or(Label::Shared, |&root| root.into()),
            )?,
        };
        let step = tree.place((from, None), node, graph, classes)?;
        if dominated > 0 {
            open.push([step, position + dominated])?;
        }
    }
    Ok(tree)
}
