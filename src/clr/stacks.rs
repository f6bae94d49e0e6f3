//! What the threads' stacks point to.

use super::Runtime;
use crate::{
    dac::protocol::StackRoots,
    error::{Result, Warning},
    image::{Source, Window},
    work::Work,
};

/// Registers are saved a little below the record of where a thread left managed code.
const SAVED_REGISTER_BYTES: u64 = 256;

/// Pointers into the heap, the highest first. Any may be to a field or an element.
pub(super) fn pointers(runtime: &Runtime, work: Work<'_>) -> Result<Vec<u64>> {
    let mut pointers = Vec::new();
    for thread in runtime.layout.threads.iter().filter(|it| it.os_id != 0) {
        pointers.extend(runtime.list(StackRoots(thread.os_id), work)?);
    }
    if needs_scan(runtime) {
        let mut window = Window::new(runtime.memory());
        for (start, end) in runtime
            .layout
            .threads
            .iter()
            .filter_map(|it| it.managed_stack)
        {
            let slots = (start.saturating_sub(SAVED_REGISTER_BYTES) & !7..end).step_by(8);
            let words = slots.filter_map(|slot| window.u64(slot));
            pointers.extend(words.filter(|&word| runtime.segment_of(word).is_some()));
        }
    }
    pointers.sort_unstable_by(|one, other| other.cmp(one));
    Ok(pointers)
}

pub(super) fn warning(runtime: &Runtime) -> Option<Warning> {
    let message = "A snapshot of .NET 6 takes each word on a stack for a reference, so an object \
        that only a stack holds may be garbage.";
    needs_scan(runtime).then(|| Warning::new("scannedStacks", message))
}

/// Without a thread's registers, the DAC of .NET 6 misses some of its references.
fn needs_scan(runtime: &Runtime) -> bool {
    matches!(runtime.image.source, Source::Copy(_))
        && runtime.origin.runtime_version.starts_with("6.")
}
