//! The sessions of one heap walk.
//!
//! A session whose own start causes the walk streams nothing until the walk is over. So a listener
//! is started first, and a second session pulls the trigger: most of the heap then arrives during
//! the pause, and never piles up in the target.

use std::time::{Duration, Instant};

use super::{
    Capture,
    listener::{Listener, WALKING},
};
use crate::{
    capture::runtime_provider,
    context::Phase,
    error::Result,
    events::{keyword, level},
    heap::{WalkReader, WalkState},
    ipc::{Rundown, Session, SessionConfig},
};

const LISTENER_KEYWORDS: u64 =
    keyword::GC | keyword::TYPE | keyword::HEAP_DUMP | keyword::TYPE_NAMES;
/// With GC events to write, a trigger that was left behind finds its stream closed, and ends.
const TRIGGER_KEYWORDS: u64 = keyword::GC | keyword::HEAP_COLLECT;
/// How long the listener gets to show that it streams. Its thread is up well within this.
const STREAMING_WAIT: Duration = Duration::from_millis(100);
const STARTING: &str = "starting an event session";

pub(super) struct Attempt<'a> {
    pub capture: &'a Capture<'a>,
    pub buffer_mb: u32,
    pub one_session: bool,
}

pub(super) struct Walked {
    pub walk: WalkReader,
    pub events_lost: u64,
    pub bytes: u64,
}

impl Attempt<'_> {
    pub async fn run(self, walk: WalkReader) -> Result<Walked> {
        let Capture { peer, context, .. } = self.capture;
        // The runtime names each type once, until a session without the Type keyword starts.
        let reset = self.start(keyword::EXCEPTION, level::CRITICAL, Rundown::None);
        let reset = peer.within_timeout(STARTING, reset).await?;
        let mut trigger = None;
        let mut listener = if self.one_session {
            peer.within_timeout(STARTING, reset.close()).await?;
            context.cancel.check()?;
            let keywords = LISTENER_KEYWORDS | TRIGGER_KEYWORDS;
            let session = self.start(keywords, level::INFORMATIONAL, Rundown::Modules);
            let session = peer.within_timeout(WALKING, self.walking(session)).await?;
            Listener::new(session, walk, self.capture)
        } else {
            let session = self.start(LISTENER_KEYWORDS, level::INFORMATIONAL, Rundown::Modules);
            let session = peer.within_timeout(STARTING, session).await?;
            let mut listener = Listener::new(session, walk, self.capture);
            let deadline = Instant::now() + STREAMING_WAIT;
            // Stopping a session writes an event to the others, which shows that they stream.
            listener.during(STARTING, reset.close()).await?;
            listener.until_first_event(deadline.into()).await?;
            if !context.cancel.is_raised() {
                let session = self.start(TRIGGER_KEYWORDS, level::INFORMATIONAL, Rundown::None);
                trigger = Some(listener.during(WALKING, self.walking(session)).await?);
            }
            listener
        };
        // A walk that began before the answer also ended before it, and stopping flushes the rest.
        if (self.one_session || trigger.is_some()) && listener.walk.batches() == 0 {
            listener.until_walk_ends().await?;
        }
        // In the other order, .NET 6 to 9 walk the heap again.
        listener.stop().await?;
        // A runtime that connects to us ignores a command whose sender has already hung up.
        if let Some(trigger) = trigger.take_if(|_| peer.endpoint.caller.is_some()) {
            let _ = peer.within_timeout("stopping", trigger.close()).await;
        }
        if let Some(trigger) = trigger {
            // The answer would only cost time: the runtime takes its commands in order, and the
            // walk is whole even if the target has died since.
            let _ = peer
                .within_timeout("stopping", trigger.request_stop())
                .await;
        }
        // A walk that lost its end would understate the pause.
        let is_whole = listener.walk.state() == WalkState::Complete;
        self.capture
            .report_pause(listener.walk.pause().filter(|_| is_whole));
        Ok(Walked {
            events_lost: listener.reader.events_lost(),
            bytes: listener.bytes,
            walk: listener.walk,
        })
    }

    async fn start(&self, keywords: u64, level: u32, rundown: Rundown) -> Result<Session> {
        let is_listener = keywords & keyword::HEAP_DUMP != 0;
        let config = SessionConfig {
            providers: vec![runtime_provider(keywords, level)],
            buffer_mb: if is_listener { self.buffer_mb } else { 1 },
            rundown,
        };
        Session::start(&self.capture.peer.endpoint, &config).await
    }

    /// The runtime answers a triggering start only after the walk, so that wait is the pause.
    async fn walking(&self, start: impl Future<Output = Result<Session>>) -> Result<Session> {
        self.capture.context.enter(Phase::Walking);
        let since = Instant::now();
        self.capture.walking.set(Some((since, None)));
        let started = start.await;
        self.capture
            .walking
            .set(Some((since, Some(Instant::now()))));
        started
    }
}
