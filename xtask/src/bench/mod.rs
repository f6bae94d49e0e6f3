//! Benchmarks, one in each file. Results go to standard output as Markdown.

mod commands;
mod dump;
mod guard;
mod heap;
mod leaks;
mod measure;
#[cfg(target_os = "linux")]
mod overhead;
mod profile;
mod roots;
mod snapshot;
mod survey;
mod table;
#[cfg(target_os = "linux")]
mod timer;
#[cfg(target_os = "linux")]
mod tracking;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use harness::{Fixture, FixtureBuilder, Solution};
use tempfile::TempDir;

use crate::release;
use table::Targets;

type Benchmark = fn(&Bench) -> Result<Targets>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("commands", commands::run),
    ("dump", dump::run),
    ("guard", guard::run),
    ("heap", heap::run),
    ("leaks", leaks::run),
    ("profile", profile::run),
    ("roots", roots::run),
    ("snapshot", snapshot::run),
    ("survey", survey::run),
    #[cfg(target_os = "linux")]
    ("timer", timer::run),
    #[cfg(target_os = "linux")]
    ("tracking", tracking::run),
];

#[derive(clap::Args)]
pub struct Options {
    /// The benchmark to run; all of them by default
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.iter().map(|it| it.0)))]
    name: Option<String>,
    /// How many runs each median is taken from
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Microsoft's dotnet-gcdump, to compare with
    #[arg(long, value_name = "PATH")]
    gcdump: Option<PathBuf>,
    /// Microsoft's dotnet-trace, to compare with
    #[arg(long, value_name = "PATH")]
    trace: Option<PathBuf>,
    /// A program on ClrMD that takes `stat DUMP` and `gcroot DUMP TYPE`, to compare with
    #[arg(long, value_name = "PATH")]
    clrmd: Option<PathBuf>,
    /// Another build of dotnet-introspect, whose `leaks` must be no faster
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// The sizes of the heaps
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    #[arg(default_value = "100000,1000000,10000000")]
    objects: Vec<u32>,
}

/// What each benchmark is given: the options, optimized builds and a scratch folder.
struct Bench<'a> {
    options: &'a Options,
    cli: PathBuf,
    solution: Solution,
    scratch: TempDir,
}

impl Bench<'_> {
    fn cli(&self) -> Command {
        Command::new(&self.cli)
    }

    fn fixture(&self, scenario: &str) -> FixtureBuilder {
        Fixture::builder(scenario).app(self.solution.app("Fixture"))
    }

    fn heap_dump(&self, pid: u32) -> Result<PathBuf> {
        let (dump, mut collect) = (self.new_file("core"), self.cli());
        collect.args(["dump", "collect", "--type", "Heap", "-p", &pid.to_string()]);
        measure::Run::of(collect.arg("-o").arg(&dump)).map(|_| dump)
    }

    /// A path in the scratch folder with no file at it, so that no run pays to replace one.
    fn new_file(&self, name: &str) -> PathBuf {
        let path = self.scratch.path().join(name);
        let _ = std::fs::remove_file(&path);
        path
    }
}

/// A command that runs one of Microsoft's tools on the same .NET as the fixture.
fn peer(path: &Path) -> Command {
    let mut dotnet = harness::dotnet();
    if path.extension().is_some_and(|it| it == "dll") {
        dotnet.arg(path);
        return dotnet;
    }
    let mut command = Command::new(path);
    command.envs(dotnet.get_envs().filter_map(|(name, it)| Some((name, it?))));
    command
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(path) = &options.gcdump {
        ensure!(path.is_file(), "--gcdump names no file: {}", path.display());
    }
    if let Some(path) = &options.trace {
        ensure!(path.is_file(), "--trace names no file: {}", path.display());
    }
    let bench = Bench {
        options,
        cli: release::cli()?,
        solution: release::solution()?,
        scratch: TempDir::new_in(harness::target_dir())?,
    };
    let mut missed = 0;
    for (name, benchmark) in BENCHMARKS {
        if options.name.as_ref().is_none_or(|chosen| chosen == name) {
            println!("## {name}\n");
            let targets = benchmark(&bench)?;
            println!("{targets}");
            missed += targets.missed();
        }
    }
    ensure!(missed == 0, "targets missed: {missed}");
    Ok(())
}
