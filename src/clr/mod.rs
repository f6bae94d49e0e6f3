//! Reads a runtime's memory. Its own data access library, the DAC, is asked once for each type and
//! for the roots; the heap we walk ourselves.
//!
//! The DAC crashes on damaged memory and changes signal handlers, so it runs in a helper process.

mod core_file;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod dac;
mod graph;
mod helper;
mod installs;
mod memory;
pub(crate) mod model;
mod runtime;
mod walk;

pub(crate) use core_file::is_dump;
pub(crate) use graph::{field_at, live_graph};
pub use helper::serve_as_helper;
pub(crate) use memory::{Memory, Window};
pub(crate) use runtime::Runtime;
pub(crate) use walk::{Object, Walker};
