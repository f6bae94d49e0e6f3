//! `leaks` on a saved heap, beside the capture that saved it, for a wide heap and for one long list.

use anyhow::{Context, Result, ensure};

use super::Bench;
use super::measure::{Run, Runs, interleave};
use super::table::Bound::AtMost;
use super::table::{MB, Table, Targets, cell};

/// The size of heap that the targets are set for.
const TARGET_OBJECTS: u32 = 10_000_000;

/// The options of the fixture that build each shape.
const WIDE: &str = "--objects";
const LIST: &str = "--list";

struct Results {
    capture: Runs,
    leaks: Runs,
}

pub fn run(bench: &Bench) -> Result<Targets> {
    let sizes = &bench.options.objects;
    let objects = if sizes.contains(&TARGET_OBJECTS) {
        TARGET_OBJECTS
    } else {
        *sizes.iter().max().context("--objects names no size")?
    };
    let mut table = Table::new(&["Heap", "Objects", "Capture s", "Leaks s", "Leaks peak MB"]);
    let mut row = |name: &str, shape, objects: u32| -> Result<Results> {
        eprintln!("Measuring a {name} heap of {objects} objects");
        let results = measure(bench, shape, objects)?;
        table.row(&[
            name.into(),
            objects.to_string(),
            cell(results.capture.seconds(), 1.0, 2),
            cell(results.leaks.seconds(), 1.0, 2),
            cell(results.leaks.peak_bytes(), MB, 0),
        ]);
        Ok(results)
    };
    let (wide_tenth, wide) = (
        row("wide", WIDE, objects / 10)?,
        row("wide", WIDE, objects)?,
    );
    let (list_tenth, list) = (
        row("list", LIST, objects / 10)?,
        row("list", LIST, objects)?,
    );
    let (runs, runtime) = (bench.options.runs, harness::LATEST_RUNTIME);
    println!("Heaps of .NET {runtime}; medians of {runs} interleaved runs.\n\n{table}");
    println!("The targets are set for {TARGET_OBJECTS} objects. At {objects}:\n");

    let ratio = |a: &Runs, b: &Runs| Some(a.seconds()? / b.seconds()?);
    let mut targets = Targets::new(objects == TARGET_OBJECTS);
    targets.check(
        "Wall time over the capture's",
        AtMost(1.0),
        ratio(&wide.leaks, &wide.capture),
    );
    targets.check(
        "Peak memory, bytes an object",
        AtMost(70.0),
        wide.leaks.peak_bytes().map(|it| it / f64::from(objects)),
    );
    targets.check(
        "Wall time over that for a tenth of the objects",
        AtMost(13.0),
        ratio(&wide.leaks, &wide_tenth.leaks),
    );
    targets.check(
        "Wall time for a list over that for one a tenth as deep",
        AtMost(13.0),
        ratio(&list.leaks, &list_tenth.leaks),
    );
    Ok(targets)
}

fn measure(bench: &Bench, shape: &str, objects: u32) -> Result<Results> {
    let size = [shape, &objects.to_string()];
    let target = bench.fixture("heap").args(size).start();
    let pid = target.pid().to_string();
    let collect = |name| -> Result<_> {
        let file = bench.new_file(name);
        let arguments = ["gcdump", "collect", "--json", "-p", &pid, "-o"];
        Ok((Run::of(bench.cli().args(arguments).arg(&file))?, file))
    };

    // The first walk, which also promotes the young objects, is not timed.
    let (_, file) = collect("analysed.gcdump")?;
    let capture = || Ok(Some(collect("timed.gcdump")?.0));
    let leaks = || {
        let run = Run::of(bench.cli().args(["leaks", "--json"]).arg(&file))?;
        // A run that did less than the whole job must not pass for a fast one.
        let report: serde_json::Value = serde_json::from_str(&run.stdout)?;
        let found = report["snapshots"][0]["objects"].as_u64().unwrap_or(0);
        ensure!(found >= objects.into(), "analysed only {found} objects");
        Ok(Some(run))
    };
    let [capture, leaks] = interleave(bench.options.runs, [&capture, &leaks])?;
    Ok(Results { capture, leaks })
}
