//! A profile, by method, by module or by line.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{
    Report,
    text::{Align, Table, grouped, more_rows, printable},
};
use crate::profile::{Basis, CallStacks, LineTotal, Method, MethodTotal, Trace};

/// Of each method whose calls the text shows.
const SHOWN_CALLS: usize = 10;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Grouping {
    #[default]
    Method,
    Module,
    Line,
}

/// Which rows are listed. Shares are still of the whole.
#[derive(Default)]
pub(crate) struct Ranking {
    pub by: Grouping,
    pub inclusive: bool,
    pub top: Option<usize>,
    pub filter: Option<String>,
    /// As `filter`, but a whole name is taken alone, and the text has the calls.
    pub method: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    name: String,
    display_name: String,
    samples: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MethodRow {
    name: String,
    display_name: String,
    module: String,
    samples: u64,
    inclusive_samples: u64,
    callers: Vec<Call>,
    callees: Vec<Call>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ModuleRow {
    name: String,
    samples: u64,
    inclusive_samples: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LineRow {
    file: String,
    line: u32,
    name: String,
    display_name: String,
    samples: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProfileReport {
    events: u64,
    events_lost: u64,
    duration_ms: u64,
    basis: Basis,
    samples: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    broken_stack_share: Option<f64>,
    methods: Vec<MethodRow>,
    modules: Vec<ModuleRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<Vec<LineRow>>,
    /// `None` for a trace with no samples.
    #[serde(skip)]
    listing: Option<String>,
}

impl Ranking {
    pub(super) fn methods(&self, stacks: &CallStacks) -> Vec<MethodTotal> {
        let mut totals = stacks.by_method();
        let method = |total: &MethodTotal| &stacks.methods[total.method as usize];
        totals.retain(|total| self.admits(method(total)));
        if let Some(name) = self.method.as_deref().map(str::trim) {
            let is_named =
                |it: &MethodTotal| [&*method(it).display_name, &method(it).name].contains(&name);
            if totals.iter().any(is_named) {
                totals.retain(is_named);
            }
        }
        if self.inclusive {
            totals.sort_by_key(|total| Reverse(total.inclusive));
        }
        totals
    }

    fn admits(&self, method: &Method) -> bool {
        (self.filter.iter().chain(&self.method)).all(|text| method.has(text))
    }

    fn top(&self) -> usize {
        self.top.unwrap_or(usize::MAX)
    }

    fn more(&self, count: usize, what: &str) -> String {
        more_rows(count.saturating_sub(self.top()), what)
    }
}

fn method_row(total: &MethodTotal, stacks: &CallStacks) -> MethodRow {
    let call = |&(other, samples): &(u32, u64)| Call {
        name: stacks.methods[other as usize].name.clone(),
        display_name: stacks.methods[other as usize].display_name.clone(),
        samples,
    };
    let method = stacks.methods[total.method as usize].clone();
    MethodRow {
        name: method.name,
        display_name: method.display_name,
        module: method.module,
        samples: total.own,
        inclusive_samples: total.inclusive,
        callers: total.callers.iter().map(call).collect(),
        callees: total.callees.iter().map(call).collect(),
    }
}

impl ProfileReport {
    /// `lines` are for a ranking by line.
    pub fn new(
        trace: &Trace,
        (basis, stacks): (Basis, CallStacks),
        mut lines: Vec<LineTotal>,
        ranking: &Ranking,
    ) -> Self {
        let (totals, mut modules) = (ranking.methods(&stacks), stacks.by_module());
        let filter = ranking
            .filter
            .as_deref()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        let has = |text: &str| text.to_lowercase().contains(&filter);
        modules.retain(|it| has(it.0));
        if ranking.inclusive {
            modules.sort_by_key(|it| Reverse(it.1[1]));
        }
        lines.retain(|it| {
            ranking.admits(&stacks.methods[it.method as usize])
                || ranking.filter.is_some() && has(&it.file)
        });
        let module_row = |&(name, [samples, inclusive_samples]): &(&str, [u64; 2])| ModuleRow {
            name: name.to_owned(),
            samples,
            inclusive_samples,
        };
        let line_row = |it: &LineTotal| LineRow {
            file: it.file.clone(),
            line: it.line,
            name: stacks.methods[it.method as usize].name.clone(),
            display_name: stacks.methods[it.method as usize].display_name.clone(),
            samples: it.weight,
        };
        let (top, is_by_line) = (ranking.top(), ranking.by == Grouping::Line);
        let mut report = Self {
            events: trace.events,
            events_lost: trace.events_lost,
            duration_ms: trace.duration.as_millis() as u64,
            basis,
            samples: stacks.total(),
            broken_stack_share: trace.broken_stack_share,
            methods: (totals.iter().take(top))
                .map(|it| method_row(it, &stacks))
                .collect(),
            modules: modules.iter().take(top).map(module_row).collect(),
            lines: is_by_line.then(|| lines.iter().take(top).map(line_row).collect()),
            listing: None,
        };
        let is_narrowed = ranking.filter.is_some() || ranking.method.is_some();
        report.listing = trace.has_samples(basis).then(|| match ranking.by {
            Grouping::Module => report.module_table() + &ranking.more(modules.len(), "modules"),
            Grouping::Line => report.line_table() + &ranking.more(lines.len(), "lines"),
            _ if totals.is_empty() && is_narrowed => "No method has that in its name.\n".to_owned(),
            _ if ranking.method.is_some() => {
                report.calls() + &ranking.more(totals.len(), "methods")
            }
            _ if ranking.inclusive && !is_narrowed => {
                report.without_plumbing(&stacks, &totals, ranking)
            }
            _ => report.method_table(&report.methods) + &ranking.more(totals.len(), "methods"),
        });
        report
    }

    fn share(&self, part: u64) -> String {
        format!("{:.1}%", 100.0 * part as f64 / self.samples as f64)
    }

    fn table_of_shares(names: &[&str]) -> Table {
        let shares = [("Own", Align::Right), ("Inclusive", Align::Right)];
        Table::new(&Vec::from_iter(
            shares
                .into_iter()
                .chain(names.iter().map(|&it| (it, Align::Left))),
        ))
    }

    fn method_table(&self, rows: &[MethodRow]) -> String {
        let mut table = Self::table_of_shares(&["Method", "Module"]);
        for row in rows {
            let (own, inclusive) = (self.share(row.samples), self.share(row.inclusive_samples));
            table.row(&[&own, &inclusive, &row.display_name, &row.module]);
        }
        table.render()
    }

    fn without_plumbing(
        &self,
        stacks: &CallStacks,
        totals: &[MethodTotal],
        ranking: &Ranking,
    ) -> String {
        let is_plumbing = stacks.plumbing(totals);
        let kept = Vec::from_iter(totals.iter().filter(|it| !is_plumbing[it.method as usize]));
        let rows = Vec::from_iter(
            kept.iter()
                .take(ranking.top())
                .map(|it| method_row(it, stacks)),
        );
        let left_out = match totals.len() - kept.len() {
            0 => String::new(),
            count => format!(
                "Left out: {count} of the framework's that only lead to these. --json has them.\n"
            ),
        };
        self.method_table(&rows) + &ranking.more(kept.len(), "methods") + &left_out
    }

    fn module_table(&self) -> String {
        let mut table = Self::table_of_shares(&["Module"]);
        for row in &self.modules {
            table.row(&[
                &self.share(row.samples),
                &self.share(row.inclusive_samples),
                &row.name,
            ]);
        }
        table.render()
    }

    fn line_table(&self) -> String {
        let Some(lines @ [_, ..]) = self.lines.as_deref() else {
            return "No lines. They need each assembly and its PDB at the path that the trace has.\n".to_owned();
        };
        let mut table = Table::new(&[
            ("Share", Align::Right),
            ("At or called from", Align::Left),
            ("Method", Align::Left),
        ]);
        for row in lines {
            let file = row.file.rsplit(['/', '\\']).next().unwrap_or_default();
            table.row(&[
                &self.share(row.samples),
                &format!("{file}:{}", row.line),
                &row.display_name,
            ]);
        }
        table.render()
    }

    fn calls(&self) -> String {
        let list = |heading: &str, calls: &[Call]| {
            let line = |it: &Call| {
                format!(
                    "  {:>7}  {}\n",
                    self.share(it.samples),
                    printable(&it.display_name)
                )
            };
            let lines: String = calls.iter().take(SHOWN_CALLS).map(line).collect();
            match calls.len() {
                0 => lines,
                1..=SHOWN_CALLS => format!("  {heading}:\n{lines}"),
                count => format!("  {heading}, of {count}:\n{lines}"),
            }
        };
        let method = |row: &MethodRow| {
            format!(
                "{}: {} own, {} inclusive\n{}{}",
                printable(&row.display_name),
                self.share(row.samples),
                self.share(row.inclusive_samples),
                list("Called by", &row.callers),
                list("Calls", &row.callees)
            )
        };
        Vec::from_iter(self.methods.iter().map(method)).join("\n")
    }
}

impl Report for ProfileReport {
    fn text(&self) -> String {
        let (events, samples) = (grouped(self.events), grouped(self.samples));
        let Some(listing) = &self.listing else {
            return match self.basis {
                Basis::AllocatedBytes => "No allocation samples.\n".to_owned(),
                _ => format!(
                    "{events} events, and no CPU samples. `trace collect` records them by default.\n"
                ),
            };
        };
        let measured = match self.basis {
            Basis::Cpu => format!("CPU time: {samples} ms"),
            Basis::Estimate => {
                format!("Estimated CPU time, as the trace has no CPU readings: {samples} samples")
            }
            Basis::Wall => format!("Wall time of all threads, waits included: {samples} samples"),
            Basis::AllocatedBytes => format!("About {samples} bytes allocated"),
        };
        let seconds = self.duration_ms as f64 / 1e3;
        let broken = (self.broken_stack_share).map(|it| {
            format!(
                ", by the timer. {:.1}% of it is in broken stacks",
                100.0 * it
            )
        });
        format!(
            "{measured} in {seconds:.1} s{}\n\n{listing}",
            broken.unwrap_or_default()
        )
    }
}
