//! `investigate`, against processes that each have one known problem.

mod files;
mod guardrails;
mod verdicts;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use harness::Fixture;
use serde_json::Value;

use crate::support::{Ran, command, rows};

fn patient(symptom: &str) -> Fixture {
    Fixture::builder("symptom").args(["--of", symptom]).start()
}

fn live(fixture: &Fixture, folder: &Path, flags: &str) -> Command {
    let words = format!("investigate --json -p {} -o {{}} {flags}", fixture.pid());
    command(words.trim_end(), &[&folder])
}

fn of_files(files: &[&Path], folder: &Path) -> Value {
    report(command("investigate --json -o {}", &[&folder]).args(files))
}

/// Also checks that the exit code fits the verdict.
fn report(command: &mut Command) -> Value {
    let ran = Ran::of(command);
    let report: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    let code = if report["verdict"] == "couldNotTell" {
        3
    } else {
        0
    };
    assert_eq!(ran.code, code, "{ran:?}");
    report
}

#[track_caller]
fn assert_verdict(report: &Value, verdict: &str, cause: Option<&str>) {
    let found = (report["verdict"].as_str(), report["cause"].as_str());
    assert_eq!(found, (Some(verdict), cause), "{report:#}");
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.to_string().contains(words), "no {words:?} in {text:#}");
}

fn skipped(report: &Value) -> Vec<&str> {
    let steps = rows(report, "skipped").iter();
    steps.map(|it| it["step"].as_str().unwrap()).collect()
}

fn files_ending(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .filter(|it| it.to_str().unwrap().ends_with(ending))
        .collect();
    files.sort();
    files
}

/// Empty until it is written.
fn summary_in(folder: &Path) -> String {
    let files = files_ending(folder, "_memory_analysis_SUMMARY.md");
    files
        .first()
        .map_or(String::new(), |file| fs::read_to_string(file).unwrap())
}

/// Investigations mostly wait, so they run side by side, each with a folder of its own.
fn side_by_side(cases: &[fn(&Path)]) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(move || case(tempfile::tempdir().unwrap().path()));
        }
    });
}
