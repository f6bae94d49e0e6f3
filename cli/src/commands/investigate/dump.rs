//! The steps that need a dump: the heap's layout, the finalizer thread, and the contents of strings.

use std::path::Path;

use bytesize::ByteSize;
use serde_json::{Value, json};

use super::{
    Case,
    evidence::{DumpSplit, Duplicates, Finalizer, LargeObjects, MB, number, read, rows},
    heap::{LARGE_OBJECT_BYTES, Series, string_bytes},
    optional, written_memory,
};
use crate::{console::Finished, failure::Outcome};

/// Parts of the names of the methods in which a thread blocks.
const WAITS: [&str; 7] = [
    ".Sleep", ".Wait", ".ObjWait", ".Join", "Enter", ".Read", ".Receive",
];

pub struct OpenDump {
    file: String,
    opened: Finished,
    large_heap_bytes: u64,
}

impl Case<'_> {
    fn analyze_command(&self, file: &str, lines: &[&str]) -> String {
        let mut words = vec!["dump", "analyze", file];
        words.extend(lines.iter().flat_map(|line| ["-c", line]));
        self.reading_command(&words)
    }

    /// The triage of a dump.
    pub(super) fn split_dump(&mut self, file: &str) -> Outcome<OpenDump> {
        let (console, budget) = (self.console, &self.options.budget);
        let command = self.analyze_command(file, &["eeheap -gc"]);
        let (dump, split) = self.journal.step("Split the dump's memory", command, || {
            let opened = budget.open_dump(Path::new(file), console)?;
            let heap = budget.run(sos("eeheap -gc"), &[&opened], console)?.result;
            let large = rows(&heap["segments"]).filter(|it| it["generation"] == "large");
            let large_heap_bytes = large.map(|it| number(&it["allocatedBytes"])).sum();
            let gc_bytes = number(&heap["committedBytes"]);
            let mut text = format!(
                "GC heap: {}\nLarge object heap: {}",
                ByteSize(gc_bytes),
                ByteSize(large_heap_bytes)
            );
            let split = written_memory::estimate(file).map(|written| {
                let native_bytes = written.saturating_sub(gc_bytes);
                text += &format!(
                    "\nOther memory in use, from a sample of the file's pages: {}",
                    ByteSize(native_bytes)
                );
                DumpSplit {
                    gc_bytes,
                    native_bytes,
                }
            });
            let file = file.to_owned();
            Ok((
                (
                    OpenDump {
                        file,
                        opened,
                        large_heap_bytes,
                    },
                    split,
                ),
                text,
            ))
        })?;
        self.evidence.dump = split;
        Ok(dump)
    }

    /// Adds what a dump knows to what snapshots of the same process have shown. The dump stands in
    /// for the last of them.
    pub(super) fn refine_with_dump(&mut self, file: &str, earlier: &Series) -> Outcome {
        let dump = self.split_dump(file)?;
        if dump.opened.result["insideGc"] == true {
            let remedy = "Run it again for a dump that can be read.".to_owned();
            return (self.journal).skip("dump", "It was taken inside a collection.", remedy);
        }
        let graph = self.options.budget.load(Path::new(file), self.console)?;
        let named = match self.evidence.growing.is_empty() {
            true => self.find_suspects(&Series::default(), file, &graph, None)?,
            false => self.find_suspects(earlier, file, &graph, None)?,
        };
        for suspect in (self.evidence.growing.iter_mut()).chain(&mut self.evidence.holders) {
            if let Some(same) = named.iter().find(|it| it.id == suspect.id) {
                suspect.path.clone_from(&same.path);
                suspect.outline.clone_from(&same.outline);
                suspect.display_name.clone_from(&same.display_name);
            }
        }
        self.look_inside(&dump, &graph)
    }

    pub(super) fn look_inside(&mut self, dump: &OpenDump, graph: &Finished) -> Outcome {
        self.evidence.finalizer = optional(self.check_finalizer(dump))?;
        if self.evidence.strings_dominate() {
            self.evidence.duplicates = optional(self.check_strings(dump, graph))?;
        }
        if dump.large_heap_bytes >= 32 * MB {
            self.evidence.large_objects = optional(self.check_large_objects(dump))?;
        }
        Ok(())
    }

    fn check_finalizer(&mut self, dump: &OpenDump) -> Outcome<Finalizer> {
        let (console, budget) = (self.console, &self.options.budget);
        let ask = |line: &str| budget.run(sos(line), &[&dump.opened], console);
        let threads = ask("clrthreads")?.result;
        let thread = rows(&threads["threads"]).find(|thread| thread["finalizer"] == true);
        let choice = thread.map(|thread| format!("setthread {}", thread["index"]));
        let mut lines: Vec<&str> = choice.iter().flat_map(|it| [it, "clrstack"]).collect();
        lines.push("finalizequeue -allready");
        let command = self.analyze_command(&dump.file, &lines);
        self.journal
            .step("Check the finalizer thread and its queue", command, || {
                let (mut text, mut frames, mut ready) = (String::new(), Vec::new(), 0);
                for line in lines {
                    let answer = ask(line)?;
                    if !line.starts_with("setthread") {
                        text += answer.job.text();
                    }
                    let stack = rows(&answer.result["threads"][0]["frames"]);
                    frames.extend(stack.filter_map(|it| it["name"].as_str().map(str::to_owned)));
                    ready += number(&answer.result["readyForFinalization"]);
                }
                // The innermost frame is first.
                let running = frames.iter().position(|name| name.contains(".Finalize("));
                let is_wait = |name: &String| {
                    name.starts_with("System.") && WAITS.iter().any(|wait| name.contains(wait))
                };
                let finalizer = Finalizer {
                    ready,
                    is_waiting: frames[..running.unwrap_or(0)].iter().any(is_wait),
                    running: running.map(|index| frames.swap_remove(index)),
                };
                Ok((finalizer, text))
            })
    }

    fn check_strings(&mut self, dump: &OpenDump, graph: &Finished) -> Outcome<Duplicates> {
        let (console, budget) = (self.console, &self.options.budget);
        let live_bytes = string_bytes(self, graph)?;
        let command = self.reading_command(&["dstrings", &dump.file, "-c", "32", "-s", "10"]);
        self.journal.step("Find duplicate strings", command, || {
            let request =
                json!({ "request": "findDuplicateStrings", "minCount": 32, "minBytes": 10 << 10 });
            let found = budget.run(request, &[&dump.opened], console)?;
            let total = |figure: &str| -> u64 {
                let generations = found.result["generations"]
                    .as_object()
                    .into_iter()
                    .flatten();
                generations.map(|(_, it)| number(&it[figure])).sum()
            };
            // The search counts dead strings too, and all of those may be duplicates.
            let dead_bytes = total("stringBytes").saturating_sub(live_bytes);
            let held = rows(&found.result["duplicates"]).find(|it| !it["holder"].is_null());
            let duplicates = Duplicates {
                wasted_bytes: total("duplicateBytes").saturating_sub(dead_bytes),
                worst: held.map(read).transpose()?,
            };
            Ok((duplicates, found.job.text().to_owned()))
        })
    }

    fn check_large_objects(&mut self, dump: &OpenDump) -> Outcome<LargeObjects> {
        let (console, budget) = (self.console, &self.options.budget);
        let line = format!("dumpheap -stat -min {LARGE_OBJECT_BYTES}");
        let command = self.analyze_command(&dump.file, &[&line]);
        self.journal
            .step("Measure the gaps in the large object heap", command, || {
                let answer = budget.run(sos(&line), &[&dump.opened], console)?;
                let objects = rows(&answer.result["types"]).filter(|row| row["name"] != "Free");
                let used: u64 = objects.map(|row| number(&row["bytes"])).sum();
                let large = LargeObjects {
                    heap_bytes: dump.large_heap_bytes,
                    free_bytes: dump.large_heap_bytes.saturating_sub(used),
                };
                Ok((large, answer.job.text().to_owned()))
            })
    }
}

fn sos(line: &str) -> Value {
    json!({ "request": "analyzeDump", "command": line })
}
