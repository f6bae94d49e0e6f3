//! A walk and a snapshot, from inside and from outside: what the threads and the clients notice.

use std::cell::RefCell;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use harness::Fixture;
use serde_json::json;

use super::Bench;
use super::measure::{Run, Runs, interleave};
use super::table::Bound::{AtLeast, AtMost};
use super::table::{Table, Targets, cell};
use crate::web_load::latencies_during;

const TARGET_OBJECTS: u32 = 10_000_000;
const MODES: [&str; 2] = ["Walk", "Snapshot"];
/// Each capture is one run, and its latencies are those of this long a stretch from its start.
const WINDOW: Duration = Duration::from_secs(5);
const AGENTS_LEAVE: Duration = Duration::from_secs(2);
const REQUESTS_A_SECOND: u32 = 1000;

pub fn run(bench: &Bench) -> Result<Targets> {
    let objects = bench.options.objects.iter().copied().max().unwrap_or(0);
    let [walk, snapshot] = stalls(bench, objects)?;
    let [their_walk, their_snapshot] = stalls_from_outside(bench, objects)?;
    let mut table = Table::new(&["Mode", "Wall s", "Longest stall ms", "Stated pause ms"]);
    for (mode, runs) in [
        ("Walk", &walk),
        ("Snapshot", &snapshot),
        ("Walk, by the CLI", &their_walk),
        ("Snapshot, by the CLI", &their_snapshot),
    ] {
        table.row(&[
            mode.to_string(),
            cell(runs.figure("seconds")?, 1.0, 2),
            cell(runs.figure("stallMs")?, 1.0, 1),
            cell(runs.figure("pauseMs")?, 1.0, 1),
        ]);
    }
    println!("{objects} objects, beside a thread that wakes each millisecond.\n\n{table}");

    let mut table = Table::new(&["Kestrel, during", "p99 ms", "Worst ms"]);
    for (mode, runs) in ["no capture"]
        .iter()
        .chain(&MODES)
        .zip(latencies(bench, objects)?)
    {
        let figure = |name| runs.figure(name).map(|it| cell(it, 1.0, 1));
        table.row(&[mode.to_string(), figure("p99")?, figure("worst")?]);
    }
    println!("{table}");

    let ratio = |over: &Runs, under: &Runs, name| -> Result<_> {
        let figures = over.figure(name)?.zip(under.figure(name)?);
        Ok(figures.map(|(over, under)| over / under))
    };
    let mut targets = Targets::new(objects == TARGET_OBJECTS);
    targets.check(
        "A walk's longest stall over a snapshot's",
        AtLeast(40.0),
        ratio(&walk, &snapshot, "stallMs")?,
    );
    targets.check(
        "A snapshot's wall time over a walk's",
        AtMost(1.5),
        ratio(&snapshot, &walk, "seconds")?,
    );
    targets.check(
        "From outside, a walk's longest stall over a snapshot's",
        AtLeast(60.0),
        ratio(&their_walk, &their_snapshot, "stallMs")?,
    );
    targets.check(
        "From outside, a snapshot's wall time over a walk's",
        AtMost(1.0),
        ratio(&their_snapshot, &their_walk, "seconds")?,
    );
    Ok(targets)
}

/// The app never loads our library. Each run saves its file, and each snapshot attaches anew.
fn stalls_from_outside(bench: &Bench, objects: u32) -> Result<[Runs; 2]> {
    let host = bench
        .fixture("stall")
        .args(["--objects", &objects.to_string()]);
    let host = RefCell::new(host.start());
    let capture = |mode: &str| {
        let (mut host, mut cli) = (host.borrow_mut(), bench.cli());
        cli.args(["gcdump", "collect", "--json", "--heap-capture", mode]);
        cli.args(["-p", &host.pid().to_string(), "-o"])
            .arg(bench.new_file("outside.gcdump"));
        host.ask("stall");
        let started = Instant::now();
        let mut figures: serde_json::Value = serde_json::from_str(&harness::run(&mut cli))?;
        figures["seconds"] = json!(started.elapsed().as_secs_f64());
        thread::sleep(AGENTS_LEAVE);
        figures["stallMs"] = json!(host.ask("stall").parse::<f64>()?);
        ensure!(
            figures["objects"].as_u64() >= Some(objects.into()),
            "objects are missing"
        );
        Ok(Some(Run::printing(figures.to_string())))
    };
    let [walk, snapshot] = MODES.map(|mode| move || capture(mode));
    interleave(bench.options.runs, [&walk, &snapshot])
}

fn stalls(bench: &Bench, objects: u32) -> Result<[Runs; 2]> {
    let host = bench
        .fixture("stall")
        .args(["--objects", &objects.to_string()]);
    let host = RefCell::new(host.start());
    let capture = |mode| {
        let run = Run::printing(host.borrow_mut().ask(mode));
        ensure!(
            run.figure("objects")? >= objects.into(),
            "objects are missing"
        );
        Ok(Some(run))
    };
    let [walk, snapshot] = MODES.map(|mode| move || capture(mode));
    interleave(bench.options.runs, [&walk, &snapshot])
}

fn latencies(bench: &Bench, objects: u32) -> Result<[Runs; 3]> {
    let app = bench.solution.app("WebFixture");
    let mut server = Fixture::start(
        app.command(harness::LATEST_RUNTIME)
            .arg(objects.to_string()),
    );
    let address = server.next_line();
    let server = RefCell::new(server);
    let measure = |mode: Option<&str>| {
        let (found, sorted) = latencies_during(&address, REQUESTS_A_SECOND, WINDOW, || {
            mode.map_or(Ok(objects), |mode| server.borrow_mut().ask(mode).parse())
        })?;
        ensure!(found? >= objects, "objects are missing");
        let at = |percent: usize| sorted[(sorted.len() - 1) * percent / 100].as_secs_f64() * 1e3;
        let figures = json!({ "p99": at(99), "worst": at(100) });
        Ok(Some(Run::printing(figures.to_string())))
    };
    // This warms the server up.
    measure(None)?;
    let [quiet, walk, snapshot] =
        [None, Some(MODES[0]), Some(MODES[1])].map(|mode| move || measure(mode));
    interleave(bench.options.runs, [&quiet, &walk, &snapshot])
}
