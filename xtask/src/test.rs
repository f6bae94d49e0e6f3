//! Runs the tests, and leaves out those whose needs this machine does not meet.

use anyhow::{Result, ensure};
use harness::{cargo, needs};

use crate::run;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests whose names contain this
    filter: Option<String>,
    /// Fail if a test would be skipped, unless it is for one of these needs
    #[arg(long, value_name = "NEED,...", value_delimiter = ',', num_args = 0..=1)]
    no_skips_but: Option<Vec<String>>,
}

pub fn all(options: &Options) -> Result<()> {
    let unmet: Vec<_> = needs::ALL.iter().filter(|need| !need.is_met()).collect();
    for need in &unmet {
        let may_skip = (options.no_skips_but.as_ref())
            .is_none_or(|it| it.iter().any(|name| name == need.name));
        ensure!(
            may_skip,
            "the tests named *{}* cannot run: {}",
            need.mark(),
            need.remedy
        );
    }
    // The first test would do this too, but out of sight.
    harness::solution();
    let skips = unmet.iter().flat_map(|need| ["--skip".into(), need.mark()]);
    let scope = ["--workspace", "--no-fail-fast"];
    let mut tests = cargo();
    if cargo()
        .args(["nextest", "--version"])
        .output()?
        .status
        .success()
    {
        run(cargo()
            .args(["test", "--doc"])
            .args(scope)
            .args(&options.filter))?;
        tests.args(["nextest", "run"]);
    } else {
        tests.arg("test");
    }
    let outcome = run(tests
        .args(scope)
        .args(&options.filter)
        .arg("--")
        .args(skips));
    for need in unmet {
        eprintln!(
            "SKIPPED the tests named *{}*: {} to run them",
            need.mark(),
            need.remedy
        );
    }
    outcome
}
