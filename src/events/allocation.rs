//! The runtime's allocation samples.

use serde::Serialize;

use crate::{
    error::Result,
    nettrace::{Event, Provider},
};

const ALLOCATION_TICK: u32 = 10;
/// The first with a 64-bit amount and a type. Every runtime with EventPipe has it.
const TYPED_VERSION: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ObjectHeap {
    Small,
    Large,
    Pinned,
}

/// Sent for the object that takes a heap about 100 KB past its last tick.
pub(crate) struct AllocationTick {
    pub heap: ObjectHeap,
    /// Everything that was allocated on that heap since its last tick.
    pub bytes: u64,
    pub type_name: String,
}

impl AllocationTick {
    #[inline]
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        let kind = event.metadata;
        if (kind.known, kind.event_id) != (Provider::Runtime, ALLOCATION_TICK)
            || kind.version < TYPED_VERSION
        {
            return Ok(None);
        }
        let mut payload = event.payload();
        let _low_bytes = payload.u32()?;
        let heap = match payload.u32()? {
            0 => ObjectHeap::Small,
            1 => ObjectHeap::Large,
            _ => ObjectHeap::Pinned,
        };
        let _instance = payload.u16()?;
        let bytes = payload.u64()?;
        let _type_id = payload.pointer()?;
        let type_name = payload.utf16z()?;
        Ok(Some(Self {
            heap,
            bytes,
            type_name,
        }))
    }
}
