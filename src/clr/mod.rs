//! What a runtime's memory means, read in the caller. The DAC is asked once for each type and for
//! statics and stacks; the heap and the handle tables we walk ourselves.

mod com_wrappers;
mod finalizable;
mod graph;
mod handles;
mod probes;
mod roots;
mod runtime;
mod stacks;
#[cfg(test)]
mod tests;
mod thread_statics;
mod walk;

pub(crate) use graph::{field_at, live_graph};
pub(crate) use handles::visit_handles;
pub(crate) use probes::is_tested;
pub(crate) use runtime::Runtime;
pub(crate) use walk::{Object, Walker};
