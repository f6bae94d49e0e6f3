//! What a heap, or some of its objects, keep alive: the dominator tree, and totals by type.

use std::cmp::Reverse;

use serde::Serialize;

use super::{
    Report, TypeRow,
    text::{Align, Table, grouped, more_rows, printable, size},
};
use crate::{
    analysis::{
        Heap, Total, Work,
        paths::{PathId, retained_tree},
    },
    error::Result,
};

/// Objects of one class, and what they alone keep alive. The rows after it that lie deeper are below it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Branch {
    depth: usize,
    name: String,
    /// `None` for a root, and for the row that stands for those left out.
    count: Option<u64>,
    retained_bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RetainedReport {
    retained_bytes: u64,
    tree: Vec<Branch>,
    /// Of chosen objects only: what would be freed with them, the largest first.
    types: Vec<TypeRow>,
    #[serde(skip)]
    omitted_types: usize,
}

impl RetainedReport {
    /// It lists `depth` levels, and `top` rows below each row.
    pub fn new(
        heap: &Heap,
        is_chosen: Option<&dyn Fn(u32) -> bool>,
        (depth, top): (usize, usize),
        work: Work<'_>,
    ) -> Result<Self> {
        let tree = retained_tree(heap, is_chosen, work)?;
        let (bytes, mut below) = (tree.bytes_below(), vec![Vec::new(); tree.steps.len() + 1]);
        // The last list is of the first level. Chosen objects are shown without what is above them.
        let first = tree.steps.len();
        for (id, step) in (0..).zip(&tree.steps) {
            let is_root = |id: PathId| tree[id].parent == id;
            match is_chosen {
                Some(_) if is_root(id) => {}
                Some(_) if is_root(step.parent) => below[first].push(id),
                None if is_root(id) => below[first].push(id),
                _ => below[step.parent as usize].push(id),
            }
        }
        let sum = |ids: &[PathId]| ids.iter().map(|&it| bytes[it as usize]).sum();
        let (retained_bytes, mut charge) = (sum(&below[first]), work.budget.charge());
        let (mut branches, mut pending) = (Vec::new(), vec![(None, first)]);
        while let Some((branch, step)) = pending.pop() {
            let level = branch.as_ref().map_or(0, |it: &Branch| it.depth + 1);
            charge.grow(BRANCH_BYTES)?;
            branches.extend(branch);
            let mut ids = std::mem::take(&mut below[step]);
            ids.retain(|_| level < depth);
            ids.sort_by_key(|&it| Reverse(bytes[it as usize]));
            let (shown, rest) = ids.split_at(top.min(ids.len()));
            let row = |name, count, retained_bytes| {
                Some(Branch {
                    depth: level,
                    name,
                    count,
                    retained_bytes,
                })
            };
            if !rest.is_empty() {
                pending.push((
                    row(
                        format!("... {} more", grouped(rest.len() as u64)),
                        None,
                        sum(rest),
                    ),
                    first,
                ));
            }
            pending.extend(shown.iter().rev().map(|&id| {
                let count = tree.class(id, heap.classes()).map(|_| tree[id].total.count);
                (
                    row(tree.name(id, heap.classes()), count, bytes[id as usize]),
                    id as usize,
                )
            }));
        }
        let mut types = is_chosen.map_or(Ok(Vec::new()), |it| types_below(heap, it, work))?;
        let omitted_types = types.len().saturating_sub(top);
        types.truncate(top);
        Ok(Self {
            retained_bytes,
            tree: branches,
            types,
            omitted_types,
        })
    }
}

/// What a row takes, in all the copies on its way out.
const BRANCH_BYTES: u64 = 1500;

fn types_below(
    heap: &Heap,
    is_chosen: &dyn Fn(u32) -> bool,
    work: Work<'_>,
) -> Result<Vec<TypeRow>> {
    let mut rows = TypeRow::with_totals(&heap.graph, std::iter::repeat(Total::default()));
    for (node, _) in heap.retained(work)?.preorder_from(is_chosen) {
        let shape = heap.graph.shape(node);
        rows[shape.type_index as usize].total += shape.into();
    }
    rows.retain(|row| row.total.count > 0);
    rows.sort_by_key(|row| Reverse(row.total.bytes));
    Ok(rows)
}

impl Report for RetainedReport {
    fn text(&self) -> String {
        let mut text = format!("{:>9}  Objects\n", "Retained");
        for branch in &self.tree {
            let count = branch
                .count
                .map_or(String::new(), |it| format!("{} x ", grouped(it)));
            let (bytes, indent) = (size(branch.retained_bytes), "  ".repeat(branch.depth));
            text += &format!("{bytes:>9}  {indent}{count}{}\n", printable(&branch.name));
        }
        text += &format!(
            "{:>9}  in all. --depth N and --top N show more.\n",
            size(self.retained_bytes)
        );
        if !self.types.is_empty() {
            let mut table = Table::new(&[
                ("Bytes", Align::Right),
                ("Count", Align::Right),
                ("Type", Align::Left),
            ]);
            for row in &self.types {
                table.row(&[
                    &grouped(row.total.bytes),
                    &grouped(row.total.count),
                    &row.display_name,
                ]);
            }
            text += &format!(
                "\n{}{}",
                table.render(),
                more_rows(self.omitted_types, "types")
            );
        }
        text
    }
}
