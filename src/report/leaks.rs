//! The suspects of one capture, or of a series.

use serde::Serialize;

use super::{
    Report,
    text::{counted_path, grouped, more_rows, printable, signed, size},
};
use crate::{
    analysis::{
        Cause, Heap, Pattern, Summary, Total, Work, series_warnings,
        suspects::{self, Findings, Site, Standing, Suspect, Unexplained},
    },
    error::{Result, Warning},
    heap::type_name,
};

const SHOWN_SITES: usize = 3;
const UNSAMPLED: &str =
    "None of its objects was sampled: they are few, or older than the tracking.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SuspectRow {
    id: String,
    /// Of a note.
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<Standing>,
    #[serde(rename = "type")]
    type_name: String,
    display_name: String,
    count: u64,
    retained_bytes: u64,
    path: Vec<String>,
    outline: Vec<String>,
    also_held_by: Vec<Vec<String>>,
    detail: Option<String>,
    pattern: Option<Pattern>,
    advice: Option<String>,
    allocation_sites: Vec<Site>,
    #[serde(skip)]
    is_tracked: bool,
    /// Of the heap, or of its growth.
    share: f64,
    #[serde(flatten)]
    growth: Option<Growth>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Growth {
    count_delta: u64,
    bytes_delta: u64,
    series: Vec<Total>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Capture {
    objects: u64,
    bytes: u64,
    unix_ms: Option<i64>,
}

#[derive(Serialize)]
struct Rest {
    bytes: u64,
    share: f64,
    types: Vec<GrownType>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GrownType {
    #[serde(rename = "type")]
    type_name: String,
    display_name: String,
    bytes_delta: u64,
    paths: Vec<SharedPath>,
}

#[derive(Serialize)]
struct SharedPath {
    path: Vec<String>,
    share: f64,
}

#[derive(Serialize)]
pub(crate) struct LeakReport {
    /// `share` for one capture, `growth` for several.
    basis: &'static str,
    #[serde(rename = "snapshots")]
    captures: Vec<Capture>,
    suspects: Vec<SuspectRow>,
    /// The suspects past `top`.
    pub omitted: usize,
    /// The ids of those that were left out on request.
    ignored: Vec<String>,
    notes: Vec<SuspectRow>,
    unexplained: Option<Rest>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

pub(crate) struct LeakOptions {
    pub search: suspects::Options,
    pub top: Option<usize>,
}

impl LeakReport {
    /// `earlier` is oldest first.
    pub fn new(
        earlier: &[&Summary],
        heap: &Heap,
        options: &LeakOptions,
        work: Work<'_>,
    ) -> Result<Self> {
        let (findings, latest) = suspects::find(earlier, heap, &options.search, work)?;
        Ok(Self::of(
            &[earlier, &[&latest]].concat(),
            &findings,
            options.top,
        ))
    }

    pub fn of(series: &[&Summary], findings: &Findings, top: Option<usize>) -> Self {
        let capture = |summary: &&Summary| Capture {
            objects: summary.total().count,
            bytes: summary.total().bytes,
            unix_ms: summary.origin.unix_ms,
        };
        let (whole, top) = (findings.whole_bytes, top.unwrap_or(usize::MAX));
        let row = |suspect| SuspectRow::new(suspect, whole);
        Self {
            basis: if series.len() > 1 { "growth" } else { "share" },
            captures: series.iter().map(capture).collect(),
            suspects: findings.suspects.iter().take(top).map(row).collect(),
            omitted: findings.suspects.len().saturating_sub(top),
            ignored: findings.ignored.iter().map(|it| it.id.clone()).collect(),
            notes: findings.notes.iter().map(row).collect(),
            unexplained: findings
                .unexplained
                .as_ref()
                .map(|rest| Rest::new(rest, whole)),
            warnings: series_warnings(series)
                .into_iter()
                .chain(findings.warning.clone())
                .collect(),
        }
    }

    /// The text, with or without the advice, which takes a leak for granted.
    pub fn words(&self, with_advice: bool) -> String {
        let mut text = match &self.captures[..] {
            [] => return String::new(),
            [only] => format!("The heap holds {}.\n", size(only.bytes)),
            all @ [first, .., last] => format!(
                "The heap went from {} to {} in {} captures.\n",
                size(first.bytes),
                size(last.bytes),
                all.len()
            ),
        };
        if self.suspects.is_empty() {
            text += match (
                self.captures.len(),
                self.ignored.is_empty() && self.notes.is_empty(),
            ) {
                (_, false) => "No suspect, apart from what follows.\n",
                (1, _) => {
                    "No suspect: no holder has an outsized share. Several captures, taken under load, show slow leaks.\n"
                }
                _ => "No suspect: no holder grew in every interval.\n",
            };
        }
        for (rank, suspect) in (1..).zip(&self.suspects) {
            text += &suspect.text(&format!("{rank}."), with_advice);
        }
        if self.omitted > 0 {
            text += &format!("\n{}", more_rows(self.omitted, "suspects"));
        }
        text.extend(self.notes.iter().map(|note| note.text("Note:", false)));
        if !self.ignored.is_empty() {
            text += &format!("\nIgnored: {}.\n", self.ignored.join(", "));
        }
        text.extend(
            self.unexplained
                .iter()
                .filter(|rest| rest.bytes > 0)
                .map(Rest::text),
        );
        text
    }
}

impl Report for LeakReport {
    fn text(&self) -> String {
        self.words(true)
    }
}

fn percent(share: f64) -> f64 {
    (share * 100.0).round()
}

impl SuspectRow {
    pub fn new(suspect: &Suspect, whole: u64) -> Self {
        Self {
            id: suspect.id.clone(),
            kind: Some(suspect.standing).filter(|&standing| standing != Standing::Leak),
            type_name: suspect.type_name.clone(),
            display_name: type_name::display(&suspect.type_name),
            count: suspect.count,
            retained_bytes: suspect.retained_bytes,
            path: suspect.path.clone(),
            outline: suspect.outline.clone(),
            also_held_by: suspect.other_holders.clone(),
            detail: suspect.detail(),
            pattern: suspect.cause.map(Cause::pattern),
            advice: suspect
                .cause
                .filter(|_| suspect.standing == Standing::Leak)
                .map(super::likely),
            allocation_sites: suspect.sites.clone().unwrap_or_default(),
            is_tracked: suspect.sites.is_some(),
            share: (suspect.weight() as f64 / whole.max(1) as f64).min(1.0),
            growth: suspect.growth().map(|growth| Growth {
                count_delta: growth.count,
                bytes_delta: growth.bytes,
                series: suspect.series.clone(),
            }),
        }
    }

    fn text(&self, label: &str, with_advice: bool) -> String {
        let (held, percent) = (size(self.retained_bytes), percent(self.share));
        let (figures, change) = match &self.growth {
            None if self.kind == Some(Standing::Finalizable) => (held, String::new()),
            None => (format!("{held}, {percent}% of the heap"), String::new()),
            Some(growth) => (
                format!(
                    "{held}, +{} ({percent}% of all growth)",
                    size(growth.bytes_delta)
                ),
                match growth.count_delta {
                    0 => format!(" (+{} bytes)", grouped(growth.bytes_delta)),
                    count => format!(" ({})", signed(count as i64)),
                },
            ),
        };
        let mut lines = vec![counted_path(&self.outline, self.count) + &change];
        let others = self.also_held_by.iter();
        lines.extend(others.map(|path| format!("Also held by {}", path.join(" -> "))));
        let sites = self.allocation_sites.iter().take(SHOWN_SITES);
        lines.extend(sites.map(|site| site.description.clone()));
        if self.is_tracked && self.allocation_sites.is_empty() {
            lines.push(UNSAMPLED.to_owned());
        }
        lines.extend(self.detail.clone());
        lines.extend(self.advice.clone().filter(|_| with_advice));
        let lines: String = lines
            .iter()
            .map(|line| format!("   {}\n", printable(line)))
            .collect();
        format!(
            "\n{:<60}  id {}\n{lines}",
            format!("{label} {figures}"),
            self.id
        )
    }
}

impl Rest {
    fn new(rest: &Unexplained, whole: u64) -> Self {
        let types = rest.types.iter().map(|grown| GrownType {
            type_name: grown.name.clone(),
            display_name: type_name::display(&grown.name),
            bytes_delta: grown.gained_bytes,
            paths: (grown.paths.iter().cloned())
                .map(|(path, share)| SharedPath { path, share })
                .collect(),
        });
        Self {
            bytes: rest.bytes,
            share: rest.bytes as f64 / whole.max(1) as f64,
            types: types.collect(),
        }
    }

    fn text(&self) -> String {
        let gains = self
            .types
            .iter()
            .map(|it| format!("{} +{}", it.display_name, size(it.bytes_delta)));
        let mut lines = vec![format!(
            "Unexplained: +{} ({}% of all growth), mostly {}.",
            size(self.bytes),
            percent(self.share),
            gains.collect::<Vec<_>>().join(", ")
        )];
        for grown in self.types.iter().filter(|it| !it.paths.is_empty()) {
            lines.push(format!(
                "   Of the remaining {}, old and new:",
                grown.display_name
            ));
            let paths = grown.paths.iter();
            lines.extend(
                paths.map(|it| format!("   {:>4}%  {}", percent(it.share), it.path.join(" -> "))),
            );
        }
        lines
            .iter()
            .fold("\n".to_owned(), |text, line| text + &printable(line) + "\n")
    }
}
