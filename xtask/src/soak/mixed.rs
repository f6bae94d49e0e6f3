//! Captures of every kind in one web app under load.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use harness::{Fixture, LATEST_RUNTIME, Solution};
use serde_json::Value;

use super::{LEVEL_BYTES, Options, levels_off};
use crate::web_load::latencies_during;

const OBJECTS: u32 = 100_000;
const REQUESTS_A_SECOND: u32 = 200;
const READINGS: u32 = 20;

/// Each gauge's field, its heading, and what the second half of a run may add to it.
const GAUGES: [(&str, &str, f64); 7] = [
    // The thread pool comes and goes.
    ("threads", "Threads", 4.0),
    ("descriptors", "Descriptors", 2.0),
    ("children", "Children", 0.0),
    ("managedMb", "Managed MB", 1.0),
    // Native memory also holds what malloc keeps for reuse, in which a small leak would hide.
    ("mallocMb", "malloc MB", 1.0),
    ("nativeMb", "Native MB", LEVEL_BYTES / 1e6),
    ("uncollectedMb", "Before a GC", 2.0 * LEVEL_BYTES / 1e6),
];

/// The documented failures that a healthy, busy app can cause.
const LISTED_FAILURES: [(&str, &str); 4] = [
    // Every try met a collection.
    ("walk", "Inconsistent"),
    ("snapshot", "Inconsistent"),
    ("survey", "Inconsistent"),
    // Each time, a thread ended while createdump attached.
    ("dump", "Io"),
];

/// At most one capture in so many may fail in a listed way.
const CAPTURES_PER_FAILURE: usize = 100;

pub fn run(solution: &Solution, options: &Options) -> Result<()> {
    let count = options.count;
    ensure!(count >= 100, "it takes 100 captures to make each kind");
    let folder = tempfile::tempdir()?;
    let mut server = Fixture::start(
        solution
            .app("WebFixture")
            .command(LATEST_RUNTIME)
            .args([OBJECTS.to_string(), options.seed.to_string()])
            .args(&options.only)
            .env("TMPDIR", folder.path()),
    );
    let address = server.next_line();
    let start = Instant::now();
    let (record, latencies) =
        latencies_during(&address, REQUESTS_A_SECOND, Duration::ZERO, || {
            Record::of(&mut server, count)
        })?;
    let record = record?;
    record.print_tally();
    println!(
        "\n{count} captures in {:.0?}, while {} requests were answered",
        start.elapsed(),
        latencies.len()
    );
    let faults = record.faults();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

#[derive(Default)]
struct Record {
    outcomes: Vec<Value>,
    readings: Vec<Value>,
}

impl Record {
    fn of(server: &mut Fixture, count: u32) -> Result<Self> {
        let mut record = Self::default();
        let headings = GAUGES.map(|(_, heading, _)| format!("{heading:>13}"));
        println!("Captures{}", headings.concat());
        for step in 1..=READINGS {
            let made = count * step / READINGS;
            let command = format!("mixed {}", made - record.outcomes.len() as u32);
            let batch = ask(server, &command)?;
            record
                .outcomes
                .extend(batch.as_array().into_iter().flatten().cloned());
            let reading = ask(server, "gauges")?;
            let cells = GAUGES.map(|(field, ..)| {
                let decimals = usize::from(field.ends_with("Mb"));
                format!(
                    "{:13.decimals$}",
                    reading[field].as_f64().unwrap_or(f64::NAN)
                )
            });
            println!("{made:8}{}", cells.concat());
            record.readings.push(reading);
        }
        Ok(record)
    }

    /// How many captures of each kind had each ending.
    fn tally(&self) -> BTreeMap<&str, BTreeMap<&str, u32>> {
        let mut tally = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (kind, ending, _) in self.outcomes.iter().map(parts) {
            *tally.entry(kind).or_default().entry(ending).or_default() += 1;
        }
        tally
    }

    fn failures(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let outcomes = self.outcomes.iter().map(parts);
        outcomes.filter(|(_, ending, _)| !matches!(*ending, "succeeded" | "cancelled"))
    }

    fn print_tally(&self) {
        println!();
        for (kind, endings) in self.tally() {
            let endings = endings.iter().map(|(it, count)| format!("{count} {it}"));
            println!("{kind:12}{}", endings.collect::<Vec<_>>().join(", "));
        }
        for (kind, ending, message) in self.failures() {
            println!("{kind} failed as {ending}: {message}");
        }
    }

    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (field, _, slack) in GAUGES {
            let series = self.readings.iter().map(|reading| reading[field].clone());
            if !levels_off(&series.collect(), slack) {
                faults.push(format!("{field} did not level off"));
            }
        }
        for (kind, ending, _) in self.failures() {
            if !LISTED_FAILURES.contains(&(kind, ending)) {
                faults.push(format!("{kind} failed as {ending}, which is not listed"));
            }
        }
        if self.failures().count() > self.outcomes.len().div_ceil(CAPTURES_PER_FAILURE) {
            faults.push("too many captures failed".into());
        }
        for (kind, endings) in self.tally() {
            // A short run may cancel its only dump.
            if !endings.contains_key("succeeded") && endings.values().sum::<u32>() > 2 {
                faults.push(format!("{kind} never succeeded"));
            }
        }
        if !self.outcomes.iter().any(|it| it["ending"] == "cancelled") {
            faults.push("no capture was cancelled".into());
        }
        faults
    }
}

fn ask(server: &mut Fixture, command: &str) -> Result<Value> {
    let mut line = server.ask(command);
    // It writes to the console of the process that it dumps.
    while line.starts_with("[createdump]") {
        line = server.next_line();
    }
    serde_json::from_str(&line).with_context(|| format!("the server said {line:?}"))
}

fn parts(outcome: &Value) -> (&str, &str, &str) {
    let text = |field| outcome[field].as_str().unwrap_or_default();
    (text("kind"), text("ending"), text("message"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn growth_and_an_unlisted_failure_are_faults_and_warming_up_is_not() {
        let reading = |step: u32| {
            json!({
                "threads": 20 + step.min(8), "descriptors": 90 + step, "children": 0,
                "managedMb": 5, "mallocMb": 9, "nativeMb": 100, "uncollectedMb": 100 + step % 2 * 50,
            })
        };
        let outcome = |ending| json!({ "kind": "walk", "ending": ending });
        let record = Record {
            outcomes: ["succeeded", "cancelled", "Timeout"].map(outcome).into(),
            readings: (0..READINGS).map(reading).collect(),
        };
        let expected = [
            "descriptors did not level off",
            "walk failed as Timeout, which is not listed",
        ];
        assert_eq!(record.faults(), expected);
    }
}
