//! GC handles, sync blocks, and what the threads' stacks refer to.

use bytemuck::Zeroable;

use super::{
    Dac,
    com::{self, List},
};
use crate::dac::{
    model::{Handle, SyncBlock},
    protocol::BATCH,
};

/// An object has one for each `ComWrappers` that it was given to.
const MOST_WRAPPERS: usize = 64;

/// Every item of an enumerator, through its `Next`.
fn drain<T: Zeroable + Copy>(
    next: impl Fn(&mut List<T>) -> Option<i32>,
) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || com::list(BATCH, &next).filter(|batch| !batch.is_empty())).flatten()
}

impl Dac {
    pub(super) fn handles(&self) -> Option<impl Iterator<Item = Handle>> {
        let handles = self.sos.GetHandleEnum()?;
        Some(drain(move |list| handles.Next(list)).map(|data| Handle {
            address: data.Handle,
            kind: data.Type,
            object: self.target.u64(data.Handle).unwrap_or(0),
            secondary: match data.Type {
                Handle::DEPENDENT => data.Secondary,
                _ => 0,
            },
        }))
    }

    pub(super) fn sync_blocks(&self) -> Option<impl Iterator<Item = SyncBlock>> {
        let block = |index| {
            self.limit_cache();
            let data = self
                .sos
                .GetSyncBlockData(index)
                .filter(|it| it.bFree == 0)?;
            Some(SyncBlock {
                index,
                address: data.SyncBlockPointer,
                object: data.Object,
                monitor_held: data.MonitorHeld,
                recursion: data.Recursion,
                holder: data.HoldingThread,
            })
        };
        Some((1..=self.sos.GetSyncBlockData(1)?.SyncBlockCount).filter_map(block))
    }

    pub(super) fn com_wrappers(&self, object: u64) -> Vec<u64> {
        self.limit_cache();
        let fill = |list: &mut _| self.sos10.GetObjectComWrappersData(object, &mut 0, list);
        com::list(MOST_WRAPPERS, fill).unwrap_or_default()
    }

    pub(super) fn stack_roots(&self, thread: u32) -> Option<impl Iterator<Item = u64>> {
        self.limit_cache();
        let references = self.sos.GetStackReferences(thread)?;
        let objects = drain(move |list| references.Next(list)).map(|data| data.Object);
        Some(objects.filter(|&pointer| pointer != 0))
    }
}
