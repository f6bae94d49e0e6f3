//! The runtime's own data access library, the DAC, which knows its types, threads and statics.
//!
//! It crashes on damaged memory and changes signal handlers, so it runs in a helper process.
//! `server` is all that runs there.

mod client;
#[cfg_attr(not(reads_dumps), path = "no_helper.rs")]
mod helper;
pub(crate) mod model;
#[cfg(reads_dumps)]
mod program;
pub(crate) mod protocol;
#[cfg(reads_dumps)]
mod server;

pub(crate) use client::{Answered, Client};
#[cfg(can_fork)]
pub(crate) use {
    helper::Helper,
    program::{HELPER_FILE, HelperProgram, library_path},
};

/// Lets this program read dumps with no other file beside it. Call it first thing in `main`.
///
/// The runtime's data access library can crash, so it runs in a helper process: by default
/// `memory-introspect-helper`, from this program's folder. After this call the helper is a second
/// run of this program, in which this function does the work and exits.
pub fn serve_as_helper() {
    #[cfg(reads_dumps)]
    if let Some(task) = program::task_of_this_process() {
        server::serve(task);
        std::process::exit(0);
    }
}
