//! Statistics and root paths from a dump, beside ClrMD: whole process against whole process.

use anyhow::{Result, ensure};

use super::measure::{Run, Runs, interleave};
use super::table::Bound::AtLeast;
use super::table::{MB, Table, Targets, cell};
use super::{Bench, peer};

const OBJECTS: &str = "5000000";
const TYPE: &str = "Fixture.CacheEntry";

pub fn run(bench: &Bench) -> Result<Targets> {
    let target = bench.fixture("heap").args(["--objects", OBJECTS]).start();
    let dump = bench.heap_dump(target.pid())?;
    drop(target);

    // A run that found nothing must not pass for a fast one.
    let found = |run: Run| {
        ensure!(run.stdout.contains(TYPE), "no {TYPE} in {}", run.stdout);
        Ok(Some(run))
    };
    let analyze = |command: &str| {
        let mut cli = bench.cli();
        cli.env("DOTNET_ROOT", harness::dotnet_root())
            .args(["dump", "analyze", "-c", command]);
        Run::of(cli.arg(&dump))
    };
    let theirs = |verb: &str, rest: &[&str]| match &bench.options.clrmd {
        Some(tool) => found(Run::of(peer(tool).arg(verb).arg(&dump).args(rest))?),
        None => Ok(None),
    };
    let addresses = analyze(&format!("dumpheap -short -type {TYPE} -max 100"))?.stdout;
    let gcroot = format!("gcroot {}", addresses.lines().last().unwrap_or_default());
    let runs = interleave(
        bench.options.runs,
        [
            &|| found(analyze("dumpheap -stat")?),
            &|| theirs("stat", &[]),
            &|| found(analyze(&gcroot)?),
            &|| theirs("gcroot", &[TYPE]),
        ],
    )?;

    println!(
        "A Heap dump of {OBJECTS} objects; medians of {} interleaved runs.\n",
        bench.options.runs
    );
    let mut table = Table::new(&["Work", "Wall s", "Peak MB"]);
    for (work, runs) in [
        "dumpheap -stat",
        "ClrMD's statistics",
        "gcroot",
        "ClrMD's GCRoot",
    ]
    .iter()
    .zip(&runs)
    {
        table.row(&[
            work.to_string(),
            cell(runs.seconds(), 1.0, 2),
            cell(runs.peak_bytes(), MB, 0),
        ]);
    }
    println!("{table}");
    let ratio = |ours: &Runs, theirs: &Runs| Some(theirs.seconds()? / ours.seconds()?);
    let mut targets = Targets::new(true);
    targets.check(
        "Statistics, times as fast as ClrMD",
        AtLeast(10.0),
        ratio(&runs[0], &runs[1]),
    );
    targets.check(
        "The graph and gcroot, times as fast as ClrMD",
        AtLeast(3.0),
        ratio(&runs[2], &runs[3]),
    );
    Ok(targets)
}
