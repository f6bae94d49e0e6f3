//! Connects to a process's agent, and first attaches one if it has none.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStrExt,
            fs::{OpenOptionsExt, PermissionsExt, fchown},
        },
    },
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use agent::{profiler, protocol};
use socket2::{Domain, SockAddr, Socket, Type};
use tempfile::NamedTempFile;

use super::{
    Patient, link::Link, patient::folder_of, readiness::Lack, unavailable, unless_cancelled,
};
use crate::{
    cancel::Cancel,
    dac,
    error::{Error, ErrorKind, Result},
    os::process::{View, sockets},
};

const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
const RETRY_DELAY: Duration = Duration::from_millis(20);
/// An agent can leave for idleness before a collector that is short of CPU has reached it.
const MOST_ATTACHES: usize = 3;
const CANNOT_LOAD: u32 = 0x8007_007E;
const NO_SLOT: u32 = 0x8013_136A;

/// The agent's socket and, for a moment, its file are beside the diagnostics socket.
pub(super) struct Door<'a> {
    patient: &'a Patient,
    /// Held open, so that the target cannot lead a collector with more rights elsewhere.
    folder: File,
    /// No longer than that of the diagnostics socket, so that it fits an address too.
    name: String,
}

impl<'a> Door<'a> {
    pub fn of(patient: &'a Patient) -> Result<Self> {
        let address = &patient.peer.endpoint.address;
        let folder = File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(folder_of(address));
        let cookie = u128::from_le_bytes(patient.info.cookie.0) as u64;
        let door = Self {
            patient,
            folder: folder.map_err(|error| {
                Lack::folder(&patient.folder, format_args!("cannot be opened: {error}"))
            })?,
            name: format!("mi-agent-{}-{cookie:016x}", protocol::VERSION),
        };
        match door
            .ours(address.file_name().unwrap_or_default())
            .symlink_metadata()
        {
            Ok(_) => Ok(door),
            Err(_) => Err(Lack::folder(&patient.folder, "no longer has that socket").into()),
        }
    }

    fn ours(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new(&format!("/proc/self/fd/{}", self.folder.as_raw_fd())).join(name)
    }

    /// A process that was killed has not removed it.
    pub fn remove_socket(&self) {
        let _ = fs::remove_file(self.ours(&self.name));
    }

    /// Waits for the collectors that came first.
    pub fn enter(&self, cancel: &'a Cancel) -> Result<(Link<'a>, View)> {
        let (started, mut attaches) = (Instant::now(), 0);
        while started.elapsed() < self.patient.peer.timeout {
            cancel.check()?;
            match self.connect().map_err(|error| error.kind()) {
                Ok(socket) => {
                    self.check_owner(&socket)?;
                    let link = Link::new(socket, &self.patient.peer, cancel);
                    // With none, the agent was just leaving.
                    if let Some(view) = link.greeting()? {
                        return Ok((link, view));
                    }
                }
                Err(io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
                    if attaches == MOST_ATTACHES {
                        return Err(Lack::folder(
                            &self.patient.folder,
                            "is not shared with this program",
                        )
                        .into());
                    }
                    if self.attach(cancel)? {
                        attaches += 1;
                        continue;
                    }
                }
                Err(io::ErrorKind::WouldBlock) => {}
                Err(fault) => {
                    return Err(unavailable(format_args!(
                        "its agent cannot be reached: {fault}."
                    )));
                }
            }
            thread::sleep(RETRY_DELAY);
        }
        Err(self.patient.peer.timed_out("connecting to its agent"))
    }

    fn connect(&self) -> io::Result<Socket> {
        let socket = Socket::new(Domain::UNIX, Type::from(libc::SOCK_SEQPACKET), None)?;
        socket.set_nonblocking(true)?;
        socket.connect(&SockAddr::unix(self.ours(&self.name))?)?;
        Ok(socket)
    }

    /// Anyone can make a socket in `/tmp`.
    fn check_owner(&self, socket: &Socket) -> Result<()> {
        if sockets::peer(socket).map(|(_, user)| user) == self.patient.user {
            return Ok(());
        }
        let path = self.patient.folder.join(&self.name);
        Err(unavailable(format_args!(
            "{} is another user's. Remove it.",
            path.display()
        )))
    }

    /// False if another collector was first.
    fn attach(&self, cancel: &Cancel) -> Result<bool> {
        let Patient { peer, folder, .. } = self.patient;
        peer.require_room_for_sessions()?;
        let attach = async {
            // The agent removes its file too, so only a death before the command is sent leaves it.
            let file = (!self.patient.is_this_process())
                .then(|| self.place_agent())
                .transpose();
            let file = file.map_err(|error| {
                Lack::folder(
                    folder,
                    format_args!("this program cannot write to: {error}"),
                )
            })?;
            let placed = file
                .as_ref()
                .and_then(|it| Some(folder.join(it.path().file_name()?)));
            let paths = [Some(folder.join(&self.name)), placed.clone()]
                .into_iter()
                .flatten();
            let data: Vec<u8> = paths
                .flat_map(|it| [it.as_os_str().as_bytes(), b"\0"].concat())
                .collect();
            let library = placed.or_else(dac::library_path).unwrap_or_default();
            let (class, library) = (profiler::CLASS.bytes(), library.to_string_lossy());
            (peer
                .endpoint
                .attach_profiler(peer.timeout, class, &library, &data))
            .await
        };
        match unless_cancelled(peer.within_timeout("attaching", attach), cancel) {
            Ok(()) => Ok(true),
            Err(error) if error.hresult() == Some(protocol::PRESENT) => Ok(false),
            Err(error) => Err(self.explain(error)),
        }
    }

    fn place_agent(&self) -> io::Result<NamedTempFile> {
        let mut builder = tempfile::Builder::new();
        let mut file = builder
            .prefix("mi-agent-")
            .suffix(".so")
            .tempfile_in(self.ours(""))?;
        file.write_all(AGENT)?;
        file.as_file()
            .set_permissions(Permissions::from_mode(0o444))?;
        // In `/tmp`, only its owner can remove it. Without that right, we do.
        let _ = fchown(file.as_file(), self.patient.user, None);
        Ok(file)
    }

    fn explain(&self, error: Error) -> Error {
        let folder = &self.patient.folder;
        match error.hresult() {
            Some(CANNOT_LOAD) => {
                Lack::folder(folder, "it cannot load code from: it may be mounted noexec").into()
            }
            Some(NO_SLOT) => Lack::no_slot().into(),
            Some(protocol::FORBIDDEN) => {
                Lack::forbidden("DOTNET_EnableDiagnostics_Profiler").into()
            }
            Some(code) if code >> 16 == protocol::FORBIDDEN >> 16 => {
                let fault = io::Error::from_raw_os_error((code - protocol::FORBIDDEN) as i32);
                let folder = folder.display();
                unavailable(format_args!(
                    "the agent cannot have a thread and a socket in {folder}: {fault}."
                ))
            }
            Some(_) if error.kind() != ErrorKind::Timeout => unavailable(error),
            _ => error,
        }
    }
}
