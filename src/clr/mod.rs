//! What a runtime's memory means, read in the caller. The DAC is asked once for each type and for
//! statics and stacks; the heap and the handle tables we walk ourselves.

mod com_wrappers;
mod finalizable;
mod graph;
mod handles;
mod large_objects;
mod names;
mod probes;
mod roots;
mod runtime;
mod stacks;
#[cfg(can_fork)]
mod survey;
#[cfg(test)]
mod tests;
mod thread_roots;
mod walk;

pub(crate) use graph::live_graph;
pub(crate) use handles::visit_handles;
pub(crate) use large_objects::most_references;
pub(crate) use names::field_at;
pub(crate) use probes::is_tested;
#[cfg(can_fork)]
pub(crate) use probes::needs_probing;
pub(crate) use runtime::Runtime;
#[cfg(can_fork)]
pub(crate) use survey::{Surveyor, survey};
pub(crate) use walk::{Object, Walker};
