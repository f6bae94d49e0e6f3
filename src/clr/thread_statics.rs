//! From .NET 9 on, a thread keeps its statics in arrays that no handle holds. The GC finds them
//! through the thread, and the DAC does not list them.

use super::{Runtime, Walker};
use crate::dac::model::Thread;

/// A ThreadLocalData starts with a count of slots. Then come the array of them, and its thread.
const ARRAY_IN_LOCAL_DATA: u64 = 8;
const THREAD_IN_LOCAL_DATA: u64 = 24;
/// The count includes the words of the array's own header.
const HEADER_WORDS: u32 = 2;
/// A Thread points to its ThreadLocalData from a place that differs by runtime.
const THREAD_BYTES: u64 = 4096;

/// For each thread that has any, the array of its classes' statics.
pub(super) fn tables(runtime: &Runtime) -> Vec<u64> {
    let (memory, mut walker) = (runtime.memory(), Walker::new(runtime));
    let mut table_at = |thread: &Thread, place: u64| {
        let data = memory.u64(thread.address.checked_add(place)?)?;
        let owner = memory.u64(data.checked_add(THREAD_IN_LOCAL_DATA)?)?;
        let array = memory.u64(data + ARRAY_IN_LOCAL_DATA)?;
        runtime
            .segment_of(array)
            .filter(|_| owner == thread.address)?;
        let slots = memory.u32(data)?.checked_sub(HEADER_WORDS)?;
        // A thread that is making its array larger stores it before the count.
        (walker.read(array)?.length >= slots.max(1)).then_some(array)
    };
    let threads = || runtime.layout.threads.iter().filter(|it| it.os_id != 0);
    let mut places = threads().flat_map(|it| (0..THREAD_BYTES).step_by(8).map(move |at| (it, at)));
    let Some((_, place)) = places.find(|&(thread, place)| table_at(thread, place).is_some()) else {
        return Vec::new();
    };
    threads().filter_map(|it| table_at(it, place)).collect()
}
