//! The ways in which a user names a runtime.

use super::{Endpoint, Port, Startup, discovery};
use crate::error::Result;

/// A runtime, as the user names it.
#[derive(Clone, Debug)]
pub(crate) enum Target {
    Pid(u32),
    Name(String),
    Port(Port),
    /// One of the above, of which the user has said what to do if it is suspended at its start.
    Starting(Box<Target>, Startup),
}

impl Target {
    /// For captures. A suspended runtime is an error, unless it waits for us or the user knows.
    pub fn locate(&self) -> Result<Endpoint> {
        let endpoint = self.locate_even_if_suspended()?;
        if endpoint.caller.is_none() && !matches!(self, Self::Starting(..)) {
            discovery::refuse_suspended(endpoint.pid, &endpoint.address)?;
        }
        Ok(endpoint)
    }

    /// For what is meant for a suspended runtime, such as resuming it.
    pub fn locate_even_if_suspended(&self) -> Result<Endpoint> {
        match self {
            Self::Pid(pid) => discovery::locate_pid(*pid),
            Self::Name(name) => discovery::locate_pid(discovery::only_process_named(name)?),
            Self::Port(port) => port.locate(),
            Self::Starting(target, startup) => Ok(Endpoint {
                startup: *startup,
                ..target.locate_even_if_suspended()?
            }),
        }
    }
}
