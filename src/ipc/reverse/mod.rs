//! A port that runtimes connect to. Each says who it is, waits for one command, and connects again.
//!
//! Jobs that name the same path share one server, which closes with the last of them. Its thread
//! accepts connections, and also wakes the jobs that have taken one.

mod accept;
mod roster;
mod socket;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Weak, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use self::roster::Roster;
pub(crate) use self::roster::{Arrival, Wanted};
use super::{Endpoint, Guid, local_socket, transport::Connection};
use crate::{
    cancel::Cancel,
    context::Context,
    error::{Error, ErrorKind, Result, Warning, WarningKind},
};

/// How often a wait looks for what nothing announces: a cancellation, or a runtime's death.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An entry stays until its socket is closed, which is a little after its last user has gone.
static SERVERS: Mutex<Vec<(PathBuf, Weak<Server>)>> = Mutex::new(Vec::new());

pub(crate) struct Server {
    address: PathBuf,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    roster: Mutex<Roster>,
    changed: Condvar,
    changed_async: Notify,
    closing: Cancel,
}

impl Server {
    /// As the user writes it, with no `,listen`.
    pub fn named(name: &str) -> Result<Arc<Self>> {
        Self::open(&local_socket::port_address(name))
    }

    pub(super) fn open(address: &Path) -> Result<Arc<Self>> {
        let address = absolute(address);
        loop {
            let mut servers = SERVERS.lock();
            let Some((_, known)) = servers.iter().find(|(known, _)| *known == address) else {
                let server = Arc::new(Self::start(address.clone())?);
                servers.push((address, Arc::downgrade(&server)));
                return Ok(server);
            };
            if let Some(server) = known.upgrade() {
                return Ok(server);
            }
            drop(servers);
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub(super) fn existing(address: &Path) -> Result<Arc<Self>> {
        let address = absolute(address);
        let servers = SERVERS.lock();
        let known = servers.iter().find(|(known, _)| *known == address);
        known.and_then(|(_, it)| it.upgrade()).ok_or_else(|| {
            let message = format!(
                "This process no longer listens at {}. Keep the listener open while its runtimes \
                 are in use.",
                address.display()
            );
            Error::new(ErrorKind::NotReachable, message)
        })
    }

    fn start(address: PathBuf) -> Result<Self> {
        let shared = Arc::<Shared>::default();
        let (bound, is_bound) = mpsc::channel();
        let (path, state) = (address.clone(), shared.clone());
        let thread = thread::Builder::new().name("mi-listen".to_owned());
        let thread = thread
            .spawn(move || accept::serve(&path, &state, &bound))
            .map_err(Error::no_thread)?;
        is_bound.recv().map_err(Error::internal)??;
        Ok(Self {
            address,
            shared,
            thread: Some(thread),
        })
    }

    /// The text of a port that leads to this runtime alone.
    pub fn port_of(&self, cookie: Guid) -> String {
        format!("{},listen={cookie}", self.address.display())
    }

    /// Blocks until `look` finds something, or the job is cancelled. `None`: `deadline` has passed.
    /// Warns of the rejections that follow the first `seen`, and counts them there.
    fn wait_for(
        &self,
        look: &dyn Fn(&mut Roster) -> Result<Option<Arrival>>,
        seen: &mut u64,
        deadline: Option<Instant>,
        context: &Context,
    ) -> Result<Option<Arrival>> {
        let mut roster = self.shared.roster.lock();
        loop {
            context.warn_all(roster.reasons_after(*seen).map(|it| self.bad_peer(it)));
            *seen = roster.rejections;
            context.cancel.check()?;
            let found = look(&mut roster)?;
            if found.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(found);
            }
            self.shared.changed.wait_for(&mut roster, POLL_INTERVAL);
        }
    }

    fn bad_peer(&self, reason: &str) -> Warning {
        let address = self.address.display();
        let message = format!("A connection to {address} was closed, because {reason}.");
        Warning::new(WarningKind::BadPeer, message)
    }

    /// Tells of each runtime once, until the job is cancelled.
    pub fn follow(&self, announce: &dyn Fn(&Arrival), context: &Context) {
        let (mut last, mut seen) = (0, 0);
        while let Ok(Some(next)) = self.wait_for(&|it| Ok(it.after(last)), &mut seen, None, context)
        {
            last = next.number;
            announce(&next);
        }
    }

    pub(super) fn endpoint_of(
        self: Arc<Self>,
        wanted: Wanted,
        timeout: Duration,
        context: &Context,
    ) -> Result<Endpoint> {
        let look = |roster: &mut Roster| match (roster.find(wanted), wanted) {
            (None, Wanted::Cookie(_)) => Err(self.exited()),
            (found, _) => Ok(found),
        };
        let mut seen = self.shared.roster.lock().rejections;
        let found = self.wait_for(&look, &mut seen, Some(Instant::now() + timeout), context)?;
        let Arrival {
            cookie, local_pid, ..
        } = found.ok_or_else(|| self.nobody_came(wanted, timeout))?;
        let mut endpoint = Endpoint::new(self.address.clone(), local_pid);
        endpoint.caller = Some(Caller {
            server: self,
            cookie,
        });
        Ok(endpoint)
    }

    fn nobody_came(&self, wanted: Wanted, timeout: Duration) -> Error {
        let (address, roster) = (self.address.display(), self.shared.roster.lock());
        let which = match wanted {
            Wanted::Pid(pid) => format!(" with process id {pid}"),
            _ => String::new(),
        };
        let mut message = format!(
            "No runtime{which} connected to {address} within {timeout:?}. Start the app as this \
             user with DOTNET_DiagnosticPorts={address}, or raise Timeout (--timeout)."
        );
        if let Some(other) = roster.after(0) {
            let pid = other.pid;
            message += &format!(" Process {pid} did connect, and an id of 0 takes any.");
        }
        if let Some(reason) = roster.reasons_after(0).last() {
            message = format!("{message} {}", self.bad_peer(reason).message);
        }
        Error::new(ErrorKind::Timeout, message)
    }

    fn exited(&self) -> Error {
        let address = self.address.display();
        let message = format!("The runtime that was connected to {address} has exited.");
        Error::new(ErrorKind::ProcessExited, message)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.closing.raise();
        let _ = self.thread.take().map(JoinHandle::join);
        SERVERS.lock().retain(|(known, _)| *known != self.address);
    }
}

fn absolute(address: &Path) -> PathBuf {
    std::path::absolute(address).unwrap_or_else(|_| address.into())
}

/// One of the runtimes that connect to a server.
#[derive(Clone)]
pub(crate) struct Caller {
    server: Arc<Server>,
    pub cookie: Guid,
}

impl Caller {
    /// The runtime connects again only once it has done its last command, which can take long.
    pub(super) async fn connection(&self) -> Result<Connection> {
        let shared = &self.server.shared;
        loop {
            let changed = shared.changed_async.notified();
            let taken = shared.roster.lock().take(self.cookie);
            if let Some(connection) = taken.ok_or_else(|| self.server.exited())? {
                return Ok(connection);
            }
            let _ = tokio::time::timeout(POLL_INTERVAL, changed).await;
        }
    }

    /// A connection that was in use has ended too soon.
    pub(super) fn hung_up(&self) {
        self.server.shared.roster.lock().hung_up(self.cookie);
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cookie, formatter)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::{io::Write, os::unix::net::UnixStream};

    use super::*;

    #[test]
    fn a_peer_that_is_turned_away_during_an_announcement_is_warned_of() {
        let folder = tempfile::tempdir().unwrap();
        let (port, context) = (folder.path().join("port"), Context::default());
        let server = Server::open(&port).unwrap();
        let mut runtime = UnixStream::connect(&port).unwrap();
        runtime.write_all(b"ADVR_V1\0").unwrap();
        runtime.write_all(&[1; 26]).unwrap();
        let announce = |_: &Arrival| {
            server.shared.roster.lock().reject("it lied");
            context.cancel.raise();
        };
        server.follow(&announce, &context);
        let warnings = context.status().warnings;
        assert!(warnings.iter().any(|it| it.message.contains("it lied")));
    }
}
