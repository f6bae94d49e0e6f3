//! The runtime's allocation samples.

use serde::Serialize;

use crate::{
    error::Result,
    nettrace::{Event, Provider},
};

const ALLOCATION_TICK: u32 = 10;
/// The first with a 64-bit amount and a type. Every runtime with EventPipe has it.
const TYPED_VERSION: u32 = 2;
/// From .NET 10 on. While any session asks for it, no session gets ticks.
const ALLOCATION_SAMPLED: u32 = 303;
const MEAN_DISTANCE_BYTES: f64 = 102_400.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ObjectHeap {
    Small,
    Large,
    Pinned,
}

impl ObjectHeap {
    fn of(kind: u32) -> Self {
        match kind {
            0 => Self::Small,
            1 => Self::Large,
            _ => Self::Pinned,
        }
    }
}

/// A tick is of the object that takes a heap about 100 KB past its last. Other samples are random.
pub(crate) struct AllocationSample {
    pub heap: ObjectHeap,
    /// Of the allocations that it stands for.
    pub bytes: u64,
    pub type_name: String,
}

impl AllocationSample {
    #[inline]
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        let kind = event.metadata;
        match (kind.known, kind.event_id, kind.version) {
            (Provider::Runtime, ALLOCATION_TICK, TYPED_VERSION..) => Self::tick(event).map(Some),
            (Provider::Runtime, ALLOCATION_SAMPLED, _) => Self::random(event).map(Some),
            _ => Ok(None),
        }
    }

    fn tick(event: &Event<'_>) -> Result<Self> {
        let mut payload = event.payload();
        let _low_bytes = payload.u32()?;
        let heap = ObjectHeap::of(payload.u32()?);
        let _instance = payload.u16()?;
        let bytes = payload.u64()?;
        let _type_id = payload.pointer()?;
        let type_name = payload.utf16z()?;
        Ok(Self {
            heap,
            bytes,
            type_name,
        })
    }

    fn random(event: &Event<'_>) -> Result<Self> {
        let mut payload = event.payload();
        let heap = ObjectHeap::of(payload.u32()?);
        let _instance = payload.u16()?;
        let _type_id = payload.pointer()?;
        let type_name = payload.utf16z()?;
        let _address = payload.pointer()?;
        let size = payload.u64()? as f64;
        let chance = -(-size / MEAN_DISTANCE_BYTES).exp_m1();
        let bytes = (size / chance) as u64;
        Ok(Self {
            heap,
            bytes,
            type_name,
        })
    }
}
