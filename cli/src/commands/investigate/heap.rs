//! The steps on a heap graph, wherever it came from.

use serde_json::json;

use super::{
    Case,
    evidence::{Snapshot, Suspect, number, read, rows},
    optional,
};
use crate::{console::Finished, failure::Outcome};

/// The runtime's default for the large object heap.
pub const LARGE_OBJECT_BYTES: u64 = 85_000;
/// Warnings after which a graph may lack the very objects that matter.
const UNSOUND: [&str; 4] = ["insideGc", "heapDamaged", "truncated", "differentPrograms"];

/// Earlier snapshots, oldest first.
#[derive(Default)]
pub struct Series {
    pub files: Vec<String>,
    summaries: Vec<Finished>,
}

impl Series {
    pub fn push(&mut self, file: String, summary: Finished) {
        self.files.push(file);
        self.summaries.push(summary);
    }

    fn inputs<'a>(&'a self, last: &'a Finished) -> Vec<&'a Finished> {
        self.summaries.iter().chain([last]).collect()
    }

    fn leaks_words<'a>(&'a self, last: &'a str) -> Vec<&'a str> {
        let files = self.files.iter().map(String::as_str);
        ["leaks"].into_iter().chain(files).chain([last]).collect()
    }
}

impl Case<'_> {
    /// Makes `graph` the latest snapshot of the evidence and of the page.
    pub(super) fn examine(&mut self, earlier: &Series, file: &str, graph: &Finished) -> Outcome {
        let snapshot = Snapshot {
            string_bytes: string_bytes(self, graph)?,
            ..read(&graph.result)?
        };
        let page = Some(self.journal.file(".html"));
        let (growing, holders) = match earlier.files.is_empty() {
            true => (Vec::new(), self.find_suspects(earlier, file, graph, page)?),
            false => (self.find_suspects(earlier, file, graph, page)?, Vec::new()),
        };
        self.evidence.snapshots.push(snapshot);
        (self.evidence.growing, self.evidence.holders) = (growing, holders);
        if !earlier.files.is_empty() && self.evidence.heap_is_level() {
            self.evidence.holders = self.find_suspects(&Series::default(), file, graph, None)?;
        }
        let warnings = self.console.warnings();
        let unsound = (warnings.iter()).find(|it| UNSOUND.iter().any(|kind| it["kind"] == *kind));
        if let Some(reason) = unsound.and_then(|warning| warning["message"].as_str()) {
            let remedy = "Capture whole snapshots of one process.";
            self.evidence.objection = Some((reason.to_owned(), remedy.to_owned()));
            (self.evidence.growing, self.evidence.holders) = Default::default();
        }
        Ok(())
    }

    pub(super) fn find_suspects(
        &mut self,
        earlier: &Series,
        file: &str,
        graph: &Finished,
        page: Option<String>,
    ) -> Outcome<Vec<Suspect>> {
        let mut words = earlier.leaks_words(file);
        words.extend(page.iter().flat_map(|page| ["--html", page]));
        let (command, inputs) = (self.reading_command(&words), earlier.inputs(graph));
        let title = match inputs.len() {
            1 => "Find what holds the most".to_owned(),
            count => format!("Compare {count} snapshots"),
        };
        let (console, budget) = (self.console, &self.options.budget);
        let suspects = self.journal.step(&title, command, || {
            let leaks = budget.run(json!({ "request": "findLeaks" }), &inputs, console)?;
            if let Some(page) = &page {
                let request = json!({ "request": "saveHeapPage", "path": page });
                budget.run(request, &inputs, console)?;
            }
            // The advice takes a leak for granted, which is the conclusion's to say.
            let lines = leaks.job.text().lines();
            let facts: Vec<&str> = lines
                .filter(|line| !line.starts_with("   Likely:"))
                .collect();
            Ok((read(&leaks.result["suspects"])?, facts.join("\n")))
        })?;
        self.journal.page = page.or(self.journal.page.take());
        Ok(suspects)
    }

    /// The largest types, and every holder of the chief suspect's, since cutting one may free nothing.
    pub(super) fn show_paths(&mut self, file: &str, graph: &Finished) -> Outcome {
        let (console, budget) = (self.console, &self.options.budget);
        let report = |request| {
            let finished = budget.run(request, &[graph], console)?;
            let text = finished.job.text().to_owned();
            Ok((finished.result, text))
        };
        let command = self.reading_command(&["gcdump", "report", file, "--top", "8"]);
        let types = optional(self.journal.step("List the largest types", command, || {
            report(json!({ "request": "reportHeap", "top": 8 }))
        }))?;
        let largest = types
            .as_ref()
            .and_then(|it| it["types"][0]["name"].as_str());
        let suspect = self
            .evidence
            .suspects()
            .next()
            .map(|it| it.type_name.as_str());
        let Some(name) = suspect.or(largest).map(str::to_owned) else {
            return Ok(());
        };
        let command = self.reading_command(&["paths", file, &format!("--type={name}")]);
        let found = self.journal.step("Find root paths", command, || {
            report(json!({ "request": "findPaths", "type": name }))
        });
        optional(found).map(drop)
    }
}

pub(super) fn string_bytes(case: &Case<'_>, graph: &Finished) -> Outcome<u64> {
    let listed = (case.console).run(&json!({ "request": "listTypes" }), &[graph])?;
    let strings = rows(&listed.result["types"]).filter(|row| row["name"] == "System.String");
    Ok(strings.map(|row| number(&row["bytes"])).sum())
}

pub fn large_object_bytes(graph: &Finished) -> Outcome<u64> {
    let (mut buffer, mut offset, mut total) = (vec![0; 1 << 20], 0, 0);
    while let count @ 1.. = graph.job.read("size", offset, &mut buffer)? {
        let sizes = buffer[..count]
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_ne_bytes);
        total += sizes
            .filter(|&size| size >= LARGE_OBJECT_BYTES)
            .sum::<u64>();
        offset += count as u64;
    }
    Ok(total)
}
