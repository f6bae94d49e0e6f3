//! What a trace says: where time goes, by call stack.
//!
//! Everything is summed as the events pass, so memory grows with the program's variety and not
//! with the trace's length.

mod allocations;
mod call_stacks;
pub(crate) mod counters;
mod cpu;
mod frames;
mod gc_pauses;
pub(crate) mod labels;
mod lines;
mod method;
mod processes;
mod samples;
pub(crate) mod source;
mod symbols;
mod trace;
mod trust;
#[cfg(can_fork)]
pub(crate) mod unwind;
mod view;
mod waits;

pub(crate) use allocations::Allocated;
pub(crate) use call_stacks::{CallStacks, MethodTotal};
pub(crate) use lines::LineTotal;
pub(crate) use method::Method;
pub(crate) use trace::{Trace, TraceReader, load, read};
pub(crate) use view::{Basis, View};
