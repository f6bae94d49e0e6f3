//! Compares snapshots, a survey, a dump and a walk of one quiet process, type by type over the whole heap.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Fixture, c_library, dotnet_root, run};

/// These are unreachable, and their finalizers revive them after each collection. Only a walk, which
/// is inside one, finds them queued.
const REVIVED: [&str; 2] = ["System.Gen2GcCallback", "System.Func<System.Boolean>"];

/// A process that can be captured in all ways.
pub struct Referee {
    /// The process.
    pub fixture: Fixture,
    pid: u32,
    cli: PathBuf,
    dotnet_root: PathBuf,
    folder: TempDir,
}

/// What one capture holds.
pub struct Census {
    /// As `gcdump report --json` prints it.
    pub report: Value,
    /// Each type's name, objects and bytes, by its MethodTable.
    types: BTreeMap<String, (String, [u64; 2])>,
}

impl Referee {
    /// Starts `program`, which prints `ready`, on a machine that seems to have so many processors.
    pub fn start(mut program: Command, processors: u32, cli: &Path, library: &Path) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        program
            .env("LD_PRELOAD", c_library("referee"))
            .env("REFEREE_PROCESSORS", processors.to_string())
            .env("REFEREE_LIBRARY", library)
            .env("REFEREE_SOCKET", folder.path().join("socket"));
        let host = Path::new(program.get_program()).parent();
        let (dotnet_root, fixture) = (
            host.unwrap_or(dotnet_root()).into(),
            Fixture::start(&mut program),
        );
        Self {
            dotnet_root,
            pid: fixture.pid(),
            fixture,
            cli: cli.into(),
            folder,
        }
    }

    /// For process `pid`, which `fixture` has started. It takes no snapshot of itself.
    pub fn of(fixture: Fixture, pid: u32, cli: &Path) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        // The process writes its dump itself, and may be another user's.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).expect("open the folder");
        Self {
            fixture,
            pid,
            cli: cli.into(),
            dotnet_root: dotnet_root().into(),
            folder,
        }
    }

    /// A heap walk, which first collects garbage.
    pub fn walk(&self) -> Census {
        self.collect(&["gcdump", "collect"])
    }

    /// A Heap dump.
    pub fn dump(&self) -> Census {
        self.collect(&["dump", "collect", "--type", "Heap"])
    }

    /// A snapshot that the CLI takes.
    pub fn outside_snapshot(&self) -> Census {
        self.collect(&["gcdump", "collect", "--heap-capture", "snapshot"])
    }

    /// A survey that the CLI takes, read as `docs/formats.md` says. Its report is the file.
    pub fn survey(&self) -> Census {
        let (pid, file) = (self.pid.to_string(), self.folder.path().join("heap.survey"));
        let words = ["gcdump", "collect", "--survey", "-p", &pid, "-o"];
        run(self.cli().args(words).arg(&file));
        let report: Value = serde_json::from_slice(&fs::read(file).expect("a file")).expect("JSON");
        let (mut types, number) = (BTreeMap::new(), |it: &Value| it.as_u64().expect("a number"));
        for node in report["nodes"].as_array().expect("nodes") {
            let of_type = &report["types"][number(&node[0]) as usize];
            let id = json!(format!("0x{:x}", number(&of_type[2]))).to_string();
            let name = of_type[0].as_str().expect("a name").to_owned();
            let (_, [count, bytes]) = types.entry(id).or_insert((name, [0; 2]));
            (*count, *bytes) = (*count + number(&node[1][0]), *bytes + number(&node[1][1]));
        }
        Census { report, types }
    }

    /// A snapshot that the process takes of itself.
    pub fn snapshot(&self) -> Census {
        let (pid, file) = (self.fixture.pid(), self.folder.path().join("snapshot"));
        let collect = json!({"request": "collectGraph", "pid": pid, "heapCapture": "snapshot"});
        let save = json!({"request": "saveGraph", "path": file});
        let mut socket = UnixStream::connect(self.folder.path().join("socket")).expect("connect");
        let mut report = String::new();
        writeln!(socket, "{collect}\n{save}").expect("ask for a snapshot");
        let read = socket.read_to_string(&mut report);
        assert!(report.contains(r#""succeeded""#), "{read:?}: {report}");
        self.census(&file)
    }

    /// A line for each type of which a snapshot, a survey or a dump has more or less than walks before and after them.
    pub fn differences(&self) -> Vec<String> {
        self.differences_of(|| vec![self.snapshot(), self.outside_snapshot(), self.survey()])
    }

    /// The same for other snapshots.
    pub fn differences_of(&self, take: impl FnOnce() -> Vec<Census>) -> Vec<String> {
        // The first session starts the runtime's event sources, and the first GC queues finalizers.
        self.walk();
        let (before, snapshots, dump, after) = (self.walk(), take(), self.dump(), self.walk());
        let of = |snapshot| Self::compare([&before, snapshot, &dump, &after]);
        snapshots.iter().flat_map(of).collect()
    }

    fn compare(all @ [_, snapshot, ..]: [&Census; 4]) -> Vec<String> {
        // A stale word on a stack may then hold garbage.
        let is_scanned = snapshot.report["warnings"]
            .to_string()
            .contains("scannedStacks");
        let ids: BTreeSet<_> = all.iter().flat_map(|it| it.types.keys()).collect();
        let difference = |id: &String| {
            let name = all.iter().find_map(|it| Some(&it.types.get(id)?.0))?;
            let [before, snapshot, dump, after] =
                all.map(|it| it.types.get(id).map_or([0; 2], |row| row.1));
            let is_between = |found: [u64; 2]| {
                (0..2).all(|part| {
                    let (one, other) = (before[part], after[part]);
                    (one.min(other)..=one.max(other)).contains(&found[part])
                })
            };
            let is_revived = REVIVED.contains(&name.as_str()) && snapshot == dump && dump < before;
            let is_stale = is_scanned && snapshot > before;
            let agrees = (is_between(snapshot) || is_stale) && is_between(dump) || is_revived;
            (!agrees).then(|| {
                format!(
                    "{name}: walks {before:?} and {after:?}, snapshot {snapshot:?}, dump {dump:?}"
                )
            })
        };
        ids.into_iter().filter_map(difference).collect()
    }

    fn cli(&self) -> Command {
        let mut command = Command::new(&self.cli);
        command.env("DOTNET_ROOT", &self.dotnet_root);
        command
    }

    fn collect(&self, words: &[&str]) -> Census {
        let (pid, file) = (self.pid, self.folder.path().join("capture.gcdump"));
        run(self
            .cli()
            .args(words)
            .args(["-p", &pid.to_string(), "-o"])
            .arg(&file));
        self.census(&file)
    }

    /// Of a saved capture.
    pub fn census(&self, file: &Path) -> Census {
        let text = run(self.cli().args(["gcdump", "report", "--json"]).arg(file));
        let report: Value = serde_json::from_str(&text).expect("a report");
        let row = |row: &Value| {
            let totals = ["count", "bytes"].map(|field| row[field].as_u64().expect(field));
            (
                row["typeId"].to_string(),
                (row["name"].as_str().expect("a name").into(), totals),
            )
        };
        let types = report["types"]
            .as_array()
            .expect("types")
            .iter()
            .map(row)
            .collect();
        Census { report, types }
    }
}
