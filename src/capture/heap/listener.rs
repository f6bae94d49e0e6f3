//! Drains the session that carries the walk, whatever else is being waited for.

use std::{cell::RefCell, pin::pin, time::Duration};

use tokio::time::{Instant, sleep, timeout_at};

use super::{Capture, file::WalkFile};
use crate::{
    capture::Peer,
    context::Context,
    error::{Error, Result},
    heap::{WalkReader, WalkState},
    ipc::Session,
    nettrace::Reader,
};

pub(super) const WALKING: &str = "waiting for the heap walk";
const RECEIVING: &str = "receiving the heap";
const READ_SIZE: usize = 128 << 10;
/// A walk that falls silent for this long has lost its end. Only stopping the session shows that.
const STALL: Duration = Duration::from_secs(1);

pub(super) struct Listener<'a> {
    session: Session,
    pub reader: Reader,
    pub walk: WalkReader,
    pub bytes: u64,
    /// Gets a copy of the stream.
    file: Option<&'a RefCell<WalkFile>>,
    buffer: Vec<u8>,
    peer: &'a Peer,
    context: &'a Context,
}

impl<'a> Listener<'a> {
    pub fn new(session: Session, walk: WalkReader, capture: &'a Capture<'a>) -> Self {
        Self {
            session,
            reader: Reader::new(walk.budget()),
            walk,
            bytes: 0,
            buffer: vec![0; READ_SIZE],
            file: capture.file,
            peer: &capture.peer,
            context: capture.context,
        }
    }

    /// Awaits `step`. Its timeout starts again with each piece of the stream.
    pub async fn during<T>(
        &mut self,
        phase: &str,
        step: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut step = pin!(step);
        loop {
            // Biased, so that a client that was itself stopped reads before it looks at the clock.
            tokio::select! {
                biased;
                finished = &mut step => return finished,
                count = self.session.read(&mut self.buffer), if !self.reader.ended() => {
                    self.consume(count).await?;
                }
                () = sleep(self.peer.timeout) => return Err(self.timed_out(phase)),
            }
        }
    }

    pub async fn until_first_event(&mut self, deadline: Instant) -> Result<()> {
        while self.reader.events() == 0 && self.receive_before(deadline).await? {}
        Ok(())
    }

    pub async fn until_walk_ends(&mut self) -> Result<()> {
        let mut progressed_at = Instant::now();
        while self.walk.state() != WalkState::Complete && self.reader.events_lost() == 0 {
            let (batches, events) = (self.walk.batches(), self.reader.events());
            let patience = if batches == 0 {
                self.peer.timeout
            } else {
                STALL
            };
            if !self.receive_before(progressed_at + patience).await? {
                if batches == 0 && !self.reader.ended() {
                    return Err(self.timed_out(WALKING));
                }
                break;
            }
            // A busy target sends other events for ever, and those are no progress.
            if self.walk.batches() > batches || self.reader.events() == events {
                progressed_at = Instant::now();
            }
        }
        Ok(())
    }

    /// Reads the stream to its end, where the modules and the last word on lost events are.
    pub async fn stop(&mut self) -> Result<()> {
        let phase = "stopping the event session";
        // Held open until the end, or the runtime would have no one to answer.
        let mut request = None;
        if !self.reader.ended() {
            request = Some(self.during(phase, self.session.request_stop()).await?);
        }
        while !self.reader.ended() {
            let received = self
                .receive_before(Instant::now() + self.peer.timeout)
                .await?;
            if !received {
                return Err(self.timed_out(phase));
            }
        }
        if let Some(request) = request {
            // The stream is whole, so the answer changes nothing.
            let _ = self.during(phase, request.answered()).await;
        }
        Ok(())
    }

    /// False when the deadline, or the end of the stream, came first.
    async fn receive_before(&mut self, deadline: Instant) -> Result<bool> {
        if self.reader.ended() {
            return Ok(false);
        }
        match timeout_at(deadline, self.session.read(&mut self.buffer)).await {
            Ok(count) => self.consume(count).await.map(|()| true),
            Err(_) => Ok(false),
        }
    }

    async fn consume(&mut self, count: usize) -> Result<()> {
        if count == 0 {
            return Err(self.peer.endpoint.disconnected().await);
        }
        if self.context.cancel.is_raised() {
            self.walk.discard();
        }
        let fed = self.reader.feed(&self.buffer[..count], &mut self.walk);
        fed.map_err(Error::blaming_peer)?;
        if let Some(file) = self.file {
            file.borrow_mut().append(&self.buffer[..count]);
        }
        self.bytes += count as u64;
        self.context.advance(self.walk.objects(), self.bytes);
        Ok(())
    }

    fn timed_out(&self, phase: &str) -> Error {
        let is_arriving = self.walk.state() == WalkState::Arriving;
        self.peer
            .timed_out(if is_arriving { RECEIVING } else { phase })
    }
}
