//! GC handles, and what the threads' stacks refer to.

use bytemuck::Zeroable;

use super::{
    Dac,
    com::{self, List},
};
use crate::dac::{model::Handle, protocol::BATCH};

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
            is_strong: data.StrongReference != 0,
            object: self.target.u64(data.Handle).unwrap_or(0),
            secondary: data.Secondary,
        }))
    }

    pub(super) fn stack_roots(&self, thread: u32) -> impl Iterator<Item = u64> {
        let references = self.sos.GetStackReferences(thread);
        drain(move |list| references?.Next(list))
            .map(|data| data.Object)
            .filter(|&pointer| pointer != 0)
    }
}
