//! What the timer costs beside the runtime's sampler, and how well it shares time between two short methods.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use harness::{Fixture, LATEST_RUNTIME, RUNTIMES};
use serde_json::Value;

use super::Bench;
use super::measure::Run;
use super::overhead::{self, Overhead, Pair, Servers, Switch, on_one_core};
use super::table::Bound::AtMost;
use super::table::{Table, Targets, cell};

/// Chance then moves a share by about 0.7 points.
const SHARES_TIME: &str = "40s";
/// The runtime's sampler costs so much that a few turns show it.
const FEW_TURNS: usize = 6;

/// Each has one thread that computes. One runs at a time, so that its sampler has a core to itself.
struct Spinners([Fixture; 2]);

fn signal(app: &Fixture, signal: i32) {
    // SAFETY: no pointers are involved, and the process is our child.
    unsafe { libc::kill(app.pid() as i32, signal) };
}

/// Its rounds, and the CPU time that they took.
fn spent(app: &mut Fixture) -> Result<[f64; 2]> {
    let answer = app.ask("spent");
    let (rounds, time) = answer.split_once(' ').context("no figures")?;
    Ok([rounds.parse()?, time.parse()?])
}

impl Pair for Spinners {
    fn apps(&mut self) -> &mut [Fixture; 2] {
        &mut self.0
    }

    fn costs(&mut self, time: Duration) -> Result<[f64; 2]> {
        // Short slices, as a core's speed drifts.
        let slices = (time.as_millis() / 200).max(1) as u32;
        let mut sums = [[0.0; 2]; 2];
        for index in (0..slices).flat_map(|_| [0, 1]) {
            signal(&self.0[1 - index], libc::SIGSTOP);
            let before = spent(&mut self.0[index])?;
            thread::sleep(time / slices / 2);
            let after = spent(&mut self.0[index])?;
            signal(&self.0[1 - index], libc::SIGCONT);
            sums[index] = [0, 1].map(|it| sums[index][it] + after[it] - before[it]);
        }
        Ok(sums.map(|[rounds, time]| time / rounds))
    }
}

fn costs(bench: &Bench, mut pair: impl Pair) -> Result<[Overhead; 2]> {
    let switch = |on| Switch {
        on,
        off: "stop",
        settling: Duration::from_millis(800),
    };
    Ok([
        pair.overhead(switch("sample Timer"), overhead::turns(bench) / 2)?,
        pair.overhead(switch("sample Runtime"), FEW_TURNS)?,
    ])
}

fn shares(bench: &Bench, runtime: u32) -> Result<[f64; 2]> {
    let app = bench.fixture("timer").runtime(runtime).start();
    let mut command = bench.cli();
    command.args([
        "trace",
        "report",
        "--json",
        "--sampler",
        "timer",
        "--duration",
        SHARES_TIME,
    ]);
    let report: Value = Run::of(command.args(["-p", &app.pid().to_string()]))?
        .stdout
        .parse()?;
    let share = |name: &str| {
        let mut methods = report["methods"].as_array()?.iter();
        let samples = methods.find(|it| it["displayName"] == name)?["samples"].as_f64()?;
        Some(100.0 * samples / report["samples"].as_f64()?)
    };
    let [long, short] = ["TimerScenario.Short75", "TimerScenario.Short25"].map(share);
    Ok([long.context("no Short75")?, short.context("no Short25")?])
}

pub fn run(bench: &Bench) -> Result<Targets> {
    let mut targets = Targets::new(true);
    let mut table = Table::new(&[
        "More CPU time for the same work, %",
        "Timer",
        "Runtime's sampler",
    ]);
    let spinners = |idle: &str| {
        let app = bench.fixture("timer").args(["--idle", idle]);
        costs(bench, Spinners([app.start(), app.start()]))
    };
    let busy = ("One busy thread", 1.0, spinners("0")?);
    let idle = ("The same, beside 400 idle threads", 1.0, spinners("400")?);
    let web = (
        "Kestrel",
        3.0,
        on_one_core(|| costs(bench, Servers::start(bench, LATEST_RUNTIME)?))?,
    );
    for (app, most, [timer, runtime]) in [busy, idle, web] {
        table.row(&[app.to_owned(), timer.to_string(), runtime.to_string()]);
        targets.check(
            &format!("{app}: more CPU time, %"),
            AtMost(most),
            Some(timer.mean),
        );
    }
    println!("{table}");

    let mut table = Table::new(&[".NET", "Of 75, %", "Of 25, %"]);
    let found = thread::scope(|scope| {
        let two_at_a_time = RUNTIMES.chunks(2).flat_map(|runtimes| {
            let runs = Vec::from_iter(
                runtimes
                    .iter()
                    .map(|&it| scope.spawn(move || shares(bench, it))),
            );
            runs.into_iter()
                .map(|it| it.join().map_err(|_| anyhow!("a run panicked"))?)
        });
        two_at_a_time.collect::<Result<Vec<_>>>()
    })?;
    for (runtime, [long, short]) in RUNTIMES.into_iter().zip(found) {
        table.row(&[
            runtime.to_string(),
            cell(Some(long), 1.0, 1),
            cell(Some(short), 1.0, 1),
        ]);
        let off = (long - 75.0).abs().max((short - 25.0).abs());
        targets.check(
            &format!("Points from 75/25, on .NET {runtime}"),
            AtMost(3.0),
            Some(off),
        );
    }
    println!("{table}");
    Ok(targets)
}
