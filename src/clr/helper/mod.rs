//! The process that the DAC runs in. Its standard output is a socket, on which it says its version
//! and then answers each line of JSON with one.

mod program;

use std::{
    env,
    ffi::OsStr,
    io::{self, BufRead, BufReader, Write},
    os::{fd::OwnedFd, unix::net::UnixStream, unix::process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;

pub(crate) use self::program::{HelperProgram, library_path};
use super::{dac, model::Query};
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
};

const HELPER_FLAG: &str = "--memory-introspect-helper";
const GREETING: &str = concat!("memory-introspect-helper ", env!("CARGO_PKG_VERSION"), "\n");
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The DAC can loop for ever on damaged memory.
const DUMP_PATIENCE: Duration = Duration::from_secs(120);

/// Returns at once, unless this process was started as a helper.
pub(super) fn serve_if_asked() {
    program::note_that_this_one_serves();
    if let [_, flag, runtime_dir, source, what] = &env::args_os().collect::<Vec<_>>()[..]
        && flag == HELPER_FLAG
    {
        let subject = match what.to_str().and_then(|base| base.parse().ok()) {
            Some(runtime_base) if source == "copy" => dac::Subject::Copy { runtime_base },
            _ => dac::Subject::Dump(what.as_ref()),
        };
        if io::stdout().write_all(GREETING.as_bytes()).is_ok() {
            dac::serve(subject, runtime_dir.as_ref());
        }
        std::process::exit(0);
    }
}

pub(crate) struct Helper {
    /// A frozen copy starts and ends its helper itself.
    child: Option<Child>,
    socket: BufReader<UnixStream>,
    patience: Duration,
}

impl Helper {
    pub(super) fn start(dump: &Path, runtime_dir: &Path, cancel: &Cancel) -> Result<Self> {
        let program = HelperProgram::find()?;
        let failed = |error| program.cannot_start(&error);
        let (ours, theirs) = UnixStream::pair().map_err(failed)?;
        let words = program.command_line(runtime_dir, "dump", dump.as_os_str());
        let child = Command::new(&words[0])
            .args(&words[1..])
            // Ctrl-C is for the command in progress, and the next one needs the helper.
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()
            .map_err(failed)?;
        Self::greet(Some(child), ours, &program, DUMP_PATIENCE, cancel)
    }

    /// The words that start a helper whose standard input is the memory of a frozen copy.
    pub fn command_for_copy(
        program: &HelperProgram,
        runtime_dir: &Path,
        runtime_base: u64,
    ) -> Vec<std::ffi::OsString> {
        program.command_line(runtime_dir, "copy", OsStr::new(&runtime_base.to_string()))
    }

    /// `patience` is how long one answer may take.
    pub fn greet(
        child: Option<Child>,
        socket: UnixStream,
        program: &HelperProgram,
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut helper = Self {
            child,
            socket: BufReader::new(socket),
            patience,
        };
        let polled = (helper.socket.get_ref()).set_read_timeout(Some(POLL_INTERVAL));
        polled.map_err(|error| program.cannot_start(&error))?;
        match helper.read_line(cancel)? {
            None => Err(program.cannot_start(&"it ended at once")),
            Some(line) if line == GREETING.as_bytes() => Ok(helper),
            Some(_) => Err(program.cannot_start(&"it is of another version")),
        }
    }

    /// After the outer error the helper is of no more use. The inner one is the DAC's own refusal.
    pub(super) fn ask<T: DeserializeOwned>(
        &mut self,
        query: &Query,
        cancel: &Cancel,
    ) -> Result<Result<T, String>> {
        let answer = self.exchange(query, cancel)?;
        serde_json::from_slice(&answer).map_err(Error::internal)
    }

    fn exchange(&mut self, query: &Query, cancel: &Cancel) -> Result<Vec<u8>> {
        let line = serde_json::to_string(query).map_err(Error::internal)? + "\n";
        // A helper that has died shows below.
        let _ = self.socket.get_mut().write_all(line.as_bytes());
        self.read_line(cancel)?.ok_or_else(|| {
            let status = self.child.as_mut().and_then(|child| child.wait().ok());
            self.failure(&status.map_or("crashed".into(), |it| format!("crashed ({it})")))
        })
    }

    /// `None` once the helper has ended.
    fn read_line(&mut self, cancel: &Cancel) -> Result<Option<Vec<u8>>> {
        let (mut line, asked) = (Vec::new(), Instant::now());
        while asked.elapsed() < self.patience {
            match self.socket.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => cancel.check()?,
                _ => return Ok(line.ends_with(b"\n").then_some(line)),
            }
        }
        Err(self.failure("hung"))
    }

    fn failure(&self, what: &str) -> Error {
        let start = format!("The runtime's data access library {what}");
        match self.child {
            Some(_) => Error::malformed(format!(
                "{start} on this dump, which is probably damaged. Capture it again."
            )),
            None => Error::new(ErrorKind::Inconsistent, start + "."),
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // Once a host's own SIGCHLD handling has reaped it, its id may be another process's.
        if let Some(child) = &mut self.child
            && matches!(child.try_wait(), Ok(None))
        {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
