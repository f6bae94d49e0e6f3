//! `doctor` on processes that can be reached. The tests of those that cannot ask it too.

use std::fs;

use harness::{Fixture, RUNTIMES};
use serde_json::Value;

use crate::support::{Ran, command, rows, run, signal, wait_until};

pub struct Checkup(Value);

pub fn doctor(pid: u32) -> Checkup {
    Checkup::of(run(&format!("doctor --json -p {pid}"), &[]))
}

impl Checkup {
    #[track_caller]
    pub fn of(ran: Ran) -> Self {
        let report: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        let code = if report["canCapture"] == true { 0 } else { 3 };
        assert_eq!(ran.code, code, "{ran:?}");
        Self(report)
    }

    fn names_with(&self, status: &str) -> Vec<&str> {
        let checks = rows(&self.0, "checks").iter();
        let found = checks.filter(|check| check["status"] == status);
        found.map(|check| check["name"].as_str().unwrap()).collect()
    }

    #[track_caller]
    fn says(&self, name: &str, status: &str, words: &[&str]) {
        let checks = rows(&self.0, "checks");
        let check = checks.iter().find(|check| check["name"] == name).unwrap();
        assert_eq!(check["status"], status, "{:#}", self.0);
        assert!(check["remedy"].is_string(), "{check}");
        let message = check["message"].as_str().unwrap();
        assert!(words.iter().all(|word| message.contains(word)), "{check}");
    }

    #[track_caller]
    pub fn passes(&self) {
        let expected =
            "socket permissions variables startup runtime createdump temp memory snapshot";
        assert_eq!(
            self.names_with("passed").join(" "),
            expected,
            "{:#}",
            self.0
        );
        assert_eq!(self.0["canCapture"], true);
    }

    /// That check fails, and no other.
    #[track_caller]
    pub fn blames(&self, name: &str, words: &[&str]) {
        self.says(name, "failed", words);
        assert_eq!(self.names_with("failed"), [name]);
        assert_eq!(self.0["canCapture"], false);
    }

    #[track_caller]
    pub fn notes(&self, name: &str, words: &[&str]) {
        self.says(name, "note", words);
        assert_eq!(self.0["canCapture"], true);
    }
}

#[test]
fn doctor_passes_a_healthy_process_on_each_runtime_and_causes_no_collection() {
    for runtime in RUNTIMES {
        let mut fixture = Fixture::builder("heap").runtime(runtime).start();
        let collections = fixture.ask("gcs");
        doctor(fixture.pid()).passes();
        let text = run(&format!("doctor -p {}", fixture.pid()), &[]).text();
        assert!(
            text.contains(&format!("passed   runtime      .NET {runtime}.")),
            "{text}"
        );
        assert!(text.ends_with("can be captured.\n"), "{text}");
        assert_eq!(fixture.ask("gcs"), collections);
    }
}

#[test]
fn doctor_notes_what_limits_only_some_captures() {
    let variable = "DOTNET_EnableDiagnostics_Profiler";
    let fixture = Fixture::builder("heap").env(variable, "0").start();
    doctor(fixture.pid()).notes("snapshot", &[variable]);

    let cgroup = tempfile::tempdir().unwrap();
    fs::write(cgroup.path().join("memory.max"), (30 << 20).to_string()).unwrap();
    fs::write(cgroup.path().join("memory.current"), "0").unwrap();
    let mut limited = command(&format!("doctor --json -p {}", fixture.pid()), &[]);
    limited.env("MEMORY_INTROSPECT_CGROUP", cgroup.path());
    Checkup::of(Ran::of(&mut limited)).notes("memory", &["30 MB"]);
}

#[test]
fn doctor_tells_a_stopped_a_foreign_and_an_absent_process_apart() {
    let fixture = Fixture::builder("heap").start();
    signal(fixture.pid(), libc::SIGSTOP);
    let status = format!("/proc/{}/status", fixture.pid());
    wait_until("the stop", || {
        fs::read_to_string(&status).unwrap().contains("(stopped)")
    });
    doctor(fixture.pid()).blames("runtime", &["stopped"]);
    doctor(std::process::id()).blames("socket", &["not a .NET process"]);
    run("doctor --json -p 2147483647", &[]).fails("processNotFound", &["2147483647"]);
}
