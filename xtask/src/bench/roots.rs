//! Snapshots of very many handles and of very many types, beside those of a tenth as many.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::Bench;
use super::measure::{Run, Runs, interleave};
use super::table::Bound::AtMost;
use super::table::{MB, Table, Targets, cell};

/// The fixture's option, the count, and the figure of its answer that must reach that count.
const CASES: [(&str, u32, &str); 2] = [
    ("handles", 1_000_000, "objects"),
    ("types", 100_000, "typeCount"),
];

pub fn run(bench: &Bench) -> Result<Targets> {
    let mut table = Table::new(&[
        "Of",
        "Count",
        "Wall s",
        "Graph MB",
        "Beyond it MB",
        "Helper's MB",
    ]);
    let mut targets = Targets::new(true);
    for (kind, count, figure) in CASES {
        let [tenth, whole] =
            [count / 10, count].map(|it| move || snapshot(bench, kind, it, figure));
        let [tenth, whole] = interleave(bench.options.runs, [&tenth, &whole])?;
        for (count, runs) in [(count / 10, &tenth), (count, &whole)] {
            let mut cells = vec![
                kind.into(),
                count.to_string(),
                cell(runs.figure("seconds")?, 1.0, 2),
            ];
            for name in ["graphBytes", "beyondBytes", "helperBytes"] {
                cells.push(cell(runs.figure(name)?, MB, 0));
            }
            table.row(&cells);
        }
        let seconds = |runs: &Runs| runs.figure("seconds");
        targets.check(
            &format!("Wall time over that for a tenth of the {kind}"),
            AtMost(12.0),
            seconds(&whole)?.zip(seconds(&tenth)?).map(|(a, b)| a / b),
        );
        targets.check(
            &format!("MB beyond the graph, with the helper: {kind}"),
            AtMost(64.0),
            whole.figure("beyondBytes")?.map(|bytes| bytes / MB),
        );
    }
    println!("{table}");
    Ok(targets)
}

/// In a new process, whose allocator has kept nothing of an earlier snapshot.
fn snapshot(bench: &Bench, kind: &str, count: u32, figure: &str) -> Result<Option<Run>> {
    let host = bench.fixture("roots").args(["--each-handle", "0"]);
    let mut host = host.args([format!("--{kind}"), count.to_string()]).start();
    let (pid, mut helper_bytes) = (host.pid(), 0.0f64);
    let line = thread::scope(|scope| {
        let taken = scope.spawn(|| host.ask("snapshot"));
        while !taken.is_finished() {
            helper_bytes = helper_bytes.max(helper_peak_bytes(pid).unwrap_or(0.0));
            thread::sleep(Duration::from_millis(5));
        }
        taken.join().map_err(|_| anyhow!("the fixture has ended"))
    })?;
    let run = Run::printing(line);
    ensure!(run.figure(figure)? >= count.into(), "{}", run.stdout);
    ensure!(helper_bytes > 0.0, "no helper was seen");
    let mut figures: Value = serde_json::from_str(&run.stdout)?;
    let beyond = run.figure("peakGrowthBytes")? - run.figure("graphBytes")? + helper_bytes;
    (figures["helperBytes"], figures["beyondBytes"]) = (helper_bytes.into(), beyond.into());
    Ok(Some(Run::printing(figures.to_string())))
}

/// The helper is the child of the host's frozen copy.
fn helper_peak_bytes(host: u32) -> Option<f64> {
    let child = |pid: u32| {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let mut lists =
            threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
        lists.find_map(|list| list.split(' ').next()?.parse().ok())
    };
    let status = fs::read_to_string(format!("/proc/{}/status", child(child(host)?)?)).ok()?;
    // Until it has started its own program, it shares the copy's memory.
    let (_, peak) = status
        .split_once("VmHWM:")
        .filter(|_| !status.contains("mi-frozen-copy"))?;
    Some(peak.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}
