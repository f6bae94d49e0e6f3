//! Long runs, which look for what goes wrong once in hundreds of captures or builds up over them.

mod agent;
mod mixed;
#[cfg(unix)]
mod referee;
mod timer;
mod tracking;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness::{Fixture, RUNTIMES, Solution};
use serde_json::Value;

use crate::release;

/// What the second half of a run may add to native memory.
const LEVEL_BYTES: f64 = 10e6;

#[derive(clap::Args)]
pub struct Options {
    what: Soak,
    /// How many captures to make in all
    #[arg(long, value_name = "N", default_value_t = 1000)]
    count: u32,
    /// Chooses the order of the mixed captures, and when captures are cancelled or killed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u16,
    /// How many snapshots the agent's soak takes for each collector that it kills
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    kill_every: u32,
    /// How long the soaks of tracking and of the timer run
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Make only one kind of the mixed captures, as the tally names it
    #[arg(long, value_name = "KIND")]
    only: Option<String>,
    /// Use the build that the tests use, in place of an optimized one
    #[arg(long)]
    test_build: bool,
}

impl Options {
    fn cli(&self) -> Result<PathBuf> {
        match self.test_build {
            true => Ok(harness::cli_path()),
            false => release::cli(),
        }
    }

    fn time(&self) -> Duration {
        Duration::from_secs(60 * u64::from(self.minutes))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Soak {
    /// Snapshots from outside beside another profiler, and collectors that are killed
    Agent,
    /// Captures of every kind, some cancelled and none disposed, in a web app under load
    Mixed,
    /// A snapshot, a dump and a walk of large programs, compared type by type
    #[cfg(unix)]
    Referee,
    /// Snapshots under load, on each runtime and collector
    Snapshots,
    /// The timer sampler, started and stopped, beside exceptions, collections, new threads and snapshots
    Timer,
    /// Allocation tracking, started and stopped, beside collections, unloads and snapshots
    Tracking,
}

pub fn run(options: &Options) -> Result<()> {
    let solution = if options.test_build {
        harness::solution()
    } else {
        &release::solution()?
    };
    match options.what {
        Soak::Agent => agent::run(solution, options),
        Soak::Mixed => mixed::run(solution, options),
        #[cfg(unix)]
        Soak::Referee => referee::run(solution),
        Soak::Snapshots => snapshots(solution, options.count),
        Soak::Timer => timer::run(solution, options),
        Soak::Tracking => tracking::run(solution, options),
    }
}

fn snapshots(solution: &Solution, count: u32) -> Result<()> {
    let each = count.div_ceil(2 * RUNTIMES.len() as u32);
    let mut faults = 0;
    for (runtime, is_server) in RUNTIMES
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let host = Fixture::builder("snapshot-stress").app(solution.app("Fixture"));
        let host = host.runtime(runtime).server_gc(is_server);
        let line = harness::run(host.command().args(["--count", &each.to_string()]));
        print!(".NET {runtime}, server GC {is_server}: {line}");
        let tally: Value = serde_json::from_str(&line)?;
        let is_clean = tally["sound"] == each && tally["children"] == 0;
        faults += u32::from(!is_clean || !levels_off(&tally["nativeBytes"], LEVEL_BYTES));
    }
    ensure!(
        faults == 0,
        "{faults} runs had a fault, or did not level off"
    );
    Ok(())
}

/// Whether the lowest reading of the last quarter is within `slack` of the highest of the first half.
fn levels_off(readings: &Value, slack: f64) -> bool {
    let readings = readings.as_array().into_iter().flatten();
    let readings: Vec<f64> = readings.filter_map(Value::as_f64).collect();
    let early = readings[..readings.len() / 2]
        .iter()
        .copied()
        .reduce(f64::max);
    let late = readings[readings.len() * 3 / 4..]
        .iter()
        .copied()
        .reduce(f64::min);
    early
        .zip(late)
        .is_some_and(|(early, late)| late <= early + slack)
}
