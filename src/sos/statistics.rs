//! The table of totals by type that ends several commands.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Answer, Session, hex};
use crate::{
    analysis::Total,
    clr::Object,
    error::Result,
    report::text::{Align, Table, grouped},
};

/// By MethodTable.
#[derive(Default)]
pub(super) struct Statistics(pub FxHashMap<u64, Total>);

impl Statistics {
    pub fn add(&mut self, object: &Object) {
        *self.0.entry(object.method_table).or_default() += Total {
            count: 1,
            bytes: object.size,
        };
    }

    /// The text has the largest last, where a terminal leaves it in view. The JSON has it first.
    pub fn answer(self, session: &Session<'_>) -> Result<Answer> {
        let mut rows: Vec<(u64, Total)> = self.0.into_iter().collect();
        rows.sort_unstable_by_key(|&(method_table, total)| (total.bytes, method_table));
        let names = session.names(&rows.iter().map(|row| row.0).collect::<Vec<_>>())?;
        let mut table = Table::new(&[
            ("MT", Align::Right),
            ("Count", Align::Right),
            ("TotalSize", Align::Right),
            ("Class Name", Align::Left),
        ]);
        let mut types = Vec::new();
        for (&(address, total), name) in rows.iter().zip(&names) {
            table.row(&[
                &hex(address),
                &grouped(total.count),
                &grouped(total.bytes),
                name,
            ]);
            types.push(json!({ "methodTable": hex(address), "name": name, "count": total.count, "bytes": total.bytes }));
        }
        let total: Total = rows.iter().map(|row| row.1).sum();
        let (count, bytes) = (grouped(total.count), grouped(total.bytes));
        Ok(Answer {
            json: json!({ "objects": total.count, "bytes": total.bytes, "types": types.into_iter().rev().collect::<Value>() }),
            text: format!(
                "Statistics:\n{}Total {count} objects, {bytes} bytes\n",
                table.render()
            ),
        })
    }
}
