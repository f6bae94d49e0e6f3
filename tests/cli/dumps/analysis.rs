//! A dump of a known heap, on every runtime and collector, beside a heap walk of the same process.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use harness::{Fixture, FixtureBuilder, RUNTIMES};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ran, command, counts, rows, warning_kinds};

pub struct Dumped {
    pub file: PathBuf,
    pub folder: TempDir,
}

pub fn run(words: &str, values: &[&dyn AsRef<OsStr>]) -> Ran {
    Ran::of(command(words, values).env("DOTNET_ROOT", harness::dotnet_root()))
}

pub fn known_heap() -> FixtureBuilder {
    Fixture::builder("dump-heap").env("DOTNET_GCHeapHardLimit", "10000000")
}

impl Dumped {
    pub fn of(fixture: &Fixture, dump_type: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (file, pid) = (folder.path().join("core"), fixture.pid().to_string());
        run(
            "dump collect -p {} --type {} -o {}",
            &[&pid, &dump_type, &file],
        )
        .text();
        Self { file, folder }
    }

    pub fn attempt(&self, line: &str) -> Ran {
        run("dump analyze {} --json -c {} -c exit", &[&self.file, &line])
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.attempt(line).json()
    }

    #[track_caller]
    pub fn text(&self, line: &str) -> String {
        run("dump analyze {} -c {}", &[&self.file, &line]).text()
    }

    /// The MethodTable of a fixture's type, and the address of one of its objects.
    pub fn find(&self, name: &str) -> [String; 2] {
        let (name, listed) = (
            format!("Fixture.Dumped.{name}"),
            self.json("dumpheap -type Fixture.Dumped."),
        );
        let table = &named(&listed, "types", &name)["methodTable"];
        let object = rows(&listed, "instances")
            .iter()
            .find(|row| row["methodTable"] == *table);
        [table, &object.unwrap()["address"]].map(|address| address.as_str().unwrap().to_owned())
    }
}

/// The row of that type, field, property or method.
#[track_caller]
pub fn named<'a>(report: &'a Value, list: &str, name: &str) -> &'a Value {
    let is_it = |row: &&Value| {
        let full = row["name"].as_str().unwrap();
        full == name
            || full == format!("<{name}>k__BackingField")
            || full.contains(&format!("{name}("))
    };
    rows(report, list)
        .iter()
        .find(is_it)
        .unwrap_or_else(|| panic!("no {name} in {report}"))
}

fn first_paths(file: &Path, name: &str) -> Vec<String> {
    let report = run("paths {} --json --type {}", &[&file, &name]).json();
    let first = rows(&report, "paths")
        .iter()
        .filter(|row| row["alsoHolds"] == false);
    let steps = |row: &Value| {
        rows(row, "path")
            .iter()
            .map(|step| step.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" > ")
    };
    first
        .map(|row| {
            format!(
                "{} x {}",
                row["count"],
                steps(row).replace("Fixture.Dumped.", "")
            )
        })
        .collect()
}

fn check_graph(dump: &Dumped, walk: &Path) {
    let [from_dump, from_walk] =
        [&*dump.file, walk].map(|file| run("gcdump report {} --json", &[&file]).json());
    assert_eq!(warning_kinds(&from_dump), [""; 0]);
    let own_types = rows(&from_walk, "types")
        .iter()
        .filter(|row| row["name"].as_str().unwrap().starts_with("Fixture."));
    for row in own_types {
        let same = rows(&from_dump, "types")
            .iter()
            .find(|other| other["typeId"] == row["typeId"]);
        let same = same.unwrap_or_else(|| panic!("the dump lacks {row}"));
        assert_eq!(
            [&same["count"], &same["bytes"]],
            [&row["count"], &row["bytes"]],
            "{row}"
        );
    }
    assert_eq!(counts(&from_dump, "Fixture.Dumped.Garbage"), [0; 0]);
    let ratio = from_dump["bytes"].as_f64().unwrap() / from_walk["bytes"].as_f64().unwrap();
    assert!((0.9..1.1).contains(&ratio), "{ratio}");

    let converted = dump.folder.path().join("converted.gcdump");
    run("gcdump convert {} -o {}", &[&dump.file, &converted]).text();
    for (name, expected) in [
        (
            "CartSession",
            &["500 x static PriceFeed.Changed > EventHandler._target > CartSession"][..],
        ),
        (
            "PerThread",
            &["30 x thread static DumpHeapScenario.t_items > List<PerThread> > PerThread"],
        ),
        (
            "Product",
            &["40 x static Registry<Product>.Items > List<Product> > Product"],
        ),
        (
            "Cached",
            &[
                "22 x static Stock.Cache > List<Cached> > Cached",
                "11 x static Prices.Cache > List<Cached> > Cached",
            ],
        ),
        (
            "Address",
            &["1 x static Account.Current > Account.Pair > Account+Address"],
        ),
        ("OnStack", &["1 x stack > OnStack"]),
        ("Waiting", &["25 x finalizer queue > Waiting"]),
    ] {
        assert_eq!(first_paths(&converted, name), expected);
    }
}

fn check_commands(dump: &Dumped) {
    let dead = dump.json("dumpheap -stat -dead");
    assert_eq!(counts(&dead, "Fixture.Dumped.Garbage"), [77]);
    assert_eq!(counts(&dead, "Fixture.Dumped.CartSession"), [0; 0]);

    let [_, account] = dump.find("Account");
    let object = dump.json(&format!("dumpobj {account}"));
    let values = ["Id", "Balance", "IsOpen", "Opened", "Current"]
        .map(|name| &named(&object, "fields", name)["value"]);
    assert_eq!(
        json!(values),
        json!([-1234567890123i64, 2.5, true, 7, account])
    );

    let roots = dump.json(&format!("gcroot {}", dump.find("CartSession")[1]));
    assert_eq!(
        [&roots["rootCount"], &roots["roots"][0]["name"]],
        [&json!(1), &json!("Fixture.Dumped.PriceFeed.Changed")]
    );
    assert_eq!(roots["roots"][0]["chain"][2]["field"], "_target");

    let ready = dump.json("finalizequeue -allready");
    assert_eq!(counts(&ready, "Fixture.Dumped.Waiting"), [25]);
    assert_eq!(ready["readyForFinalization"], ready["objects"]);
    let stacks = dump.json("clrstack -all");
    named(
        rows(&stacks, "threads")
            .iter()
            .find(|thread| thread["finalizer"] == true)
            .unwrap(),
        "frames",
        "Blocker.BlockForEver",
    );

    let strings = run("dstrings {} --json", &[&dump.file]).json();
    let first = &strings["duplicates"][0];
    let found = json!([
        first["value"],
        first["count"],
        first["wastedBytes"],
        first["holder"]
    ]);
    assert_eq!(
        found,
        json!([
            "€".repeat(64),
            500,
            499 * 422,
            "Fixture.Dumped.CartSession.Currency"
        ])
    );
}

fn check_every_runtime(server: bool) {
    for runtime in RUNTIMES {
        println!(".NET {runtime}");
        let mut fixture = known_heap().runtime(runtime).server_gc(server).start();
        let walk = tempfile::Builder::new()
            .suffix(".gcdump")
            .tempfile()
            .unwrap();
        run(
            "gcdump collect -p {} -o {}",
            &[&fixture.pid().to_string(), &walk.path()],
        )
        .text();
        fixture.ask("garbage");
        let dump = Dumped::of(&fixture, "Heap");
        check_graph(&dump, walk.path());
        check_commands(&dump);
    }
}

#[test]
fn a_dump_is_exact_under_the_workstation_collector() {
    check_every_runtime(false);
}

#[test]
fn a_dump_is_exact_under_the_server_collector() {
    check_every_runtime(true);
}

#[test]
fn a_leak_has_the_same_id_from_a_dump_as_from_a_walk() {
    for (runtime, holder) in [
        (8, "event"),
        (10, "event"),
        (8, "thread"),
        (10, "thread"),
        (8, "generic"),
        (10, "generic"),
    ] {
        let fixture = known_heap()
            .runtime(runtime)
            .args(["--leak", holder])
            .start();
        let from_walk = run("leaks --json -p {}", &[&fixture.pid().to_string()]).json();
        let from_dump = run("leaks --json {}", &[&Dumped::of(&fixture, "Heap").file]).json();
        let [walked, dumped] = [&from_walk, &from_dump].map(|report| &report["suspects"][0]);
        assert!(
            walked["id"].is_string() && walked["id"] == dumped["id"],
            "{walked} {dumped}"
        );
    }
}

#[test]
fn dstrings_removes_the_dump_that_it_takes() {
    let (fixture, temp) = (known_heap().start(), tempfile::tempdir().unwrap());
    let port = crate::support::relay::socket_of(&fixture);
    let mut dstrings = command("dstrings --dport {} --dup -c 32 -s 10", &[&port]);
    let text = Ran::of(dstrings.env("TMPDIR", temp.path())).text();
    assert!(
        text.contains("CartSession.Currency (500)") && !text.contains("DupSize%"),
        "{text}"
    );
    assert_eq!(temp.path().read_dir().unwrap().count(), 0);
}
