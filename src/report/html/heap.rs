//! The page of one capture, or of several.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{
    Detail, Names, Page,
    picture::{Node, Picture},
};
use crate::{
    analysis::{
        Heap, Summary, Total, Work,
        paths::{PathId, PathTree, RootPaths, retained_tree},
    },
    error::{Result, Warning},
    report::{HeapReport, LeakOptions, LeakReport, TypeListing, TypeRow},
};

const PATHS_OF_A_TYPE: usize = 8;
/// An entry of the table of counts, and then of the lists that are made from it.
const COUNT_BYTES: u64 = 64;

/// Paths, each with how many objects of one row it holds. The fullest is first.
type Holders = Vec<(PathId, u64)>;

pub(crate) struct HeapPage<'a> {
    heap: &'a Heap,
    verdict: LeakReport,
    /// The most telling first, as a page may have room for only some.
    types: Vec<TypeRow>,
    holders: Vec<Holders>,
    paths: &'a PathTree,
    retained: PathTree,
    picture: Picture,
    pub warnings: Vec<Warning>,
}

impl<'a> HeapPage<'a> {
    /// `earlier` is oldest first.
    pub fn new(
        earlier: &[&Summary],
        heap: &'a Heap,
        options: &LeakOptions,
        work: Work<'_>,
    ) -> Result<Self> {
        let verdict = LeakReport::new(earlier, heap, options, work)?;
        let report = HeapReport::new(
            heap,
            earlier.first().copied(),
            &TypeListing::default(),
            work,
        )?;
        // The verdict has seen the whole series, so it numbers the captures rightly.
        let is_new = |new: &Warning| verdict.warnings.iter().all(|old| old.kind != new.kind);
        let mut warnings = verdict.warnings.clone();
        warnings.extend(report.warnings.into_iter().filter(is_new));
        let mut types = report.types;
        types.sort_by_key(|row| {
            let change = row.delta.and_then(|delta| delta.bytes_delta).unwrap_or(0);
            Reverse(row.retained_bytes.max(Some(change.unsigned_abs())))
        });
        let (paths, retained) = (heap.paths(work)?, retained_tree(heap, None, work)?);
        let steps = (0..).zip(&retained.steps).zip(retained.bytes_below());
        let nodes = steps.map(|((id, step), total)| Node {
            parent: (step.parent != id).then_some(step.parent),
            own: step.total.bytes,
            total,
        });
        Ok(Self {
            heap,
            verdict,
            holders: holders(&types, heap, paths, work)?,
            types,
            paths: &paths.tree,
            picture: Picture::new(nodes.collect()),
            retained,
            warnings,
        })
    }

    fn verdict(&self, detail: Detail) -> Value {
        let mut verdict = json!(self.verdict);
        if let Some(suspects) = verdict["suspects"].as_array_mut() {
            let omitted = self.verdict.omitted + suspects.len().saturating_sub(detail.few());
            suspects.truncate(detail.few());
            verdict["omitted"] = json!(omitted);
        }
        let mut pending = vec![&mut verdict];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => *text = detail.clip(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        verdict
    }

    fn picture(&self, detail: Detail, names: &mut Names) -> Value {
        let (tree, classes) = (&self.retained, self.heap.classes());
        self.picture.data(detail, |step| {
            let (kind, count) = match tree.class(step, classes) {
                Some(class) if class.is_own => ("own", Some(tree[step].total.count)),
                Some(_) => ("framework", Some(tree[step].total.count)),
                None => ("root", None),
            };
            let name = names.index(&tree.name(step, classes));
            [json!(name), json!(kind), json!(count)]
        })
    }
}

/// The paths of every row, from one pass over the objects.
fn holders(
    rows: &[TypeRow],
    heap: &Heap,
    paths: &RootPaths,
    work: Work<'_>,
) -> Result<Vec<Holders>> {
    let (graph, shown) = (&heap.graph, rows.len().min(Detail::FULL.rows));
    let mut row_of_type = vec![None; graph.types.len()];
    for (index, row) in (0u32..).zip(&rows[..shown]) {
        for &of_graph in &row.types {
            row_of_type[of_graph] = Some(index);
        }
    }
    let (mut counts, mut charge) = (FxHashMap::default(), work.budget.charge());
    for node in 0..graph.node_count() {
        work.cancel.check_at(node as usize)?;
        let shape = graph.shape(node);
        if let Some(key) = row_of_type[shape.type_index as usize].zip(paths.of_node(node)) {
            let count = counts.entry(key).or_insert(0);
            if *count == 0 {
                charge.grow(COUNT_BYTES)?;
            }
            *count += Total::from(shape).count;
        }
    }
    let mut holders = vec![Holders::new(); shown];
    for ((row, path), count) in counts.into_iter().filter(|it| it.1 > 0) {
        holders[row as usize].push((path, count));
    }
    for paths in &mut holders {
        paths.sort_unstable_by_key(|&(path, count)| (Reverse(count), path));
        paths.truncate(PATHS_OF_A_TYPE);
        paths.shrink_to_fit();
    }
    Ok(holders)
}

/// The steps that the table's paths pass through, each once.
#[derive(Default)]
struct Steps {
    positions: FxHashMap<PathId, usize>,
    entries: Vec<(Option<usize>, usize)>,
}

impl Steps {
    fn position(&mut self, path: PathId, page: &HeapPage<'_>, names: &mut Names) -> Option<usize> {
        let is_missing = |step: &PathId| !self.positions.contains_key(step);
        let missing: Vec<PathId> = page.paths.upwards(path).take_while(is_missing).collect();
        for step in missing.into_iter().rev() {
            let parent = self.positions.get(&page.paths[step].parent).copied();
            let name = names.index(&page.paths.name(step, page.heap.classes()));
            self.positions.insert(step, self.entries.len());
            self.entries.push((parent, name));
        }
        self.positions.get(&path).copied()
    }
}

impl Page for HeapPage<'_> {
    const SCRIPT: &'static str = concat!(
        include_str!("assets/growth.js"),
        include_str!("assets/heap.js")
    );

    fn data(&self, detail: Detail, names: &mut Names) -> Value {
        let (mut steps, mut types) = (Steps::default(), Vec::new());
        for (row, holders) in self.types.iter().zip(&self.holders).take(detail.rows) {
            let path =
                |&(path, count): &(PathId, u64)| json!([steps.position(path, self, names), count]);
            let paths: Value = holders.iter().map(path).collect();
            types.push(json!([
                names.index(&row.display_name),
                names.index(&row.assembly),
                row.total.count,
                row.total.bytes,
                row.retained_bytes,
                row.delta.and_then(|delta| delta.count_delta),
                row.delta.and_then(|delta| delta.bytes_delta),
                paths,
            ]));
        }
        let origin = &self.heap.graph.origin;
        json!({
            "process": detail.clip(&origin.process_name),
            "pid": origin.pid,
            "runtime": detail.clip(&origin.runtime_version),
            "verdict": self.verdict(detail),
            "picture": self.picture(detail, names),
            "typeCount": self.types.len(),
            "types": types,
            "steps": steps.entries,
        })
    }
}
