//! The harmless look at a live process: counters and the split of its memory. It forces no GC.

use std::fmt;

use memory_introspect::ErrorKind;
use serde_json::{Value, json};

use super::{Case, quoting};
use crate::{
    failure::{Failure, Outcome},
    figures::size,
    replies::{CounterValue, Memory, Recording, read},
};

const GEN2: &str = "gen-2-gc-count";
const COUNTERS: &str = "System.Runtime[alloc-rate,gen-0-gc-count,gen-2-gc-count,loh-size,gc-fragmentation,methods-jitted-count,assembly-count,threadpool-thread-count]";
/// How late a starved process may be with its counters.
const GRACE_SECONDS: u64 = 30;

pub enum Process {
    Id(i32),
    Named(String),
}

impl fmt::Display for Process {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(pid) => write!(formatter, "process {pid}"),
            Self::Named(name) => write!(formatter, "process {name}"),
        }
    }
}

impl Process {
    pub fn aim(&self, mut request: Value) -> Value {
        match self {
            Self::Id(pid) => request["pid"] = json!(pid),
            Self::Named(name) => request["processName"] = json!(name),
        }
        request
    }

    pub fn command(&self, verb: &[&str], flags: &[&str]) -> String {
        let target = match self {
            Self::Id(pid) => vec!["-p".to_owned(), pid.to_string()],
            Self::Named(name) => vec![format!("--name={name}")],
        };
        let target: Vec<&str> = target.iter().map(String::as_str).collect();
        quoting::command([verb, &target, flags].concat())
    }
}

/// The values of some seconds of counters.
struct Readings(Vec<CounterValue>);

impl Readings {
    fn of(&self, counter: &'static str) -> impl Iterator<Item = u64> {
        let values = self.0.iter().filter(move |value| value.id == counter);
        values.map(|it| it.value.round() as u64)
    }

    fn last(&self, counter: &'static str) -> u64 {
        self.of(counter).last().unwrap_or_default()
    }

    fn text(&self) -> String {
        format!(
            "Allocated: {}\nGen 2 collections: {}\nLarge object heap: {}\nGC fragmentation: {}%\nAssemblies: {}",
            size(self.of("alloc-rate").sum()),
            self.of(GEN2).sum::<u64>(),
            size(self.last("loh-size")),
            self.last("gc-fragmentation"),
            self.last("assembly-count"),
        )
    }
}

impl Case<'_> {
    /// Three readings, before any capture. Gives the last split of memory, where there is one.
    pub(super) fn triage(&mut self, process: &mut Process) -> Outcome<Option<Memory>> {
        let seconds = (self.options.interval.as_secs() / 2).max(2);
        let first = match self.measure(process) {
            // Outside Linux.
            Err(failure) if failure.kind == ErrorKind::Unsupported => Value::Null,
            measured => measured?,
        };
        let is_measurable = !first.is_null();
        self.has_begun = is_measurable;
        let mut readings = vec![json!({ "memory": first })];
        for _ in 0..2 {
            readings.push(self.take_reading(process, seconds, is_measurable)?);
            self.has_begun = true;
            self.weigh(json!({ "readings": readings }), &[])?;
        }
        read(&readings[2]["memory"])
    }

    /// Some seconds of counters, and then the split of memory.
    pub(super) fn take_reading(
        &mut self,
        process: &mut Process,
        seconds: u64,
        is_measurable: bool,
    ) -> Outcome<Value> {
        let counters = self.read_counters(process, seconds)?;
        let memory = is_measurable.then(|| self.measure(process)).transpose()?;
        Ok(json!({ "counters": counters, "memory": memory }))
    }

    /// From here on `process` is an id, so that a restarted namesake is not taken for it.
    fn measure(&mut self, process: &mut Process) -> Outcome<Value> {
        let (console, command) = (self.console, process.command(&["memory"], &[]));
        self.journal
            .step("Split the process's memory", command, || {
                let split =
                    console.run(&process.aim(json!({ "request": "measureMemory" })), &[])?;
                *process = Process::Id(split.read::<Memory>()?.pid);
                let text = split.job.text().to_owned();
                Ok((split.result, text))
            })
    }

    fn read_counters(&mut self, process: &Process, seconds: u64) -> Outcome<Vec<Value>> {
        // The last value comes just after its second.
        let duration = format!("{seconds}s500ms");
        let flags = ["--counters", COUNTERS, "--duration", &duration];
        let command = process.command(&["counters", "monitor"], &flags);
        let request = process.aim(json!({
            "request": "collectCounters",
            "counters": COUNTERS,
            "durationMs": seconds.saturating_add(GRACE_SECONDS).saturating_mul(1000),
            "live": true,
        }));
        let (console, title) = (self.console, format!("Read counters for {seconds}s"));
        self.journal.step(&title, command, || {
            let (mut readings, mut lines) = (Readings(Vec::new()), Vec::new());
            let recording = console.stream(&request, |news| {
                for line in news.lines {
                    readings.0.push(read(&line)?);
                    lines.push(line);
                }
                Ok((readings.of("methods-jitted-count").count() as u64) < seconds)
            })?;
            console.check_interrupt()?;
            if recording.read::<Recording>()?.has_process_exited() {
                return Err(Failure::new(
                    ErrorKind::ProcessExited,
                    "The process exited.",
                ));
            }
            Ok((lines, readings.text()))
        })
    }
}
