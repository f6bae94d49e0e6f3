//! The events that frame a garbage collection.

use crate::{
    error::Result,
    nettrace::{Event, Provider},
};

const SUSPEND_FOR_GC: u32 = 1;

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
