//! The process that the DAC runs in. It takes a line of JSON and answers with one.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdin, Command, Stdio},
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use serde::de::DeserializeOwned;

use super::model::Query;
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
};

const HELPER_ARGUMENT: &str = "--memory-introspect-helper";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The DAC can loop for ever on damaged memory.
const MOST_POLLS: u32 = 1200;

static PROGRAM_CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// Lets this program read dumps. Call it first thing in `main`.
///
/// The runtime's data access library can crash, so dumps are read with the help of a second copy of
/// the program. In that copy this function does the work and exits; otherwise it returns at once.
pub fn serve_as_helper() {
    PROGRAM_CAN_SERVE.store(true, Ordering::Relaxed);
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if let [_, flag, dump, runtime_dir] = &env::args_os().collect::<Vec<_>>()[..]
        && flag == HELPER_ARGUMENT
    {
        super::dac::serve(dump.as_ref(), runtime_dir.as_ref());
        std::process::exit(0);
    }
}

pub(super) struct Helper {
    child: Child,
    questions: ChildStdin,
    answers: Receiver<String>,
}

impl Helper {
    pub fn start(dump: &Path, runtime_dir: &Path) -> Result<Self> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "Dumps can be read only on Linux x64.",
            ));
        }
        if !PROGRAM_CAN_SERVE.load(Ordering::Relaxed) {
            let message = "Dumps are not read inside an application. Turn this one into a .gcdump \
                with `dotnet-introspect gcdump convert`.";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let failed = |error| {
            Error::new(
                ErrorKind::Io,
                format!("Cannot start the helper that reads dumps: {error}."),
            )
        };
        let mut command = Command::new(env::current_exe().map_err(failed)?);
        command.arg(HELPER_ARGUMENT).arg(dump).arg(runtime_dir);
        // Ctrl-C is for the command in progress, and the next one needs the helper.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(failed)?;
        let (Some(questions), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(Error::internal("the helper has no pipes"));
        };
        let (sender, answers) = mpsc::channel();
        let helper = Self {
            child,
            questions,
            answers,
        };
        let relay = move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        };
        thread::Builder::new()
            .name("mi-helper".to_owned())
            .spawn(relay)
            .map_err(Error::no_thread)?;
        Ok(helper)
    }

    /// After the outer error the helper is of no more use. The inner one is the DAC's own refusal.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        query: &Query,
        cancel: &Cancel,
    ) -> Result<Result<T, String>> {
        let line = serde_json::to_string(query).map_err(Error::internal)? + "\n";
        // A helper that has died shows below.
        let _ = self.questions.write_all(line.as_bytes());
        for _ in 0..MOST_POLLS {
            match self.answers.recv_timeout(POLL_INTERVAL) {
                Ok(answer) => return serde_json::from_str(&answer).map_err(Error::internal),
                Err(RecvTimeoutError::Timeout) => cancel.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    let ending = self
                        .child
                        .wait()
                        .map_or_else(|error| error.to_string(), |status| status.to_string());
                    return Err(dac_failure(&format!("crashed ({ending})")));
                }
            }
        }
        Err(dac_failure("hung"))
    }
}

fn dac_failure(what: &str) -> Error {
    Error::malformed(format!(
        "The runtime's data access library {what} on this dump, which is probably damaged. Capture it again."
    ))
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
