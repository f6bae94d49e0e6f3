//! GC handles, and what the threads' stacks refer to.

use super::{Dac, com::Interface};
use crate::clr::model::{Handle, StackRoot};

const BATCH: usize = 4096;

/// Every record of an enumerator, as words.
///
/// # Safety
/// Slot 6 of `items` is a `Next` whose records have that many words.
unsafe fn drain<const WORDS: usize>(items: Interface) -> Vec<[u64; WORDS]>
where
    [u64; WORDS]: Default,
{
    let mut all = Vec::new();
    // SAFETY: the caller vouches for the method.
    let next = || unsafe { items.list::<[u64; WORDS]>(6, &[], BATCH) };
    while let Some(batch) = next().filter(|batch| !batch.is_empty()) {
        all.extend(batch);
    }
    all
}

impl Dac {
    pub(super) fn handles(&self) -> Option<Vec<Handle>> {
        // SAFETY: slot 61 is `GetHandleEnum`, whose records are `SOSHandleData`.
        let records = unsafe { drain::<6>(Interface::new(self.sos.record(61, &[])?.u64(0))?) };
        let handle = |[_, address, secondary, kind_and_strength, ..]: [u64; 6]| Handle {
            address,
            kind: kind_and_strength as u32,
            is_strong: kind_and_strength >> 32 != 0,
            object: self.target.u64(address).unwrap_or(0),
            secondary,
        };
        Some(records.into_iter().map(handle).collect())
    }

    pub(super) fn stack_roots(&self) -> Vec<StackRoot> {
        let of_thread = |thread: u32| {
            // SAFETY: slot 79 is `GetStackReferences`, whose records are `SOSStackRefData`.
            let records = unsafe {
                drain::<7>(Interface::new(
                    self.sos.record(79, &[thread.into()])?.u64(0),
                )?)
            };
            Some(records.into_iter().map(move |record| StackRoot {
                thread,
                pointer: record[3],
            }))
        };
        let threads = self
            .threads()
            .into_iter()
            .map(|thread| thread.os_id)
            .filter(|&id| id != 0);
        threads
            .filter_map(of_thread)
            .flatten()
            .filter(|root| root.pointer != 0)
            .collect()
    }
}
