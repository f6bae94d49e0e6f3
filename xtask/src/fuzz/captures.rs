//! Small traces of a real runtime, whose counters describe their own fields.

use std::fs;

use anyhow::Result;
use harness::Fixture;

const PROVIDERS: [&str; 2] = [
    "Fixture-Counters:0:4:EventCounterIntervalSec=1",
    "System.Diagnostics.Metrics:2:4:SessionId=SHARED;Metrics=Fixture.Meter;RefreshInterval=1",
];

pub fn all() -> Result<Vec<Vec<u8>>> {
    let (fixture, folder) = (Fixture::builder("counters").start(), tempfile::tempdir()?);
    let file = folder.path().join("seed.nettrace");
    let capture = |providers| {
        let mut command = harness::cli();
        command.args("trace collect --duration 2s --rundown false --providers".split(' '));
        command.args([providers, "-p", &fixture.pid().to_string(), "-o"]);
        crate::run(command.arg(&file))?;
        Ok(fs::read(&file)?)
    };
    PROVIDERS.into_iter().map(capture).collect()
}
