//! Reads a runtime's memory. Its own data access library, the DAC, is asked once for each type and
//! for the roots; the heap we walk ourselves.
//!
//! The DAC crashes on damaged memory and changes signal handlers, so it runs in a helper process.

mod core_file;
#[cfg(linux_x64)]
mod dac;
mod finalizable;
mod graph;
#[cfg_attr(not(linux_x64), path = "no_helper.rs")]
mod helper;
#[cfg(linux_x64)]
mod iid;
mod image;
mod installs;
mod memory;
pub(crate) mod model;
mod runtime;
mod stacks;
#[cfg(test)]
mod test_core;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use core_file::is_dump;
pub(crate) use graph::{field_at, live_graph};
pub(crate) use memory::{Memory, Window};
pub(crate) use runtime::Runtime;
pub(crate) use walk::{Object, Walker};
#[cfg(linux_x64)]
pub(crate) use {
    helper::{Helper, HelperProgram, library_path},
    iid::Iid,
    installs::{DAC_LIBRARY, RUNTIME_LIBRARY},
};

/// Lets this program read dumps with no other file beside it. Call it first thing in `main`.
///
/// The runtime's data access library can crash, so it runs in a helper process: by default
/// `memory-introspect-helper`, from this program's folder. After this call the helper is a second
/// run of this program, in which this function does the work and exits.
pub fn serve_as_helper() {
    helper::serve_if_asked();
}
