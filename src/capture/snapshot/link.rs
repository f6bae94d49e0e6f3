//! One connection to an agent, which is one frozen copy or one request to its tracker or sampler.
//! `agent::protocol` has the order of messages.

use std::{
    ffi::OsString,
    fs::File,
    io,
    mem::ManuallyDrop,
    net::Shutdown,
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::{ffi::OsStrExt, net::UnixStream},
    },
    thread,
    time::{Duration, Instant},
};

use agent::{
    channel::{self, Descriptor},
    protocol::{Ending, GO_ON, HEAP_IS_READ, Order, Report},
};
use socket2::{Domain, Socket, Type};

use super::{readiness::Lack, unavailable, unsound};
use crate::{
    budget::{Budget, MB},
    capture::{Peer, block_on},
    context::Context,
    error::{Error, ErrorKind, Result},
    os::process::View,
};

/// The agent's own looks at a large copy are too far apart for a container that is nearly full.
const POLL_MICROSECONDS: u64 = 5000;

pub(in crate::capture) type Message = (Report, [Option<File>; 4]);
/// The copy's budget, and a check of its container that ends it by failing.
type Limits<'a> = (&'a Budget, &'a (dyn Fn() -> Result<()> + Sync));

pub(in crate::capture) struct Link<'a> {
    socket: Socket,
    peer: &'a Peer,
    context: &'a Context,
}

pub(super) struct Frozen {
    /// Reading this shares the pages on, where `process_vm_readv` would copy each.
    pub memory: File,
    pub helper: UnixStream,
    pub surveyor: Socket,
    pub pause: Duration,
}

fn file(descriptor: Descriptor) -> File {
    // SAFETY: it is open, and its owner gives it up.
    unsafe { File::from_raw_fd(ManuallyDrop::new(descriptor).0) }
}

fn packet_sockets() -> io::Result<(Socket, Socket)> {
    Socket::pair(Domain::UNIX, Type::from(libc::SOCK_SEQPACKET), None)
}

impl<'a> Link<'a> {
    pub(super) fn new(socket: Socket, peer: &'a Peer, context: &'a Context) -> Self {
        Self {
            socket,
            peer,
            context,
        }
    }

    /// `None` if the agent has closed the connection.
    pub fn next(&self, phase: &str) -> Result<Option<Message>> {
        self.next_while(phase, || ())
    }

    fn next_while(&self, phase: &str, look: impl FnMut()) -> Result<Option<Message>> {
        self.wait(phase, look)?;
        let received = Report::receive(self.socket.as_raw_fd());
        Ok(received.map(|(report, lent)| (report, lent.map(|it| it.map(file)))))
    }

    /// A message that is no report.
    pub fn next_part<'b>(&self, phase: &str, buffer: &'b mut [u8]) -> Result<Option<&'b [u8]>> {
        self.wait(phase, || ())?;
        Ok(channel::receive(self.socket.as_raw_fd(), buffer).map(|it| it.0))
    }

    fn wait(&self, phase: &str, mut look: impl FnMut()) -> Result<()> {
        let (socket, asked) = (self.socket.as_raw_fd(), Instant::now());
        look();
        while channel::wait([socket], POLL_MICROSECONDS) == [false] {
            look();
            self.context.cancel.check()?;
            if asked.elapsed() > self.peer.timeout {
                return Err(self.peer.timed_out(phase));
            }
        }
        Ok(())
    }

    /// An agent that has gone shows when its answer is awaited.
    pub fn send(&self, bytes: &[u8]) {
        channel::send(self.socket.as_raw_fd(), bytes, &[]);
    }

    pub fn into_socket(self) -> Socket {
        self.socket
    }

    fn lost<T>(&self) -> Result<T> {
        block_on(async { Err(self.peer.endpoint.disconnected().await) })
    }

    pub fn greeting(&self) -> Result<Option<View>> {
        match self.next("waiting for another collector's snapshot")? {
            Some((Report::Hello, [Some(root), Some(folder), Some(maps), _])) => {
                Ok(Some(View::new(root, folder, maps)))
            }
            Some((Report::Ended(ending, figure), _)) => Err(self.explain(ending, figure)),
            Some(_) => Err(self.explain(Ending::NoDescriptor, 0)),
            None => Ok(None),
        }
    }

    /// The agent ends the copy once it takes more than `allowance`, or has made a collection wait for `hold`.
    pub(super) fn freeze(
        &self,
        (words, program): (&[OsString], Option<&File>),
        allowance: u64,
        hold: Duration,
    ) -> Result<Frozen> {
        let no_socket = |error| unavailable(format_args!("no socket can be made: {error}."));
        let (helper, helpers_end) = UnixStream::pair().map_err(no_socket)?;
        let (surveyor, surveyors_end) = packet_sockets().map_err(no_socket)?;
        let words: Vec<u8> = words
            .iter()
            .flat_map(|it| [it.as_bytes(), b"\0"].concat())
            .collect();
        let order = Order {
            allowance,
            patience: u64::try_from(self.peer.timeout.as_micros()).unwrap_or(u64::MAX),
            hold: hold.as_micros() as u64,
            words: &words,
        };
        let lent = Vec::from_iter(
            [helpers_end.as_raw_fd(), surveyors_end.as_raw_fd()]
                .into_iter()
                .chain(program.map(File::as_raw_fd)),
        );
        // An agent that has gone shows below.
        channel::send(
            self.socket.as_raw_fd(),
            &[order.head().as_flattened(), order.words].concat(),
            &lent,
        );
        drop((helpers_end, surveyors_end));
        let mut pause = Duration::ZERO;
        loop {
            match self.next("waiting for its turn and for the runtime to stop")? {
                Some((Report::Paused { microseconds }, _)) => {
                    pause += Duration::from_micros(microseconds);
                    self.context.add_pause(Duration::from_micros(microseconds));
                }
                Some((Report::Frozen { .. }, [Some(memory), ..])) => {
                    return Ok(Frozen {
                        memory,
                        helper,
                        surveyor,
                        pause,
                    });
                }
                Some((Report::Grown { .. }, _)) => self.send(GO_ON),
                Some((Report::Ended(ending, figure), _)) => {
                    return Err(self.explain(ending, figure));
                }
                Some(_) => return Err(self.explain(Ending::NoDescriptor, 0)),
                // As it does to one of very many peers. If the process is gone, the next try says so.
                None if pause.is_zero() => return Err(unsound("Its agent closed the connection.")),
                None => return self.lost(),
            }
        }
    }

    pub fn release_collections(&self) {
        self.send(HEAP_IS_READ);
    }

    fn end_copy(&self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Charges what the copy takes to the budget, and ends it after `work`. Reading a copy that has
    /// ended early gives no error, only nothing, so the reason for such an end comes first.
    pub fn watch_during<T>(
        &self,
        limits: Limits<'_>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("mi-growth".to_owned());
            let watcher = builder.spawn_scoped(scope, || {
                let mut doubled = 0;
                let watched = self.watch(limits, &mut doubled);
                self.end_copy();
                (doubled, watched)
            });
            let watcher = watcher.map_err(Error::no_thread)?;
            // Also after a panic, for which the scope would else wait for ever.
            let made = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            self.end_copy();
            let panicked = |_| Error::internal("a panic");
            let (made, (doubled, watched)) =
                (made.map_err(panicked)?, watcher.join().map_err(panicked)?);
            // Either of the two may be the one that finds the budget spent.
            let outcome = match made {
                Err(error) if error.kind() == ErrorKind::OverBudget => Err(error),
                made => watched.and(made),
            };
            outcome.map_err(|error| match error.kind() {
                ErrorKind::OverBudget if doubled >= MB => Error::new(
                    ErrorKind::OverBudget,
                    format!(
                        "The app rewrote {} MB while its snapshot was read, and the copy has to \
                         keep the old pages. {error}",
                        doubled / MB
                    ),
                ),
                _ => error,
            })
        })
    }

    fn watch(&self, (budget, require_margin): Limits<'_>, most_doubled: &mut u64) -> Result<()> {
        let (mut charge, mut charged) = (budget.charge(), Ok(()));
        loop {
            let look = || {
                if let (Ok(()), short @ Err(_)) = (&charged, require_margin()) {
                    charged = short;
                    self.end_copy();
                }
            };
            match self.next_while("its snapshot was read", look)? {
                Some((Report::Grown { doubled, helper }, _)) => {
                    *most_doubled = doubled;
                    charged =
                        charged.and_then(|()| charge.set(budget, doubled.saturating_add(helper)));
                    match charged {
                        Ok(()) => self.send(GO_ON),
                        Err(_) => self.end_copy(),
                    }
                }
                Some((Report::Paused { microseconds }, _)) => {
                    self.context.add_pause(Duration::from_micros(microseconds));
                }
                Some((Report::Ended(Ending::AsAsked, 0), _)) => return charged,
                Some((Report::Ended(ending, figure), _)) => {
                    return charged.and(Err(self.explain(ending, figure)));
                }
                _ => return self.lost(),
            }
        }
    }

    fn explain(&self, ending: Ending, figure: u64) -> Error {
        let fault = io::Error::from_raw_os_error(figure as i32);
        match ending {
            // The runtime keeps types in shared memory, which a fork does not freeze.
            Ending::AsAsked => unsound("An assembly was unloaded while it was read."),
            Ending::Killed => unsound("It was ended from outside while it was read."),
            Ending::Abandoned => unsound("This program was stopped while it read it."),
            Ending::Outgrown => Error::new(ErrorKind::OverBudget, "The copy outgrew the budget."),
            Ending::Overtaken if figure == 0 => unsound("A full collection began as it was made."),
            Ending::Overtaken => Error::new(
                ErrorKind::Timeout,
                format!(
                    "A collection waited {} ms for the survey, which was then given up: there is no \
                     room for both. Capture earlier, or raise the memory limit.",
                    figure / 1000
                ),
            ),
            Ending::NoSuspension => self.peer.timed_out("waiting for the runtime to stop"),
            Ending::NoMemoryFile if fault.kind() == io::ErrorKind::PermissionDenied => {
                Lack::not_dumpable().into()
            }
            Ending::NoMemoryFile => unavailable(format_args!(
                "it cannot open its own files in /proc: {fault}."
            )),
            Ending::NoTimer | Ending::NoStackCopy | Ending::NoSignal => {
                Error::internal("a sampler answered for a snapshot")
            }
            Ending::NoDescriptor | Ending::NoRoom => {
                unavailable("descriptors ran out. Check the limit on open files.")
            }
            Ending::NoSession => unavailable(format_args!(
                "the runtime started no event session, by which it is stopped (0x{figure:08X})."
            )),
            Ending::NoFork => unavailable(format_args!(
                "the system refused to fork: {fault}. Check the limits on processes and on committed \
                 memory."
            )),
            Ending::NoHelper => unavailable(format_args!(
                "its copy cannot start the helper: {fault}. It needs the right to run programs, \
                 from memory too."
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_last_message_arrives_though_it_left_ours_unread() {
        let (ours, agents) = packet_sockets().unwrap();
        assert!(channel::send(ours.as_raw_fd(), GO_ON, &[]));
        assert!(channel::send(agents.as_raw_fd(), b"last", &[]));
        drop(agents);
        let mut buffer = [0; 8];
        assert_eq!(
            channel::receive(ours.as_raw_fd(), &mut buffer).unwrap().0,
            b"last"
        );
    }
}
