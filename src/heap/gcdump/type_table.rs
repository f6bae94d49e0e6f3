//! The file's types. Viewers list a type's large objects in rows of their own, which the file holds
//! as further types: size buckets.

use rustc_hash::FxHashMap;

use super::{MAX_SIZE, folders::Folder};
use crate::heap::Graph;

const SIZE_BUCKETS: [(u64, &str); 6] = [
    (1_000, "1K"),
    (10_000, "10K"),
    (100_000, "100K"),
    (1_000_000, "1M"),
    (10_000_000, "10M"),
    (100_000_000, "100M"),
];

/// A type's name without the note that a size bucket, or PerfView's array details, add to it.
pub(super) fn without_bucket(name: &str) -> &str {
    let notes = ["Bytes > ", "Ptrs,", "NoPtrs,"];
    match name.rsplit_once(" (") {
        Some((base, note)) if notes.iter().any(|start| note.starts_with(start)) => base,
        _ => name,
    }
}

pub(super) struct Row {
    pub name: String,
    pub module: String,
    /// Objects of this size do not state theirs.
    pub size: i32,
    pub weight: f32,
}

impl Row {
    fn new(name: &str, module: &str) -> Self {
        Self {
            name: name.to_owned(),
            module: module.to_owned(),
            size: 0,
            weight: 1.0,
        }
    }
}

/// The undefined type, the graph's types, their size buckets, then one type a folder.
#[derive(Default)]
pub(super) struct TypeTable {
    pub rows: Vec<Row>,
    pub row_of_shape: Vec<u32>,
    pub bucket_types: Vec<u32>,
    pub first_folder: u32,
    pub total_bytes: u64,
    /// By count, and by size.
    pub average_weights: [f32; 2],
}

impl TypeTable {
    pub fn new(graph: &Graph, folders: &[Folder]) -> Self {
        let mut table = Self::default();
        let rows = &mut table.rows;
        rows.push(Row::new("UNDEFINED", ""));
        rows.extend((graph.types.iter()).map(|entry| Row::new(&entry.name, &entry.module)));
        let mut buckets = FxHashMap::default();
        let (mut scaled_count, mut scaled_bytes) = (0, 0);
        for (shape, count) in graph.counted_shapes() {
            let bucket = SIZE_BUCKETS.iter().rfind(|(least, _)| shape.size > *least);
            let index = bucket.map_or(shape.type_index + 1, |&(least, label)| {
                *buckets.entry((shape.type_index, least)).or_insert_with(|| {
                    let base = &graph.types[shape.type_index as usize];
                    let name = format!("{} (Bytes > {label})", base.name);
                    rows.push(Row::new(&name, &base.module));
                    table.bucket_types.push(shape.type_index);
                    rows.len() as u32 - 1
                })
            });
            let (row, size) = (&mut rows[index as usize], shape.size.min(MAX_SIZE));
            if row.size == 0 {
                (row.size, row.weight) = (size as i32, shape.weight);
            }
            table.row_of_shape.push(index);
            table.total_bytes += size * count;
            scaled_count += shape.scaled(count);
            scaled_bytes += shape.scaled(size * count);
        }
        table.first_folder = rows.len() as u32;
        rows.extend(folders.iter().map(|folder| Row::new(&folder.name, "")));
        let average = |scaled: u64, plain: u64| (scaled.max(1) as f64 / plain.max(1) as f64) as f32;
        table.average_weights = [
            average(scaled_count, graph.node_count().into()),
            average(scaled_bytes, table.total_bytes),
        ];
        table
    }
}
