//! A runtime names its methods when a session ends, so a target that dies would take them along.
//! We ask once before the recording, and use that answer if no later one comes.

use crate::{
    budget::Budget,
    capture::{Peer, runtime_provider},
    error::{Error, Result},
    events::{RUNDOWN_PROVIDER, keyword, level},
    ipc::{Rundown, Session, SessionConfig},
    limits,
    nettrace::{Event, EventKind, Inserter, Occasion, Provider, Reader, Sink},
    os::memory,
};

const METHOD: u32 = 144;
const MODULE: u32 = 154;

#[derive(Default)]
pub(super) struct EarlyNames {
    events: Vec<(EventKind, Vec<u8>)>,
    bytes: usize,
}

impl EarlyNames {
    pub async fn ask(peer: &Peer, mut listener: Option<&mut impl Sink>) -> Result<Self> {
        let phase = "asking for method names";
        let config = SessionConfig {
            providers: vec![runtime_provider(keyword::EXCEPTION, level::CRITICAL)],
            buffer_mb: 64,
            rundown: Rundown::Full,
        };
        let mut session = peer
            .within_timeout(phase, Session::start(&peer.endpoint, &config))
            .await?;
        let _request = peer.within_timeout(phase, session.request_stop()).await?;
        let (mut names, mut reader) = (
            Self::default(),
            Reader::new(&Budget::new(memory::default_budget(None))),
        );
        let mut buffer = vec![0; 64 << 10];
        while !reader.ended() {
            let read = async { Ok(session.read(&mut buffer).await) };
            match peer.within_timeout(phase, read).await? {
                0 => return Err(peer.endpoint.disconnected().await),
                count => reader
                    .feed(&buffer[..count], &mut (&mut names, listener.as_deref_mut()))
                    .map_err(Error::blaming_peer)?,
            }
        }
        Ok(names)
    }

    pub fn add_to(self, events: &mut Inserter) {
        for event in self.events {
            events.add(event, Occasion::default());
        }
    }
}

impl Sink for EarlyNames {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        let metadata = event.metadata;
        if let (Provider::Rundown, id @ (METHOD | MODULE)) = (metadata.known, metadata.event_id)
            && self.bytes < limits::EARLY_NAME_BYTES
        {
            let kind = EventKind {
                provider: RUNDOWN_PROVIDER,
                id,
                version: metadata.version,
                name: "",
            };
            self.bytes += event.payload.len() + size_of::<EventKind>();
            self.events.push((kind, event.payload.to_vec()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nettrace::Metadata;

    #[test]
    fn names_past_the_limit_are_not_kept() {
        let metadata = Metadata {
            known: Provider::Rundown,
            event_id: METHOD,
            ..Metadata::default()
        };
        let event = Event {
            metadata: &metadata,
            thread_id: 1,
            process_id: 0,
            capture_thread_id: 1,
            timestamp: 0,
            activity: 0,
            stack_id: 0,
            stack: &[],
            payload: &vec![0; 1 << 20],
            pointer_size: 8,
        };
        let mut names = EarlyNames::default();
        (0..100).for_each(|_| names.event(&event).unwrap());
        assert_eq!(names.events.len(), 64);
    }
}
