//! Each problem gets its verdict, live and from a dump.

use std::{env, fs, path::Path, process::Command};

use harness::Fixture;
use serde_json::Value;

use super::*;
use crate::support::run;

const CONSENT: &str = "--interval 2s --yes --allow-dump";

fn from_a_dump(fixture: &Fixture, folder: &Path) -> Value {
    let dump = folder.join("core");
    // One that is taken inside a collection gets no verdict.
    let words = format!(
        "dump collect --json --type Heap -p {} -o {{}}",
        fixture.pid()
    );
    while run(&words, &[&dump]).json()["insideGc"] == true {}
    of_files(&[&dump], folder)
}

/// Returns the reports of the live run, and of a dump.
fn finds(symptom: &str, cause: &str, words: &[&str], folder: &Path) -> [Value; 2] {
    let fixture = patient(symptom);
    // Only the GCs of walks make a finalizer queue grow.
    let mode = if symptom == "finalizer" {
        "walk"
    } else {
        "auto"
    };
    let live = report(live(&fixture, folder, CONSENT).args(["--heap-capture", mode]));
    // A snapshot has the names of fields, but neither values nor stacks.
    let needs_dump = matches!(symptom, "strings" | "finalizer");
    assert_eq!(files_ending(folder, ".dmp").len(), usize::from(needs_dump));
    fs::create_dir(folder.join("again")).unwrap();
    let dumped = from_a_dump(&fixture, &folder.join("again"));
    for (report, growth) in [(&live, "confirmed"), (&dumped, "notMeasured")] {
        assert_verdict(report, "cause", Some(cause));
        assert_eq!(report["findings"][0]["growth"], growth, "{report:#}");
        words
            .iter()
            .for_each(|word| assert_says(&report["findings"][0], word));
        let page = fs::read_to_string(report["pagePath"].as_str().unwrap()).unwrap();
        assert!(page.contains("</html>"));
    }
    [live, dumped]
}

#[test]
fn managed_leaks_are_named_live_and_from_a_dump() {
    side_by_side(&[
        |folder| {
            let words = ["static Fixture.Ticker.Shared", "Ticker.Moved", "QuoteView"];
            finds("event", "event", &words, folder);
        },
        |folder| {
            finds(
                "strings",
                "duplicateStrings",
                &["Fixture.Signup.", "Terms"],
                folder,
            );
            let summary = summary_in(folder);
            assert!(
                summary.contains(r"\<b>\*Terms\*\</b>\\u{1b}\[2J"),
                "{summary}"
            );
            assert!(!summary.contains('\x1b'));
        },
        |folder| {
            finds(
                "finalizer",
                "finalizer",
                &["SpoolFile.Finalize", "finalizer queue"],
                folder,
            );
        },
        |folder| {
            let fixture = patient("finalizer");
            let unsure = report(&mut live(&fixture, folder, "--interval 1s --yes"));
            assert_verdict(&unsure, "couldNotTell", None);
            assert_says(&unsure["next"], "finalizer thread");
            let found = report(&mut live(&fixture, &folder.join("again"), CONSENT));
            assert_verdict(&found, "cause", Some("finalizer"));
        },
        |folder| {
            let words = ["SymptomScenario.Uploads", "byte[]"];
            let [_, dumped] = finds("buffers", "collection", &words, folder);
            assert_says(&dumped["message"], "cannot show that it grows");
        },
    ]);
}

#[test]
fn what_is_no_managed_leak_is_not_called_one() {
    side_by_side(&[
        |folder| {
            let mut fixture = patient("native");
            let found = report(&mut live(&fixture, folder, CONSENT));
            assert_verdict(&found, "outsideGcHeap", Some("nativeMemory"));
            assert_eq!(found["findings"][0]["growth"], "confirmed");
            fixture.ask("leak-native 140");
            let dumped = from_a_dump(&fixture, folder);
            assert_verdict(&dumped, "outsideGcHeap", Some("nativeMemory"));
            assert_eq!(dumped["findings"][0]["growth"], "notMeasured");
        },
        |folder| {
            let fixture = patient("healthy");
            let found = report(&mut live(&fixture, folder, CONSENT));
            assert_verdict(&found, "noLeak", None);
            let cache = rows(&found, "findings").last().unwrap();
            assert_says(&cache["path"], "Thumbnails");
            assert_eq!(cache["growth"], "steady");
            assert!(files_ending(folder, ".dmp").is_empty(), "it needs no dump");
        },
        |folder| {
            let fixture = patient("fragments");
            let found = report(&mut live(&fixture, folder, CONSENT));
            assert_verdict(&found, "cause", Some("lohFragmentation"));
            assert_verdict(
                &from_a_dump(&fixture, folder),
                "cause",
                Some("lohFragmentation"),
            );
        },
        |folder| {
            let found = report(&mut live(&patient("gen2"), folder, CONSENT));
            assert_verdict(&found, "noLeak", None);
            assert_says(&found["findings"], "frequentGen2");
        },
    ]);
}

/// A program of the gallery, warmed up, that does one operation in each `milliseconds`.
fn investigate_case(name: &str, milliseconds: u32, folder: &Path) -> Value {
    let mut fixture = Fixture::builder(name).app(harness::app("Gallery")).start();
    assert_eq!(fixture.ask(&format!("repeat {milliseconds}")), "done");
    report(&mut live(&fixture, folder, "--interval 3s --yes"))
}

#[test]
fn what_costs_native_memory_is_named_by_its_managed_part() {
    side_by_side(&[
        |folder| {
            let found = investigate_case("IdleThreads", 100, folder);
            assert_verdict(&found, "cause", Some("threads"));
            assert_says(&found["findings"][0], "Gallery.Job");
        },
        |folder| {
            let found = investigate_case("SerializerPerCall", 400, folder);
            assert_verdict(&found, "cause", Some("assemblies"));
            assert_says(&found["findings"][0]["advice"], "keep one serializer");
        },
        |folder| {
            // No snapshot makes it unload those that it has dropped.
            let found = investigate_case("DyingAssembly", 200, folder);
            assert_ne!(found["verdict"], "cause", "{found:#}");
        },
        |folder| {
            let found = investigate_case("UndisposedDeflate", 10, folder);
            assert_verdict(&found, "outsideGcHeap", Some("nativeMemory"));
            assert_says(
                &found["findings"][0]["advice"],
                "waited for their finalizer",
            );
        },
    ]);
}

#[test]
fn the_command_of_every_step_runs_in_a_shell() {
    let (fixture, parent) = (patient("strings"), tempfile::tempdir().unwrap());
    let folder = parent.path().join("it's $(a) `folder`");
    let found = report(&mut live(
        &fixture,
        &folder,
        "--interval 1s --yes --allow-dump",
    ));
    let (summary, cli) = (summary_in(&folder), harness::cli());
    let programs = Path::new(cli.get_program()).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let mut repeated = Vec::new();
    for step in rows(&found, "steps") {
        let line = step["command"].as_str().unwrap();
        assert!(summary.contains(&format!("\n    {line}\n")), "{summary}");
        let kind = step["title"]
            .as_str()
            .unwrap()
            .replace(char::is_numeric, "");
        if !repeated.contains(&kind) {
            let mut shell = Command::new("sh");
            shell.envs(
                cli.get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            );
            assert_ne!(
                Ran::of(shell.env("PATH", &path).args(["-c", line])).text(),
                ""
            );
            repeated.push(kind);
        }
    }
    assert!(repeated.len() > 10, "{repeated:#?}");
}

#[test]
fn where_no_graph_fits_surveys_give_the_verdict_and_their_files_give_it_again() {
    let (fixture, folder) = (patient("event"), tempfile::tempdir().unwrap());
    // Half of this is less than a snapshot sets aside.
    let cgroup = tempfile::tempdir().unwrap();
    fs::write(cgroup.path().join("memory.max"), (60 << 20).to_string()).unwrap();
    fs::write(cgroup.path().join("memory.current"), "0").unwrap();
    let mut investigation = live(&fixture, folder.path(), "--interval 2s --yes");
    let found = report(investigation.env("MEMORY_INTROSPECT_CGROUP", cgroup.path()));
    assert_verdict(&found, "cause", Some("event"));
    assert_says(&found["findings"][0]["path"], "Ticker.Moved");
    assert!(summary_in(folder.path()).contains("--survey"));
    let files = files_ending(folder.path(), ".survey");
    let again = tempfile::tempdir().unwrap();
    let again = of_files(&Vec::from_iter(files.iter().map(|it| &**it)), again.path());
    assert_verdict(&again, "cause", Some("event"));
}
