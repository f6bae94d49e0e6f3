//! A running .NET process with known behaviour.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use crate::{App, LATEST_RUNTIME, app, names_in};

/// Only a hang should reach this, even with a huge heap on a loaded machine.
const ANSWER_LIMIT: Duration = Duration::from_secs(300);

/// How to start a [`Fixture`].
#[derive(Clone, Debug)]
pub struct FixtureBuilder {
    app: Option<App>,
    runtime: u32,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
}

impl FixtureBuilder {
    /// Runs another program that prints `ready`, or another build of the fixture app.
    pub fn app(mut self, app: App) -> Self {
        self.app = Some(app);
        self
    }

    /// Chooses the major version of .NET. The default is the latest.
    pub fn runtime(mut self, major: u32) -> Self {
        self.runtime = major;
        self
    }

    /// Chooses between the server and workstation collectors.
    pub fn server_gc(self, server: bool) -> Self {
        self.env("DOTNET_gcServer", if server { "1" } else { "0" })
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Adds an argument for the scenario.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    /// Adds arguments for the scenario.
    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// The command that [`start`](Self::start) would run.
    pub fn command(&self) -> Command {
        let app = self.app.clone().unwrap_or_else(|| app("Fixture"));
        let mut command = app.command(self.runtime);
        command.args(&self.args).envs(self.env.iter().cloned());
        command
    }

    /// Starts the process and waits until it is ready.
    pub fn start(&self) -> Fixture {
        Fixture::start(&mut self.command())
    }
}

/// A process that runs a scenario of `dotnet/tests/Fixture`. It is killed on drop.
pub struct Fixture {
    child: Child,
    stdin: ChildStdin,
    /// Behind a mutex so that threads can share a `&Fixture`.
    lines: Mutex<Receiver<String>>,
}

impl Fixture {
    /// Prepares to run `scenario`.
    pub fn builder(scenario: &str) -> FixtureBuilder {
        FixtureBuilder {
            app: None,
            runtime: LATEST_RUNTIME,
            args: vec![scenario.into()],
            env: Vec::new(),
        }
    }

    /// Starts `command` and waits until it prints `ready`.
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let stdin = child.stdin.take().expect("piped");
        let stdout = BufReader::new(child.stdout.take().expect("piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let mut fixture = Self {
            child,
            stdin,
            lines: Mutex::new(lines),
        };
        assert_eq!(fixture.next_line(), "ready", "from {command:?}");
        fixture
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends one line and returns the line that answers it.
    pub fn ask(&mut self, line: &str) -> String {
        writeln!(self.stdin, "{line}").expect("the fixture has ended");
        self.next_line()
    }

    /// Kills the process and waits for it. Its socket file stays until drop, as after a crash.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Waits for the next line that the process prints.
    pub fn next_line(&mut self) -> String {
        let lines = self.lines.get_mut().expect("never locked");
        lines.recv_timeout(ANSWER_LIMIT).unwrap_or_else(|error| {
            let status = self.child.try_wait();
            panic!("the fixture gave no answer ({error}); its exit status is {status:?}")
        })
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.kill();
        // A killed runtime leaves its sockets and its debugger's pipes behind.
        let (temp, pid) = (env::temp_dir(), self.pid());
        let prefixes =
            ["dotnet-diagnostic", "clr-debug-pipe", "mi-agent-1"].map(|it| format!("{it}-{pid}-"));
        for name in names_in(&temp) {
            if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                let _ = fs::remove_file(temp.join(name));
            }
        }
    }
}
