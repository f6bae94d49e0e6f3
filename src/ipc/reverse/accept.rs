//! A server's thread: it accepts connections, and reads the message that each begins with.

use std::{
    collections::VecDeque,
    future::poll_fn,
    path::Path,
    pin::Pin,
    sync::mpsc::Sender,
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, ReadBuf},
    time::{Instant, sleep, sleep_until},
};

use super::{
    Arrival, Shared,
    socket::{self, Socket},
};
use crate::{
    error::Result,
    ipc::{Guid, transport::Connection},
    limits,
};

const MAGIC: &[u8; 8] = b"ADVR_V1\0";
/// The magic, a cookie, a process id and two spare bytes.
const ADVERTISE_SIZE: usize = 34;
const ADVERTISE_WAIT: Duration = Duration::from_secs(5);
/// After a failure that trying again at once would only repeat, such as having no descriptor left.
const BACK_OFF: Duration = Duration::from_millis(20);

/// A connection whose first message is not yet whole.
struct Stranger {
    connection: Connection,
    message: [u8; ADVERTISE_SIZE],
    length: usize,
    deadline: Instant,
}

type Verdict<T> = std::result::Result<T, &'static str>;

impl Stranger {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Verdict<()>> {
        while self.length < ADVERTISE_SIZE {
            let mut rest = ReadBuf::new(&mut self.message[self.length..]);
            let read =
                std::task::ready!(Pin::new(&mut self.connection).poll_read(context, &mut rest));
            if read.is_err() || rest.filled().is_empty() {
                return Poll::Ready(Err("it ended before it had said which runtime it is"));
            }
            self.length += rest.filled().len();
            if !MAGIC.starts_with(&self.message[..self.length.min(MAGIC.len())]) {
                return Poll::Ready(Err("it did not begin as a .NET runtime does"));
            }
        }
        Poll::Ready(Ok(()))
    }

    fn admit(self, shared: &Shared) -> Verdict<()> {
        let (mut cookie, mut pid) = (Guid::default(), [0; 8]);
        cookie.0.copy_from_slice(&self.message[8..24]);
        pid.copy_from_slice(&self.message[24..32]);
        let pid = u64::from_le_bytes(pid);
        let arrival = Arrival {
            number: 0,
            cookie,
            pid,
            local_pid: socket::local_pid(&self.connection, pid),
        };
        shared.roster.lock().admit(arrival, self.connection)
    }
}

/// Says through `bound` whether it listens, and then does so until the server closes.
pub(super) fn serve(address: &Path, shared: &Shared, bound: &Sender<Result<()>>) {
    let served = crate::ipc::block_on(async {
        let socket = Socket::bind(address).await?;
        let _ = bound.send(Ok(()));
        accept_all(&socket, shared).await;
        Ok(())
    });
    let _ = bound.send(served);
}

async fn accept_all(socket: &Socket, shared: &Shared) {
    let mut strangers = VecDeque::<Stranger>::new();
    loop {
        let deadline = strangers.front().map(|oldest| oldest.deadline);
        let spoken = poll_fn(|context| {
            let mut polled = strangers.iter_mut().map(|it| it.poll(context)).enumerate();
            let ready = polled.find(|(_, poll)| poll.is_ready());
            ready.map_or(Poll::Pending, |(at, poll)| {
                poll.map(|verdict| (at, verdict))
            })
        });
        let verdict = tokio::select! {
            biased;
            () = shared.closing.raised() => return,
            (at, verdict) = spoken => {
                let stranger = strangers.remove(at);
                verdict.and_then(|()| stranger.map_or(Ok(()), |it| it.admit(shared)))
            }
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                strangers.pop_front();
                Err("it did not say which runtime it is within 5 seconds")
            }
            accepted = socket.accept() => {
                let Ok(connection) = accepted else {
                    sleep(BACK_OFF).await;
                    continue;
                };
                strangers.push_back(Stranger {
                    connection,
                    message: [0; ADVERTISE_SIZE],
                    length: 0,
                    deadline: Instant::now() + ADVERTISE_WAIT,
                });
                if strangers.len() <= limits::REVERSE_STRANGERS {
                    continue;
                }
                // The oldest gives way, so that silent peers cannot keep a runtime out.
                strangers.pop_front();
                Err("it was one of too many that did not say which runtime they are")
            }
        };
        if let Err(reason) = verdict {
            shared.roster.lock().reject(reason);
        }
        shared.changed.notify_all();
        shared.changed_async.notify_waiters();
    }
}
