//! The ways in which a user names a runtime.

use super::{Endpoint, discovery, transport};
use crate::error::Result;

/// A runtime, as the user names it.
#[derive(Clone, Debug)]
pub(crate) enum Target {
    Pid(u32),
    Name(String),
    Port(String),
}

impl Target {
    /// For captures: a runtime that is suspended at its start is an error.
    pub fn locate(&self) -> Result<Endpoint> {
        let endpoint = self.locate_even_if_suspended()?;
        discovery::refuse_suspended(endpoint.pid, &endpoint.address)?;
        Ok(endpoint)
    }

    /// For what is meant for a suspended runtime, such as resuming it.
    pub fn locate_even_if_suspended(&self) -> Result<Endpoint> {
        match self {
            Self::Pid(pid) => discovery::locate_pid(*pid),
            Self::Name(name) => discovery::locate_pid(discovery::only_process_named(name)?),
            Self::Port(port) => Ok(Endpoint {
                address: transport::port_address(port.strip_suffix(",connect").unwrap_or(port)),
                pid: None,
            }),
        }
    }
}
