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
/// How that release's growth check held its operation, from the delegate up. The same lambda may now
/// be another kind of delegate, and is held in another way.
const OPERATION_HOLDERS: [[&str; 2]; 2] = [
    ["Action", "[]c__DisplayClass3_0"],
    [
        "Func<Task>",
        "AsyncStateMachineBox<VoidTaskResult,<RunAsync>d__12>",
    ],
];

pub(crate) struct ReleasedIds<'a> {
    heap: &'a Heap,
    paths: RootPaths,
}

impl<'a> ReleasedIds<'a> {
    pub fn new(heap: &'a Heap, work: Work<'_>) -> Result<Self> {
        let paths = RootPaths::new(&heap.graph, heap.classes(), Folding::Released, work)?;
        Ok(Self { heap, paths })
    }

    /// The ids of a suspect that this object would have been one of.
    pub fn of(&self, node: u32) -> Vec<String> {
        let Some(path) = self.paths.of_node(node) else {
            return Vec::new();
        };
        let (tree, classes) = (&self.paths.tree, self.heap.classes());
        let (mut words, mut classes_of_words) = (Vec::new(), Vec::new());
        for step in tree.upwards(path) {
            let (word, class) = match &tree[step].label {
                Label::Class(class) if step != path && classes[*class].is_object_array() => {
                    continue;
                }
                Label::Class(class) => {
                    (classes[*class].plain_name.as_str(), Some(&classes[*class]))
                }
                Label::Root(RootKind::Static, Some(name)) if !name.contains(">.") => {
                    (name.rsplit('.').next().unwrap_or(name), None)
                }
                _ => continue,
            };
            words.push(word);
            classes_of_words.push(class);
        }
        let id = |words: &[&str]| hashed(words.iter().copied().take(STEPS));
        let operation = classes_of_words.windows(2).position(
            |pair| matches!(pair, [Some(held), Some(holder)] if held.is_action_or_func() && holder.is_ours),
        );
        let in_checks = (operation.into_iter())
            .flat_map(|at| OPERATION_HOLDERS.map(|above| id(&[&words[..at], &above].concat())));
        in_checks.chain([id(&words)]).collect()
    }
}
