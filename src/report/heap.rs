//! A heap, by type, and how it differs from a baseline.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{
    Report,
    text::{Align, Table, grouped, more_rows, printable, signed, size},
};
use crate::{
    analysis::{Heap, Summary, Total, TypeChange, Work, diff, totals_by_type},
    error::{Result, Warning},
    heap::{Graph, Type, type_name},
};

const LARGEST_OBJECTS: usize = 10;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum TypeOrder {
    Bytes,
    Count,
    Retained,
}

/// Which types are listed.
#[derive(Default)]
pub(crate) struct TypeListing {
    /// By default their bytes or, with a baseline, the growth of those.
    pub sort: Option<TypeOrder>,
    /// A part of either of their names, in any letter case.
    pub filter: Option<String>,
    pub top: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TypeRow {
    name: String,
    pub(super) display_name: String,
    module: String,
    /// In hexadecimal text, since JSON readers round large numbers.
    type_id: Option<String>,
    #[serde(flatten)]
    pub(super) total: Total,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) retained_bytes: Option<u64>,
    #[serde(flatten)]
    pub(super) delta: Option<Delta>,
    #[serde(skip)]
    pub(super) assembly: String,
    /// Its types in the graph.
    #[serde(skip)]
    pub types: Vec<usize>,
}

/// Null where a missing name leaves the baseline's figure unknown.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Delta {
    pub(super) count_delta: Option<i64>,
    pub(super) bytes_delta: Option<i64>,
}

impl Delta {
    fn new(before: Option<Total>, after: Total) -> Self {
        Self {
            count_delta: before.map(|before| after.count as i64 - before.count as i64),
            bytes_delta: before.map(|before| after.bytes as i64 - before.bytes as i64),
        }
    }
}

impl TypeRow {
    fn new(entry: &Type, total: Total, types: Vec<usize>) -> Self {
        Self {
            name: entry.name.clone(),
            display_name: type_name::display(&entry.name),
            module: entry.module.clone(),
            type_id: entry.id.map(|id| format!("0x{id:x}")),
            total,
            retained_bytes: None,
            delta: None,
            assembly: entry.assembly().to_owned(),
            types,
        }
    }

    /// In the order of the graph's types.
    pub fn all(graph: &Graph) -> Vec<Self> {
        Self::with_totals(graph, totals_by_type(graph))
    }

    pub(super) fn with_totals(graph: &Graph, totals: impl IntoIterator<Item = Total>) -> Vec<Self> {
        let rows = graph.types.iter().zip(totals).enumerate();
        rows.map(|(index, (entry, total))| Self::new(entry, total, vec![index]))
            .collect()
    }

    fn of_change(change: TypeChange<'_>) -> Self {
        Self {
            delta: Some(Delta::new(change.before, change.after)),
            ..Self::new(change.entry, change.after, change.later_types)
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LargeObject {
    node: u32,
    address: String,
    retained_bytes: u64,
    /// It ends with the object's type.
    path: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct HeapReport {
    objects: u64,
    references: u64,
    bytes: u64,
    #[serde(flatten)]
    delta: Option<Delta>,
    /// The largest first, or with a baseline the one that grew most.
    pub types: Vec<TypeRow>,
    /// The objects that retain most.
    dominators: Vec<LargeObject>,
    #[serde(skip)]
    type_count: usize,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl HeapReport {
    pub fn new(
        heap: &Heap,
        baseline: Option<&Summary>,
        listing: &TypeListing,
        work: Work<'_>,
    ) -> Result<Self> {
        let ((retained, paths), graph) = (heap.retained_and_paths(work)?, &heap.graph);
        let (summary, mut warnings) = (Summary::of_types(heap), Vec::new());
        let mut types = match baseline {
            None => TypeRow::all(graph),
            Some(baseline) => {
                let (changes, warning) = diff(baseline, &summary);
                warnings.extend(warning);
                warnings.extend(crate::analysis::series_warnings(&[baseline, &summary]));
                changes.into_iter().map(TypeRow::of_change).collect()
            }
        };
        warnings.extend(heap.weak_table_warning(|node| retained.of_node(node)));
        let mut row_of_type = vec![None; graph.types.len()];
        for (index, row) in (0..).zip(&types) {
            row.types
                .iter()
                .for_each(|&of_graph| row_of_type[of_graph] = Some(index));
        }
        let by_row = retained.by_group(types.len(), |node| {
            row_of_type[graph.shape(node).type_index as usize]
        });
        types
            .iter_mut()
            .zip(by_row)
            .for_each(|(row, bytes)| row.retained_bytes = Some(bytes));
        if let Some(part) = listing.filter.as_ref().map(|it| it.to_lowercase()) {
            types.retain(|row| {
                [&row.name, &row.display_name]
                    .iter()
                    .any(|it| it.to_lowercase().contains(&part))
            });
        }
        types.sort_by_cached_key(|row| {
            let (growth, figure) = match listing.sort.unwrap_or(TypeOrder::Bytes) {
                TypeOrder::Bytes => (row.delta.and_then(|it| it.bytes_delta), row.total.bytes),
                TypeOrder::Count => (row.delta.and_then(|it| it.count_delta), row.total.count),
                TypeOrder::Retained => (None, row.retained_bytes.unwrap_or(0)),
            };
            (Reverse((growth.unwrap_or(0), figure)), row.name.clone())
        });
        let type_count = types.len();
        types.truncate(listing.top.unwrap_or(usize::MAX));
        let describe = |node| LargeObject {
            node,
            address: format!("0x{:x}", graph.addresses.get(node)),
            retained_bytes: retained.of_node(node),
            path: paths.names_to(node, heap),
        };
        let total = summary.total();
        Ok(Self {
            objects: total.count,
            references: graph.edges.len() as u64,
            bytes: total.bytes,
            delta: baseline.map(|baseline| Delta::new(Some(baseline.total()), total)),
            types,
            dominators: retained
                .largest(LARGEST_OBJECTS)
                .into_iter()
                .map(describe)
                .collect(),
            type_count,
            warnings,
        })
    }

    fn table(&self) -> String {
        let deltas: &[_] = &[("Bytes +/-", Align::Right), ("Count +/-", Align::Right)];
        let columns = [
            ("Bytes", Align::Right),
            ("Count", Align::Right),
            ("Retained", Align::Right),
            ("Type", Align::Left),
        ];
        let mut table =
            Table::new(&[if self.delta.is_some() { deltas } else { &[] }, &columns].concat());
        for row in &self.types {
            let changes = row
                .delta
                .iter()
                .flat_map(|delta| [delta.bytes_delta, delta.count_delta]);
            let mut cells: Vec<String> = changes
                .map(|change| change.map_or("?".into(), signed))
                .collect();
            if self.delta.is_some() && cells == ["0", "0"] {
                continue;
            }
            cells.extend(
                [
                    row.total.bytes,
                    row.total.count,
                    row.retained_bytes.unwrap_or(0),
                ]
                .map(grouped),
            );
            cells.push(match row.assembly.as_str() {
                "" => row.display_name.clone(),
                assembly => format!("{}  [{assembly}]", row.display_name),
            });
            table.row(&cells.iter().map(String::as_str).collect::<Vec<_>>());
        }
        table.render()
    }
}

impl Report for HeapReport {
    fn text(&self) -> String {
        let [bytes, objects, references] = [self.bytes, self.objects, self.references].map(grouped);
        let mut text =
            format!("{bytes} bytes in {objects} objects, with {references} references\n");
        if let Some(Delta {
            count_delta: Some(count),
            bytes_delta: Some(bytes),
        }) = self.delta
        {
            let (bytes, count) = (signed(bytes), signed(count));
            text += &format!(
                "{bytes} bytes and {count} objects since the baseline. Unchanged types are left out.\n"
            );
        }
        text += &format!("\n{}", self.table());
        text += &more_rows(self.type_count - self.types.len(), "types");
        if self.delta.is_none() {
            text += "\nThe objects that retain most:\n";
            for object in &self.dominators {
                let (retained, path) = (
                    size(object.retained_bytes),
                    printable(&object.path.join(" -> ")),
                );
                text += &format!("{retained:>9}  {}  {path}\n", object.address);
            }
        }
        text
    }
}
