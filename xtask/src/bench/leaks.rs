//! `leaks` on saved heaps, beside the capture that saved one, for a wide heap, a long list and a tangle.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use super::Bench;
use super::measure::{Run, Runs, interleave};
use super::table::Bound::AtMost;
use super::table::{MB, Table, Targets, cell};

/// The size of heap that the targets are set for. A tangle has three tenths of it.
const TARGET_OBJECTS: u32 = 10_000_000;

/// The options of the fixture that build each shape.
const WIDE: &str = "--objects";
const LIST: &str = "--list";
const TANGLE: &str = "--tangle";

/// Of one capture, and of a series of three in which the heap grows by a tenth each time.
struct Results {
    objects: u32,
    capture: Runs,
    leaks: [Runs; 2],
    baseline: [Runs; 2],
}

pub fn run(bench: &Bench) -> Result<Targets> {
    let sizes = &bench.options.objects;
    let objects = if sizes.contains(&TARGET_OBJECTS) {
        TARGET_OBJECTS
    } else {
        *sizes.iter().max().context("--objects names no size")?
    };
    let mut table = Table::new(&[
        "Heap",
        "Objects",
        "Capture s",
        "One s",
        "Three s",
        "Peak MB",
        "Baseline's one s",
        "Baseline's three s",
        "Baseline's peak MB",
    ]);
    let peak = |runs: &[Runs; 2]| Some(runs[0].peak_bytes()?.max(runs[1].peak_bytes()?));
    let mut row = |name: &str, shape, objects: u32| -> Result<Results> {
        eprintln!("Measuring a {name} heap of {objects} objects");
        let results = measure(bench, shape, objects)?;
        let mut cells = vec![
            name.into(),
            objects.to_string(),
            cell(results.capture.seconds(), 1.0, 2),
        ];
        for runs in [&results.leaks, &results.baseline] {
            cells.extend(runs.iter().map(|it| cell(it.seconds(), 1.0, 2)));
            cells.push(cell(peak(runs), MB, 0));
        }
        table.row(&cells);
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
    let tangle = row("tangled", TANGLE, objects / 10 * 3)?;
    let (runs, runtime) = (bench.options.runs, harness::LATEST_RUNTIME);
    println!("Heaps of .NET {runtime}; medians of {runs} interleaved runs.\n\n{table}");
    println!("The targets are set for {TARGET_OBJECTS} objects. At {objects}:\n");

    let ratio = |a: &Runs, b: &Runs| Some(a.seconds()? / b.seconds()?);
    let mut targets = Targets::new(objects == TARGET_OBJECTS);
    targets.check(
        "Wall time over the capture's",
        AtMost(1.0),
        ratio(&wide.leaks[0], &wide.capture),
    );
    targets.check(
        "Wall time over that for a tenth of the objects",
        AtMost(13.0),
        ratio(&wide.leaks[0], &wide_tenth.leaks[0]),
    );
    targets.check(
        "Wall time for a list over that for one a tenth as deep",
        AtMost(13.0),
        ratio(&list.leaks[0], &list_tenth.leaks[0]),
    );
    for (name, results) in [("wide", &wide), ("list", &list), ("tangled", &tangle)] {
        let bytes = peak(&results.leaks).map(|it| it / f64::from(results.objects));
        targets.check(
            &format!("Peak memory, bytes an object: {name}"),
            AtMost(55.0),
            bytes,
        );
        for (index, captures) in ["one capture", "three"].into_iter().enumerate() {
            let time = ratio(&results.leaks[index], &results.baseline[index]);
            targets.check(
                &format!("Wall time over the baseline's: {name}, {captures}"),
                AtMost(1.0),
                time,
            );
        }
    }
    Ok(targets)
}

fn measure(bench: &Bench, shape: &str, objects: u32) -> Result<Results> {
    let start = |objects: u32| {
        bench
            .fixture("heap")
            .args([shape, &objects.to_string()])
            .start()
    };
    let collect = |pid: u32, name| -> Result<_> {
        let (file, pid) = (bench.new_file(name), pid.to_string());
        let arguments = ["gcdump", "collect", "--json", "-p", &pid, "-o"];
        Ok((Run::of(bench.cli().args(arguments).arg(&file))?, file))
    };
    let mut files = Vec::<PathBuf>::new();
    for (tenths, name) in [(8, "first.gcdump"), (9, "second.gcdump")] {
        files.push(collect(start(objects / 10 * tenths).pid(), name)?.1);
    }
    // The first walk, which also promotes the young objects, is not timed.
    let target = start(objects);
    files.push(collect(target.pid(), "third.gcdump")?.1);

    let capture = || Ok(Some(collect(target.pid(), "timed.gcdump")?.0));
    let leaks = |mut cli: Command, files: &[PathBuf]| {
        let run = Run::of(cli.args(["leaks", "--json"]).args(files))?;
        // A run that did less than the whole job must not pass for a fast one.
        let report: serde_json::Value = serde_json::from_str(&run.stdout)?;
        let found = report["snapshots"][files.len() - 1]["objects"]
            .as_u64()
            .unwrap_or(0);
        ensure!(found >= objects.into(), "analysed only {found} objects");
        Ok(run)
    };
    let ours = |files| leaks(bench.cli(), files).map(Some);
    let baseline = |files| {
        bench
            .options
            .baseline
            .as_ref()
            .map(|it| leaks(Command::new(it), files))
            .transpose()
    };
    let (one, three) = (&files[2..], &files[..]);
    // The shortest runs are furthest from the capture, whose file is still being written out after it.
    let [capture, our_three, their_three, our_one, their_one] = interleave(
        bench.options.runs,
        [
            &capture,
            &|| ours(three),
            &|| baseline(three),
            &|| ours(one),
            &|| baseline(one),
        ],
    )?;
    Ok(Results {
        objects,
        capture,
        leaks: [our_one, our_three],
        baseline: [their_one, their_three],
    })
}
