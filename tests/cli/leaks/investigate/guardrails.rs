//! Consent, and runs that end early.

use std::{
    fs::File,
    io::Write,
    process::{Child, Stdio},
};

use super::*;
use crate::support::{run, signal, terminal, wait_until};

/// Starts `command` at a terminal, and returns its keyboard too.
fn at_terminal(mut command: Command) -> (Child, File) {
    let (keyboard, terminal) = terminal();
    // A full screen buffer would block the command.
    let mut screen = keyboard.try_clone().unwrap();
    thread::spawn(move || std::io::copy(&mut screen, &mut std::io::sink()));
    command
        .stdin(terminal.try_clone().unwrap())
        .stderr(terminal);
    (command.stdout(Stdio::piped()).spawn().unwrap(), keyboard)
}

fn ending(child: Child, code: i32) -> Value {
    let output = child.wait_with_output().unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(code), "{report:#}");
    report
}

fn answered(answers: &str, code: i32, folder: &Path) -> Value {
    let fixture = patient("buffers");
    let (child, mut keyboard) =
        at_terminal(live(&fixture, folder, "--interval 1s --heap-capture walk"));
    keyboard.write_all(answers.as_bytes()).unwrap();
    ending(child, code)
}

#[test]
fn nothing_pauses_the_process_without_consent_to_that_step() {
    side_by_side(&[
        |folder| {
            let mut fixture = patient("buffers");
            let before = fixture.ask("gcs");
            let mut command = live(&fixture, folder, "--interval 1s --symptom");
            let found = report(command.arg("up\n# <script>\x1b[2J"));
            assert_verdict(&found, "couldNotTell", None);
            assert_eq!(skipped(&found), ["snapshots"]);
            assert_says(&found["next"], "--yes");
            assert_eq!(fixture.ask("gcs"), before);
            assert_eq!(files_ending(folder, "").len(), 1, "only the summary");
            assert!(summary_in(folder).contains("\n    up\n    # <script>\\u{1b}[2J\n"));
        },
        |folder| {
            let found = report(&mut live(
                &patient("event"),
                folder,
                "--interval 1s --yes --heap-capture walk",
            ));
            assert_verdict(&found, "cause", Some("event"));
            assert_eq!(skipped(&found), ["dump"]);
            assert!(files_ending(folder, ".dmp").is_empty());
        },
        |folder| {
            let found = report(&mut live(
                &patient("event"),
                folder,
                "--interval 1s --allow-dump",
            ));
            assert_verdict(&found, "cause", Some("event"));
            assert_eq!(found["findings"][0]["growth"], "notMeasured");
            assert!(files_ending(folder, ".gcdump").is_empty());
        },
        |folder| {
            let found = answered("y\nyes\n", 0, folder);
            assert_verdict(&found, "cause", Some("collection"));
            assert_eq!(files_ending(folder, ".dmp").len(), 1);
        },
        |folder| {
            assert_eq!(skipped(&answered("y\n\n", 0, folder)), ["dump"]);
            assert!(files_ending(folder, ".dmp").is_empty());
        },
        |folder| {
            assert_eq!(skipped(&answered("n\n", 3, folder)), ["snapshots"]);
            assert!(files_ending(folder, ".gcdump").is_empty());
        },
    ]);
}

#[test]
fn the_question_states_the_cost_of_what_will_be_done() {
    side_by_side(&[
        |folder| {
            let asked = Ran::of(&mut live(&patient("healthy"), folder, "--interval 1s")).stderr;
            assert!(
                asked.contains("is a snapshot") && !asked.contains("full GC"),
                "{asked}"
            );
        },
        |folder| {
            let variable = "DOTNET_EnableDiagnostics_Profiler";
            let fixture = Fixture::builder("heap").env(variable, "0").start();
            let asked = Ran::of(&mut live(&fixture, folder, "--interval 1s")).stderr;
            assert!(
                asked.contains(variable) && asked.contains("forces a full GC"),
                "{asked}"
            );
        },
        |folder| {
            // The snapshot is over this budget, and a yes to it is none to a walk.
            let mut fixture = Fixture::builder("heap").start();
            let before = fixture.ask("gcs");
            let (child, mut keyboard) =
                at_terminal(live(&fixture, folder, "--interval 1s --budget-mb 8"));
            keyboard.write_all(b"y\nn\n").unwrap();
            assert_eq!(skipped(&ending(child, 3)), ["snapshots"]);
            assert!(summary_in(folder).contains("budget allows 8 MB"));
            assert_eq!(fixture.ask("gcs"), before);
        },
        |folder| {
            // A no to that walk leaves the consent to a dump standing.
            let fixture = Fixture::builder("heap").start();
            let flags = "--interval 1s --budget-mb 8 --allow-dump";
            let (child, mut keyboard) = at_terminal(live(&fixture, folder, flags));
            keyboard.write_all(b"y\nn\n").unwrap();
            child.wait_with_output().unwrap();
            assert!(summary_in(folder).contains("Take a dump"));
        },
        |folder| {
            let found = report(&mut live(
                &patient("event"),
                folder,
                "--interval 1s --yes --allow-dump --heap-capture walk",
            ));
            assert_says(&found["findings"][0]["path"], "Ticker.Moved");
        },
    ]);
}

fn start_until(mut command: Command, folder: &Path, words: &str) -> Child {
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(words, || summary_in(folder).contains(words));
    child
}

#[test]
fn a_run_that_ends_early_keeps_its_findings_and_clears_nobody() {
    side_by_side(&[
        |folder| {
            let mut fixture = patient("healthy");
            let command = live(&fixture, folder, "--interval 5s --yes");
            let child = start_until(command, folder, "The heap holds");
            assert!(summary_in(folder).contains("None yet"));
            signal(child.id(), libc::SIGINT);
            let found = ending(child, 3);
            assert_verdict(&found, "couldNotTell", None);
            assert_eq!(found["stoppedBy"]["kind"], "cancelled");
            let summary = summary_in(folder);
            assert!(summary.contains("stopped early") && summary.contains("Thumbnails"));
            assert_eq!(fixture.ask("runtime"), harness::LATEST_RUNTIME.to_string());
        },
        |folder| {
            let mut fixture = patient("healthy");
            let command = live(&fixture, folder, "--interval 5s --yes");
            let child = start_until(command, folder, "The heap holds");
            fixture.kill();
            let found = ending(child, 3);
            assert_verdict(&found, "couldNotTell", None);
            assert_says(&found["stoppedBy"]["kind"], "process");
        },
        |folder| {
            let fixture = patient("healthy");
            let (child, _keyboard) = at_terminal(live(&fixture, folder, "--interval 1s"));
            wait_until("the prompt", || {
                summary_in(folder).matches("Evidence:").count() == 5
            });
            signal(child.id(), libc::SIGINT);
            assert_eq!(ending(child, 3)["stoppedBy"]["kind"], "cancelled");
        },
    ]);
}

#[test]
fn a_wrong_target_or_folder_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join("file"));
    run("investigate --json -p 2147483647 -o {}", &[&folder]).fails("processNotFound", &[]);
    assert!(summary_in(folder).contains("Could not tell"));
    run("investigate --json {} -o {}", &[&file, &folder]).fails("io", &["Check the path"]);
    assert_eq!(files_ending(folder, "SUMMARY.md").len(), 2);
    fs::write(&file, "").unwrap();
    run(
        "investigate --json -p 2147483647 -o {}",
        &[&file.join("below")],
    )
    .fails("io", &["-o"]);
    assert_eq!(run("investigate", &[]).code, 2);
}
