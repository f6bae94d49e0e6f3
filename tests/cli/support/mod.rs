//! Runs the CLI and reads its answers.

pub mod browser;
pub mod mcp_client;
pub mod namespaces;
pub mod relay;
pub mod runtime_copy;

use std::{
    ffi::OsStr,
    fs::File,
    io::Read,
    os::fd::{FromRawFd, OwnedFd},
    process::{Command, Stdio},
    ptr,
    time::Duration,
};

use memory_introspect::Job;
use serde_json::Value;

/// Only a hang should reach this.
const LIMIT: Duration = Duration::from_secs(240);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = harness::output_within(command, LIMIT);
        let killed = || panic!("{command:?} was killed: {output:?}");
        Self {
            code: output.status.code().unwrap_or_else(killed),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// For a run with `--json`: checks the failure's kind, and that stderr has each of `words`.
    #[track_caller]
    pub fn fails(&self, kind: &str, words: &[&str]) {
        let report: Value = serde_json::from_str(&self.stdout).expect(&self.stderr);
        assert_eq!(report["error"]["kind"], kind, "{self:?}");
        assert_eq!(self.code, if kind == "invalidArgument" { 2 } else { 3 });
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in {self:?}");
        }
    }
}

/// `words` split at spaces, with each `{}` replaced by the next of `values`, whole.
pub fn command(words: &str, values: &[&dyn AsRef<OsStr>]) -> Command {
    let (mut command, mut values) = (harness::cli(), values.iter());
    for word in words.split(' ') {
        match word {
            "{}" => command.arg(values.next().unwrap()),
            _ => command.arg(word),
        };
    }
    command
}

pub fn run(words: &str, values: &[&dyn AsRef<OsStr>]) -> Ran {
    Ran::of(&mut command(words, values))
}

/// The person's end of a new terminal, and the program's.
pub fn terminal() -> (File, OwnedFd) {
    let (mut outer, mut inner) = (0, 0);
    // SAFETY: the two pointers are to live integers, the others may be null, and each new
    // descriptor gets one owner.
    unsafe {
        let (name, modes, size) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        assert_eq!(libc::openpty(&mut outer, &mut inner, name, modes, size), 0);
        (File::from_raw_fd(outer), OwnedFd::from_raw_fd(inner))
    }
}

/// What a command that must succeed prints where its output is a terminal.
pub fn on_terminal(command: &mut Command) -> String {
    let ((mut screen, terminal), mut seen) = (terminal(), Vec::new());
    let mut child = command.stdout(terminal).spawn().unwrap();
    command.stdout(Stdio::null());
    // It ends with an error, once the program's end is closed.
    let _ = screen.read_to_end(&mut seen);
    assert!(child.wait().unwrap().success());
    String::from_utf8(seen).unwrap().replace("\r\n", "\n")
}

/// The result of a request that must succeed, and its job.
#[track_caller]
pub fn request(request: Value, inputs: &[&Job]) -> (Value, Job) {
    let job = Job::start(&request.to_string(), inputs);
    job.wait().unwrap();
    (report_of(&job)["result"].take(), job)
}

/// For a snapshot or a dump that this program reads itself. Other tests may be running the helper that is there.
pub fn put_helper_beside_tests() {
    let helper = std::env::current_exe()
        .unwrap()
        .with_file_name(harness::HELPER);
    let folder = tempfile::tempdir_in(helper.parent().unwrap()).unwrap();
    let link = folder.path().join("link");
    std::os::unix::fs::symlink(harness::native_helper(), &link).unwrap();
    std::fs::rename(link, helper).unwrap();
}

pub fn report_of(job: &Job) -> Value {
    serde_json::from_str(&job.report()).unwrap()
}

pub fn rows<'a>(report: &'a Value, list: &str) -> &'a [Value] {
    report[list].as_array().expect(list)
}

/// The count of each type of that name, smallest first.
pub fn counts(report: &Value, name: &str) -> Vec<u64> {
    let named = rows(report, "types")
        .iter()
        .filter(|row| row["name"] == name);
    let mut counts: Vec<u64> = named.map(|row| row["count"].as_u64().unwrap()).collect();
    counts.sort();
    counts
}

/// Without the one that only says that other tests are running.
pub fn warning_kinds(report: &Value) -> Vec<&str> {
    let kinds = rows(report, "warnings")
        .iter()
        .map(|warning| warning["kind"].as_str());
    kinds
        .map(Option::unwrap)
        .filter(|&kind| kind != "crowded")
        .collect()
}

/// Starts a request, and waits until it records.
pub fn recording(request: &Value) -> Job {
    let job = Job::start(&request.to_string(), &[]);
    wait_until("the recording", || {
        let report = report_of(&job);
        assert_eq!(report["state"], "running", "{report}");
        report["progress"]["phase"] == "recording"
    });
    job
}

pub fn signal(pid: u32, signal: i32) {
    // SAFETY: no pointers are involved, and the process is one that this test started.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

pub fn set_limit(pid: u32, resource: u32, most: u64) {
    let (pid, mut limit) = (
        pid as i32,
        libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        },
    );
    // SAFETY: the limit is valid to read and write, and the process is this test or its child.
    unsafe {
        assert_eq!(libc::prlimit(pid, resource, ptr::null(), &mut limit), 0);
        limit.rlim_cur = most.min(limit.rlim_max);
        assert_eq!(libc::prlimit(pid, resource, &limit, ptr::null_mut()), 0);
    }
}

/// Polls, since nothing announces the change.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < LIMIT, "never saw: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
