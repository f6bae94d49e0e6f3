//! The route through files: one dump or capture, or a series.

use std::{
    fs::File,
    io::Read,
    path::{self, Path},
};

use bytesize::ByteSize;
use indicatif::HumanCount;

use super::{
    Case,
    heap::{Capture, Latest, Series},
    verdict::read,
};
use crate::{
    console::Finished,
    failure::{Failure, Outcome},
    output_path,
};

impl Case<'_> {
    pub(super) fn read_files(&mut self) -> Outcome {
        let absolute = |file: &path::PathBuf| {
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
                let Capture { unix_ms, .. } = read(&graph.result)?;
                loaded.push((
                    unix_ms,
                    file,
                    self.options.budget.summarize(graph, self.console)?,
                ));
            }
            // A dump's time is its file's, which a copy changes.
            let can_sort = loaded
                .iter()
                .all(|(time, file, _)| time.is_some() && !is_core(file));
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
        let dump = is_core(&file)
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
                let Capture { objects, bytes, .. } = read(&graph.result)?;
                Ok((
                    graph,
                    format!("{} objects, {}", HumanCount(objects), ByteSize(bytes)),
                ))
            })?;
        if graph.is_survey() {
            self.journal
                .replace_command(self.reading_command(&["leaks", file]))?;
        }
        Ok(graph)
    }
}

fn is_core(path: &str) -> bool {
    let mut start = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\x7fELF"
}
