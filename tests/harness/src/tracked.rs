//! A run of `leaks --track-allocations`, between its two captures.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};

use serde_json::Value;

/// Dropping it kills the CLI, which ends the tracking.
pub struct TrackedLeaks {
    cli: Child,
    _notes: BufReader<ChildStderr>,
}

impl TrackedLeaks {
    /// Returns after the first capture, or its failure. `arguments` begin with the time.
    pub fn start(cli: &Path, pid: u32, arguments: &[&str]) -> Self {
        let mut command = Command::new(cli);
        command.args([
            "leaks",
            "--json",
            "-p",
            &pid.to_string(),
            "--track-allocations",
        ]);
        command
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut cli = command.spawn().expect("the CLI starts");
        let mut notes = BufReader::new(cli.stderr.take().expect("a pipe"));
        let _ = (notes.by_ref().lines().map_while(Result::ok)).find(|it| it.starts_with("Waiting"));
        Self { cli, _notes: notes }
    }

    /// Waits for the second capture. It is the CLI's JSON, of suspects or of an error.
    pub fn report(mut self) -> Value {
        serde_json::from_reader(self.cli.stdout.take().expect("a pipe")).expect("JSON")
    }
}

impl Drop for TrackedLeaks {
    fn drop(&mut self) {
        let _ = self.cli.kill();
        let _ = self.cli.wait();
    }
}
