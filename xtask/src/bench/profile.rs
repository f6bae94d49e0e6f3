//! Ranking the methods of a large trace beside dotnet-trace, and what reading CPU clocks costs.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use harness::Fixture;

use super::measure::{Run, interleave};
use super::table::Bound::{AtLeast, AtMost};
use super::table::{MB, Table, Targets, cell};
use super::{Bench, peer};

const LARGE_TRACE_BYTES: f64 = 100.0 * MB;
/// Each thread is sampled each time, so many of them fill a trace quickly.
const MANY_THREADS: u32 = 500;
const FEW_THREADS: u32 = 50;
const SHORT_SECONDS: f64 = 5.0;

pub fn run(bench: &Bench) -> Result<Targets> {
    let (trace, bytes) = record_large_trace(bench)?;
    // A run that ranked nothing must not pass for a fast one.
    let ranked = |run: Run| {
        let output = &run.stdout;
        ensure!(output.contains("Fixture"), "no method is named in {output}");
        Ok(Some(run))
    };
    let ours = || {
        let arguments = ["trace", "report", "--top", "20"];
        ranked(Run::of(bench.cli().args(arguments).arg(&trace))?)
    };
    let theirs = || {
        let Some(tool) = &bench.options.trace else {
            return Ok(None);
        };
        // It may reuse the index that its last run left.
        let _ = std::fs::remove_file(trace.with_added_extension("etlx"));
        let _ = std::fs::remove_file(trace.with_extension("etlx"));
        let mut command = peer(tool);
        command.arg("report").arg(&trace).args(["topN", "-n", "20"]);
        ranked(Run::of(&mut command)?)
    };
    let runs = bench.options.runs;
    let [ours, theirs] = interleave(runs, [&ours, &theirs])?;

    let target = start(bench, FEW_THREADS);
    let short = || {
        record(
            bench,
            &target,
            &bench.new_file("short.nettrace"),
            SHORT_SECONDS,
        )
    };
    let [short] = interleave(runs, [&|| short().map(Some)])?;

    let megabytes = bytes / MB;
    println!("Ranking a trace of {megabytes:.0} MB; medians of {runs} interleaved runs.\n");
    let mut tools = Table::new(&["Client", "Wall s", "Peak MB"]);
    for (client, runs) in [("dotnet-introspect", &ours), ("dotnet-trace", &theirs)] {
        let (seconds, peak) = (cell(runs.seconds(), 1.0, 2), cell(runs.peak_bytes(), MB, 0));
        tools.row(&[client.into(), seconds, peak]);
    }
    println!("{tools}");

    let ratio = |a: Option<f64>, b: Option<f64>| Some(a? / b?);
    let mut targets = Targets::new(true);
    targets.check(
        "Times as fast as dotnet-trace's topN",
        AtLeast(5.0),
        ratio(theirs.seconds(), ours.seconds()),
    );
    targets.check(
        "Peak memory over dotnet-trace's",
        AtMost(0.25),
        ratio(ours.peak_bytes(), theirs.peak_bytes()),
    );
    let reading_ms = short.figure("readingCpuMs")?;
    ensure!(reading_ms > Some(0.0), "no CPU times were read");
    targets.check(
        &format!("Reading the CPU times of {FEW_THREADS} idle threads, % of a core"),
        AtMost(2.0),
        ratio(reading_ms, short.figure("durationMs")?).map(|share| share * 100.0),
    );
    Ok(targets)
}

fn start(bench: &Bench, idle_threads: u32) -> Fixture {
    let idle = ["--idle", &idle_threads.to_string()];
    bench.fixture("cpu").args(idle).start()
}

fn record(bench: &Bench, target: &Fixture, file: &Path, seconds: f64) -> Result<Run> {
    let (pid, duration) = (target.pid().to_string(), format!("{seconds:.0}s"));
    let mut command = bench.cli();
    command.args(["trace", "collect", "--json", "-p", &pid]);
    Run::of(command.args(["--duration", &duration, "-o"]).arg(file))
}

/// The rate depends on the machine, so each recording says how long the next one has to be.
fn record_large_trace(bench: &Bench) -> Result<(PathBuf, f64)> {
    let (target, mut seconds) = (start(bench, MANY_THREADS), SHORT_SECONDS);
    while seconds < 1800.0 {
        eprintln!("Recording {MANY_THREADS} threads for {seconds:.0} s");
        let file = bench.new_file("large.nettrace");
        let bytes = record(bench, &target, &file, seconds)?.figure("bytes")?;
        if bytes >= LARGE_TRACE_BYTES {
            return Ok((file, bytes));
        }
        seconds *= 1.25 * LARGE_TRACE_BYTES / bytes;
    }
    bail!("a trace of 100 MB would take {seconds:.0} s to record")
}
