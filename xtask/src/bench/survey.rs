//! A survey beside a snapshot, both by the CLI: its time, and the memory of all its processes together.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use harness::children;

use super::Bench;
use super::measure::{Run, interleave};
use super::table::Bound::AtMost;
use super::table::{MB, Table, Targets, cell};

const TARGET_OBJECTS: u32 = 10_000_000;
/// The fixture's option, and its share of the objects in tenths.
const SHAPES: [(&str, &str, u32); 3] = [
    ("wide", "--objects", 10),
    ("list", "--list", 10),
    ("tangled", "--tangle", 3),
];

pub fn run(bench: &Bench) -> Result<Targets> {
    let most = bench.options.objects.iter().copied().max().unwrap_or(0);
    let mut targets = Targets::new(most == TARGET_OBJECTS);
    let mut table = Table::new(&[
        "Heap",
        "Objects",
        "Snapshot s",
        "Survey s",
        "The copy's MB",
        "All MB",
    ]);
    for (name, option, tenths) in SHAPES {
        let objects = most / 10 * tenths;
        let app = bench
            .fixture("heap")
            .args([option, &objects.to_string()])
            .start();
        let collector = |mode: &[&str]| {
            let mut cli = bench.cli();
            cli.args(["gcdump", "collect", "--json", "-p", &app.pid().to_string()]);
            cli.args(mode).arg("-o").arg(bench.new_file("heap"));
            cli
        };
        let timed = |mode: &[&str]| {
            let run = Run::of(&mut collector(mode))?;
            ensure!(
                run.figure("objects")? >= objects.into(),
                "objects are missing"
            );
            Ok(Some(run))
        };
        let [snapshot, survey] = interleave(
            bench.options.runs,
            [&|| timed(&["--heap-capture", "snapshot"]), &|| {
                timed(&["--survey"])
            }],
        )?;
        // Apart, as the looks slow it.
        let (of_copy, of_all) = peak_bytes(collector(&["--survey"]), app.pid())?;
        table.row(&[
            name.into(),
            objects.to_string(),
            cell(snapshot.seconds(), 1.0, 2),
            cell(survey.seconds(), 1.0, 2),
            cell(Some(of_copy), MB, 1),
            cell(Some(of_all), MB, 1),
        ]);
        if tenths == 10 {
            let ratio = survey
                .seconds()
                .zip(snapshot.seconds())
                .map(|it| it.0 / it.1);
            targets.check(
                &format!("Wall time over a snapshot's: {name}"),
                AtMost(0.333),
                ratio,
            );
            let each = of_copy / f64::from(objects);
            targets.check(
                &format!("The copy's bytes an object: {name}"),
                AtMost(1.0),
                Some(each),
            );
            targets.check(
                &format!("MB in all processes: {name}"),
                AtMost(25.0),
                Some(of_all / MB),
            );
        }
    }
    println!("{table}");
    Ok(targets)
}

/// Of the copy; and the sum of its peak, the helper's and the collector's.
fn peak_bytes(mut cli: Command, app: u32) -> Result<(f64, f64)> {
    let bytes = |pid: u32, file: &str, key: &str| {
        let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let figure = text
            .lines()
            .find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
        figure.and_then(|it| it.parse().ok()).unwrap_or(0.0) * 1024.0
    };
    let own = |pid: u32| bytes(pid, "status", "RssAnon:") + bytes(pid, "status", "VmPTE:");
    let mut collector = cli.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let (mut of_collector, mut of_copy, mut of_helper) = (0f64, 0f64, 0f64);
    let status = loop {
        if let Some(status) = collector.try_wait()? {
            break status;
        }
        of_collector = of_collector.max(own(collector.id()));
        for copy in children(app) {
            let doubled = bytes(copy, "smaps_rollup", "Private_Dirty:");
            of_copy = of_copy.max(doubled + bytes(copy, "status", "VmPTE:"));
            for helper in children(copy) {
                // Until its program is loaded, it has the copy's name and memory. That program is in memory too.
                let name = fs::read_to_string(format!("/proc/{helper}/comm")).unwrap_or_default();
                if !name.contains("frozen") {
                    let program =
                        fs::metadata(format!("/proc/{helper}/exe")).map_or(0, |it| it.len());
                    of_helper = of_helper.max(own(helper) + program as f64);
                }
            }
        }
        thread::sleep(Duration::from_millis(2));
    };
    ensure!(
        status.success() && of_copy > 0.0 && of_helper > 0.0,
        "the survey was not seen"
    );
    Ok((of_copy, of_collector + of_copy + of_helper))
}
