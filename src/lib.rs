//! Memory and CPU diagnostics for .NET processes.

mod error;

pub use error::{Error, ErrorKind};
