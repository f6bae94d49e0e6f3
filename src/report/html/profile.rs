//! The page of a profile, of CPU time or of allocations.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{
    Detail, Names, Page,
    picture::{Node, Picture},
};
use crate::{
    error::Result,
    profile::{Basis, CallStacks, MethodTotal, Trace, View},
    report::Ranking,
};

const CALLS_OF_A_METHOD: usize = 8;

pub(crate) struct ProfilePage<'a> {
    trace: &'a Trace,
    basis: Basis,
    stacks: CallStacks,
    ranking: Ranking,
    methods: Vec<MethodTotal>,
    is_plumbing: Vec<bool>,
    picture: Picture,
    method_of_node: Vec<u32>,
}

impl<'a> ProfilePage<'a> {
    pub fn new(trace: &'a Trace, view: &View, ranking: Ranking) -> Result<Self> {
        let (basis, stacks) = trace.profile(view)?;
        let methods = ranking.methods(&stacks);
        let (nodes, method_of_node) = call_tree(&stacks);
        Ok(Self {
            trace,
            basis,
            is_plumbing: stacks.plumbing(&methods),
            stacks,
            ranking,
            methods,
            picture: Picture::new(nodes),
            method_of_node,
        })
    }
}

/// The assembly that was run, or else the program. Its arguments may hold secrets.
fn program(command_line: &str) -> &str {
    let end = [".dll", ".exe"]
        .iter()
        .find_map(|ending| command_line.find(ending));
    let path = &command_line[..end.or(command_line.find(' ')).unwrap_or(command_line.len())];
    path.rsplit(['/', '\\', ' ', '"']).next().unwrap_or(path)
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

impl Page for ProfilePage<'_> {
    const SCRIPT: &'static str = include_str!("assets/profile.js");

    fn data(&self, detail: Detail, names: &mut Names) -> Value {
        let method = |index: u32| &self.stacks.methods[index as usize];
        let calls = |calls: &[(u32, u64)], names: &mut Names| -> Value {
            let call = |&(other, samples): &(u32, u64)| {
                json!([names.index(&method(other).display_name), samples])
            };
            calls.iter().take(CALLS_OF_A_METHOD).map(call).collect()
        };
        let row = |total: &MethodTotal| {
            json!([
                names.index(&method(total.method).display_name),
                names.index(&method(total.method).name),
                names.index(&method(total.method).module),
                total.own,
                total.inclusive,
                calls(&total.callers, names),
                calls(&total.callees, names),
                self.is_plumbing[total.method as usize],
            ])
        };
        let shown = self
            .methods
            .iter()
            .take(detail.rows.min(self.ranking.top.unwrap_or(usize::MAX)));
        let methods: Value = shown.map(row).collect();
        let picture = self.picture.data(detail, |node| {
            let method = method(self.method_of_node[node as usize]);
            let kind = match method {
                _ if method.is_own() => "own",
                _ if method.is_managed => "framework",
                _ => "root",
            };
            [json!(names.index(&method.display_name)), json!(kind)]
        });
        json!({
            "basis": self.basis,
            "program": self.trace.command_line.as_deref().map(|it| detail.clip(program(it))),
            "pid": self.trace.process_id,
            "unixMs": self.trace.start_unix_ms,
            "durationMs": self.trace.duration.as_millis() as u64,
            "brokenStackShare": self.trace.broken_stack_share,
            "samples": self.stacks.total(),
            "byInclusive": self.ranking.inclusive,
            "methodCount": self.methods.len(),
            "methods": methods,
            "picture": picture,
        })
    }
}
