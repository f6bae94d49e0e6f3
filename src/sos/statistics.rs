//! The tables of totals, by type or by string, that end several commands.

use std::hash::{DefaultHasher, Hasher};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{
    Answer, Session, hex, objects::ELEMENT_BYTES, reader::STRING_CHARACTERS, table,
    values::PREVIEW_UNITS,
};
use crate::{
    analysis::Total,
    budget::Charge,
    clr::{Object, Walker},
    error::Result,
    image::Window,
    report::text::grouped,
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
        let mut table = table(&["MT", "Count", "TotalSize"], &["Class Name"]);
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

/// By a hash of the whole text: the first copy's address, and the total of all.
pub(super) struct StringTotals<'a> {
    session: &'a Session<'a>,
    totals: FxHashMap<u64, (u64, Total)>,
    charge: Charge,
}

impl<'a> StringTotals<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        Self {
            session,
            totals: FxHashMap::default(),
            charge: session.budget.charge(),
        }
    }

    /// Passes over what is no string.
    pub fn add(&mut self, object: &Object, walker: &mut Walker<'_>) -> Result<()> {
        if object.method_table != self.session.runtime().layout.string_type {
            return Ok(());
        }
        let (mut hasher, bytes) = (DefaultHasher::new(), 2 * u64::from(object.length));
        for start in (0..bytes).step_by(Window::LONGEST) {
            let (address, length) = (
                object.address + STRING_CHARACTERS + start,
                Window::LONGEST.min((bytes - start) as usize),
            );
            // A dump leaves out pages of zeros.
            hasher.write(
                walker
                    .window
                    .get(address, length)
                    .unwrap_or(&start.to_le_bytes()),
            );
        }
        let (_, total) = self
            .totals
            .entry(hasher.finish())
            .or_insert((object.address, Total::default()));
        *total += Total {
            count: 1,
            bytes: object.size,
        };
        self.charge
            .grow(if total.count == 1 { ELEMENT_BYTES } else { 0 })
    }

    pub fn answer(self) -> Answer {
        let mut totals = Vec::from_iter(self.totals.into_values());
        totals.sort_unstable_by_key(|&(address, total)| (total.bytes, address));
        let (mut text, mut rows) = (
            table(&["Count", "TotalSize", "Example"], &["String"]),
            Vec::new(),
        );
        for &(address, total) in &totals {
            let start = self
                .session
                .string(address, PREVIEW_UNITS)
                .unwrap_or_default();
            if self.session.wants_json {
                rows.push(json!({ "address": hex(address), "text": start, "count": total.count, "bytes": total.bytes }));
            } else {
                text.row(&[
                    &grouped(total.count),
                    &grouped(total.bytes),
                    &hex(address),
                    &start,
                ]);
            }
        }
        rows.reverse();
        let Total { count, bytes } = totals.iter().map(|it| it.1).sum();
        Answer {
            json: json!({ "objects": count, "bytes": bytes, "strings": rows }),
            text: format!(
                "{}Total {} strings, {} bytes\n",
                text.render(),
                grouped(count),
                grouped(bytes)
            ),
        }
    }
}
