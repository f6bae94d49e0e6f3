//! The sessions of one heap walk.
//!
//! A session whose own start causes the walk streams nothing until the walk is over. So a listener
//! is started first, and a second session pulls the trigger: most of the heap then arrives during
//! the pause, and never piles up in the target.

use std::time::{Duration, Instant};

use super::{
    Capture,
    collectible::Loaded,
    listener::{Listener, WALKING},
    side_session::{STARTING, SideSession, runtime_session},
};
use crate::{
    context::Phase,
    error::Result,
    events::{
        gc::{GcEvent, OLDEST_GENERATION},
        keyword, level,
    },
    heap::{WalkReader, WalkState},
    ipc::{Rundown, Session},
    nettrace::{Event, Sink},
};

const LISTENER_KEYWORDS: u64 =
    keyword::GC | keyword::TYPE | keyword::HEAP_DUMP | keyword::TYPE_NAMES;
/// With GC events to write, a trigger that was left behind finds its stream closed, and ends.
const TRIGGER_KEYWORDS: u64 = keyword::GC | keyword::HEAP_COLLECT;
const FIRST_LOSSLESS_RUNTIME: u32 = 11;
/// How long a session gets to show that it streams. Its thread is up well within this.
const STREAMING_WAIT: Duration = Duration::from_millis(100);

pub(super) struct Attempt<'a> {
    pub capture: &'a Capture<'a>,
    pub buffer_mb: u32,
    pub one_session: bool,
    /// For collectible assemblies.
    pub looks_first: bool,
}

pub(super) struct Walked {
    pub walk: WalkReader,
    pub events_lost: u64,
    pub bytes: u64,
}

pub(super) enum Outcome {
    Walked(Box<Walked>),
    /// So no walk was asked for.
    HasCollectible(Loaded),
}

impl Attempt<'_> {
    pub async fn run(self, walk: WalkReader) -> Result<Outcome> {
        let Capture {
            peer,
            context,
            info,
            file,
            ..
        } = self.capture;
        // The runtime names each type once, until a session without the Type keyword starts.
        let rundown = if self.looks_first {
            Rundown::Modules
        } else {
            Rundown::None
        };
        let reset =
            self.capture
                .start(keyword::EXCEPTION, level::CRITICAL, self.buffer_mb, rundown);
        let reset = SideSession::new(reset.await?, Loaded::default(), self.capture);
        // Before .NET 9 a rundown lists every method too, so one has to serve. A file needs its own.
        let (keywords, rundown) =
            match self.looks_first && info.major_version() < 9 && file.is_none() {
                true => (LISTENER_KEYWORDS | keyword::LOADER, Rundown::None),
                false => (LISTENER_KEYWORDS, Rundown::Modules),
            };
        let listen = async |keywords| {
            let config = runtime_session(keywords, level::INFORMATIONAL, self.buffer_mb, rundown);
            // Such a runtime always gets two sessions, so this one is read while the heap is walked.
            match info.major_version() >= FIRST_LOSSLESS_RUNTIME {
                true => Session::start_lossless(&peer.endpoint, &config).await,
                false => Session::start(&peer.endpoint, &config).await,
            }
        };
        let mut trigger = None;
        let loaded;
        let mut listener = if self.one_session {
            loaded = reset.finish_whole().await?;
            if !loaded.collectible.is_empty() {
                return Ok(Outcome::HasCollectible(loaded));
            }
            context.cancel.check()?;
            let session = self.walking(listen(keywords | TRIGGER_KEYWORDS));
            Listener::new(
                peer.within_timeout(WALKING, session).await?,
                walk,
                self.capture,
            )
        } else {
            let session = peer.within_timeout(STARTING, listen(keywords)).await?;
            let mut listener = Listener::new(session, walk, self.capture);
            let deadline = Instant::now() + STREAMING_WAIT;
            // Stopping a session writes an event to the others, which shows that they stream.
            loaded = listener.during(STARTING, reset.finish_whole()).await?;
            if !loaded.collectible.is_empty() {
                listener.stop().await?;
                return Ok(Outcome::HasCollectible(loaded));
            }
            listener.until_first_event(deadline.into()).await?;
            if !context.cancel.is_raised() {
                let config =
                    runtime_session(TRIGGER_KEYWORDS, level::INFORMATIONAL, 1, Rundown::None);
                let session = self.walking(Session::start(&peer.endpoint, &config));
                let session = listener.during(WALKING, session).await?;
                trigger = Some(SideSession::new(session, Collected(false), self.capture));
            }
            listener
        };
        for (id, path) in loaded.modules {
            listener.walk.learn_module(id, path);
        }
        // A walk that began before the answer also ended before it, and stopping flushes the rest.
        if (self.one_session || trigger.is_some()) && listener.walk.batches() == 0 {
            let is_over = match &mut trigger {
                Some(trigger) => listener.during(WALKING, has_collected(trigger)).await?,
                None => false,
            };
            if !is_over {
                listener.until_walk_ends().await?;
            }
        }
        // In the other order, .NET 6 to 9 walk the heap again.
        listener.stop().await?;
        if let Some(mut trigger) = trigger {
            // Before .NET 10 the answer follows another collection. The walk is whole even if the
            // target has died since.
            let _ = trigger.run_out().await;
        }
        // A walk that lost its end would understate the pause.
        let is_whole = listener.walk.state() == WalkState::Complete;
        self.capture
            .report_pause(listener.walk.pause().filter(|_| is_whole));
        Ok(Outcome::Walked(Box::new(Walked {
            events_lost: listener.reader.events_lost(),
            bytes: listener.bytes,
            walk: listener.walk,
        })))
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

/// Whether a full collection has ended.
struct Collected(bool);

impl Sink for Collected {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        if let Some(GcEvent::End { generation }) = GcEvent::parse(event)? {
            self.0 |= generation >= OLDEST_GENERATION;
        }
        Ok(())
    }
}

/// The listener's thread sleeps through a short walk, and waiting for its events would cost a
/// second sleep. The trigger's thread is new, so it reports at once.
async fn has_collected(trigger: &mut SideSession<'_, Collected>) -> Result<bool> {
    // If this fails, the listener says why.
    let _ = trigger.read_until(STREAMING_WAIT, |it| it.0).await;
    Ok(trigger.sink.0)
}
