//! `gcroot`: the shortest chain from each root that reaches an object.

use rustc_hash::FxHashSet;
use serde_json::json;

use super::{Answer, Arguments, Session, hex, session::full_name};
use crate::{
    column::Column,
    error::Result,
    heap::{Graph, RootKind, type_name},
    limits::SHOWN_ROOT_CHAINS,
    report::text::{grouped, printable},
};

/// Of a longer chain, the JSON has this many steps at each end.
const SHOWN_STEPS: usize = 50;
const SHORTEST_RUN: usize = 3;
/// What a step takes as a row or as a line.
const STEP_BYTES: u64 = 1000;

/// For each object that reaches `target`, the next one on the way there, plus one.
fn ways_to(target: u32, graph: &Graph, session: &Session<'_>) -> Result<Column<u32>> {
    let (nodes, budget) = (graph.node_count() as usize, session.budget);
    // Each node's referrers end at `starts`, and are filled in from the back.
    let mut starts = Column::<u32>::zeroed(nodes + 1, budget)?;
    graph.edges.iter().for_each(|&to| starts[to as usize] += 1);
    (1..=nodes).for_each(|node| starts[node] += starts[node - 1]);
    let mut referrers = Column::<u32>::zeroed(graph.edges.len(), budget)?;
    for from in 0..graph.node_count() {
        session.context.cancel.check_at(from as usize)?;
        for &to in graph.references(from) {
            starts[to as usize] -= 1;
            referrers[starts[to as usize] as usize] = from;
        }
    }
    let (mut next, mut queue, mut done) = (
        Column::<u32>::zeroed(nodes, budget)?,
        Column::new(budget),
        0,
    );
    next[target as usize] = target + 1;
    queue.push(target)?;
    while let Some(&node) = queue.get(done) {
        done += 1;
        for &from in &referrers[starts[node as usize] as usize..starts[node as usize + 1] as usize]
        {
            if next[from as usize] == 0 {
                next[from as usize] = node + 1;
                queue.push(from)?;
            }
        }
    }
    Ok(next)
}

pub(super) fn run(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let with_stacks = !arguments.flag("nostacks");
    let is_full = arguments.flag("full");
    arguments.flag("all");
    let address = session.object_at(arguments.address()?)?.address;
    let graph = session.graph()?;
    let Some(target) = graph.addresses.find(address) else {
        return Ok(Answer {
            json: json!({ "live": false, "rootCount": 0, "roots": [] }),
            text: "Found 0 unique roots. It is garbage.\n".to_owned(),
        });
    };
    let ways = ways_to(target, graph, session)?;
    let next = |node: u32| Some(ways[node as usize] - 1).filter(|_| node != target);
    let name = |node: u32| full_name(&graph.types[graph.shape(node).type_index as usize].name);
    let statics: FxHashSet<u32> = graph
        .roots
        .iter()
        .filter(|root| root.name.is_some())
        .map(|root| root.node)
        .collect();
    let mut roots: Vec<_> = graph
        .roots
        .iter()
        .filter(|root| ways[root.node as usize] != 0)
        .collect();
    // The runtime's array of statics only repeats the static that has a name.
    roots.retain(|root| {
        let is_table = root.name.is_none() && name(root.node) == "System.Object[]";
        (with_stacks || root.kind != RootKind::Stack)
            && !(is_table && next(root.node).is_some_and(|held| statics.contains(&held)))
    });

    let field = |node: u32| {
        let edge = graph
            .edge_range(node)
            .find(|&edge| Some(graph.edges[edge]) == next(node));
        graph.field_name(node, edge?)
    };
    let (mut text, mut chains) = (String::new(), Vec::new());
    let (mut printed, mut charge) = (FxHashSet::default(), session.budget.charge());
    for root in roots.iter().take(SHOWN_ROOT_CHAINS) {
        let label = format!(
            "{} {}",
            root.kind.words(),
            type_name::as_declared(root.name.as_deref().unwrap_or(""))
        );
        text += &format!("{}:\n", printable(label.trim_end()));
        let chain = || std::iter::successors(Some(root.node), |&node| next(node));
        let length = chain().count();
        let hidden = if is_full {
            0..0
        } else {
            SHOWN_STEPS..length.saturating_sub(SHOWN_STEPS)
        };
        let kept = chain()
            .enumerate()
            .filter(|(index, _)| !hidden.contains(index));
        charge.grow(STEP_BYTES * (length - hidden.len()) as u64)?;
        let step = |(_, node)| json!({ "address": hex(graph.addresses.get(node)), "type": name(node), "field": field(node) });
        let steps = Vec::from_iter(kept.map(step));
        let mut rest = chain().peekable();
        while let Some(node) = rest.next() {
            charge.grow(STEP_BYTES)?;
            let through = field(node).map_or(String::new(), |it| format!(" .{it}"));
            text += &format!(
                "    -> {} {}\n",
                hex(graph.addresses.get(node)),
                printable(&(name(node) + &through))
            );
            if is_full {
                continue;
            }
            if !printed.insert(node) && node != target {
                text += "    ... and on as above\n";
                break;
            }
            // A list of one type, or of two in turns, shows its first link and the step that leaves it.
            let kind = |node: u32| graph.shape(node).type_index;
            let kinds = [node, next(node).unwrap_or(node)].map(kind);
            let is_inner = |&it: &u32| {
                kinds.contains(&kind(it)) && next(it).is_some_and(|it| kinds.contains(&kind(it)))
            };
            let run = rest.clone().take_while(is_inner).count();
            if run >= SHORTEST_RUN {
                let mut names = Vec::from_iter(rest.clone().take(2).map(name));
                names.dedup();
                text += &format!(
                    "    ... {} more of {}\n",
                    grouped(run as u64),
                    printable(&names.join(" and "))
                );
                rest.nth(run - 1);
            }
        }
        text += "\n";
        chains.push(
            json!({ "kind": root.kind, "name": root.name, "length": length, "chain": steps }),
        );
    }
    let hint = if text.contains("    ... ") {
        " `gcroot -full` shows every step."
    } else {
        ""
    };
    text += &format!("Found {} unique roots.{hint}\n", roots.len());
    let json = json!({ "live": true, "rootCount": roots.len(), "roots": chains });
    Ok(Answer { json, text })
}
