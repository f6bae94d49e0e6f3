//! What a runtime's memory means, read in the caller. The DAC is asked once for each type and for
//! the roots; the heap we walk ourselves.

mod finalizable;
mod graph;
mod runtime;
mod stacks;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use graph::{field_at, live_graph};
pub(crate) use runtime::Runtime;
pub(crate) use walk::{Object, Walker};
