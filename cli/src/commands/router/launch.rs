//! The program that the router starts, and the signals that it ignores.

use std::process::{Child, Command};

use clap::ValueEnum;
use memory_introspect::ErrorKind;

use crate::failure::{Failure, Outcome};

const VARIABLE: &str = "DOTNET_DiagnosticPorts";

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Signal {
    Sigint,
    Sigquit,
}

/// Ended on drop.
pub struct App(Child);

impl Drop for App {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A launcher that names the variable in its arguments passes it on to a device. It may be a .NET
/// program itself, so it does not get the variable too.
pub fn start(words: &[String], ports: &str) -> Outcome<Option<App>> {
    let Some((program, arguments)) = words.split_first() else {
        return Ok(None);
    };
    let (mut command, placeholder) = (Command::new(program), format!("${{{VARIABLE}}}"));
    command.args(arguments.iter().map(|it| it.replace(&placeholder, ports)));
    if !arguments.iter().any(|it| it.contains(&placeholder)) {
        command.env(VARIABLE, ports);
    }
    let child = command.spawn().map_err(|error| {
        Failure::new(ErrorKind::Io, format!("Cannot start {program}: {error}."))
    })?;
    Ok(Some(App(child)))
}

#[cfg(unix)]
pub fn ignore_signals(signals: &[Signal]) -> Outcome {
    for signal in signals {
        let number = match signal {
            Signal::Sigint => libc::SIGINT,
            Signal::Sigquit => libc::SIGQUIT,
        };
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(number, libc::SIG_IGN) };
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn ignore_signals(signals: &[Signal]) -> Outcome {
    match signals {
        [] => Ok(()),
        _ => Err(Failure::new(
            ErrorKind::Unsupported,
            "--block-signals needs Linux or macOS. Leave it out.",
        )),
    }
}
