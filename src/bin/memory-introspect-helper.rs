//! The process that the runtime's data access library runs in. It ships beside the shared library.

use std::process::ExitCode;

fn main() -> ExitCode {
    memory_introspect::serve_as_helper();
    eprintln!("The memory-introspect library starts this program. It has no use of its own.");
    ExitCode::from(2)
}
