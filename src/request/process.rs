//! Requests about processes.

use super::{Output, Request};
use crate::{
    capture,
    error::{Error, Result},
    ipc::{self, Target},
    report::ProcessList,
};

pub(super) fn list(request: Request<'_>) -> Result<Output> {
    request.begin()?;
    let processes = ipc::list_processes();
    Output::report(&ProcessList { processes })
}

pub(super) fn check(mut request: Request<'_>) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let context = request.begin()?;
    let pid = match target {
        Target::Pid(pid) => pid,
        Target::Name(name) => ipc::only_process_named(&name)?,
        _ => {
            let message = "A port does not tell which process to check. Give its id or name.";
            return Err(Error::invalid_argument(message));
        }
    };
    Output::report(&capture::check_process(pid, timeout, context)?)
}
