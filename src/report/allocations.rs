//! What was allocated, by type, by method and by call stack.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table, grouped, more_rows, printable},
};
use crate::{
    error::Result,
    events::allocation::ObjectHeap,
    heap::type_name,
    profile::{Allocated, MethodTotal, Trace, View},
};

/// JSON has them all.
const SHOWN_FRAMES: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MethodRow {
    name: String,
    display_name: String,
    module: String,
    bytes: u64,
    inclusive_bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TypeRow<'a> {
    name: &'a str,
    display_name: String,
    heap: ObjectHeap,
    #[serde(flatten)]
    allocated: Allocated,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StackRow<'a> {
    #[serde(rename = "type")]
    type_name: &'a str,
    heap: ObjectHeap,
    #[serde(flatten)]
    allocated: Allocated,
    /// From the method that allocated to its outermost caller.
    frames: Vec<&'a str>,
    #[serde(skip)]
    display_names: Vec<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AllocationReport<'a> {
    events_lost: u64,
    duration_ms: u64,
    #[serde(flatten)]
    pub total: Allocated,
    small_bytes: u64,
    large_bytes: u64,
    pinned_bytes: u64,
    types: Vec<TypeRow<'a>>,
    methods: Vec<MethodRow>,
    stacks: Vec<StackRow<'a>>,
    #[serde(skip)]
    omitted: [usize; 3],
}

/// The `top` largest, and how many are left.
fn largest<K>(sums: BTreeMap<K, Allocated>, top: Option<usize>) -> (Vec<(K, Allocated)>, usize) {
    let mut rows: Vec<_> = sums.into_iter().collect();
    rows.sort_by_key(|row| Reverse(row.1.bytes));
    let omitted = rows.len().saturating_sub(top.unwrap_or(usize::MAX));
    rows.truncate(rows.len() - omitted);
    (rows, omitted)
}

impl<'a> AllocationReport<'a> {
    pub fn new(trace: &'a Trace, view: &View, top: Option<usize>) -> Result<Self> {
        let methods = &trace.frames.methods;
        let (mut total, mut heaps) = (Allocated::default(), [Allocated::default(); 3]);
        let mut types = BTreeMap::<_, Allocated>::new();
        let mut stacks = BTreeMap::<_, Allocated>::new();
        for (site, &allocated) in &trace.allocations.sites {
            let path = trace
                .frames
                .path(site.stack)
                .map(|at| &methods[at as usize]);
            let kept = path.filter(|method| view.keeps(method));
            let frames: (Vec<&str>, Vec<&str>) =
                kept.map(|it| (&*it.name, &*it.display_name)).unzip();
            let kind = (&*site.type_name, site.heap);
            total.add(allocated);
            heaps[site.heap as usize].add(allocated);
            types.entry(kind).or_default().add(allocated);
            stacks.entry((kind, frames)).or_default().add(allocated);
        }
        let (types, stacks) = (largest(types, top), largest(stacks, top));
        let type_row = |((name, heap), allocated)| TypeRow {
            name,
            display_name: display(name),
            heap,
            allocated,
        };
        let stack_row = |(((type_name, heap), (frames, display_names)), allocated)| StackRow {
            type_name,
            heap,
            allocated,
            frames,
            display_names,
        };
        let [small_bytes, large_bytes, pinned_bytes] = heaps.map(|heap| heap.bytes);
        let (_, by_stack) = trace.profile(view)?;
        let totals = by_stack.by_method();
        let method_row = |total: &MethodTotal| {
            let method = by_stack.methods[total.method as usize].clone();
            MethodRow {
                name: method.name,
                display_name: method.display_name,
                module: method.module,
                bytes: total.own,
                inclusive_bytes: total.inclusive,
            }
        };
        let allocating = totals.iter().filter(|it| it.own > 0).count();
        let shown = top.unwrap_or(usize::MAX);
        Ok(Self {
            methods: totals.iter().take(shown).map(method_row).collect(),
            events_lost: trace.events_lost,
            duration_ms: trace.duration.as_millis() as u64,
            total,
            small_bytes,
            large_bytes,
            pinned_bytes,
            omitted: [types.1, allocating.saturating_sub(shown), stacks.1],
            types: types.0.into_iter().map(type_row).collect(),
            stacks: stacks.0.into_iter().map(stack_row).collect(),
        })
    }
}

fn display(type_name: &str) -> String {
    type_name::display(&type_name::from_runtime(type_name))
}

impl Report for AllocationReport<'_> {
    fn text(&self) -> String {
        if self.total.samples == 0 {
            return "No allocation samples.\n".to_owned();
        }
        let share = |part: u64| {
            format!(
                "{:.1}%",
                100.0 * part as f64 / self.total.bytes.max(1) as f64
            )
        };
        let heap_name = |heap: ObjectHeap| ["small", "large", "pinned"][heap as usize];
        let mut table = Table::new(&[
            ("Bytes", Align::Right),
            ("Share", Align::Right),
            ("Heap", Align::Left),
            ("Type", Align::Left),
        ]);
        for row in &self.types {
            let bytes = row.allocated.bytes;
            table.row(&[
                &grouped(bytes),
                &share(bytes),
                heap_name(row.heap),
                &row.display_name,
            ]);
        }
        let mut text = format!(
            "About {} bytes allocated in {:.1} s, from {} samples\n\
             By heap: {} small, {} large, {} pinned\n\n{}{}",
            grouped(self.total.bytes),
            self.duration_ms as f64 / 1e3,
            grouped(self.total.samples),
            grouped(self.small_bytes),
            grouped(self.large_bytes),
            grouped(self.pinned_bytes),
            table.render(),
            more_rows(self.omitted[0], "types"),
        );
        let mut table = Table::new(&[
            ("Bytes", Align::Right),
            ("Share", Align::Right),
            ("Method", Align::Left),
        ]);
        for row in self.methods.iter().filter(|row| row.bytes > 0) {
            table.row(&[&grouped(row.bytes), &share(row.bytes), &row.display_name]);
        }
        text += &format!(
            "\n{}{}",
            table.render(),
            more_rows(self.omitted[1], "methods")
        );
        for row in &self.stacks {
            let (part, heap) = (share(row.allocated.bytes), heap_name(row.heap));
            text += &format!(
                "\n{part}  {} ({heap})\n",
                printable(&display(row.type_name))
            );
            for frame in row.display_names.iter().take(SHOWN_FRAMES) {
                text += &format!("    {}\n", printable(frame));
            }
            if row.frames.len() > SHOWN_FRAMES {
                text += "    ...\n";
            }
        }
        text + &more_rows(self.omitted[2], "stacks")
    }
}
