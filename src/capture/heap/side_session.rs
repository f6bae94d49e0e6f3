//! The short sessions that prepare a walk: one that is read for a few facts, and one that collects.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::Capture;
use crate::{
    budget::Budget,
    capture::runtime_provider,
    error::{Error, ErrorKind, Result},
    events::{keyword, level},
    ipc::{Rundown, Session, SessionConfig, StopRequest},
    nettrace::{Reader, Sink},
    os::memory,
};

pub(super) const STARTING: &str = "starting an event session";
const STOPPING: &str = "stopping an event session";
const READ_SIZE: usize = 16 << 10;

pub(super) fn runtime_session(
    keywords: u64,
    level: u32,
    buffer_mb: u32,
    rundown: Rundown,
) -> SessionConfig {
    SessionConfig {
        providers: vec![runtime_provider(keywords, level)],
        buffer_mb,
        rundown,
    }
}

impl Capture<'_> {
    pub(super) async fn start(
        &self,
        keywords: u64,
        level: u32,
        buffer_mb: u32,
        rundown: Rundown,
    ) -> Result<Session> {
        let config = runtime_session(keywords, level, buffer_mb, rundown);
        let session = Session::start(&self.peer.endpoint, &config);
        self.peer.within_timeout(STARTING, session).await
    }

    pub(super) async fn stopping<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        self.peer.within_timeout(STOPPING, step).await
    }

    /// A session whose start is a full, blocking collection with no walk.
    pub(super) async fn collect(&self, keywords: u64, buffer_mb: u32) -> Result<Session> {
        let (keywords, asked) = (keywords | keyword::HEAP_COLLECT, Instant::now());
        let session = self.start(keywords, level::INFORMATIONAL, buffer_mb, Rundown::None);
        let session = session.await?;
        self.context.add_pause(asked.elapsed());
        Ok(session)
    }
}

pub(super) struct SideSession<'a, S> {
    session: Session,
    reader: Reader,
    pub sink: S,
    capture: &'a Capture<'a>,
}

impl<'a, S: Sink> SideSession<'a, S> {
    pub fn new(session: Session, sink: S, capture: &'a Capture<'a>) -> Self {
        Self {
            session,
            reader: Reader::new(&Budget::new(memory::default_budget(None))),
            sink,
            capture,
        }
    }

    /// Returns also when `patience` is over.
    pub async fn read_until(
        &mut self,
        patience: Duration,
        holds: impl Fn(&S) -> bool,
    ) -> Result<()> {
        let deadline = Instant::now() + patience;
        while !holds(&self.sink) && !self.reader.ended() {
            self.capture.context.cancel.check()?;
            match timeout_at(deadline, self.read()).await {
                Ok(read) => read?,
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// Stops it and reads its stream to the end, which comes before the runtime's answer.
    pub async fn run_out(&mut self) -> Result<StopRequest> {
        let capture = self.capture;
        let request = capture.stopping(self.session.request_stop()).await?;
        while !self.reader.ended() {
            capture.stopping(self.read()).await?;
        }
        Ok(request)
    }

    /// Stops it, and gives the sink and the count of lost events.
    pub async fn finish(mut self) -> Result<(S, u64)> {
        let request = self.run_out().await?;
        self.capture.stopping(request.answered()).await?;
        Ok((self.sink, self.reader.events_lost()))
    }

    /// For a rundown, which .NET 6 puts through the buffer too.
    pub async fn finish_whole(self) -> Result<S> {
        let (sink, 0) = self.finish().await? else {
            let message = "The runtime's list of its assemblies overflowed the event buffer. Raise \
                CircularBufferSizeInMB (--buffer-mb), and the memory budget if that bounds it.";
            return Err(Error::new(ErrorKind::EventsLost, message));
        };
        Ok(sink)
    }

    async fn read(&mut self) -> Result<()> {
        let mut buffer = vec![0; READ_SIZE];
        match self.session.read(&mut buffer).await {
            0 => Err(self.capture.peer.endpoint.disconnected().await),
            count => {
                (self.reader.feed(&buffer[..count], &mut self.sink)).map_err(Error::blaming_peer)
            }
        }
    }
}
