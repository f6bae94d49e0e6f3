//! Building blocks for terminal output.

use std::fmt::Write;

pub(crate) use super::printable::printable;
pub(crate) use crate::figures::{grouped, signed, size};

/// `static Changed -> EventHandler -> 48,112 x Shop.CartSession`
pub(crate) fn counted_path(path: &[String], count: u64) -> String {
    let Some((last, holders)) = path.split_last() else {
        return String::new();
    };
    let holders: String = holders.iter().flat_map(|step| [step, " -> "]).collect();
    printable(&format!("{holders}{} x {last}", grouped(count)))
}

/// The line under a list that was cut, or nothing.
pub(crate) fn more_rows(omitted: usize, what: &str) -> String {
    match omitted {
        0 => String::new(),
        _ => format!(
            "... and {} more {what}. --top N lists more.\n",
            grouped(omitted as u64)
        ),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

/// Columns as wide as their content. Every cell is made printable.
pub(crate) struct Table {
    aligns: Vec<Align>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: &[(&str, Align)]) -> Self {
        Self {
            aligns: columns.iter().map(|column| column.1).collect(),
            rows: vec![columns.iter().map(|column| column.0.to_owned()).collect()],
        }
    }

    pub fn row(&mut self, cells: &[&str]) {
        self.rows
            .push(cells.iter().map(|cell| printable(cell)).collect());
    }

    pub fn render(&self) -> String {
        let width_of = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            // The formatter refuses a width over 16 bits.
            cells
                .map(|cell| cell.chars().count().min(200))
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.aligns.len()).map(width_of).collect();
        let mut shown = String::new();
        for row in &self.rows {
            for ((cell, &width), align) in row.iter().zip(&widths).zip(&self.aligns) {
                let _ = match align {
                    Align::Left => write!(shown, "{cell:<width$}  "),
                    Align::Right => write!(shown, "{cell:>width$}  "),
                };
            }
            shown.truncate(shown.trim_end_matches(' ').len());
            shown.push('\n');
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_its_cells_and_disarms_control_characters() {
        let mut table = Table::new(&[("Count", Align::Right), ("Type", Align::Left)]);
        table.row(&[&grouped(1_234_567), "a\x1b[2J\nb"]);
        table.row(&[&grouped(12), "Größe"]);
        let expected = "    Count  Type\n1,234,567  a\\u{1b}[2J\\nb\n       12  Größe\n";
        assert_eq!(table.render(), expected);
    }
}
