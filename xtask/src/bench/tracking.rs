//! What allocation tracking costs a Kestrel app that serves JSON, and how surely it shows a small leak.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use harness::{Fixture, LATEST_RUNTIME, TrackedLeaks};

use super::Bench;
use super::measure::Run;
use super::table::Bound::{AtLeast, AtMost};
use super::table::{MB, Table, Targets, cell};
use crate::web_load::latencies_during;

const REQUESTS_PER_SECOND: u32 = 4000;
const WINDOW: Duration = Duration::from_secs(10);
const LEAK_RUNS: u32 = 20;

struct Server {
    app: Fixture,
    address: String,
}

impl Server {
    fn start(bench: &Bench, runtime: u32) -> Self {
        let mut command = bench.solution.app("WebFixture").command(runtime);
        let mut app = Fixture::start(command.arg("10000"));
        let address = app.next_line();
        Self { app, address }
    }

    fn cpu_nanoseconds(&self) -> Result<f64> {
        let mut clock = 0;
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: both results are live locals.
        let failed = unsafe {
            libc::clock_getcpuclockid(self.app.pid() as i32, &mut clock) != 0
                || libc::clock_gettime(clock, &mut time) != 0
        };
        anyhow::ensure!(!failed, "the server's CPU time cannot be read");
        Ok(time.tv_sec as f64 * 1e9 + time.tv_nsec as f64)
    }

    /// The CPU time of a request, in the window that `work` runs in.
    fn cost_during<T>(&self, work: impl FnOnce() -> T) -> Result<(f64, T)> {
        let before = self.cpu_nanoseconds()?;
        let (made, requests) = latencies_during(&self.address, REQUESTS_PER_SECOND, WINDOW, work)?;
        Ok((
            (self.cpu_nanoseconds()? - before) / requests.len() as f64,
            made,
        ))
    }
}

fn native_bytes(bench: &Bench, app: &Fixture) -> Result<f64> {
    let arguments = ["memory", "--json", "-p", &app.pid().to_string()];
    Run::of(bench.cli().args(arguments))?.figure("otherNativeBytes")
}

/// Two servers are loaded at once and are tracked in turns, so that neither a slower process nor a
/// slower moment counts.
fn extra_cpu(bench: &Bench, runtime: u32) -> Result<f64> {
    let servers = [(); 2].map(|()| Server::start(bench, runtime));
    let window = |[one, other]: [&Server; 2]| {
        let (first, second) = one.cost_during(|| other.cost_during(|| ()))?;
        anyhow::Ok(first / second?.0)
    };
    for _ in 0..2 {
        window([&servers[0], &servers[1]])?;
    }
    let (mut logarithms, turns) = (0.0, 4 * bench.options.runs as usize);
    for turn in 0..turns {
        let (tracked, plain) = (&servers[turn % 2], &servers[1 - turn % 2]);
        let _tracking = TrackedLeaks::start(&bench.cli, tracked.app.pid(), &["1h"]);
        logarithms += match turn / 2 % 2 {
            0 => window([tracked, plain])?.ln(),
            _ => -window([plain, tracked])?.ln(),
        };
    }
    Ok((logarithms / turns as f64).exp_m1() * 100.0)
}

fn leaks_shown(bench: &Bench, runtime: u32) -> Result<f64> {
    let Server { mut app, address } = Server::start(bench, runtime);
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
    Ok(gain(true)? - gain(false)?)
}

fn web_bytes(bench: &Bench, runtime: u32) -> Result<f64> {
    let server = Server::start(bench, runtime);
    server.cost_during(|| ())?;
    server.cost_during(|| ())?;
    let before = native_bytes(bench, &server.app)?;
    let _tracking = TrackedLeaks::start(&bench.cli, server.app.pid(), &["1h"]);
    server.cost_during(|| ())?;
    TrackedLeaks::start(&bench.cli, server.app.pid(), &["1ms"]).report();
    Ok(native_bytes(bench, &server.app)? - before)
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
        let (cpu, shown) = (extra_cpu(bench, runtime)?, leaks_shown(bench, runtime)?);
        let bytes = [web_bytes(bench, runtime)?, extra_bytes(bench, runtime)?];
        let [web, full] = bytes.map(|it| cell(Some(it), MB, 1));
        table.row(&[
            runtime.to_string(),
            cell(Some(cpu), 1.0, 1),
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
        check("More CPU time a request, %", AtMost(2.0), cpu);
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
