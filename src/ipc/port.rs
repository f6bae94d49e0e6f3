//! A port that the user named: one that a runtime listens at, or one that we listen at for it.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use super::{Endpoint, Guid, Server, Startup, local_socket, reverse::Wanted};
use crate::{
    context::Context,
    error::{Error, Result},
};

#[derive(Clone)]
pub(crate) struct Port {
    address: PathBuf,
    /// Which runtime to wait for. `None`: the runtime is the one that listens.
    wanted: Option<Wanted>,
    /// Of the wait.
    timeout: Duration,
    context: Arc<Context>,
}

impl Port {
    /// `PATH`, `PATH,connect`, `PATH,listen` or `PATH,listen=COOKIE`. Any other comma is the path's.
    pub fn parse(
        text: &str,
        pid: Option<u32>,
        timeout: Duration,
        context: Arc<Context>,
    ) -> Result<Self> {
        let (path, tag) = text.rsplit_once(',').unwrap_or((text, ""));
        let tag = tag.trim().to_ascii_lowercase();
        let (path, wanted) = match (tag.as_str(), tag.strip_prefix("listen=")) {
            (_, Some(cookie)) => (path, Some(Wanted::Cookie(Guid::parse(cookie)?))),
            ("listen", _) => (path, Some(pid.map_or(Wanted::First, Wanted::Pid))),
            ("connect", _) => (path, None),
            ("suspend" | "nosuspend", _) => {
                return Err(Error::invalid_argument(format!(
                    "{tag} belongs in the app's DOTNET_DiagnosticPorts. Here, write PATH,listen."
                )));
            }
            _ => (text, None),
        };
        if path.is_empty() {
            let message = format!("The port {text:?} has no path.");
            return Err(Error::invalid_argument(message));
        }
        Ok(Self {
            address: local_socket::port_address(path),
            wanted,
            timeout,
            context,
        })
    }

    /// Blocks until the runtime has connected, if we are the one that listens.
    pub(super) fn locate(&self) -> Result<Endpoint> {
        let mut endpoint = match self.wanted {
            None => Endpoint::new(self.address.clone(), None),
            Some(wanted) => {
                let server = match wanted {
                    Wanted::Cookie(_) => Server::existing(&self.address)?,
                    _ => Server::open(&self.address)?,
                };
                server.endpoint_of(wanted, self.timeout, &self.context)?
            }
        };
        endpoint.startup = Startup::Resume;
        Ok(endpoint)
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(formatter)
    }
}
