//! Each step of a collection, and of the suspensions that it shares with profilers and debuggers.

use serde::Serialize;

use crate::{
    error::Result,
    nettrace::{Event, Provider},
};

/// By the runtime's number.
const REASONS: [&str; 18] = [
    "allocSmall",
    "induced",
    "lowMemory",
    "empty",
    "allocLarge",
    "outOfSpaceSmall",
    "outOfSpaceLarge",
    "inducedNotForced",
    "stress",
    "lowMemoryBlocking",
    "inducedCompacting",
    "lowMemoryHost",
    "provisionalModeFull",
    "lowMemoryHostBlocking",
    "backgroundTuningSmall",
    "backgroundTuningLarge",
    "backgroundStepping",
    "inducedAggressive",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum CollectionKind {
    Blocking,
    Background,
    /// Blocking, while a background collection is under way.
    Foreground,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Collection,
    /// The later pause of a background collection.
    Background,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// Sent before the thread has the right to suspend, so those of two threads can overlap.
    Suspending(Purpose),
    Suspended,
    Start {
        number: u32,
        generation: u32,
        reason: &'static str,
        kind: CollectionKind,
    },
    End {
        number: u32,
    },
    Restarting,
    Restarted,
}

impl Step {
    #[inline]
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if event.metadata.known != Provider::Runtime {
            return Ok(None);
        }
        let mut payload = event.payload();
        Ok(Some(match event.metadata.event_id {
            1 => Self::Start {
                number: payload.u32()?,
                generation: payload.u32()?,
                reason: REASONS.get(payload.u32()? as usize).unwrap_or(&"unknown"),
                kind: match payload.u32()? {
                    1 => CollectionKind::Background,
                    2 => CollectionKind::Foreground,
                    _ => CollectionKind::Blocking,
                },
            },
            2 => Self::End {
                number: payload.u32()?,
            },
            3 => Self::Restarted,
            7 => Self::Restarting,
            8 => Self::Suspended,
            9 => Self::Suspending(match payload.u32()? {
                1 => Purpose::Collection,
                6 => Purpose::Background,
                _ => Purpose::Other,
            }),
            _ => return Ok(None),
        }))
    }
}
