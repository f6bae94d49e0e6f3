//! The route through a live process, and the consent that its intrusive steps need.

use std::path::Path;

use serde_json::json;

use super::{
    Case,
    heap::{Latest, Series},
    optional,
    triage::Process,
};
use crate::{
    failure::Outcome,
    figures::size,
    heap_capture::HeapCapture,
    jobs::Finished,
    replies::{Checkup, Graph, Memory, OpenDump, WrittenDump},
};

/// A step that pauses the process.
struct Intrusion<'a> {
    /// As the JSON has it, and as a person reads it.
    names: (&'static str, &'static str),
    cost: String,
    flag: &'static str,
    is_allowed: bool,
    gain: &'a str,
}

impl Case<'_> {
    pub(super) fn follow_process(&mut self, mut process: Process) -> Outcome {
        let memory = self.triage(&mut process)?;
        let mut mode = self.choose_mode(&process)?;
        if !self.may(self.captures_intrusion(mode, memory))? {
            return self.do_without_captures(&process, memory);
        }
        let tracking = self.track_allocations(&process)?;
        let mut earlier = Series::default();
        loop {
            let (file, graph) = match self.take_capture(&process, mode, earlier.files.len() + 1) {
                Err(failure)
                    if mode == HeapCapture::Snapshot
                        && self.options.heap_capture.may_fall_back(&failure) =>
                {
                    // The consent was to the cost of a snapshot.
                    mode = HeapCapture::Walk;
                    match self.may(self.captures_intrusion(mode, memory))? {
                        true => continue,
                        false => return self.do_without_captures(&process, memory),
                    }
                }
                taken => taken?,
            };
            self.examine(
                &earlier,
                Latest {
                    file: &file,
                    graph: &graph,
                    dump: None,
                },
                true,
            )?;
            if !self.verdict.conclusion.needs.capture {
                self.show_paths(&file, &graph)?;
                break;
            }
            earlier.push(file, self.options.budget.summarize(graph, self.console)?);
            let interval = humantime::format_duration(self.options.interval);
            (self.console).note(&format!(
                "   Waiting {interval}. Keep the process under load."
            ));
            self.console.wait(self.options.interval)?;
        }
        drop(tracking);
        if self.verdict.conclusion.needs.reading {
            let reading = self.take_reading(&mut process, 1, memory.is_some())?;
            self.weigh(json!({ "lastReading": reading }), &[])?;
        }
        if let Some(file) = self.take_dump(&process, memory)? {
            optional(self.add_dump(&earlier, &file))?;
        }
        Ok(())
    }

    /// It lasts for as long as its job is kept. The flag is the consent.
    fn track_allocations(&self, process: &Process) -> Outcome<Option<Finished>> {
        if !self.options.track_allocations {
            self.console.note(
                "With --track-allocations, suspects also get the lines that allocate them, for up \
                 to 2% of the process's CPU time.",
            );
            return Ok(None);
        }
        let request = process.aim(json!({ "request": "trackAllocations" }));
        self.console.run(&request, &[]).map(Some)
    }

    /// Who refuses the lighter step is not asked about the heavier one.
    fn do_without_captures(&mut self, process: &Process, memory: Option<Memory>) -> Outcome {
        if self.options.allow_dump
            && let Some(file) = self.take_dump(process, memory)?
        {
            self.examine_files(vec![file])?;
        }
        Ok(())
    }

    /// Adds what a dump knows to what the captures have shown.
    fn add_dump(&mut self, earlier: &Series, file: &str) -> Outcome {
        let (budget, path) = (&self.options.budget, Path::new(file));
        let dump = budget.open_dump(path, self.console)?;
        if dump.read::<OpenDump>()?.inside_gc {
            let remedy = "Run it again for a dump that can be read.".to_owned();
            return (self.journal).skip("dump", "It was taken inside a collection.", remedy);
        }
        let graph = budget.load(path, self.console)?;
        self.examine(
            earlier,
            Latest {
                file,
                graph: &graph,
                dump: Some(&dump),
            },
            false,
        )
    }

    /// Never `Auto`, so that the question can state the cost.
    fn choose_mode(&self, process: &Process) -> Outcome<HeapCapture> {
        if self.options.heap_capture != HeapCapture::Auto {
            return Ok(self.options.heap_capture);
        }
        let request = process.aim(json!({ "request": "checkProcess" }));
        let Some(checkup) = optional(self.console.run(&request, &[]))? else {
            return Ok(HeapCapture::Walk);
        };
        let Checkup {
            can_survey, checks, ..
        } = checkup.read()?;
        // A survey stands in for a snapshot that does not fit.
        if can_survey {
            return Ok(HeapCapture::Snapshot);
        }
        if let Some(check) = checks.iter().find(|it| it.name == "snapshot") {
            self.console.note(&check.message);
        }
        Ok(HeapCapture::Walk)
    }

    fn captures_intrusion(&self, mode: HeapCapture, memory: Option<Memory>) -> Intrusion<'static> {
        let of = |bytes: fn(Memory) -> u64| {
            memory.map_or(String::new(), |it| format!(" of {}", size(bytes(it))))
        };
        let each = match mode {
            HeapCapture::Snapshot => format!(
                "is a snapshot: it attaches a profiler for a moment, and pauses the process while its \
                 memory{} is forked, some tens of milliseconds a gigabyte. Pages that it then writes \
                 take memory twice, until the copy is read. Where a graph would not fit, the copy is \
                 surveyed instead, and a collection may have to wait up to two seconds for that.",
                of(|it| it.resident_bytes)
            ),
            _ => format!(
                "forces a full GC, takes memory for its events, and pauses the process while its \
                 heap{} is walked: seconds, for millions of objects.",
                of(|it| it.gc_heap_bytes)
            ),
        };
        Intrusion {
            names: ("snapshots", "captures"),
            cost: format!(
                "Next are heap captures, {} apart: three, or up to five if growth is unclear. Each {each}",
                humantime::format_duration(self.options.interval),
            ),
            flag: "--yes",
            is_allowed: self.options.yes,
            gain: "show what grows and what holds it",
        }
    }

    fn may(&mut self, intrusion: Intrusion<'_>) -> Outcome<bool> {
        let Intrusion {
            names: (step, name),
            flag,
            gain,
            ..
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
        self.journal.skip(step, &reason, remedy).map(|()| false)
    }

    fn take_capture(
        &mut self,
        process: &Process,
        mode: HeapCapture,
        ordinal: usize,
    ) -> Outcome<(String, Finished)> {
        let file_and_command = |extension: &str, flag: Option<&str>| {
            let file = self.journal.file(&format!("_{ordinal}.{extension}"));
            let flags = Vec::from_iter(["-o", &file].into_iter().chain(flag));
            let command = process.command(&["gcdump", "collect"], &flags);
            (file, command)
        };
        let flag = (mode == HeapCapture::Snapshot).then_some("--heap-capture=snapshot");
        let (mut file, command) = file_and_command("gcdump", flag);
        let (survey_file, survey_command) = file_and_command("survey", Some("--survey"));
        let (console, budget) = (self.console, &self.options.budget);
        let graph = self
            .journal
            .step(&format!("Take capture {ordinal}"), command, || {
                let request =
                    json!({ "request": "collectGraph", "heapCapture": mode, "allowSurvey": true });
                let graph = budget.run(process.aim(request), &[], console)?;
                let taken: Graph = graph.read()?;
                if taken.is_survey() {
                    file = survey_file;
                }
                console.run(&json!({ "request": "saveGraph", "path": file }), &[&graph])?;
                let text = with_pause(&taken.totals(), &graph);
                Ok((graph, text))
            })?;
        if graph.read::<Graph>()?.is_survey() {
            self.journal.replace_command(survey_command)?;
        }
        Ok((file, graph))
    }

    /// `None` if none is needed, without consent, or if it fails.
    fn take_dump(&mut self, process: &Process, memory: Option<Memory>) -> Outcome<Option<String>> {
        let Some(gain) = self.verdict.conclusion.needs.dump.clone() else {
            return Ok(None);
        };
        let intrusion = Intrusion {
            names: ("dump", "dump"),
            cost: format!(
                "A dump would {gain}. It freezes the process while its memory{} is written to a \
                 file, which can be several times as large and holds the process's secrets.",
                memory.map_or(String::new(), |it| format!(
                    " of {}",
                    size(it.resident_bytes)
                )),
            ),
            flag: "--allow-dump",
            is_allowed: self.options.allow_dump,
            gain: &gain,
        };
        if !self.may(intrusion)? {
            return Ok(None);
        }
        let (console, file) = (self.console, self.journal.file(".dmp"));
        let command = process.command(&["dump", "collect"], &["--type", "Heap", "-o", &file]);
        let request =
            process.aim(json!({ "request": "collectDump", "type": "heap", "path": file }));
        let taken = optional(self.journal.step("Take a dump", command, || {
            let dump = console.run(&request, &[])?;
            Ok((
                (),
                with_pause(&size(dump.read::<WrittenDump>()?.bytes), &dump),
            ))
        }))?;
        if taken.is_none() {
            let remedy = format!("A dump would {gain}. The summary says why this one failed.");
            self.journal.skip("dump", "It failed.", remedy)?;
        }
        Ok(taken.map(|()| file))
    }
}

fn with_pause(totals: &str, capture: &Finished) -> String {
    format!(
        "{totals}. The process was paused for {:.0} ms.",
        capture.pause_ms.unwrap_or_default()
    )
}
