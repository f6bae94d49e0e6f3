//! What a runtime says of itself at its diagnostics port, which is all that a sidecar can know.

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::{
    capture::Peer, error::Result, heap::Origin, ipc::ProcessInfo, os::process::Environment,
};

pub(super) fn folder_of(socket: &Path) -> &Path {
    socket
        .parent()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(".".as_ref())
}

#[derive(Clone)]
pub struct Patient {
    pub(super) peer: Peer,
    pub(super) info: ProcessInfo,
    pub(super) environment: Environment,
    pub(super) user: Option<u32>,
    /// That of its diagnostics socket, as it names it.
    pub(super) folder: PathBuf,
}

impl Patient {
    pub(in crate::capture) async fn ask(peer: Peer) -> Result<Self> {
        let endpoint = &peer.endpoint;
        let answers = async {
            let info = ProcessInfo::describe(endpoint).await?;
            Ok((
                info,
                endpoint.environment().await?,
                endpoint.whereabouts().await?,
            ))
        };
        let (info, variables, (user, socket)) = peer.within_timeout("connecting", answers).await?;
        let environment = Environment::listed(&variables);
        let is_ours = |port: &PathBuf| port.file_name() == endpoint.address.file_name();
        let socket = socket.or_else(|| environment.ports().find(is_ours));
        let socket = socket.unwrap_or_else(|| endpoint.address.clone());
        Ok(Self {
            folder: folder_of(&socket).to_owned(),
            peer,
            info,
            environment,
            user,
        })
    }

    pub fn major_version(&self) -> u32 {
        self.info.major_version()
    }

    pub(super) fn is_this_process(&self) -> bool {
        self.peer.endpoint.pid == Some(std::process::id())
    }

    pub(super) fn origin(&self, pause: Duration) -> Origin {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok();
        Origin {
            // In a container, its own id, as a walk and a dump have it. They can then be one series.
            pid: self.info.pid as u32,
            process_name: self.info.entry_assembly.clone(),
            runtime_version: self.info.runtime_version.clone(),
            unix_ms: now.map(|now| now.as_millis() as i64),
            pause: Some(pause),
            ..Origin::default()
        }
    }
}
