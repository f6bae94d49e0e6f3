//! Capturing and saving a heap: the CLI beside the floor and dotnet-gcdump, and a self-capture.
//!
//! The floor runs the same sessions as a capture, and drops the stream.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::measure::{Run, Runs, interleave};
use super::table::Bound::{AtLeast, AtMost};
use super::table::{MB, Table, Targets, cell};
use super::{Bench, peer};

/// The size of heap that the targets are set for.
const TARGET_OBJECTS: u32 = 10_000_000;

struct Results {
    floor: Runs,
    ours: Runs,
    gcdump: Runs,
    own_heap: Runs,
}

pub fn run(bench: &Bench) -> Result<Targets> {
    let mut by_size = BTreeMap::new();
    for &objects in &bench.options.objects {
        eprintln!("Measuring {objects} objects");
        by_size.insert(objects, measure(bench, objects)?);
    }
    let (runs, runtime) = (bench.options.runs, harness::LATEST_RUNTIME);
    println!("Capture plus save on .NET {runtime}; medians of {runs} interleaved runs.\n");
    print_figures(&by_size)?;
    judge(&by_size)
}

fn measure(bench: &Bench, objects: u32) -> Result<Results> {
    let size = ["--objects", &objects.to_string()];
    let target = bench.fixture("heap").args(size).start();
    let pid = target.pid().to_string();
    let collect = |file: &Path| {
        let mut command = bench.cli();
        command.args(["gcdump", "collect", "--json", "-p", &pid, "-o"]);
        command.arg(file);
        command
    };
    // A run that did less than the whole job must not pass for a fast one.
    let saved = |run: Run, file: &Path| {
        let bytes = file.metadata().context("no file was saved")?.len();
        ensure!(bytes >= objects.into(), "only {bytes} bytes were saved");
        Ok(Some(run))
    };
    let whole = |run: Run| {
        let found = run.figure("objects")?;
        ensure!(found >= objects.into(), "found only {found} objects");
        Ok(run)
    };

    let floor = || Run::of(collect(&bench.new_file("floor.gcdump")).arg("--discard")).map(Some);
    let ours = || {
        let file = bench.new_file("ours.gcdump");
        saved(whole(Run::of(&mut collect(&file))?)?, &file)
    };
    let gcdump = || {
        let Some(tool) = &bench.options.gcdump else {
            return Ok(None);
        };
        let file = bench.new_file("theirs.gcdump");
        let arguments = ["collect", "-p", &pid, "-o"];
        saved(Run::of(peer(tool).args(arguments).arg(&file))?, &file)
    };
    let own_heap = || {
        let file = bench.new_file("own.gcdump");
        let host = bench.fixture("self-capture").args(size);
        let mut command = host.arg("--save").arg(&file).command();
        saved(whole(Run::of(&mut command)?)?, &file)
    };

    // The first walk also promotes the young objects, which no later one has to do.
    floor()?;
    let [floor, ours, gcdump, own_heap] =
        interleave(bench.options.runs, [&floor, &ours, &gcdump, &own_heap])?;
    Ok(Results {
        floor,
        ours,
        gcdump,
        own_heap,
    })
}

fn print_figures(by_size: &BTreeMap<u32, Results>) -> Result<()> {
    let mut tools = Table::new(&["Objects", "Client", "Wall s", "Peak MB", "Pause ms"]);
    let mut hosts = Table::new(&[
        "Objects",
        "Self-capture s",
        "Growth at peak MB",
        "After dispose MB",
        "Managed MB",
        "Pause ms",
    ]);
    for (objects, results) in by_size {
        for (client, runs, pause) in [
            ("floor", &results.floor, results.floor.figure("pauseMs")?),
            (
                "dotnet-introspect",
                &results.ours,
                results.ours.figure("pauseMs")?,
            ),
            ("dotnet-gcdump", &results.gcdump, None),
        ] {
            if runs.seconds().is_some() {
                tools.row(&[
                    objects.to_string(),
                    client.into(),
                    cell(runs.seconds(), 1.0, 2),
                    cell(runs.peak_bytes(), MB, 0),
                    cell(pause, 1.0, 0),
                ]);
            }
        }
        let host = |name| results.own_heap.figure(name);
        hosts.row(&[
            objects.to_string(),
            cell(host("seconds")?, 1.0, 2),
            cell(host("peakGrowthBytes")?, MB, 1),
            cell(host("growthAfterDisposeBytes")?, MB, 1),
            cell(host("managedBytes")?, MB, 2),
            cell(host("pauseMs")?, 1.0, 0),
        ]);
    }
    println!("{tools}\n{hosts}");
    Ok(())
}

fn judge(by_size: &BTreeMap<u32, Results>) -> Result<Targets> {
    let (&objects, results) = by_size
        .get_key_value(&TARGET_OBJECTS)
        .or(by_size.last_key_value())
        .context("--objects names no size")?;
    println!("The targets are set for {TARGET_OBJECTS} objects. At {objects}:\n");

    let Results {
        floor,
        ours,
        gcdump,
        own_heap,
    } = results;
    let ratio = |a: Option<f64>, b: Option<f64>| Some(a? / b?);
    let count = Some(objects.into());
    let tenth = by_size.get(&(objects / 10));
    let mut targets = Targets::new(objects == TARGET_OBJECTS);
    targets.check(
        "Times as fast as dotnet-gcdump",
        AtLeast(3.0),
        ratio(gcdump.seconds(), ours.seconds()),
    );
    targets.check(
        "Wall time over the floor's",
        AtMost(1.5),
        ratio(ours.seconds(), floor.seconds()),
    );
    targets.check(
        "CLI peak memory, bytes an object",
        AtMost(30.0),
        ratio(ours.peak_bytes(), count),
    );
    targets.check(
        "Host's growth at peak, bytes an object",
        AtMost(45.0),
        ratio(own_heap.figure("peakGrowthBytes")?, count),
    );
    targets.check(
        "Host's growth after dispose, MB",
        AtMost(10.0),
        ratio(own_heap.figure("growthAfterDisposeBytes")?, Some(MB)),
    );
    targets.check(
        "Host's managed allocation, MB",
        AtMost(1.0),
        ratio(own_heap.figure("managedBytes")?, Some(MB)),
    );
    targets.check(
        "Pause over the floor's",
        AtMost(1.2),
        ratio(ours.figure("pauseMs")?, floor.figure("pauseMs")?),
    );
    targets.check(
        "Wall time over that for a tenth of the objects",
        AtMost(12.0),
        ratio(ours.seconds(), tenth.and_then(|it| it.ours.seconds())),
    );
    Ok(targets)
}
