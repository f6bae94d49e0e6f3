//! Runs each test of each `dotnet/tests/*.Tests` program, on each runtime that it asks for.
//!
//! Such a program answers `--list` with a line for each test: its name, a tab, `all` or `latest`,
//! and optionally a tab and `NAME=VALUE` settings for its environment. `--run NAME` runs one.

use std::process::ExitCode;
use std::time::Duration;

use harness::{App, LATEST_RUNTIME, RUNTIMES};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

const EXIT_SKIPPED: i32 = 77;
/// Only a hang should reach this, even on a loaded machine.
const KILL_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone)]
struct Test {
    app: App,
    name: String,
    runtimes: Vec<u32>,
    settings: Vec<(String, String)>,
}

impl Test {
    fn parse(app: &App, line: &str) -> Self {
        let mut fields = line.split('\t');
        let name = fields.next().expect("a name").to_owned();
        let mut runtimes = match fields.next() {
            Some("all") => RUNTIMES.to_vec(),
            Some("latest") => vec![LATEST_RUNTIME],
            _ => panic!("expected `all` or `latest` in {line:?}"),
        };
        runtimes.retain(|&runtime| runtime >= app.oldest_runtime());
        let settings = fields
            .flat_map(str::split_whitespace)
            .map(|setting| setting.split_once('=').expect("NAME=VALUE"))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        Self {
            app: app.clone(),
            name,
            runtimes,
            settings,
        }
    }

    fn run(self, runtime: u32) -> Result<Completion, Failed> {
        let mut command = self.app.command(runtime);
        command
            .args(["--run", &self.name])
            .env("MEMORY_INTROSPECT_FIXTURE", harness::assembly("Fixture"))
            .envs(self.settings);
        let output = harness::output_within(&mut command, KILL_AFTER);
        let printed = [output.stdout, output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        match output.status.code() {
            Some(0) => Ok(Completion::Completed),
            // Nextest would count it as passed. `harness::needs` says how to have it skipped.
            Some(EXIT_SKIPPED) if std::env::var_os("NEXTEST").is_none() => {
                Ok(Completion::ignored_with(printed.trim()))
            }
            _ => Err(format!("{}\n{printed}", output.status).into()),
        }
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let mut trials = Vec::new();
    for project in harness::test_projects() {
        let app = harness::app(&project);
        let list = app.cached_output("--list");
        assert!(!list.trim().is_empty(), "{project} lists no tests");
        for test in list.lines().map(|line| Test::parse(&app, line)) {
            for &runtime in &test.runtimes {
                let name = format!("{project}::{}::net{runtime}", test.name);
                let test = test.clone();
                trials.push(Trial::ignorable_test(name, move || test.run(runtime)));
            }
        }
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}
