//! The route through files: one dump or snapshot, or a series that must be of one process.

use std::path::{self, Path};

use bytesize::ByteSize;
use indicatif::HumanCount;
use memory_introspect::ErrorKind;

use super::{
    Case,
    evidence::{CLEAR_GROWTH, Snapshot, read},
    heap::Series,
    written_memory::is_core,
};
use crate::{
    console::Finished,
    failure::{Failure, Outcome},
    output_path,
};

struct Loaded {
    file: String,
    snapshot: Snapshot,
    summary: Finished,
}

impl Case<'_> {
    pub(super) fn read_files(&mut self) -> Outcome {
        let absolute = |file: &path::PathBuf| {
            let file = path::absolute(file).unwrap_or_else(|_| file.clone());
            output_path::as_text(&file).map(str::to_owned)
        };
        let files = self.options.files.iter().map(absolute);
        self.examine_files(files.collect::<Outcome<_>>()?)
    }

    pub(super) fn examine_files(&mut self, files: Vec<String>) -> Outcome {
        match self.examine_series(files) {
            Err(failure) if failure.kind == ErrorKind::NoHeap => {
                let remedy = "Investigate a Heap or Full dump, a .gcdump, or the running process.";
                self.evidence.objection = Some((failure.message, remedy.to_owned()));
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn examine_series(&mut self, mut files: Vec<String>) -> Outcome {
        let mut earlier = Series::default();
        if files.len() > 1 {
            let mut loaded = Vec::new();
            for file in files.drain(..) {
                let graph = self.load(&file)?;
                let snapshot = read(&graph.result)?;
                let summary = self.options.budget.summarize(graph, self.console)?;
                loaded.push(Loaded {
                    file,
                    snapshot,
                    summary,
                });
            }
            if let Err((reason, remedy)) = self.arrange(&mut loaded) {
                self.evidence.objection = Some((reason, remedy.to_owned()));
                return Ok(());
            }
            // Only one graph is in memory at a time, so the latest is read again.
            files.extend(loaded.pop().map(|latest| latest.file));
            for Loaded {
                file,
                snapshot,
                summary,
            } in loaded
            {
                self.evidence.snapshots.push(snapshot);
                earlier.push(file, summary);
            }
        }
        let file =
            (files.pop()).ok_or_else(|| Failure::usage("Name a file, or a process with -p."))?;
        let dump = is_core(&file).then(|| self.split_dump(&file)).transpose()?;
        let graph = match earlier.files.is_empty() {
            true => self.load(&file)?,
            false => self.options.budget.load(Path::new(&file), self.console)?,
        };
        self.examine(&earlier, &file, &graph)?;
        if self.evidence.objection.is_some() {
            return Ok(());
        }
        self.show_paths(&file, &graph)?;
        dump.map_or(Ok(()), |dump| self.look_inside(&dump, &graph))
    }

    fn load(&mut self, file: &str) -> Outcome<Finished> {
        let (console, budget) = (self.console, &self.options.budget);
        let command = self.reading_command(&["gcdump", "report", file]);
        let name = Path::new(file).file_name().unwrap_or_default();
        self.journal
            .step(&format!("Read {}", name.display()), command, || {
                let graph = budget.load(Path::new(file), console)?;
                let Snapshot { objects, bytes, .. } = read(&graph.result)?;
                Ok((
                    graph,
                    format!("{} objects, {}", HumanCount(objects), ByteSize(bytes)),
                ))
            })
    }

    /// Puts the oldest first, or says why these are no series and what to do.
    fn arrange(&self, loaded: &mut [Loaded]) -> Result<(), (String, &'static str)> {
        for (index, one) in loaded.iter().enumerate() {
            for other in &loaded[index + 1..] {
                let (names, a, b) = (
                    format!("{} and {}", one.file, other.file),
                    one.snapshot,
                    other.snapshot,
                );
                if a.pid != b.pid && a.pid != 0 && b.pid != 0 {
                    let reason = format!(
                        "The files {names} are of different processes, {} and {}, so their \
                         difference is not growth.",
                        a.pid, b.pid
                    );
                    return Err((reason, "Give snapshots of one process, or one file alone."));
                }
                let is_copy = (a.objects, a.bytes) == (b.objects, b.bytes)
                    && match a.unix_ms.zip(b.unix_ms) {
                        Some((one, other)) => one == other,
                        None => one.file == other.file,
                    };
                if is_copy {
                    let reason = format!("The files {names} are the same snapshot.");
                    return Err((reason, "Give snapshots from different times, each once."));
                }
            }
        }
        let is_dated = loaded.iter().all(|it| it.snapshot.unix_ms.is_some());
        if !is_dated {
            let shrinks = |one: &Loaded, next: &Loaded| {
                one.snapshot.bytes > next.snapshot.bytes + CLEAR_GROWTH / 2
            };
            if loaded.is_sorted_by(shrinks) {
                let reason = "The files do not say when they were taken, and each heap is smaller \
                              than the one before, as a leak's would be in reverse.";
                return Err((reason.to_owned(), "Give the oldest first."));
            }
        } else if !loaded.is_sorted_by_key(|it| it.snapshot.unix_ms) {
            if loaded.iter().any(|it| is_core(&it.file)) {
                let reason = "The order of the files is not that of their times. A dump's time is \
                              its file's, which a copy changes, so neither can be trusted.";
                let remedy = "Give the oldest first, and `touch` the dumps in that order.";
                return Err((reason.to_owned(), remedy));
            }
            loaded.sort_by_key(|it| it.snapshot.unix_ms);
            (self.console).note("   The snapshots are compared in the order that they were taken.");
        }
        Ok(())
    }
}
