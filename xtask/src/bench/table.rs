//! Markdown tables of figures and of targets.

use std::fmt::{self, Display};

pub const MB: f64 = 1e6;

pub struct Table(String);

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let rule = "---|".repeat(headings.len());
        Self(format!("| {} |\n|{rule}\n", headings.join(" | ")))
    }

    pub fn row(&mut self, cells: &[String]) {
        self.0 += &format!("| {} |\n", cells.join(" | "));
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A figure in multiples of `unit`; empty if it was not measured.
pub fn cell(figure: Option<f64>, unit: f64, decimals: usize) -> String {
    figure.map_or_else(String::new, |it| format!("{:.decimals$}", it / unit))
}

#[derive(Clone, Copy)]
pub enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

/// Measured figures beside their targets.
pub struct Targets {
    table: Table,
    binding: bool,
    missed: usize,
}

impl Targets {
    /// Unless `binding`, the run was not of the kind that the targets are set for, and misses none.
    pub fn new(binding: bool) -> Self {
        Self {
            table: Table::new(&["Figure", "Target", "Measured", "Result"]),
            binding,
            missed: 0,
        }
    }

    pub fn check(&mut self, figure: &str, bound: Bound, measured: Option<f64>) {
        let (target, met) = match bound {
            Bound::AtMost(limit) => (format!("at most {limit}"), measured.map(|it| it <= limit)),
            Bound::AtLeast(limit) => (format!("at least {limit}"), measured.map(|it| it >= limit)),
        };
        let result = match met {
            None => "not measured",
            Some(_) if !self.binding => "not judged",
            Some(true) => "met",
            Some(false) => {
                self.missed += 1;
                "**missed**"
            }
        };
        let measured = cell(measured, 1.0, 2);
        self.table
            .row(&[figure.into(), target, measured, result.into()]);
    }

    pub fn missed(&self) -> usize {
        self.missed
    }
}

impl Display for Targets {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.table.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::{Bound, Targets};

    #[test]
    fn only_a_figure_beyond_its_bound_misses_a_target() {
        let mut targets = Targets::new(true);
        targets.check("small", Bound::AtMost(2.0), Some(1.0));
        targets.check("fast", Bound::AtLeast(2.0), Some(3.0));
        targets.check("absent", Bound::AtLeast(2.0), None);
        assert_eq!(targets.missed(), 0);
        targets.check("large", Bound::AtMost(2.0), Some(3.0));
        targets.check("slow", Bound::AtLeast(2.0), Some(1.0));
        assert_eq!(targets.missed(), 2);
    }
}
