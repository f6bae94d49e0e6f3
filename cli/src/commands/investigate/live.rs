//! The route through a live process, and the consent that its intrusive steps need.

use bytesize::ByteSize;
use indicatif::HumanCount;
use serde_json::json;

use super::{
    Case,
    evidence::{CONFIRMING_SNAPSHOTS, LargeObjects, MOST_SNAPSHOTS, number},
    heap::{Series, large_object_bytes},
    optional,
    triage::Process,
};
use crate::{console::Finished, failure::Outcome};

/// Of the whole GC heap. Below it, what the large object heap has beside live objects is garbage.
const FRAGMENTED_PERCENT: u64 = 25;

/// A step that pauses the process.
struct Intrusion {
    name: &'static str,
    cost: String,
    flag: &'static str,
    is_allowed: bool,
    gain: &'static str,
}

impl Case<'_> {
    pub(super) fn follow_process(&mut self, mut process: Process) -> Outcome {
        self.triage(&mut process)?;
        if !self.may(self.snapshots_intrusion())? {
            // Who refuses the lighter step is not asked about the heavier one.
            if self.options.allow_dump
                && let Some(file) = self.take_dump(&process, "show what holds the memory")?
            {
                self.examine_files(vec![file])?;
            }
            return Ok(());
        }
        let mut series = Series::default();
        loop {
            let (file, graph) = self.take_snapshot(&process, series.files.len() + 1)?;
            self.examine(&series, &file, &graph)?;
            if !self.evidence.needs_another_snapshot() {
                self.show_paths(&file, &graph)?;
                let large_bytes = large_object_bytes(&graph)?;
                drop(graph);
                return self.look_closer(&mut process, &series, large_bytes);
            }
            series.push(file, self.options.budget.summarize(graph, self.console)?);
            let interval = humantime::format_duration(self.options.interval);
            (self.console).note(&format!(
                "   Waiting {interval}. Keep the process under load."
            ));
            self.console.wait(self.options.interval)?;
        }
    }

    fn look_closer(
        &mut self,
        process: &mut Process,
        earlier: &Series,
        large_bytes: u64,
    ) -> Outcome {
        if self.evidence.heap_is_level() {
            // The counters now tell of the last snapshot's collection.
            let readings = self.read_counters(process, 1)?;
            let heap_bytes = readings.last("loh-size");
            let free_bytes = heap_bytes.saturating_sub(large_bytes);
            self.evidence.large_objects = (readings.last("gc-fragmentation") >= FRAGMENTED_PERCENT)
                .then_some(LargeObjects {
                    heap_bytes,
                    free_bytes,
                });
            if !self.evidence.memory.is_empty() {
                self.evidence.last_memory = Some(self.measure(process)?);
            }
        }
        let evidence = &self.evidence;
        let gain = if evidence.suspects().any(|it| it.has_pattern("finalizer")) {
            "show what the finalizer thread is doing"
        } else if evidence.strings_dominate() {
            "show whether the many strings are duplicates"
        } else if evidence.growing.first().is_some_and(|it| it.is_confirmed()) {
            "name the class and the fields in the root chain"
        } else {
            return Ok(());
        };
        if let Some(file) = self.take_dump(process, gain)? {
            optional(self.refine_with_dump(&file, earlier))?;
        }
        Ok(())
    }

    fn snapshots_intrusion(&self) -> Intrusion {
        let heap = self
            .evidence
            .memory
            .last()
            .map(|it| ByteSize(it.gc_heap_bytes));
        Intrusion {
            name: "snapshots",
            cost: format!(
                "Next are {CONFIRMING_SNAPSHOTS} heap snapshots, {} apart, or up to {MOST_SNAPSHOTS} if \
                 growth is unclear. Each forces a full GC, takes memory for its events, and pauses \
                 the process while its heap{} is walked: seconds, for millions of objects.",
                humantime::format_duration(self.options.interval),
                heap.map_or(String::new(), |size| format!(" of {size}")),
            ),
            flag: "--yes",
            is_allowed: self.options.yes,
            gain: "show what grows and what holds it",
        }
    }

    fn may(&mut self, intrusion: Intrusion) -> Outcome<bool> {
        let Intrusion {
            name, flag, gain, ..
        } = intrusion;
        self.console.note(&intrusion.cost);
        let answer = match intrusion.is_allowed {
            true => Some(true),
            false => self.console.confirm(&format!("Take the {name}?"))?,
        };
        let reason = match answer {
            Some(true) => return Ok(true),
            Some(false) => "The answer was no.".to_owned(),
            None => format!("There was no terminal to ask at, and no {flag}."),
        };
        let remedy = format!("With {flag}, the {name} would {gain}.");
        self.journal.skip(name, &reason, remedy).map(|()| false)
    }

    fn take_snapshot(&mut self, process: &Process, ordinal: usize) -> Outcome<(String, Finished)> {
        let file = self.journal.file(&format!("_{ordinal}.gcdump"));
        let command = process.command(&["gcdump", "collect"], &["-o", &file]);
        let (console, budget) = (self.console, &self.options.budget);
        let graph = self
            .journal
            .step(&format!("Take snapshot {ordinal}"), command, || {
                let request = process.aim(json!({ "request": "collectGraph" }));
                let graph = budget.run(request, &[], console)?;
                console.run(&json!({ "request": "saveGraph", "path": file }), &[&graph])?;
                let objects = HumanCount(number(&graph.result["objects"]));
                let text = format!("{objects} objects, {}", size_and_pause(&graph));
                Ok((graph, text))
            })?;
        Ok((file, graph))
    }

    /// `None` without consent, or if it fails.
    fn take_dump(&mut self, process: &Process, gain: &'static str) -> Outcome<Option<String>> {
        let resident = self
            .evidence
            .memory
            .last()
            .map(|it| ByteSize(it.resident_bytes));
        let intrusion = Intrusion {
            name: "dump",
            cost: format!(
                "A dump would {gain}. It freezes the process while its memory{} is written to a \
                 file, which can be several times as large and holds the process's secrets.",
                resident.map_or(String::new(), |size| format!(" of {size}")),
            ),
            flag: "--allow-dump",
            is_allowed: self.options.allow_dump,
            gain,
        };
        if !self.may(intrusion)? {
            return Ok(None);
        }
        let (console, file) = (self.console, self.journal.file(".dmp"));
        let command = process.command(&["dump", "collect"], &["--type", "Heap", "-o", &file]);
        let request =
            process.aim(json!({ "request": "collectDump", "type": "heap", "path": file }));
        let taken = optional(self.journal.step("Take a dump", command, || {
            Ok(((), size_and_pause(&console.run(&request, &[])?)))
        }))?;
        if taken.is_none() {
            let remedy = format!("A dump would {gain}. The summary says why this one failed.");
            self.journal.skip("dump", "It failed.", remedy)?;
        }
        Ok(taken.map(|()| file))
    }
}

fn size_and_pause(capture: &Finished) -> String {
    format!(
        "{}. The process was paused for {:.0} ms.",
        ByteSize(number(&capture.result["bytes"])),
        capture.pause_ms.unwrap_or_default()
    )
}
