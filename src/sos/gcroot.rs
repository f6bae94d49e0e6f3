//! `gcroot`: the shortest chain from each root that reaches an object.

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, session::full_name};
use crate::{
    budget::Charge,
    column::Column,
    error::Result,
    heap::{Graph, Root, RootKind, type_name},
    limits::SHOWN_ROOT_CHAINS,
    report::text::{grouped, printable},
};

/// Of a longer chain, the JSON has this many steps at each end, and the text this many lines.
const SHOWN_STEPS: usize = 50;
/// A run is folded once it has this many steps for each of its types.
const SHORTEST_RUN: usize = 3;
const NAMED_TYPES: usize = 4;
const HINT: &str = " `gcroot -full` shows every step.";
/// What a step takes as a row and as a line.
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

/// A line of a chain's text.
enum Line {
    Step(u32),
    /// How many steps are left out, and a node of each of their types where those are few.
    Folded(usize, Vec<u32>),
}

struct Chains<'a> {
    graph: &'a Graph,
    ways: Column<u32>,
    target: u32,
}

impl Chains<'_> {
    fn next(&self, node: u32) -> Option<u32> {
        Some(self.ways[node as usize] - 1).filter(|_| node != self.target)
    }

    fn from(&self, node: u32) -> impl Iterator<Item = u32> + Clone {
        std::iter::successors(Some(node), |&it| self.next(it))
    }

    fn type_of(&self, node: u32) -> u32 {
        self.graph.shape(node).type_index
    }

    fn name(&self, node: u32) -> String {
        full_name(&self.graph.types[self.type_of(node) as usize].name)
    }

    fn field(&self, node: u32) -> Option<&str> {
        let (graph, next) = (self.graph, self.next(node)?);
        let edge = graph.edge_range(node).find(|&it| graph.edges[it] == next);
        graph.field_name(node, edge?)
    }

    fn roots(&self, with_stacks: bool) -> Vec<&Root> {
        let all = self.graph.roots.iter();
        let statics = all.clone().filter(|it| it.name.is_some());
        let statics = FxHashSet::from_iter(statics.map(|it| it.node));
        // The runtime's array of statics only repeats the static that has a name.
        let repeats = |root: &Root| {
            root.name.is_none()
                && self.name(root.node) == "System.Object[]"
                && self.next(root.node).is_some_and(|it| statics.contains(&it))
        };
        all.filter(|it| self.ways[it.node as usize] != 0 && !repeats(it))
            .filter(|it| with_stacks || it.kind != RootKind::Stack)
            .collect()
    }

    fn json(&self, root: &Root, is_full: bool, charge: &mut Charge) -> Result<Value> {
        let length = self.from(root.node).count();
        let hidden = SHOWN_STEPS..if is_full {
            0
        } else {
            length.saturating_sub(SHOWN_STEPS)
        };
        charge.grow(STEP_BYTES * (length - hidden.len()) as u64)?;
        let kept = self
            .from(root.node)
            .enumerate()
            .filter(|it| !hidden.contains(&it.0));
        let step = |(_, node)| json!({ "address": hex(self.graph.addresses.get(node)), "type": self.name(node), "field": self.field(node) });
        Ok(
            json!({ "kind": root.kind, "name": root.name, "length": length, "chain": Value::from_iter(kept.map(step)) }),
        )
    }

    /// A list, of whatever types, shows the first link of each type and the step that leaves it.
    fn folded(
        &self,
        mut rest: impl Iterator<Item = u32> + Clone,
        charge: &mut Charge,
    ) -> Result<Vec<Line>> {
        let (mut lines, mut met) = (Vec::new(), FxHashSet::default());
        while let Some(node) = rest.next() {
            lines.push(Line::Step(node));
            met.insert(self.type_of(node));
            let is_met = |node| met.contains(&self.type_of(node));
            let run =
                (rest.clone()).take_while(|&it| is_met(it) && self.next(it).is_some_and(is_met));
            let (count, mut types) = (run.clone().count(), FxHashSet::default());
            let examples = Vec::from_iter(run.filter(|&it| types.insert(self.type_of(it))));
            let run = rest.by_ref().take(count);
            if count > 0 && count >= SHORTEST_RUN * examples.len() {
                run.for_each(drop);
                lines.push(Line::Folded(count, examples));
            } else {
                lines.extend(run.map(Line::Step));
            }
            charge.grow(2 * size_of::<Line>() as u64 * (2 + SHORTEST_RUN * types.len()) as u64)?;
        }
        if lines.len() > 2 * SHOWN_STEPS + 1 {
            let middle = SHOWN_STEPS..lines.len() - SHOWN_STEPS;
            let steps = lines[middle.clone()].iter().map(|line| match line {
                Line::Step(_) => 1,
                Line::Folded(count, _) => *count,
            });
            lines.splice(middle, [Line::Folded(steps.sum(), Vec::new())]);
        }
        Ok(lines)
    }

    fn text(&self, line: &Line) -> String {
        printable(&match line {
            &Line::Step(node) => {
                let field = self
                    .field(node)
                    .map_or(String::new(), |it| format!(" .{it}"));
                let address = hex(self.graph.addresses.get(node));
                format!("    -> {address} {}{field}", self.name(node))
            }
            Line::Folded(count, examples) if (1..=NAMED_TYPES).contains(&examples.len()) => {
                let names = Vec::from_iter(examples.iter().map(|&it| self.name(it)));
                format!(
                    "    ... {} more of {}",
                    grouped(*count as u64),
                    names.join(" and ")
                )
            }
            Line::Folded(count, _) => format!("    ... {} more steps", grouped(*count as u64)),
        }) + "\n"
    }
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
    let chains = Chains {
        graph,
        ways,
        target,
    };
    let roots = chains.roots(with_stacks);
    let (mut text, mut rows, mut hint) = (String::new(), Vec::new(), "");
    let (mut printed, mut charge) = (FxHashSet::default(), session.budget.charge());
    for root in roots.iter().take(SHOWN_ROOT_CHAINS) {
        session.context.cancel.check()?;
        rows.push(chains.json(root, is_full, &mut charge)?);
        let name = type_name::as_declared(root.name.as_deref().unwrap_or(""));
        let label = format!("{} {name}", root.kind.words());
        text += &format!("{}:\n", printable(label.trim_end()));
        let steps = chains.from(root.node);
        if is_full {
            text.extend(steps.map(|it| chains.text(&Line::Step(it))));
        } else {
            let joint = steps
                .clone()
                .position(|it| it != target && printed.contains(&it));
            let own = steps.take(joint.map_or(usize::MAX, |it| it + 1));
            for line in chains.folded(own, &mut session.budget.charge())? {
                text += &chains.text(&line);
                match line {
                    Line::Step(node) => _ = printed.insert(node),
                    Line::Folded(..) => hint = HINT,
                }
            }
            if joint.is_some() {
                (text, hint) = (text + "    ... and on as above\n", HINT);
            }
        }
        text += "\n";
    }
    text += &format!("Found {} unique roots.{hint}\n", roots.len());
    let json = json!({ "live": true, "rootCount": roots.len(), "roots": rows });
    Ok(Answer { json, text })
}
