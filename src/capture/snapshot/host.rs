//! Makes this process ready to copy itself, and keeps what reading the copy needs to know of it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use agent::profiler;

use super::unavailable;
use crate::{
    cancel::Cancel,
    capture::{HeapOptions, Peer, block_on, readiness},
    context::Context,
    dac::{self, HelperProgram},
    error::{ErrorKind, Result},
    heap::Origin,
    image::Install,
    ipc::{ProcessInfo, Target},
};

pub(super) struct Host {
    pub runtime: Install,
    pub helper: HelperProgram,
    info: ProcessInfo,
}

impl Host {
    /// Leaves the library attached to the runtime as a profiler.
    pub fn examine(options: &HeapOptions, context: &Context) -> Result<Self> {
        let pid = std::process::id();
        if !matches!(options.target, Target::Pid(target) if target == pid) {
            return Err(unavailable("a process can only copy itself, named by id."));
        }
        Ok(Self {
            runtime: readiness::check(pid).map_err(unavailable)?,
            helper: HelperProgram::find().map_err(unavailable)?,
            info: block_on(async {
                tokio::select! {
                    () = context.cancel.raised() => Err(Cancel::error()),
                    attached = attach(options) => attached,
                }
            })?,
        })
    }

    pub fn origin(&self, pause: Duration) -> Origin {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok();
        Origin {
            pid: std::process::id(),
            process_name: self.info.entry_assembly.clone(),
            runtime_version: self.info.runtime_version.clone(),
            unix_ms: now.map(|now| now.as_millis() as i64),
            pause: Some(pause),
            ..Origin::default()
        }
    }
}

async fn attach(options: &HeapOptions) -> Result<ProcessInfo> {
    let peer = Peer {
        endpoint: options.target.locate()?,
        timeout: options.timeout,
    };
    let info = peer.within_timeout("connecting", ProcessInfo::ask(&peer.endpoint));
    let info = info.await?;
    if !profiler::is_attached() {
        let library = dac::library_path().unwrap_or_default();
        let path = library.to_string_lossy();
        let attach =
            (peer.endpoint).attach_profiler(peer.timeout, profiler::CLASS.bytes(), &path, &[]);
        match peer.within_timeout("attaching", attach).await {
            // An earlier job may have been cancelled while it attached.
            _ if profiler::is_attached() => {}
            Err(error) if error.kind() == ErrorKind::Timeout => return Err(error),
            refused => {
                let why = refused.map_or_else(|error| error.to_string(), |()| String::new());
                return Err(unavailable(format_args!(
                    "the runtime did not let its profiler attach. {why}"
                )));
            }
        }
    }
    Ok(info)
}
