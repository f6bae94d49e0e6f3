//! An app that we start, suspended until its session has begun.

use std::{
    env,
    ffi::OsString,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use memory_introspect::ErrorKind;
use tempfile::TempDir;

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    listener::Listener,
    output_path,
};

const PORTS_VARIABLE: &str = "DOTNET_DiagnosticPorts";
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long an app gets to shut down in order, before it is killed.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(3);
/// A child that the app started in its last moments has yet to connect, and to be resumed.
const LAST_CHILD_WAIT: Duration = Duration::from_millis(500);
/// This leaves room for the socket's name, in a path of about 100 bytes.
const LONGEST_TEMP_FOLDER: usize = 70;

/// Dropping it ends the app.
pub struct Launched {
    program: String,
    child: Child,
    listener: Listener,
    _folder: TempDir,
}

impl Launched {
    pub fn start(program: &OsString, arguments: &[OsString], shows_io: bool) -> Outcome<Self> {
        let name = program.to_string_lossy().into_owned();
        let failed = |error| Failure::new(ErrorKind::Io, format!("Cannot start {name}: {error}."));
        let folder = tempfile::tempdir_in(temp_folder()).map_err(failed)?;
        let port: PathBuf = match folder.path().file_name() {
            Some(unique) if cfg!(windows) => unique.into(),
            _ => folder.path().join("port"),
        };
        let listener = Listener::open(output_path::as_text(&port)?)?;
        let mut ports = env::var_os(PORTS_VARIABLE).unwrap_or_default();
        if !ports.is_empty() {
            ports.push(";");
        }
        ports.push(&port);
        let mut command = Command::new(program);
        command.args(arguments).env(PORTS_VARIABLE, ports);
        if !shows_io {
            // Its input stays open, since many apps take the end of it as their own.
            command.stdin(Stdio::piped());
            command.stdout(Stdio::null()).stderr(Stdio::null());
        }
        Ok(Self {
            child: command.spawn().map_err(failed)?,
            program: name,
            listener,
            _folder: folder,
        })
    }

    /// The port of the first runtime to start: the app's, or under a script that of its child.
    pub fn port(&mut self, timeout: Duration, console: &Console) -> Outcome<String> {
        let (child, program) = (&mut self.child, &self.program);
        let mut ended = None;
        let check = || match child.try_wait() {
            Ok(Some(status))
                if ended.get_or_insert_with(Instant::now).elapsed() > LAST_CHILD_WAIT =>
            {
                let message = format!(
                    "{program} ended with code {} before a .NET runtime connected. Check that it \
                     is a .NET app with diagnostics enabled; --show-child-io shows its output.",
                    exit_code(status)
                );
                Err(Failure::new(ErrorKind::ProcessExited, message))
            }
            _ => Ok(()),
        };
        self.listener.first(true, Some(timeout), check, console)
    }

    /// The app's exit code, or `None` after Ctrl-C. A script may go on to start further runtimes.
    pub fn wait(&mut self, console: &Console) -> Option<i32> {
        while !console.is_interrupted() {
            if let Some(status) = self.child.try_wait().ok()? {
                return Some(exit_code(status));
            }
            thread::sleep(POLL_INTERVAL);
        }
        None
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        #[cfg(unix)]
        if self.is_running() {
            // SAFETY: no pointers are involved, and a child that is not reaped keeps its id.
            unsafe { libc::kill(self.child.id() as libc::pid_t, libc::SIGTERM) };
        }
        let asked = Instant::now();
        while cfg!(unix) && self.is_running() && asked.elapsed() < SHUTDOWN_WAIT {
            thread::sleep(POLL_INTERVAL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
        thread::sleep(LAST_CHILD_WAIT);
    }
}

/// The runtime splits its variable at commas and semicolons.
fn temp_folder() -> PathBuf {
    let folder = env::temp_dir();
    let fits = |path: &str| path.len() <= LONGEST_TEMP_FOLDER && !path.contains([',', ';']);
    match cfg!(windows) || (folder.is_absolute() && folder.to_str().is_some_and(fits)) {
        true => folder,
        false => "/tmp".into(),
    }
}

/// As a shell gives it.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or_default()
}
