//! The route through files: one dump or capture, or a series.

use std::path::{self, Path};

use super::{
    Case,
    heap::{Latest, Series},
};
use crate::{
    failure::{Failure, Outcome},
    input_path,
    jobs::Finished,
    output_path,
    replies::{Graph, Loaded},
};

impl Case<'_> {
    pub(super) fn read_files(&mut self) -> Outcome {
        let absolute = |file: &path::PathBuf| {
            if input_path::is_pipe(file) {
                return Err(Failure::usage(format!(
                    "{} is a pipe or a device, and investigate reads a capture more than once. Save it to a file, and name that.",
                    file.display()
                )));
            }
            let file = path::absolute(file).unwrap_or_else(|_| file.clone());
            output_path::as_text(&file).map(str::to_owned)
        };
        let files = self.options.files.iter().map(absolute);
        self.examine_files(files.collect::<Outcome<_>>()?)
    }

    pub(super) fn examine_files(&mut self, mut files: Vec<String>) -> Outcome {
        let mut earlier = Series::default();
        if files.len() > 1 {
            let mut loaded = Vec::new();
            for file in files.drain(..) {
                let graph = self.load(&file)?;
                // A dump's time is its file's, which a copy changes.
                let is_dump = graph.read::<Loaded>()?.is_dump;
                let unix_ms = graph.read::<Graph>()?.unix_ms.filter(|_| !is_dump);
                loaded.push((
                    unix_ms,
                    file,
                    self.options.budget.summarize(graph, self.console)?,
                ));
            }
            let can_sort = loaded.iter().all(|it| it.0.is_some());
            if can_sort && !loaded.is_sorted_by_key(|it| it.0) {
                loaded.sort_by_key(|it| it.0);
                (self.console)
                    .note("   The captures are compared in the order that they were taken.");
            }
            // Only one graph is in memory at a time, so the latest is read again.
            files.extend(loaded.pop().map(|(_, file, _)| file));
            loaded
                .into_iter()
                .for_each(|(_, file, summary)| earlier.push(file, summary));
        }
        let file =
            (files.pop()).ok_or_else(|| Failure::usage("Name a file, or a process with -p."))?;
        let budget = &self.options.budget;
        let graph = match earlier.files.is_empty() {
            true => self.load(&file)?,
            false => budget.load_any(Path::new(&file), self.console)?,
        };
        let dump = graph
            .read::<Loaded>()?
            .is_dump
            .then(|| budget.open_dump(Path::new(&file), self.console))
            .transpose()?;
        let latest = Latest {
            file: &file,
            graph: &graph,
            dump: dump.as_ref(),
        };
        self.has_begun = true;
        self.examine(&earlier, latest, true)?;
        self.show_paths(&file, &graph)
    }

    fn load(&mut self, file: &str) -> Outcome<Finished> {
        let (console, budget) = (self.console, &self.options.budget);
        let command = self.reading_command(&["gcdump", "report", file]);
        let name = Path::new(file).file_name().unwrap_or_default();
        let graph = self
            .journal
            .step(&format!("Read {}", name.display()), command, || {
                let graph = budget.load_any(Path::new(file), console)?;
                let totals = graph.read::<Graph>()?.totals();
                Ok((graph, totals))
            })?;
        if graph.read::<Graph>()?.is_survey() {
            self.journal
                .replace_command(self.reading_command(&["leaks", file]))?;
        }
        Ok(graph)
    }
}
