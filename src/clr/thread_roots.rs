//! Roots that the GC finds through each Thread, and that the DAC does not list.

use rustc_hash::FxHashSet;

use super::{Runtime, Walker};
use crate::dac::model::Thread;

/// Where a Thread points to each record differs by runtime, so it is searched for.
const THREAD_BYTES: u64 = 4096;

/// A ThreadLocalData starts with a count of slots. Then come the array of them, and its thread.
const ARRAY_IN_LOCAL_DATA: u64 = 8;
const THREAD_IN_LOCAL_DATA: u64 = 24;
/// The count includes the words of the array's own header.
const HEADER_WORDS: u32 = 2;

const MOST_PROTECTED: u32 = 1024;

/// What `read` makes of the record that each thread points to from one place: the first at which
/// it accepts any thread's.
fn of_each_thread<T>(runtime: &Runtime, mut read: impl FnMut(&Thread, u64) -> Option<T>) -> Vec<T> {
    let mut at = |thread: &Thread, place: u64| {
        read(
            thread,
            runtime.memory().u64(thread.address.checked_add(place)?)?,
        )
    };
    let threads = || runtime.layout.threads.iter().filter(|it| it.os_id != 0);
    let mut places = threads().flat_map(|it| (0..THREAD_BYTES).step_by(8).map(move |at| (it, at)));
    let Some((_, place)) = places.find(|&(thread, place)| at(thread, place).is_some()) else {
        return Vec::new();
    };
    threads().filter_map(|thread| at(thread, place)).collect()
}

/// From .NET 9 on: for each thread that has any, the array of its classes' statics.
pub(super) fn tables_of_statics(runtime: &Runtime) -> Vec<u64> {
    let (memory, mut walker) = (runtime.memory(), Walker::new(runtime));
    of_each_thread(runtime, |thread, data| {
        let owner = memory.u64(data.checked_add(THREAD_IN_LOCAL_DATA)?)?;
        let array = memory.u64(data + ARRAY_IN_LOCAL_DATA)?;
        runtime
            .segment_of(array)
            .filter(|_| owner == thread.address)?;
        let slots = memory.u32(data)?.checked_sub(HEADER_WORDS)?;
        // A thread that is making its array larger stores it before the count.
        (walker.read(array)?.length >= slots.max(1)).then_some(array)
    })
}

/// What the runtime's own code holds in GCFrames, such as the arguments of `Main`. Any may be to a
/// field or an element.
pub(super) fn protected(runtime: &Runtime) -> Vec<u64> {
    let memory = runtime.memory();
    let chain = |thread: &Thread, mut frame: u64| {
        let (mut pointers, mut seen) = (None::<Vec<u64>>, FxHashSet::default());
        while (thread.stack.0..thread.stack.1).contains(&frame) && seen.insert(frame) {
            let words = memory.array::<32>(frame)?;
            // The order of its fields differs by runtime.
            let (next, slots, count) = match bytemuck::cast::<_, [u64; 4]>(words) {
                [next, slots, count, owner] | [next, owner, slots, count]
                    if owner == thread.address =>
                {
                    (next, slots, count as u32)
                }
                _ => break,
            };
            if !(1..=MOST_PROTECTED).contains(&count) || !slots.is_multiple_of(8) {
                break;
            }
            let values = (0..count.into())
                .filter_map(|index: u64| memory.u64(slots.wrapping_add(8 * index)));
            pointers
                .get_or_insert_default()
                .extend(values.filter(|&it| runtime.segment_of(it).is_some()));
            frame = next;
        }
        pointers
    };
    of_each_thread(runtime, chain).concat()
}
