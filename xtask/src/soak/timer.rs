//! The timer, started and stopped again and again, in apps that catch null dereferences, collect, and
//! start threads and processes all the time.

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use harness::{Fixture, RUNTIMES, Solution};
use serde_json::{Value, json};

use super::{LEVEL_BYTES, Options, levels_off};

pub fn run(solution: &Solution, options: &Options) -> Result<()> {
    let cli = options.cli()?;
    thread::scope(|scope| {
        let runs = RUNTIMES.map(|runtime| {
            let app = Fixture::builder("timer").app(solution.app("Fixture"));
            let app = app.runtime(runtime).server_gc(runtime % 4 == 0);
            let (app, cli) = (app.args(["--mode", "hostile"]).start(), &cli);
            scope.spawn(move || soak(app, runtime, cli, options.time()))
        });
        (runs.into_iter())
            .try_for_each(|it| it.join().map_err(|_| anyhow!("an app crashed or hung"))?)
    })
}

fn soak(mut app: Fixture, runtime: u32, cli: &Path, time: Duration) -> Result<()> {
    let (started, pid) = (Instant::now(), app.pid().to_string());
    let ask = |words: &str| {
        let mut command = Command::new(cli);
        harness::run(command.args(words.split(' ')).args(["--json", "-p", &pid])).parse::<Value>()
    };
    let (mut readings, mut sampled_ms, mut broken_ms) = (Vec::new(), 0.0, 0.0);
    let mut rounds = app.ask("rounds");
    while started.elapsed() < time {
        // From outside, and then from outside, from inside and with a snapshot at once.
        let alone = ask("trace report --sampler timer --duration 2s")?;
        app.ask("sample Timer");
        let beside = thread::scope(|scope| {
            let snapshot = scope.spawn(|| ask("gcdump report --heap-capture snapshot"));
            let profile = ask("trace report --sampler timer --duration 3s");
            snapshot
                .join()
                .map_err(|_| anyhow!("a snapshot failed"))??;
            anyhow::Ok(profile?)
        })?;
        app.ask("stop");
        for profile in [alone, beside] {
            let figure = |name: &str| profile[name].as_f64().unwrap_or_default();
            sampled_ms += figure("samples");
            broken_ms += figure("samples") * figure("brokenStackShare");
        }
        let before = std::mem::replace(&mut rounds, app.ask("rounds"));
        let all_go_on = rounds
            .split(' ')
            .zip(before.split(' '))
            .all(|(now, before)| now != before);
        ensure!(
            all_go_on,
            "a thread hangs on .NET {runtime}: {before}, then {rounds}"
        );
        readings.push(ask("memory")?["otherNativeBytes"].clone());
    }
    println!(
        ".NET {runtime}: {} profiles, {:.0} s of CPU, {:.1}% of it in broken stacks; native bytes {} then {}; \
         null dereferences, collections, threads and children: {rounds}",
        3 * readings.len(),
        sampled_ms / 1e3,
        100.0 * broken_ms / sampled_ms,
        readings[readings.len() / 4],
        readings[readings.len() - 1],
    );
    ensure!(sampled_ms > 0.0, "nothing was sampled on .NET {runtime}");
    ensure!(
        levels_off(&json!(readings), LEVEL_BYTES),
        "memory grew on .NET {runtime}"
    );
    Ok(())
}
