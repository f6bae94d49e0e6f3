//! The page of a CPU profile.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{
    Detail, Names, Page,
    picture::{Node, Picture},
};
use crate::{
    profile::{Basis, CallStacks, MethodTotal, Trace},
    report::ProfileView,
};

const CALLS_OF_A_METHOD: usize = 8;

pub(crate) struct ProfilePage {
    basis: Basis,
    duration_ms: u64,
    stacks: CallStacks,
    by_inclusive: bool,
    top: usize,
    methods: Vec<MethodTotal>,
    picture: Picture,
    method_of_node: Vec<u32>,
}

impl ProfilePage {
    pub fn new(trace: &Trace, view: &ProfileView, by_inclusive: bool, top: Option<usize>) -> Self {
        let (basis, stacks) = trace.profile(view.wall, &view.excluded_modules);
        let mut methods = stacks.by_method();
        if by_inclusive {
            methods.sort_by_key(|total| Reverse(total.inclusive));
        }
        let (nodes, method_of_node) = call_tree(&stacks);
        Self {
            basis,
            duration_ms: trace.duration.as_millis() as u64,
            stacks,
            by_inclusive,
            top: top.unwrap_or(usize::MAX),
            methods,
            picture: Picture::new(nodes),
            method_of_node,
        }
    }
}

/// The stacks, merged from their roots; and the method of each node.
fn call_tree(stacks: &CallStacks) -> (Vec<Node>, Vec<u32>) {
    let (mut nodes, mut methods, mut known) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (path, weight) in &stacks.stacks {
        let mut parent = None;
        for &method in path {
            let id = *known.entry((parent, method)).or_insert_with(|| {
                let (own, total) = (0, 0);
                nodes.push(Node { parent, own, total });
                methods.push(method);
                nodes.len() as u32 - 1
            });
            nodes[id as usize].total += weight;
            parent = Some(id);
        }
        if let Some(leaf) = parent {
            nodes[leaf as usize].own += weight;
        }
    }
    (nodes, methods)
}

impl Page for ProfilePage {
    const SCRIPT: &'static str = include_str!("assets/profile.js");

    fn data(&self, detail: Detail, names: &mut Names) -> Value {
        let method = |index: u32| &self.stacks.methods[index as usize];
        let calls = |calls: &[(u32, u64)], names: &mut Names| -> Value {
            let call =
                |&(other, samples): &(u32, u64)| json!([names.index(&method(other).name), samples]);
            calls.iter().take(CALLS_OF_A_METHOD).map(call).collect()
        };
        let row = |total: &MethodTotal| {
            json!([
                names.index(&method(total.method).name),
                names.index(&method(total.method).module),
                total.own,
                total.inclusive,
                calls(&total.callers, names),
                calls(&total.callees, names),
            ])
        };
        let shown = self.methods.iter().take(detail.rows.min(self.top));
        let methods: Value = shown.map(row).collect();
        let picture = self.picture.data(detail, |node| {
            let method = method(self.method_of_node[node as usize]);
            let is_framework = ["System", "Microsoft"]
                .contains(&method.module.split('.').next().unwrap_or_default());
            let kind = match method.module.as_str() {
                "" => "root",
                _ if is_framework => "framework",
                _ => "own",
            };
            [json!(names.index(&method.name)), json!(kind)]
        });
        json!({
            "basis": self.basis,
            "durationMs": self.duration_ms,
            "samples": self.stacks.total(),
            "byInclusive": self.by_inclusive,
            "methodCount": self.methods.len(),
            "methods": methods,
            "picture": picture,
        })
    }
}
