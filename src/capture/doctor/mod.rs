//! Whether a process can be captured, check by check. Nothing here changes the process.

use std::time::Duration;

use serde::Serialize;

use super::{block_on, dump::check_createdump};
use crate::{
    budget::MB,
    context::{Context, Phase},
    error::{ErrorKind, Result},
    ipc::{self, Cause, Endpoint, Obstacle, ProcessInfo},
    os::{
        memory,
        process::{self, Environment, files},
    },
};

/// A runtime that is well answers in a millisecond.
const ANSWER_LIMIT: Duration = Duration::from_secs(10);
const OLDEST_RUNTIME: u32 = 6;
const LEAST_HEADROOM: u64 = 64 * MB;

#[cfg(can_fork)]
mod snapshot;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Status {
    Passed,
    /// Some captures are limited, and the rest work.
    Note,
    Failed,
    Skipped,
}

#[derive(Serialize)]
pub(crate) struct Check {
    pub name: &'static str,
    pub status: Status,
    pub message: String,
    pub remedy: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Checkup {
    pub pid: u32,
    pub can_capture: bool,
    /// As far as can be told without an attach.
    pub can_snapshot: bool,
    /// The same for a survey, which needs less memory.
    pub can_survey: bool,
    pub checks: Vec<Check>,
}

/// A check without its name.
struct Finding(Status, String, Option<&'static str>);

fn passed(message: &str) -> Finding {
    Finding(Status::Passed, message.to_owned(), None)
}

fn note(message: &str, remedy: &'static str) -> Finding {
    Finding(Status::Note, message.to_owned(), Some(remedy))
}

fn failed(message: &str, remedy: &'static str) -> Finding {
    Finding(Status::Failed, message.to_owned(), Some(remedy))
}

fn skipped(message: &str) -> Finding {
    Finding(Status::Skipped, message.to_owned(), None)
}

fn no_port() -> Finding {
    skipped("No connection was made.")
}

fn hidden() -> Finding {
    skipped("This takes the right to read the process in Linux's /proc.")
}

pub(crate) fn check_process(pid: u32, timeout: Duration, context: &Context) -> Result<Checkup> {
    context.enter(Phase::Connecting);
    let port = match ipc::find_endpoint(pid) {
        Err((_, absent)) if absent.kind == ErrorKind::ProcessNotFound => {
            return Err(absent.into_error());
        }
        port => port,
    };
    let runtime = match &port {
        Ok(endpoint) => ask_runtime(pid, endpoint, timeout.min(ANSWER_LIMIT), context)?,
        Err(_) => no_port(),
    };
    let has_answered = matches!(runtime.0, Status::Passed | Status::Note);
    let examinee = Examinee {
        pid,
        port,
        environment: Environment::of(pid),
    };
    let ([can_snapshot, can_survey], snapshot) = match &examinee.port {
        Ok(endpoint) if has_answered => snapshot::check(pid, endpoint, context),
        _ => ([false; 2], skipped("The runtime has not answered.")),
    };
    let findings = [
        ("socket", examinee.unless(Cause::Socket, Examinee::socket)),
        (
            "permissions",
            examinee.unless(Cause::Permissions, Examinee::permissions),
        ),
        (
            "variables",
            examinee.unless(Cause::Variables, Examinee::variables),
        ),
        ("startup", examinee.startup()),
        ("runtime", runtime),
        ("createdump", examinee.createdump()),
        ("temp", examinee.unless(Cause::Temp, Examinee::temp)),
        ("memory", examinee.memory()),
        ("snapshot", snapshot),
    ];
    context.cancel.check()?;
    let named = |(name, Finding(status, message, remedy))| Check {
        name,
        status,
        message,
        remedy,
    };
    let checks: Vec<Check> = findings.into_iter().map(named).collect();
    Ok(Checkup {
        pid,
        can_capture: checks.iter().all(|check| check.status != Status::Failed),
        can_snapshot,
        can_survey,
        checks,
    })
}

fn ask_runtime(
    pid: u32,
    endpoint: &Endpoint,
    limit: Duration,
    context: &Context,
) -> Result<Finding> {
    if process::is_stopped(pid) {
        let remedy = "Continue it with kill -CONT, or in its debugger.";
        return Ok(failed("The process is stopped.", remedy));
    }
    let asking = async { Ok(tokio::time::timeout(limit, ProcessInfo::ask(endpoint)).await) };
    let answer = block_on(context.cancel.unless_raised(asking))?;
    let remedy = "It serves one command at a time: let any dump or heap walk end, and check again.";
    Ok(match answer {
        Ok(Ok(info)) if info.major_version() >= OLDEST_RUNTIME => {
            let message = format!(".NET {} answers.", info.runtime_version);
            passed(&message)
        }
        Ok(Ok(_)) => {
            let message = "The runtime is older than .NET 6, where captures are untested.";
            note(message, "Move to a newer runtime.")
        }
        Ok(Err(error)) => failed(&error.to_string(), remedy),
        Err(_) => failed(&format!("The runtime did not answer in {limit:?}."), remedy),
    })
}

struct Examinee {
    pid: u32,
    port: Result<Endpoint, (Cause, Obstacle)>,
    environment: Option<Environment>,
}

impl Examinee {
    /// The reason that there is no port fails one check: the one for its cause.
    fn unless(&self, cause: Cause, check: fn(&Self) -> Finding) -> Finding {
        match &self.port {
            Err((found, obstacle)) if *found == cause => failed(&obstacle.problem, obstacle.remedy),
            _ => check(self),
        }
    }

    fn socket(&self) -> Finding {
        match &self.port {
            Ok(endpoint) => passed(&format!(
                "The process listens at {}.",
                endpoint.address.display()
            )),
            Err(_) => no_port(),
        }
    }

    fn permissions(&self) -> Finding {
        match (&self.port, process::is_closed_to_us(self.pid)) {
            (Err(_), _) => no_port(),
            (Ok(_), false) => passed("This user may connect."),
            (Ok(_), true) => note(
                "This user may connect, but not see the process's files, so a dump needs a folder \
                 that both sides have at one path.",
                "Run with its user and group, or with the SYS_PTRACE capability.",
            ),
        }
    }

    fn variables(&self) -> Finding {
        match self.port.is_ok() || self.environment.is_some() {
            true => passed("No variable keeps the diagnostics port closed."),
            false => hidden(),
        }
    }

    fn startup(&self) -> Finding {
        match (&self.port, &self.environment) {
            (Err(_), _) => no_port(),
            (_, None) => hidden(),
            _ => match ipc::check_started(self.pid) {
                Ok(()) => passed("The runtime is not suspended at its start."),
                Err(obstacle) => failed(&obstacle.problem, obstacle.remedy),
            },
        }
    }

    fn createdump(&self) -> Finding {
        match check_createdump(self.pid) {
            Some(Ok(())) => passed("createdump is beside the runtime, and executable."),
            Some(Err(obstacle)) => note(&obstacle.problem, obstacle.remedy),
            None if self.environment.is_none() => hidden(),
            None => skipped("The process has no runtime folder to look in."),
        }
    }

    fn temp(&self) -> Finding {
        let Some(folder) = self.environment.as_ref().map(Environment::temp_folder) else {
            return hidden();
        };
        match files::why_unwritable(self.pid, &folder) {
            None => passed("The process may write to its temp directory."),
            Some(fault) => note(
                &format!(
                    "The process's temp directory, {}, {fault}.",
                    folder.display()
                ),
                "Write dumps to a folder that it mounts too, and repair the directory before it restarts.",
            ),
        }
    }

    /// The bytes that are left, and whether they are enough to be at ease.
    fn headroom(&self) -> Option<(u64, bool)> {
        let (resident, left) = (
            process::resident_bytes(self.pid)?,
            memory::headroom(self.pid),
        );
        Some((left, left >= LEAST_HEADROOM.max(resident / 2)))
    }

    fn memory(&self) -> Finding {
        let Some((left, is_enough)) = self.headroom() else {
            return hidden();
        };
        let left = left / MB;
        match is_enough {
            true => passed(&format!("The process may take {left} MB more.")),
            false => note(
                &format!(
                    "The process may take only {left} MB more, so a heap capture may be over its budget."
                ),
                "Raise its memory limit, capture earlier, or write a dump to a disk.",
            ),
        }
    }
}

#[cfg(not(can_fork))]
mod snapshot {
    use super::{Context, Endpoint, Finding, note};

    pub(super) fn check(_: u32, _: &Endpoint, _: &Context) -> ([bool; 2], Finding) {
        let message = "No snapshot can be taken: it needs Linux, on x64 or Arm64.";
        ([false; 2], note(message, "Walk its heap instead."))
    }
}
