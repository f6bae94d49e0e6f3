//! A process that ends while it captures itself.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use harness::{Fixture, RUNTIMES};
use tempfile::TempDir;

use crate::support::{signal, wait_until};

#[derive(Clone, Copy, Debug)]
enum Ending {
    EnvironmentExit,
    ReturnFromMain,
    Sigterm,
}

const ENDINGS: [Ending; 3] = [
    Ending::EnvironmentExit,
    Ending::ReturnFromMain,
    Ending::Sigterm,
];

/// Leads a session of its own, by which all that it starts can be found after it has gone.
struct Host {
    child: Child,
    output: BufReader<ChildStdout>,
    _temp: TempDir,
}

impl Host {
    fn start(capture: &str, runtime: u32) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let fixture = Fixture::builder("exiting").args(["--capture", capture]);
        let mut command = fixture
            .runtime(runtime)
            .env("TMPDIR", temp.path())
            .command();
        // SAFETY: `setsid` is safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                Ok(())
            })
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut host = Self {
            output: BufReader::new(child.stdout.take().unwrap()),
            child,
            _temp: temp,
        };
        host.expect("ready");
        host
    }

    fn expect(&mut self, expected: &str) {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        assert_eq!(line.trim_end(), expected);
    }

    /// The session's processes, less the dead that wait for whoever adopted them.
    fn processes(&self) -> usize {
        let session = self.child.id().to_string();
        let folders = fs::read_dir("/proc").unwrap().flatten();
        let stats = folders.filter_map(|it| fs::read_to_string(it.path().join("stat")).ok());
        let is_member = |stat: &String| {
            let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
            fields[0] != "Z" && fields.get(3) == Some(&session.as_str())
        };
        stats.filter(is_member).count()
    }

    fn ends_cleanly(mut self, ending: Ending) {
        match ending {
            Ending::EnvironmentExit => writeln!(self.child.stdin.as_ref().unwrap()).unwrap(),
            Ending::ReturnFromMain => drop(self.child.stdin.take()),
            Ending::Sigterm => signal(self.child.id(), libc::SIGTERM),
        }
        wait_until("the exit", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        assert!(is_usual(ending, status), "{ending:?} gave {status}");
        wait_until("the end of its children", || self.processes() == 0);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn is_usual(ending: Ending, status: ExitStatus) -> bool {
    match ending {
        Ending::EnvironmentExit => status.code() == Some(7),
        Ending::ReturnFromMain => status.success(),
        // Runtimes differ in whether they handle the signal.
        Ending::Sigterm => {
            status.signal() == Some(libc::SIGTERM) || status.code() == Some(128 + libc::SIGTERM)
        }
    }
}

/// Ends a process in each way on each runtime, at moments that `seed` spreads over a capture.
fn ends_cleanly_during(capture: &str, seed: f64) {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let (mut fraction, mut usual) = (seed, Duration::ZERO);
    for runtime in RUNTIMES {
        for (index, ending) in ENDINGS.into_iter().enumerate() {
            fraction = (fraction + GOLDEN_RATIO).fract();
            let mut host = Host::start(capture, runtime);
            // One process times a capture and ends in its second. The others end in their first, which sets more up.
            let is_timing = usual.is_zero() || index == runtime as usize % ENDINGS.len();
            if is_timing {
                let start = Instant::now();
                host.expect("captured");
                usual = start.elapsed();
            }
            println!(".NET {runtime}, {ending:?}, at {fraction:.2} of {usual:?}");
            thread::sleep(usual.mul_f64(fraction));
            host.ends_cleanly(ending);
        }
    }
}

#[test]
fn exiting_during_a_heap_walk_neither_hangs_nor_crashes() {
    ends_cleanly_during("walk", 0.1);
}

#[test]
fn exiting_during_a_snapshot_neither_hangs_nor_crashes() {
    ends_cleanly_during("snapshot", 0.2);
}

#[test]
fn exiting_during_a_profile_neither_hangs_nor_crashes() {
    ends_cleanly_during("profile", 0.3);
}

#[test]
fn exiting_ends_the_frozen_copy_and_its_helper() {
    for ending in ENDINGS {
        let host = Host::start("snapshot", harness::LATEST_RUNTIME);
        wait_until("the copy and the helper", || host.processes() >= 3);
        host.ends_cleanly(ending);
    }
}
