//! The steps on a heap graph, wherever it came from, and on the dump that it may be of.

use serde_json::json;

use super::{Case, journal::Step, optional};
use crate::{
    failure::Outcome,
    jobs::Finished,
    replies::{Graph, Types},
};

/// Earlier captures, oldest first.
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
}

/// The last capture of a series.
#[derive(Clone, Copy)]
pub struct Latest<'a> {
    pub file: &'a str,
    pub graph: &'a Finished,
    /// The same file, opened as a dump.
    pub dump: Option<&'a Finished>,
}

impl Case<'_> {
    /// Adds the series to the evidence and, if it is `on_page`, writes its page.
    pub(super) fn examine(
        &mut self,
        earlier: &Series,
        latest: Latest<'_>,
        on_page: bool,
    ) -> Outcome {
        let page = on_page.then(|| self.journal.file(".html"));
        let files = earlier
            .files
            .iter()
            .map(String::as_str)
            .chain([latest.file]);
        let flags = page.iter().flat_map(|page| ["--html", page]);
        let command = self.reading_command(&Vec::from_iter(
            ["leaks"].into_iter().chain(files).chain(flags),
        ));
        let series: Vec<&Finished> = earlier.summaries.iter().chain([latest.graph]).collect();
        let title = match series.len() {
            1 => "Find what holds the most".to_owned(),
            count => format!("Compare {count} captures"),
        };
        self.journal.begin(&title, command)?;
        let outcome = (|| {
            self.weigh(
                json!({}),
                &Vec::from_iter(series.iter().copied().chain(latest.dump)),
            )?;
            if let Some(page) = &page {
                let request = json!({ "request": "saveHeapPage", "path": page });
                self.options.budget.run(request, &series, self.console)?;
            }
            Ok((
                (),
                self.verdict.conclusion.evidence.take().unwrap_or_default(),
            ))
        })();
        self.journal.end(outcome)?;
        self.journal.page = page.or(self.journal.page.take());
        for check in std::mem::take(&mut self.verdict.conclusion.checks) {
            let words = check
                .command
                .iter()
                .map(String::as_str)
                .chain([latest.file]);
            self.journal.add(Step {
                title: check.title,
                command: self.reading_command(&Vec::from_iter(words)),
                evidence: check.evidence,
                error: check.error,
            })?;
        }
        Ok(())
    }

    /// The largest types, and every holder of the chief suspect's, since cutting one may free nothing.
    pub(super) fn show_paths(&mut self, file: &str, graph: &Finished) -> Outcome {
        if graph.read::<Graph>()?.is_survey() {
            return Ok(());
        }
        let (console, budget) = (self.console, &self.options.budget);
        let report = |request| {
            let finished = budget.run(request, &[graph], console)?;
            let text = finished.job.text().to_owned();
            Ok((finished, text))
        };
        let command = self.reading_command(&["gcdump", "report", file, "--top", "8"]);
        let types = optional(self.journal.step("List the largest types", command, || {
            report(json!({ "request": "reportHeap", "top": 8 }))
        }))?;
        let types = types.map(|it| it.read::<Types>()).transpose()?;
        let largest = types.as_ref().and_then(|it| Some(&*it.types.first()?.name));
        let suspect = self
            .verdict
            .conclusion
            .suspects
            .first()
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
