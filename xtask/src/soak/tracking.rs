//! Tracking that is started and stopped again and again, in apps that collect and unload all the time.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use harness::{Fixture, Solution, TrackedLeaks, Visited};
use serde_json::{Value, json};

use super::{LEVEL_BYTES, Options, levels_off};

/// Whether the first suspect's items have that line for their only site. A list allocates its own array.
fn names_only(leaks: &Value, line: &str) -> bool {
    let sites = leaks["suspects"][0]["allocationSites"]
        .as_array()
        .into_iter()
        .flatten();
    let of_items = sites.filter(|it| it["stack"][0]["method"] == it["method"]);
    of_items.map(|it| it["line"].to_string()).eq([line])
}

pub fn run(solution: &Solution, options: &Options) -> Result<()> {
    let cli = options.cli()?;
    let hosts = [(8, true), (9, false), (10, false), (10, true)];
    let mut apps = hosts.map(|(runtime, is_server)| {
        let app = Fixture::builder("allocations")
            .app(solution.app("Fixture"))
            .arg("--churn");
        Visited::start(app.runtime(runtime).server_gc(is_server), &cli)
    });
    // Rounds that were right, wrong, spoilt by an unload and unsampled; and readings of native memory.
    let mut tallies = hosts.map(|_| ([0; 4], Vec::new()));
    let (started, time) = (Instant::now(), options.time());
    // The first app's tracking never stops, so that its tables grow old.
    let lasting = TrackedLeaks::start(&cli, apps[0].fixture.pid(), &["100h"]);
    for round in (0..).take_while(|_| started.elapsed() < time) {
        for (app, (outcomes, readings)) in apps.iter_mut().zip(&mut tallies) {
            let (app, budget) = (&mut app.fixture, ["1024", "40"][round % 2]);
            let arguments = ["3s", "--heap-capture", "snapshot", "--budget-mb", budget];
            let leaks = TrackedLeaks::start(&cli, app.pid(), &arguments);
            let line = app.ask(["leak", "async", "lambda"][round % 3]);
            let leaks = leaks.report();
            let outcome = match () {
                () if names_only(&leaks, &line) => 0,
                () if leaks["error"]["kind"] == "inconsistent" => 2,
                // These apps allocate hard on little CPU, so a long tracking takes few samples.
                () if leaks["suspects"][0]["allocationSites"] == json!([]) => 3,
                () => 1,
            };
            if outcome == 1 {
                println!("Line {line} leaked, but: {leaks}");
            }
            outcomes[outcome] += 1;
            app.ask("clear");
            let memory = ["memory", "--json", "-p", &app.pid().to_string()];
            let memory: Value = harness::run(Command::new(&cli).args(memory)).parse()?;
            readings.push(memory["otherNativeBytes"].clone());
        }
    }
    drop(lasting);
    let mut faults = 0;
    for (((runtime, is_server), app), ([right, wrong, spoilt, unsampled], readings)) in
        hosts.iter().zip(&apps).zip(tallies)
    {
        let (leftovers, is_level) = (app.leftovers(), levels_off(&json!(readings), LEVEL_BYTES));
        println!(
            ".NET {runtime}, server GC {is_server}: {right} right, {wrong} wrong, {spoilt} spoilt, \
             {unsampled} unsampled, native bytes {} then {}, left: {leftovers:?}",
            readings[readings.len() / 4],
            readings[readings.len() - 1],
        );
        faults += u32::from(
            wrong > 0 || spoilt + unsampled > right || !is_level || !leftovers.is_empty(),
        );
    }
    ensure!(faults == 0, "{faults} apps had a fault");
    Ok(())
}
