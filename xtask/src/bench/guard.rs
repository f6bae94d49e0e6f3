//! How long a growth check of a small Kestrel app takes to pass.

use anyhow::Result;
use harness::{Fixture, LATEST_RUNTIME};

use super::Bench;
use super::measure::median;
use super::table::Bound::AtMost;
use super::table::Targets;

pub fn run(bench: &Bench) -> Result<Targets> {
    let mut targets = Targets::new(true);
    for (captures, has_agent) in [("snapshots", "1"), ("walks", "0")] {
        let mut seconds = Vec::new();
        for _ in 0..bench.options.runs {
            let mut command = bench.solution.app("WebFixture").command(LATEST_RUNTIME);
            command.env("DOTNET_EnableDiagnostics_Profiler", has_agent);
            let mut app = Fixture::start(command.arg("1000"));
            app.next_line();
            seconds.push(app.ask("guard").parse::<f64>()? / 1e3);
        }
        let figure = format!("Seconds for the first check of a process, with {captures}");
        targets.check(&figure, AtMost(2.0), median(seconds));
    }
    Ok(targets)
}
