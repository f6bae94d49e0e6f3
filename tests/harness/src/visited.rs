//! A process that others take snapshots of, and what those leave in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Fixture, FixtureBuilder, c_library, names_in, run};

/// The id under which `tests/c/apm.c` is loaded. It takes any.
pub const APM_CLASS: &str = "{01234567-89ab-cdef-0001-020304050607}";
/// Those of the scenario `snapshot-stress`, in a static and on stacks.
const STRESS_LINKS: u64 = 20_400;
/// An idle agent leaves within two seconds on a quiet machine.
const LEAVE_LIMIT: Duration = Duration::from_secs(60);

/// The ids of a process's children.
pub fn children(pid: u32) -> Vec<u32> {
    let is_child = |id: &u32| {
        let status = fs::read_to_string(format!("/proc/{id}/status"));
        status.is_ok_and(|it| it.contains(&format!("\nPPid:\t{pid}\n")))
    };
    let names = names_in("/proc".as_ref());
    names
        .iter()
        .filter_map(|name| name.parse().ok())
        .filter(is_child)
        .collect()
}

/// A fixture with a temp directory of its own.
pub struct Visited {
    /// The process.
    pub fixture: Fixture,
    temp: TempDir,
    cli: PathBuf,
}

impl Visited {
    /// `cli` is the collector.
    pub fn start(fixture: FixtureBuilder, cli: &Path) -> Self {
        Self::start_in(fixture, tempfile::tempdir().expect("a folder"), cli)
    }

    fn start_in(fixture: FixtureBuilder, temp: TempDir, cli: &Path) -> Self {
        let fixture = fixture.env("TMPDIR", temp.path()).start();
        let cli = cli.into();
        Self { fixture, temp, cli }
    }

    /// `stress` is the scenario `snapshot-stress`. It gets a profiler that suspends it all the time.
    pub fn beside_a_profiler(stress: FixtureBuilder, cli: &Path) -> Self {
        let temp = tempfile::tempdir().expect("a folder");
        let stress = (stress
            .arg("--serve")
            .env("APM_LOG", temp.path().join("apm")))
        .env("CORECLR_ENABLE_PROFILING", "1")
        .env("CORECLR_PROFILER", APM_CLASS)
        .env("CORECLR_PROFILER_PATH", c_library("apm"));
        Self::start_in(stress, temp, cli)
    }

    /// How often that profiler has suspended it.
    pub fn suspensions(&self) -> u64 {
        fs::metadata(self.temp.path().join("apm")).map_or(0, |it| it.len())
    }

    /// Where its sockets are.
    pub fn temp(&self) -> &Path {
        self.temp.path()
    }

    /// A command that prints the types of a snapshot as JSON.
    pub fn collector(&self) -> Command {
        let mut command = Command::new(&self.cli);
        command.args([
            "gcdump",
            "report",
            "--json",
            "--heap-capture",
            "snapshot",
            "-p",
        ]);
        command.arg(self.fixture.pid().to_string());
        command
    }

    /// Takes a snapshot of `snapshot-stress`, and says whether it was exact.
    pub fn is_exact(&self) -> bool {
        let report: Value = serde_json::from_str(&run(&mut self.collector())).expect("a report");
        let mut types = report["types"].as_array().expect("types").iter();
        let links = types
            .find(|it| it["name"] == "Fixture.ListNode")
            .map(|it| &it["count"]);
        let is_exact =
            links.is_some_and(|it| it == STRESS_LINKS) && !report.to_string().contains("UNKNOWN");
        if !is_exact {
            crate::say(&format!(
                "A snapshot had {links:?} links, and the warnings {}",
                report["warnings"]
            ));
        }
        is_exact
    }

    /// Starts a collector, and kills it.
    pub fn kill_a_collector_after(&self, time: Duration) {
        let collector = self
            .collector()
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut collector = collector.expect("start a collector");
        thread::sleep(time);
        collector.kill().expect("kill it");
        collector.wait().expect("reap it");
    }

    /// How many it has open, but for assemblies.
    pub fn descriptors(&self) -> usize {
        let folder = PathBuf::from(format!("/proc/{}/fd", self.fixture.pid()));
        let links = names_in(&folder)
            .into_iter()
            .flat_map(|it| fs::read_link(folder.join(it)));
        links
            .filter(|it| it.extension().is_none_or(|it| it != "dll"))
            .count()
    }

    /// The files, threads, mappings and children of an agent.
    pub fn traces(&self) -> Vec<String> {
        let (pid, mut traces) = (self.fixture.pid(), names_in(self.temp()));
        let read =
            |file: String| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let threads = names_in(format!("/proc/{pid}/task").as_ref());
        traces.extend(threads.iter().map(|it| read(format!("task/{it}/comm"))));
        traces.extend(read("maps".into()).lines().map(str::to_owned));
        traces.retain(|it| it.contains("mi-agent"));
        traces.extend(children(pid).iter().map(|it| format!("child {it}")));
        traces
    }

    /// Those that stay.
    pub fn leftovers(&self) -> Vec<String> {
        let asked = Instant::now();
        while !self.traces().is_empty() && asked.elapsed() < LEAVE_LIMIT {
            thread::sleep(Duration::from_millis(50));
        }
        self.traces()
    }
}
