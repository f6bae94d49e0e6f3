//! A heap, by type.

use std::cmp::Reverse;

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table, grouped},
};
use crate::{
    analysis::{Total, totals_by_type},
    heap::{Graph, type_name},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TypeRow {
    name: String,
    display_name: String,
    module: String,
    /// In hexadecimal text, since JSON readers round large numbers.
    type_id: Option<String>,
    #[serde(flatten)]
    total: Total,
}

impl TypeRow {
    /// In the order of the graph's types.
    pub fn all(graph: &Graph) -> Vec<Self> {
        let rows = graph.types.iter().zip(totals_by_type(graph));
        rows.map(|(entry, total)| Self {
            name: entry.name.clone(),
            display_name: type_name::display(&entry.name),
            module: entry.module.clone(),
            type_id: entry.id.map(|id| format!("0x{id:x}")),
            total,
        })
        .collect()
    }

    fn assembly(&self) -> &str {
        let file = self.module.rsplit(['/', '\\']).next().unwrap_or_default();
        file.strip_suffix(".dll").unwrap_or(file)
    }
}

#[derive(Serialize)]
pub(crate) struct HeapReport {
    objects: u64,
    references: u64,
    bytes: u64,
    /// The largest first.
    types: Vec<TypeRow>,
    #[serde(skip)]
    type_count: usize,
}

impl HeapReport {
    pub fn new(graph: &Graph, top: Option<usize>) -> Self {
        let mut types = TypeRow::all(graph);
        let total: Total = types.iter().map(|row| row.total).sum();
        types.sort_by_cached_key(|row| (Reverse(row.total.bytes), row.name.clone()));
        let type_count = types.len();
        types.truncate(top.unwrap_or(usize::MAX));
        Self {
            objects: total.count,
            references: graph.edges.len() as u64,
            bytes: total.bytes,
            types,
            type_count,
        }
    }
}

impl Report for HeapReport {
    fn text(&self) -> String {
        let mut table = Table::new(&[
            ("Bytes", Align::Right),
            ("Count", Align::Right),
            ("Type", Align::Left),
        ]);
        for row in &self.types {
            let name = match row.assembly() {
                "" => row.display_name.clone(),
                assembly => format!("{}  [{assembly}]", row.display_name),
            };
            table.row(&[&grouped(row.total.bytes), &grouped(row.total.count), &name]);
        }
        let mut text = format!(
            "{} bytes in {} objects, with {} references\n\n{}",
            grouped(self.bytes),
            grouped(self.objects),
            grouped(self.references),
            table.render()
        );
        if let hidden @ 1.. = self.type_count - self.types.len() {
            text += &format!("... and {} smaller types\n", grouped(hidden as u64));
        }
        text
    }
}
