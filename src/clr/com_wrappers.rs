//! Which reference-counted handles are strong: those whose object native code still holds through
//! `ComWrappers`. The DAC calls them all weak.

use super::Runtime;
use crate::{
    dac::{model::Handle, protocol::ComWrappers},
    error::Result,
    image::Memory,
    work::Work,
};

/// From .NET 10 on, the handle's object is a ManagedObjectWrapperHolder, with its wrapper here.
const WRAPPER_IN_HOLDER: u64 = 24;
/// A ManagedObjectWrapper starts with its handle. Then come COM's count and a reference tracker's.
const COUNTS_IN_WRAPPER: u64 = 8;
const DESTROY_SENTINEL: u64 = 0x8000_0000;
/// An interface pointer leads into a block of this size, which starts with a pointer to its wrapper.
const DISPATCH_ALIGNMENT: u64 = 16;

/// Leaves a batch's strong ones. One whose wrapper is not found stays, so that no object is lost.
pub(super) fn keep_strong(
    handles: &mut Vec<Handle>,
    runtime: &Runtime,
    work: Work<'_>,
) -> Result<()> {
    let (memory, mut unknown) = (runtime.memory(), Vec::new());
    handles.retain(|handle| {
        let wrapper = memory.u64(handle.object.wrapping_add(WRAPPER_IN_HOLDER));
        let is_strong = wrapper.and_then(|wrapper| is_held(memory, wrapper, handle));
        unknown.extend(is_strong.is_none().then_some(*handle));
        is_strong == Some(true)
    });
    if unknown.is_empty() {
        return Ok(());
    }
    let query = ComWrappers(unknown.iter().map(|handle| handle.object).collect());
    let mut lists = runtime.try_list(query, work)?.into_iter().flatten();
    handles.extend(unknown.into_iter().filter(|handle| {
        let pointers = lists.next().into_iter().flatten();
        // Runtimes differ in whether they list a wrapper or one of its interfaces.
        let wrappers =
            pointers.flat_map(|it| [Some(it), memory.u64(it & !(DISPATCH_ALIGNMENT - 1))]);
        let mut answers = wrappers.filter_map(|wrapper| is_held(memory, wrapper?, handle));
        answers.next().unwrap_or(true)
    }));
    Ok(())
}

/// `None` unless that is the handle's wrapper.
fn is_held(memory: &dyn Memory, wrapper: u64, handle: &Handle) -> Option<bool> {
    memory.u64(wrapper).filter(|&own| own == handle.address)?;
    Some(memory.u64(wrapper + COUNTS_IN_WRAPPER)? & !DESTROY_SENTINEL != 0)
}
