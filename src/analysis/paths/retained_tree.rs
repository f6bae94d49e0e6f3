//! The dominator tree, merged and folded as root paths are: what retains what, at a glance.

use rustc_hash::FxHashMap;

use super::{Folding, Label, PathTree, tree::Via};
use crate::{
    analysis::{Heap, Work, bits::Bits},
    column::Column,
    error::Result,
    heap::{Root, RootKind},
};

/// The bytes below a step are those that its objects alone keep alive. Chosen objects are all below one root.
pub(crate) fn retained_tree(
    heap: &Heap,
    is_chosen: Option<&dyn Fn(u32) -> bool>,
    work: Work<'_>,
) -> Result<PathTree> {
    let (graph, classes) = (&heap.graph, heap.classes());
    let sole_roots =
        is_chosen.map_or_else(|| sole_roots(heap, work), |_| Ok(FxHashMap::default()))?;
    let mut tree = PathTree::new(Folding::Whole, work.budget);
    // The open dominators: the step of each, and its last position.
    let mut open = Column::<[u32; 2]>::new(work.budget);
    let objects = heap
        .retained(work)?
        .preorder_from(|node| is_chosen.is_none_or(|it| it(node)));
    for (position, (node, dominated)) in (0..).zip(objects) {
        work.cancel.check_at(position as usize)?;
        while open.last().is_some_and(|&[_, last]| last < position) {
            open.pop();
        }
        let from = match open.last() {
            Some(&[step, _]) => step,
            None => tree.root(
                sole_roots
                    .get(&node)
                    .map_or(Label::Shared, |&root| root.into()),
            )?,
        };
        let step = tree.place((from, Via::Unknown), node, graph, classes)?;
        if dominated > 0 {
            open.push([step, position + dominated])?;
        }
    }
    Ok(tree)
}

/// For each object that one root alone keeps alive, that root. The runtime's tables of statics are
/// no second holder.
fn sole_roots<'a>(heap: &'a Heap, work: Work<'_>) -> Result<FxHashMap<u32, &'a Root>> {
    let (graph, retained) = (&heap.graph, heap.retained(work)?);
    let (mut sole, mut charge) = (FxHashMap::default(), work.budget.charge());
    let (mut rooted, mut tables) = (Bits::none(graph, work)?, Bits::none(graph, work)?);
    for root in &graph.roots {
        let is_handle = matches!(root.kind, RootKind::StrongHandle | RootKind::PinnedHandle);
        if is_handle && heap.classes().of_node(graph, root.node).is_object_array() {
            tables.insert(root.node);
        }
        if rooted.insert(root.node) {
            charge.grow_for::<(u32, &Root)>(0)?;
            sole.insert(root.node, root);
        } else {
            sole.remove(&root.node);
        }
    }
    for holder in 0..graph.node_count() {
        work.cancel.check_at(holder as usize)?;
        for &held in graph
            .references(holder)
            .iter()
            .filter(|&&held| rooted.has(held))
        {
            let is_slot = |root: &&Root| tables.has(holder) && root.kind <= RootKind::ThreadStatic;
            if !retained.dominates(held, holder) && !sole.get(&held).is_some_and(is_slot) {
                sole.remove(&held);
            }
        }
    }
    Ok(sole)
}
