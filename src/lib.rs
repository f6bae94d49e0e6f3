//! Memory and CPU diagnostics for .NET processes.

mod error;
#[allow(dead_code)]
mod limits;
#[allow(dead_code, unused_imports)]
mod nettrace;

pub use error::{Error, ErrorKind};
