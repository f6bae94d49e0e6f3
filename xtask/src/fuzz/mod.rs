//! Makes the seeds of the targets in `fuzz/`, and runs them one at a time.

mod captures;
#[path = "../../../src/image/test_core.rs"]
mod core_file;
mod messages;
mod traces;

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result};

const TARGETS: [&str; 5] = ["nettrace", "gcdump", "replies", "request", "core"];
/// The parsers are safe Rust, so overflow checks find more than a sanitizer would.
const BUILD: &str = "--sanitizer none --debug-assertions --codegen-units 16";
const CAPS: &str = "-max_len=16384 -rss_limit_mb=1024 -malloc_limit_mb=128 -timeout=30";

#[derive(clap::Args)]
pub struct Options {
    /// The targets to run, in place of all
    #[arg(value_parser = TARGETS)]
    targets: Vec<String>,
    /// How long each runs. 0 only makes the seeds
    #[arg(long, default_value_t = 300)]
    seconds: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = harness::root().join("fuzz");
    // The versions that are fuzzed are those that are shipped.
    fs::copy(
        harness::root().join("Cargo.lock"),
        folder.join("Cargo.lock"),
    )?;
    let is_chosen =
        |target: &&str| options.targets.is_empty() || options.targets.iter().any(|it| it == target);
    for target in TARGETS.into_iter().filter(is_chosen) {
        let corpus = folder.join("corpus").join(target);
        fs::create_dir_all(&corpus)?;
        for (number, seed) in seeds(target)?.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed)?;
        }
        let dictionary = corpus.with_extension("dict");
        fs::write(&dictionary, messages::dictionary(target)?)?;
        if options.seconds > 0 {
            fuzz(target, &dictionary, options.seconds)?;
        }
    }
    Ok(())
}

fn seeds(target: &str) -> Result<Vec<Vec<u8>>> {
    let stored = |name| fs::read(harness::root().join("tests/stored").join(name));
    Ok(match target {
        "nettrace" => [traces::all(), captures::all()?].concat(),
        "gcdump" => vec![
            stored("graph-v1.gcdump")?,
            stored("graph-v1-fields.gcdump")?,
            stored("graph-v1-allocations.gcdump")?,
        ],
        "replies" => messages::replies(),
        "request" => messages::requests()?,
        _ => vec![core_file::elf(&core_file::parts())],
    })
}

fn fuzz(target: &str, dictionary: &Path, seconds: u32) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut command = Command::new("rustup");
    command
        .current_dir(harness::root())
        .env("TMPDIR", scratch.path())
        .args(["run", "nightly", "cargo", "fuzz", "run", target])
        .args(BUILD.split(' ').chain(["--"]).chain(CAPS.split(' ')))
        .arg(format!("-dict={}", dictionary.display()))
        .arg(format!("-max_total_time={seconds}"));
    crate::run(&mut command).context(
        "a finding is in fuzz/artifacts; if there is none, run `rustup toolchain install nightly` \
         and `cargo install cargo-fuzz`",
    )
}
