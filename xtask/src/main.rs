//! The project's own commands. Each one sets up what it needs, .NET included.

mod bench;
mod fuzz;
#[cfg(target_os = "linux")]
mod guest;
mod pack;
mod platform;
mod release;
mod soak;
mod test;
mod web_load;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use harness::{LATEST_RUNTIME, Solution, cargo};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Run a leaky C# app that names its own leak and writes a page about it in artifacts/demo
    Demo,
    /// Run the Rust and C# tests
    Test(test::Options),
    /// Check the formatting and lints of the Rust and C# code
    Lint,
    /// Write the NuGet packages to artifacts/
    Pack(pack::Options),
    /// Write only the native files of the packages, to artifacts/runtimes
    Natives(pack::Platforms),
    /// Measure speed and memory against their targets
    Bench(bench::Options),
    /// Fuzz the parsers, with cargo-fuzz and nightly Rust
    Fuzz(fuzz::Options),
    /// Make a thousand captures in one process, and check that nothing builds up
    Soak(soak::Options),
    /// Capture under a real memory limit and Yama, in an emulated machine
    #[cfg(target_os = "linux")]
    Guest(guest::Options),
}

fn main() -> ExitCode {
    match perform(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn perform(task: Task) -> Result<()> {
    if !matches!(task, Task::Test(_) | Task::Soak(_) | Task::Natives(_)) {
        harness::use_latest_runtime_only();
    }
    match task {
        Task::Demo => demo(),
        Task::Test(options) => test::all(&options),
        Task::Lint => lint(),
        Task::Pack(options) => pack::pack(&options),
        Task::Natives(platforms) => pack::natives(&platforms),
        Task::Bench(options) => bench::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Soak(options) => soak::run(&options),
        #[cfg(target_os = "linux")]
        Task::Guest(options) => guest::run(&options),
    }
}

fn demo() -> Result<()> {
    let mut demo = harness::app("LeakDemo").command(LATEST_RUNTIME);
    run(demo.arg(artifacts().join("demo")))
}

fn lint() -> Result<()> {
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo()
        .args(["clippy", "--workspace", "--all-targets"])
        .args(["--", "-D", "warnings"]))?;
    // Analyzer and nullability errors come from the build, which `solution` runs.
    run(harness::solution()
        .dotnet()
        .args(["format", "--verify-no-changes", "--no-restore"])
        .arg(Solution::file()))
}

fn artifacts() -> PathBuf {
    harness::root().join("artifacts")
}

/// Runs a command that must succeed, with its output on the terminal.
fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(status.success(), "{}: {status}", describe(command));
    Ok(())
}

/// The command line without its environment.
fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    format!("`{}`", words.join(" "))
}
