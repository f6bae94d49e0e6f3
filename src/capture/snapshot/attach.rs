//! Connects to a process's agent, and first attaches one if it has none.

use std::{
    fs::{self, File, Permissions},
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    os::{
        fd::{AsRawFd, RawFd},
        unix::{
            ffi::OsStrExt,
            fs::{OpenOptionsExt, PermissionsExt, fchown},
        },
    },
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use agent::{channel, profiler, protocol};
use socket2::{Domain, SockAddr, Socket, Type};

use super::{
    Patient,
    link::{Link, Message},
    patient::folder_of,
    readiness::Lack,
    unavailable,
};
use crate::{
    cancel::Cancel,
    capture::block_on,
    context::Context,
    dac,
    error::{Error, ErrorKind, Result},
    ipc::{Endpoint, ProcessInfo},
    os::{
        process::{View, sockets},
        unbroken::unbroken,
    },
};

const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
const RETRY_DELAY: Duration = Duration::from_millis(20);
/// An agent can leave for idleness before a collector that is short of CPU has reached it.
const MOST_ATTACHES: usize = 3;
/// A tracker or sampler whose last collector has just left takes no new one.
const MOST_ASKS: usize = 5;
const CANNOT_LOAD: u32 = 0x8007_007E;
const NO_SLOT: u32 = 0x8013_136A;

/// The agent's socket and, for a moment, its file are beside the diagnostics socket.
pub(in crate::capture) struct Door<'a> {
    patient: &'a Patient,
    /// Held open, so that the target cannot lead a collector with more rights elsewhere.
    folder: File,
    /// No longer than that of the diagnostics socket, so that it fits an address too.
    name: String,
}

fn socket_name(info: &ProcessInfo) -> String {
    let cookie = u128::from_le_bytes(info.cookie.0) as u32;
    format!("mi-agent-{}-{}-{cookie:08x}", protocol::VERSION, info.pid)
}

impl<'a> Door<'a> {
    pub fn has_socket(endpoint: &Endpoint, info: &ProcessInfo) -> bool {
        folder_of(&endpoint.address)
            .join(socket_name(info))
            .exists()
    }

    pub fn of(patient: &'a Patient) -> Result<Self> {
        let address = &patient.peer.endpoint.address;
        let folder = File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(folder_of(address));
        let door = Self {
            patient,
            folder: folder.map_err(|error| {
                Lack::folder(&patient.folder, format_args!("cannot be opened: {error}"))
            })?,
            name: socket_name(&patient.info),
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
    pub fn enter(&self, context: &'a Context) -> Result<(Link<'a>, View)> {
        let cancel = &context.cancel;
        let (started, mut attaches) = (Instant::now(), 0);
        while started.elapsed() < self.patient.peer.timeout {
            cancel.check()?;
            match self.connect().map_err(|error| error.kind()) {
                Ok(socket) => {
                    if let Some(greeted) = self.greet(socket, context)? {
                        return Ok(greeted);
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

    /// Enters, asks and waits for the answer. `None` if the agent only ever closed the connection.
    pub fn ask(
        &self,
        question: &[u8],
        phase: &str,
        context: &'a Context,
    ) -> Result<Option<(Link<'a>, View, Message)>> {
        for _ in 0..MOST_ASKS {
            let (link, view) = self.enter(context)?;
            link.send(question);
            if let Some(answer) = link.next(phase)? {
                return Ok(Some((link, view, answer)));
            }
        }
        Ok(None)
    }

    /// Enters only if an agent is there.
    pub fn knock(&self, context: &'a Context) -> Result<Option<(Link<'a>, View)>> {
        (self.connect()).map_or(Ok(None), |socket| self.greet(socket, context))
    }

    /// `None` if the agent was just leaving.
    fn greet(&self, socket: Socket, context: &'a Context) -> Result<Option<(Link<'a>, View)>> {
        self.check_owner(&socket)?;
        let link = Link::new(socket, &self.patient.peer, context);
        Ok(link.greeting()?.map(|view| (link, view)))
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
        let word = |name: &str| [folder.join(name).as_os_str().as_bytes(), b"\0"].concat();
        let (class, socket) = (profiler::CLASS.bytes(), word(&self.name));
        let file = format!("mi-agent-{:016x}.so", RandomState::new().hash_one(()));
        let attach = async {
            if self.patient.is_this_process() {
                let library = dac::library_path().unwrap_or_default();
                let library = library.to_string_lossy();
                return (peer
                    .endpoint
                    .attach_profiler(peer.timeout, class, &library, &socket))
                .await;
            }
            let (library, data) = (folder.join(&file), [socket, word(&file)].concat());
            let command = (peer.timeout, class, &*library.to_string_lossy(), &data[..]);
            let send = |connection, bytes: &[u8]| {
                self.place_agent(&self.ours(&file), connection, bytes)
                    .map_err(|error| {
                        Lack::folder(folder, format_args!("the agent cannot be put in: {error}"))
                            .into()
                    })
            };
            peer.endpoint.attach_profiler_by(command, send).await
        };
        let attached = block_on(cancel.unless_raised(peer.within_timeout("attaching", attach)));
        // The agent has removed it, if it was loaded and had the right.
        let _ = fs::remove_file(self.ours(&file));
        match attached {
            Ok(()) => Ok(true),
            Err(error) if error.hresult() == Some(protocol::PRESENT) => Ok(false),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// Writes the file and sends the `command`. A death between the two would leave the file for good.
    fn place_agent(&self, path: &Path, connection: RawFd, command: &[u8]) -> io::Result<()> {
        unbroken(&|| {
            // So short a path is opened with no allocation.
            let mut file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o400)
                .open(path)?;
            file.set_permissions(Permissions::from_mode(0o444))?;
            file.write_all(AGENT)?;
            // In `/tmp`, only its owner can remove it.
            let _ = fchown(&file, self.patient.user, None);
            // A runtime that has gone shows when its answer is read.
            channel::send(connection, command, &[]);
            Ok(())
        })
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
