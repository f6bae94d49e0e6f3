//! The collector's side of `agent::sampling`.

use std::{fs::File, net::Shutdown, os::fd::AsRawFd};

use agent::{
    channel,
    protocol::{Ending, Report},
    sampling::{ASK, MOST_STACK_BYTES, Progress, Sample},
};
use socket2::Socket;
use tokio::io::{Interest, unix::AsyncFd};

use crate::{
    capture::snapshot::{Door, Patient, readiness},
    context::Context,
    error::{Error, ErrorKind, Result},
    os::process::View,
};

pub(super) struct Started {
    pub socket: Socket,
    pub view: View,
    pub memory: File,
    pub maps: File,
}

fn refused(why: impl std::fmt::Display) -> Error {
    let message =
        format!("The timer cannot sample this process: {why}. The runtime's sampler can.");
    Error::new(ErrorKind::Unsupported, message)
}

pub(super) fn start(patient: &Patient, context: &Context) -> Result<Started> {
    let needs_agent = |error: Error| match error.kind() {
        ErrorKind::Unsupported => Error::new(
            ErrorKind::Unsupported,
            format!(
                "The timer needs the agent that a snapshot needs. The runtime's sampler does not. {error}"
            ),
        ),
        _ => error,
    };
    readiness::check(patient).map_err(|lack| refused(lack.what))?;
    let door = Door::of(patient).map_err(needs_agent)?;
    let answer = door.ask(ASK, "waiting for its timers", context);
    match answer.map_err(needs_agent)? {
        Some((link, view, (Report::Sampling, [Some(memory), Some(maps), ..]))) => Ok(Started {
            socket: link.into_socket(),
            view,
            memory,
            maps,
        }),
        Some((.., (Report::Ended(ending, number), _))) => Err(explain(ending, number as i32)),
        _ => Err(refused(
            "its agent closed the connection, as that of an older release does",
        )),
    }
}

fn explain(ending: Ending, number: i32) -> Error {
    let fault = std::io::Error::from_raw_os_error(number);
    refused(match ending {
        Ending::NoTimer => format!(
            "the system gives its threads no CPU timers: {fault}. Check its limit on pending \
             signals (ulimit -i), and its sandbox"
        ),
        Ending::NoStackCopy => format!("its sandbox forbids process_vm_readv: {fault}"),
        Ending::NoSignal => "the runtime's handler of SIGRTMIN has been removed".to_owned(),
        _ if number == libc::EUSERS => "too many others are sampling it".to_owned(),
        _ => format!("its agent lacks a thread, memory or a descriptor: {fault}"),
    })
}

pub(super) enum Message {
    Sample(Sample, Vec<u8>),
    Progress(Progress),
}

pub(super) struct Link {
    socket: AsyncFd<Socket>,
    buffer: Vec<u8>,
}

impl Link {
    /// Within a runtime.
    pub fn new(socket: Socket) -> Result<Self> {
        // SAFETY: the socket owns its descriptor, which stays open and the same for as long as it lives.
        let socket = unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) };
        Ok(Self {
            socket: socket.map_err(Error::internal)?,
            buffer: vec![0; size_of::<Sample>() + MOST_STACK_BYTES],
        })
    }

    /// The sampler answers with its last samples.
    pub fn ask_to_stop(&self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
    }

    /// `None` at the end.
    pub async fn next(&mut self) -> Option<Message> {
        let socket = self.socket.as_raw_fd();
        while channel::wait([socket], 0) == [false] {
            self.socket.readable().await.ok()?.clear_ready();
        }
        let (bytes, _) = channel::receive(socket, &mut self.buffer)?;
        // SAFETY: both are made of integers, and there are bytes enough.
        unsafe {
            match bytes.split_at_checked(size_of::<Sample>()) {
                Some((head, stack)) => {
                    let sample = head.as_ptr().cast::<Sample>().read_unaligned();
                    Some(Message::Sample(sample, stack.to_vec()))
                }
                None => (bytes.len() == size_of::<Progress>())
                    .then(|| Message::Progress(bytes.as_ptr().cast::<Progress>().read_unaligned())),
            }
        }
    }
}
