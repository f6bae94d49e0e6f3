//! Running commands to their end.

use std::io::Read;
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Runs a command that must succeed, and returns its standard output.
pub fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?} ended with {}\n{stdout}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}

/// Like [`Command::output`], but kills the process at `limit` and says so in its standard error.
pub fn output_within(command: &mut Command, limit: Duration) -> Output {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let stdout = Drain::start(child.stdout.take().expect("piped"));
    let stderr = Drain::start(child.stderr.take().expect("piped"));
    let ended = wait_until(limit, || child.try_wait().expect("poll").is_some());
    if !ended {
        let _ = child.kill();
    }
    let mut output = Output {
        status: child.wait().expect("wait"),
        stdout: stdout.finish(),
        stderr: stderr.finish(),
    };
    if !ended {
        let note = format!("\nKilled: still running after {limit:?}\n");
        output.stderr.extend(note.bytes());
    }
    output
}

fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

struct Drain {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Drain {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                sink.lock().expect("lock").extend(&chunk[..length]);
            }
        });
        Self { bytes, reader }
    }

    /// A grandchild may hold the pipe open for ever, so the wait for its end is bounded.
    fn finish(self) -> Vec<u8> {
        wait_until(Duration::from_secs(10), || self.reader.is_finished());
        std::mem::take(&mut self.bytes.lock().expect("lock"))
    }
}
