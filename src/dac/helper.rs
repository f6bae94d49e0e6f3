//! The helper process, as its caller sees it: a socket that carries lines.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream, unix::process::CommandExt},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use super::{
    program::HelperProgram,
    protocol::{GREETING, Request},
};
use crate::{
    budget::Charge,
    error::{Error, Result},
    image::{CoreFile, Install},
    os::process,
    work::Work,
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Between two looks at the budget. A copy's helper is in the hands of its target.
const LONGEST_READ: u64 = 1 << 20;
/// The DAC can loop for ever on damaged memory.
const DUMP_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Helper {
    socket: BufReader<UnixStream>,
    /// How long one line may take.
    patience: Duration,
    /// For its memory, where it is ours, and for the line that it sends.
    charge: Charge,
    /// Where it is ours to end.
    process: Option<Process>,
}

struct Process(Child);

impl Helper {
    pub(super) fn for_dump(dump: &CoreFile, runtime: &Install, work: Work<'_>) -> Result<Self> {
        let program = HelperProgram::find()?;
        let failed = |error| program.cannot_start(&error);
        let (ours, theirs) = UnixStream::pair().map_err(failed)?;
        let words = program.command_line(runtime, Some(&dump.path));
        let child = Command::new(&words[0])
            .args(&words[1..])
            // Ctrl-C is for the command in progress, and the next one needs the helper.
            .process_group(0)
            .stdin(dump.file.try_clone().map_err(failed)?)
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()
            .map_err(failed)?;
        let process = Process(child);
        Ok(Self {
            process: Some(process),
            ..Self::greet(ours, &program, DUMP_PATIENCE, work)?
        })
    }

    pub fn greet(
        socket: UnixStream,
        program: &HelperProgram,
        patience: Duration,
        work: Work<'_>,
    ) -> Result<Self> {
        let polled = socket.set_read_timeout(Some(POLL_INTERVAL));
        polled.map_err(|error| program.cannot_start(&error))?;
        let mut helper = Self {
            socket: BufReader::new(socket),
            patience,
            charge: work.budget.charge(),
            process: None,
        };
        match helper.receive(work)? {
            Err(how) => Err(program.cannot_start(&format_args!("it {how} at once"))),
            Ok(line) if line == GREETING.as_bytes() => Ok(helper),
            Ok(_) => Err(program.cannot_start(&"it is of another version")),
        }
    }

    pub(super) fn send(&mut self, request: &Request) -> Result<()> {
        let line = serde_json::to_string(request).map_err(Error::internal)? + "\n";
        // A helper that has died shows in `receive`.
        let _ = self.socket.get_mut().write_all(line.as_bytes());
        Ok(())
    }

    /// A line, or what the helper did in its place.
    pub(super) fn receive(&mut self, work: Work<'_>) -> Result<Result<Vec<u8>, &'static str>> {
        let (mut line, asked) = (Vec::new(), Instant::now());
        while asked.elapsed() < self.patience {
            work.cancel.check()?;
            let read = (&mut self.socket)
                .take(LONGEST_READ)
                .read_until(b'\n', &mut line);
            let bytes = (self.process.as_ref()).and_then(|it| process::anonymous_bytes(it.0.id()));
            (self.charge).set(work.budget, bytes.unwrap_or(0) + line.capacity() as u64)?;
            match read {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ if line.ends_with(b"\n") => return Ok(Ok(line)),
                Ok(1..) => {}
                _ => return Ok(Err("crashed")),
            }
        }
        Ok(Err("hung"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once a host's own SIGCHLD handling has reaped it, its id may be another process's.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}
