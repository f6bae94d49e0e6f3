//! The tree behind the picture of retained memory, and behind the flame graph.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::Detail;

pub(super) struct Node {
    /// It comes before its children.
    pub parent: Option<u32>,
    pub own: u64,
    /// With all that is below it.
    pub total: u64,
}

pub(super) struct Picture {
    nodes: Vec<Node>,
    /// A node comes after its parent here too, so any start of this list is a tree.
    heaviest: Vec<u32>,
}

impl Picture {
    pub fn new(nodes: Vec<Node>) -> Self {
        let mut heaviest: Vec<u32> = (0..nodes.len() as u32).collect();
        heaviest.retain(|&id| nodes[id as usize].total > 0);
        heaviest.sort_by_key(|&id| Reverse(nodes[id as usize].total));
        Self { nodes, heaviest }
    }

    /// For each node: its parent's position, `own`, `total`, and what `describe` adds.
    pub fn data<const N: usize>(
        &self,
        detail: Detail,
        mut describe: impl FnMut(u32) -> [Value; N],
    ) -> Value {
        let shown = &self.heaviest[..self.heaviest.len().min(detail.rows * 2)];
        let positions: FxHashMap<u32, u32> = shown.iter().copied().zip(0..).collect();
        let entry = |&id: &u32| {
            let node = &self.nodes[id as usize];
            let parent = node.parent.and_then(|parent| positions.get(&parent));
            let figures = [json!(parent), json!(node.own), json!(node.total)];
            figures.into_iter().chain(describe(id)).collect::<Value>()
        };
        shown.iter().map(entry).collect()
    }
}
