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
mod samples;
#[cfg(can_fork)]
pub(crate) mod source;
mod symbols;
mod trace;
mod waits;

pub(crate) use allocations::Allocated;
pub(crate) use call_stacks::{CallStacks, MethodTotal};
pub(crate) use frames::Method;
pub(crate) use samples::Basis;
pub(crate) use trace::{Trace, TraceReader, load};
