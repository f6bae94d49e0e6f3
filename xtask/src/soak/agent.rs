//! Snapshots of a busy process whose own profiler suspends it 100 times a second.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

use anyhow::{Result, ensure};
use harness::{Fixture, RUNTIMES, Solution, Visited};

use super::Options;

pub fn run(solution: &Solution, options: &Options) -> Result<()> {
    let cli = options.cli()?;
    let (each, mut faults) = (options.count.div_ceil(2 * RUNTIMES.len() as u32), 0);
    for (runtime, is_server) in RUNTIMES
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let stress = Fixture::builder("snapshot-stress").app(solution.app("Fixture"));
        let mut app =
            Visited::beside_a_profiler(stress.runtime(runtime).server_gc(is_server), &cli);
        let started = Instant::now();
        let mut exact = u32::from(app.is_exact());
        let (whole, mut leftovers) = (started.elapsed(), app.leftovers());
        let (descriptors, mut killed) = (app.descriptors(), 0);
        for round in 1..each {
            if round % options.kill_every == 0 {
                let hasher = BuildHasherDefault::<DefaultHasher>::default();
                let share = hasher.hash_one((options.seed, runtime, is_server, round)) % 1000;
                // Half of them early, and with no agent there, so that some die while they attach.
                let is_early = killed % 2 == 0;
                leftovers.extend(is_early.then(|| app.leftovers()).into_iter().flatten());
                app.kill_a_collector_after(
                    whole * share as u32 / if is_early { 5000 } else { 1000 },
                );
                killed += 1;
            }
            exact += u32::from(app.is_exact());
        }
        leftovers.extend(app.leftovers());
        let gained = app.descriptors().saturating_sub(descriptors);
        let is_alive = app.fixture.ask("runtime") == runtime.to_string();
        println!(
            ".NET {runtime}, server GC {is_server}: {exact} of {each} exact, {killed} collectors killed, \
             {} other suspensions, {gained} descriptors gained, left: {leftovers:?}",
            app.suspensions()
        );
        faults += u32::from(exact < each || !leftovers.is_empty() || gained > 0 || !is_alive);
    }
    ensure!(faults == 0, "{faults} runs had a fault");
    Ok(())
}
