//! Requests about processes.

use super::{Output, Request};
use crate::{error::Result, ipc, report::ProcessList};

pub(super) fn list(request: Request<'_>) -> Result<Output> {
    request.begin()?;
    let processes = ipc::list_processes();
    Output::report(&ProcessList { processes })
}
