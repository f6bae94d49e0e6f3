//! What allocation tracking costs a Kestrel app that serves JSON, and how surely it shows a small leak.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use harness::{Fixture, LATEST_RUNTIME, TrackedLeaks};

use super::Bench;
use super::measure::Run;
use super::overhead::{self, Pair, Servers, Switch, on_one_core};
use super::table::Bound::{AtLeast, AtMost};
use super::table::{MB, Table, Targets, cell};
use crate::web_load::latencies_during;

const REQUESTS_PER_SECOND: u32 = 4000;
const WINDOW: Duration = Duration::from_secs(10);
const LEAK_RUNS: u32 = 20;
const TRACKING: Switch = Switch {
    on: "track",
    off: "stop",
    settling: Duration::from_millis(150),
};

/// With its address.
fn server(bench: &Bench, runtime: u32) -> (Fixture, String) {
    let mut command = bench.solution.app("WebFixture").command(runtime);
    let mut app = Fixture::start(command.arg("10000"));
    let address = app.next_line();
    (app, address)
}

fn native_bytes(bench: &Bench, app: &Fixture) -> Result<f64> {
    let arguments = ["memory", "--json", "-p", &app.pid().to_string()];
    Run::of(bench.cli().args(arguments))?.figure("otherNativeBytes")
}

fn leaks_shown(bench: &Bench, runtime: u32) -> Result<f64> {
    let (mut app, address) = server(bench, runtime);
    let runs = || {
        let is_shown = |_: &u32| {
            let leaks = TrackedLeaks::start(&bench.cli, app.pid(), &["1s"]);
            let line = app.ask("leak");
            leaks.report()["suspects"][0]["allocationSites"]
                .to_string()
                .contains(&format!(":{line} "))
        };
        (0..LEAK_RUNS).filter(is_shown).count() as f64
    };
    Ok(latencies_during(&address, REQUESTS_PER_SECOND, Duration::ZERO, runs)?.0)
}

/// With more live samples than the table holds, over an app that does the same untracked.
fn extra_bytes(bench: &Bench, runtime: u32) -> Result<f64> {
    let gain = |is_tracked: bool| {
        let mut app = bench.fixture("allocations").runtime(runtime).start();
        let _tracking = is_tracked.then(|| TrackedLeaks::start(&bench.cli, app.pid(), &["1h"]));
        let (pid, file) = (app.pid().to_string(), bench.new_file("heap.survey"));
        for command in ["leak", "async", "lambda", "plugin"]
            .into_iter()
            .chain(["hoard 2000"; 15])
        {
            app.ask(command);
            Run::of(
                bench
                    .cli()
                    .args(["gcdump", "collect", "--survey", "-p", &pid, "-o"])
                    .arg(&file),
            )?;
        }
        let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
        let anonymous = status.lines().find_map(|it| it.strip_prefix("RssAnon:"));
        let kilobytes = anonymous.and_then(|it| it.split_whitespace().next()?.parse::<f64>().ok());
        anyhow::Ok(kilobytes.context("no RssAnon")? * 1024.0)
    };
    // What the GC keeps of its own differs by more than that from run to run.
    let runs = (0..bench.options.runs).map(|_| Ok(gain(true)? - gain(false)?));
    let mut runs = runs.collect::<Result<Vec<f64>>>()?;
    runs.sort_by(f64::total_cmp);
    Ok(runs[runs.len() / 2])
}

fn web_bytes(bench: &Bench, runtime: u32) -> Result<f64> {
    let (app, address) = server(bench, runtime);
    let load = |time| latencies_during(&address, REQUESTS_PER_SECOND, time, || ());
    load(2 * WINDOW)?;
    let before = native_bytes(bench, &app)?;
    let _tracking = TrackedLeaks::start(&bench.cli, app.pid(), &["1h"]);
    load(WINDOW)?;
    TrackedLeaks::start(&bench.cli, app.pid(), &["1ms"]).report();
    Ok(native_bytes(bench, &app)? - before)
}

pub fn run(bench: &Bench) -> Result<Targets> {
    let mut table = Table::new(&[
        ".NET",
        "CPU a request, +%",
        "MB in the web app",
        "MB with a full table",
        "Leaks shown",
    ]);
    let mut targets = Targets::new(true);
    for runtime in [8, LATEST_RUNTIME] {
        let cpu = on_one_core(|| {
            Servers::start(bench, runtime)?.overhead(TRACKING, overhead::turns(bench))
        })?;
        let shown = leaks_shown(bench, runtime)?;
        let bytes = [web_bytes(bench, runtime)?, extra_bytes(bench, runtime)?];
        let [web, full] = bytes.map(|it| cell(Some(it), MB, 1));
        table.row(&[
            runtime.to_string(),
            cpu.to_string(),
            web,
            full,
            format!("{shown} of {LEAK_RUNS}"),
        ]);
        let mut check = |figure: &str, bound, measured| {
            targets.check(
                &format!("{figure}, on .NET {runtime}"),
                bound,
                Some(measured),
            );
        };
        check("More CPU time a request, %", AtMost(2.0), cpu.mean);
        check("More memory, MB", AtMost(10.0), bytes[0].max(bytes[1]) / MB);
        check(
            "Leaks of 5 MB whose site is shown, of 20",
            AtLeast(19.0),
            shown,
        );
    }
    println!("{table}");
    Ok(targets)
}
