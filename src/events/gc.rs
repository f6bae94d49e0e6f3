//! The events that frame a garbage collection.

use crate::{
    error::Result,
    nettrace::{Event, Provider},
};

pub(crate) const OLDEST_GENERATION: u32 = 2;
const SUSPEND_FOR_GC: u32 = 1;
/// Among the kinds of root that a collection marks from.
const FINALIZER_QUEUE: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GcEvent {
    /// The runtime begins to stop its threads, for a collection and not for a profiler.
    SuspendBegin,
    End {
        generation: u32,
    },
    /// The threads run again, whatever stopped them.
    RestartEnd,
}

impl GcEvent {
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if event.metadata.known != Provider::Runtime {
            return Ok(None);
        }
        let mut payload = event.payload();
        Ok(match event.metadata.event_id {
            2 => {
                let _number = payload.u32()?;
                let generation = payload.u32()?;
                Some(Self::End { generation })
            }
            3 => Some(Self::RestartEnd),
            9 if payload.u32()? == SUSPEND_FOR_GC => Some(Self::SuspendBegin),
            _ => None,
        })
    }
}

/// A collection's start, the end of a part of its marking, or its end.
pub(crate) fn is_step_of_collection(event: &Event<'_>) -> bool {
    event.metadata.known == Provider::Runtime && matches!(event.metadata.event_id, 1 | 202 | 2)
}

pub(crate) enum Finalization {
    /// Within a collection: the queue was not empty at its start.
    Backlog,
    /// After each collection's end: how many it has added to the queue.
    Queued { objects: u64 },
    /// The finalizer thread has emptied its queue.
    Done,
}

impl Finalization {
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        let mut payload = event.payload();
        Ok(match (event.metadata.known, event.metadata.event_id) {
            (Provider::Runtime, 4) => {
                // Two sizes for each of four generations, and the size of these objects.
                payload.skip(9 * 8)?;
                let objects = payload.u64()?;
                Some(Self::Queued { objects })
            }
            (Provider::Runtime, 202) => {
                // The heap's number and the runtime's.
                payload.skip(4 + 2)?;
                let (root_kind, marked_bytes) = (payload.u32()?, payload.u64()?);
                (root_kind == FINALIZER_QUEUE && marked_bytes > 0).then_some(Self::Backlog)
            }
            (Provider::Runtime, 13) => Some(Self::Done),
            _ => None,
        })
    }
}

/// The used part of a region or segment.
pub(crate) struct GenerationRange {
    /// Of the large or the pinned object heap.
    pub is_large: bool,
    pub start: u64,
    pub end: u64,
}

impl GenerationRange {
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if (event.metadata.known, event.metadata.event_id) != (Provider::Runtime, 23) {
            return Ok(None);
        }
        let mut payload = event.payload();
        let (generation, start) = (payload.u8()?, payload.pointer()?);
        Ok(Some(Self {
            is_large: u32::from(generation) > OLDEST_GENERATION,
            start,
            end: start.saturating_add(payload.u64()?),
        }))
    }
}
