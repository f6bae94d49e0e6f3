//! Dumps that meet trouble. None may harm an existing file or leave one behind.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, time::Duration};

use harness::{Fixture, RUNTIMES};
use memory_introspect::{ErrorKind, Job};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    connecting::doctor::doctor,
    dumps::collect::{dump, names_in},
    support::namespaces::{after_mounting, over_tmpfs},
    support::relay::socket_of,
    support::runtime_copy::RuntimeCopy,
    support::{Ran, command, report_of, run, signal, wait_until},
};

/// A folder that holds an earlier dump.
struct Earlier {
    folder: TempDir,
    path: PathBuf,
}

impl Earlier {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("core");
        fs::write(&path, "earlier").unwrap();
        Self { folder, path }
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(names_in(self.folder.path()), ["core"]);
        assert_eq!(fs::read(&self.path).unwrap(), b"earlier");
    }

    fn start_dump(&self, fixture: &Fixture, timeout_ms: u32) -> Job {
        let request = json!({
            "request": "collectDump", "pid": fixture.pid(), "path": self.path,
            "type": "mini", "crashReport": true, "timeoutMs": timeout_ms,
        });
        Job::start(&request.to_string(), &[])
    }
}

impl RuntimeCopy {
    fn createdump(&self) -> PathBuf {
        self.framework.join("createdump")
    }

    fn start(&self) -> Fixture {
        Fixture::start(&mut self.command(Fixture::builder("heap")))
    }

    /// Puts a script in createdump's place. It has the dump's path in `$out`, and the tool in `$real`.
    fn replace_createdump(&self, script: &str) {
        let (tool, real) = (self.createdump(), self.createdump().with_extension("real"));
        if !real.exists() {
            fs::rename(&tool, real).unwrap();
        }
        let find_path = r#"for word; do case $word in *.tmp) out=$word;; esac; done"#;
        let script = format!("#!/bin/sh\nreal=$0.real\n{find_path}\n{script}\n");
        fs::write(&tool, script).unwrap();
        fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_dump_path_that_cannot_be_written_is_refused_before_the_pause() {
    let (fixture, earlier) = (Fixture::builder("heap").start(), Earlier::new());
    for (name, words) in [
        ("absent/core", "Create the folder"),
        (".", "Name a file"),
        ("new/", "Name a file"),
        (&"long".repeat(100), "too long"),
    ] {
        let path = earlier.folder.path().join(name);
        let request = json!({"request": "collectDump", "pid": fixture.pid(), "path": path});
        let job = Job::start(&request.to_string(), &[]);
        let message = job.wait().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
        assert!(report_of(&job)["pauseMs"].is_null());
    }
    earlier.assert_untouched();
}

#[test]
fn a_dump_folder_that_only_we_can_write_to_fails_on_each_runtime_needs_root() {
    harness::needs::ROOT.require();
    let earlier = Earlier::new();
    for runtime in RUNTIMES {
        let plain = Fixture::builder("heap").runtime(runtime).command();
        let fixture = Fixture::start(&mut after_mounting(
            &plain,
            r#"mount --bind -o ro "$1" "$1""#,
            &[earlier.folder.path()],
        ));
        let ran = dump(&fixture, &earlier.path, "--type Mini");
        match runtime {
            6 => ran.fails("io", &["gave no reason", "may write to"]),
            _ => ran.fails("permissionDenied", &["Read-only", "may write to"]),
        }
        earlier.assert_untouched();
    }
}

#[test]
fn a_dump_that_lands_in_another_file_system_is_no_success_needs_root() {
    harness::needs::ROOT.require();
    let (plain, earlier) = (Fixture::builder("heap").command(), Earlier::new());
    let fixture = Fixture::start(&mut over_tmpfs(&plain, earlier.folder.path(), "rw"));
    // A port does not say whose file system to look in.
    let words = "dump collect --json --type Mini --dport {} -o {}";
    run(words, &[&socket_of(&fixture), &earlier.path])
        .fails("io", &["no file", "another container"]);
    earlier.assert_untouched();
}

#[test]
fn a_dump_that_would_fill_a_tmpfs_or_memory_is_refused_with_the_sizes_needs_root() {
    harness::needs::ROOT.require();
    let (fixture, earlier) = (Fixture::builder("heap").start(), Earlier::new());
    let (pid, folder) = (fixture.pid().to_string(), earlier.folder.path());
    let collect = command("dump collect --json -p {} -o {}", &[&pid, &earlier.path]);
    let on_tmpfs = |options| over_tmpfs(&collect, folder, options);
    Ran::of(&mut on_tmpfs("ro")).fails("permissionDenied", &["Cannot write"]);
    let refused = Ran::of(&mut on_tmpfs("size=20m"));
    refused.fails("io", &["needs about", "has 20 MB free"]);

    let cgroup = tempfile::tempdir().unwrap();
    fs::write(cgroup.path().join("memory.max"), (50 << 20).to_string()).unwrap();
    fs::write(cgroup.path().join("memory.current"), "0").unwrap();
    let limit = [("MEMORY_INTROSPECT_CGROUP", cgroup.path())];
    Ran::of(on_tmpfs("size=4g").envs(limit)).fails("overBudget", &["in memory", "MB left"]);
    earlier.assert_untouched();

    let mut anyway = command("dump collect --json --skip-space-check", &[]);
    anyway.args(["-p", &pid, "-o"]).arg(folder.join("full"));
    let written = Ran::of(over_tmpfs(&anyway, folder, "size=4g").envs(limit)).json();
    let actual = written["bytes"].as_u64().unwrap();
    let (_, estimate) = refused.stderr.split_once("needs about ").unwrap();
    let estimate: f64 = estimate.split(' ').next().unwrap().parse().unwrap();
    let ratio = estimate / (actual >> 20) as f64;
    assert!((0.95..1.25).contains(&ratio), "{ratio}");
}

#[test]
fn a_createdump_that_cannot_run_is_named_with_its_fix() {
    let earlier = Earlier::new();
    let copy = RuntimeCopy::new(10);
    let (fixture, tool) = (copy.start(), copy.createdump());
    let tool = tool.to_str().unwrap();
    let set_mode = |mode| fs::set_permissions(tool, fs::Permissions::from_mode(mode)).unwrap();
    let attempt = || dump(&fixture, &earlier.path, "--type Mini");
    let aside = copy.createdump().with_extension("aside");
    fs::rename(tool, &aside).unwrap();
    attempt().fails("unsupported", &[tool, "is missing"]);
    doctor(fixture.pid()).notes("createdump", &[tool, "is missing"]);
    fs::rename(aside, tool).unwrap();
    set_mode(0o644);
    attempt().fails("permissionDenied", &["Permission denied", tool, "chmod +x"]);
    earlier.assert_untouched();
    // The fix needs no restart.
    set_mode(0o755);
    attempt().json();
    fs::remove_file(copy.createdump().with_file_name("libmscordaccore.so")).unwrap();
    doctor(fixture.pid()).notes("snapshot", &["libmscordaccore.so"]);

    // Behind a port we cannot look first, so the words are the runtime's.
    set_mode(0o644);
    let (earlier, words) = (Earlier::new(), "dump collect --json --dport {} -o {}");
    let ran = run(words, &[&socket_of(&fixture), &earlier.path]);
    ran.fails(
        "permissionDenied",
        &["Problem launching createdump", tool, "chmod +x"],
    );
    earlier.assert_untouched();
}

#[test]
fn a_dump_is_checked_and_made_private_whatever_createdump_says() {
    let (copy, earlier) = (RuntimeCopy::new(10), Earlier::new());
    let fixture = copy.start();
    copy.replace_createdump(r#""$real" "$@"; truncate -s -1 "$out""#);
    let flags = "--type Mini --crashreport";
    dump(&fixture, &earlier.path, flags).fails("invalidFile", &["not a whole dump"]);
    earlier.assert_untouched();

    copy.replace_createdump(r#""$real" "$@"; chmod 666 "$out"; rm "$out".*"#);
    let result = dump(&fixture, &earlier.path, flags).json();
    assert_eq!(result["warnings"][0]["kind"], "noCrashReport");
    let mode = earlier.path.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_dump_that_a_dying_thread_spoils_is_tried_again() {
    for runtime in [6, 10] {
        let (copy, earlier) = (RuntimeCopy::new(runtime), Earlier::new());
        copy.replace_createdump(
            r#"[ -e "$0.tried" ] && exec "$real" "$@"
               : > "$0.tried"; echo "ptrace(ATTACH, 1) FAILED No such process" >&2; exit 255"#,
        );
        dump(&copy.start(), &earlier.path, "--type Mini").json();
        assert!(copy.createdump().with_extension("tried").exists());
    }
}

#[test]
fn a_slow_dump_is_progress_and_a_stalled_one_times_out() {
    let (copy, earlier) = (RuntimeCopy::new(10), Earlier::new());
    let fixture = copy.start();
    // First only busy, then only growing, each for longer than the timeout.
    copy.replace_createdump(
        r#"sleep 1.5 && : > "$0.go" & until [ -e "$0.go" ]; do :; done
           for step in $(seq 25); do echo >> "$out"; sleep 0.1; done; exec "$real" "$@""#,
    );
    earlier.start_dump(&fixture, 1000).wait().unwrap();

    let earlier = Earlier::new();
    copy.replace_createdump(r#"echo > "$out"; exec tail --pid=$PPID -s 0.1 -f /dev/null"#);
    let error = earlier.start_dump(&fixture, 500).wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    earlier.assert_untouched();
}

/// As a dump of its own process does to the job's thread.
#[test]
fn a_dump_that_freezes_its_caller_past_the_timeout_succeeds() {
    let (copy, earlier) = (RuntimeCopy::new(10), Earlier::new());
    let (fixture, started) = (copy.start(), copy.createdump().with_extension("started"));
    copy.replace_createdump(
        r#": > "$0.started"; while [ -e "$0.started" ]; do sleep 0.1; done; exec "$real" "$@""#,
    );
    let (pid, words) = (
        fixture.pid().to_string(),
        "dump collect --type Mini --timeout 2 -p {} -o {}",
    );
    let mut caller = command(words, &[&pid, &earlier.path]).spawn().unwrap();
    wait_until("createdump", || started.exists());
    signal(caller.id(), libc::SIGSTOP);
    std::thread::sleep(Duration::from_millis(2500));
    signal(caller.id(), libc::SIGCONT);
    fs::remove_file(started).unwrap();
    assert!(caller.wait().unwrap().success());
}

#[test]
fn a_cancelled_dump_leaves_nothing_even_once_createdump_has_ended() {
    let (mut fixture, earlier) = (Fixture::builder("heap").start(), Earlier::new());
    let job = earlier.start_dump(&fixture, 30_000);
    wait_until("the dump", || {
        report_of(&job)["progress"]["phase"] == "writing"
    });
    job.cancel();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    earlier.assert_untouched();
    while !fixture.next_line().contains("successfully written") {}
    earlier.assert_untouched();
}

#[test]
fn a_stopped_process_is_never_sent_the_dump_command() {
    let (fixture, earlier) = (Fixture::builder("heap").start(), Earlier::new());
    signal(fixture.pid(), libc::SIGSTOP);
    dump(&fixture, &earlier.path, "--timeout 1").fails("timeout", &["connecting"]);
    earlier.assert_untouched();
}
