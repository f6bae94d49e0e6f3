//! Memory and CPU diagnostics for .NET processes, through the runtime's diagnostics pipe.
//!
//! Everything is a [`Job`], started from a JSON request. The C ABI, the C# package and the CLI are
//! thin layers over it.
//!
//! Data flows one way: runtime or file, events, model, analysis, report. Each group of modules
//! below uses only those before it.

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]
#![warn(missing_docs)]

mod budget;
mod cancel;
mod column;
mod context;
mod error;
mod feed;
mod figures;
mod limits;
mod parallel;
mod work;

mod os;

mod ipc;

mod nettrace;

mod events;

mod heap;

mod profile;

mod image;

mod dac;

mod clr;

mod capture;

mod analysis;

mod report;

mod sos;

mod request;

mod ffi;

#[cfg(test)]
mod test_support;

pub use dac::serve_as_helper;
pub use error::{Error, ErrorKind};
pub use request::Job;
#[cfg(fuzzing)]
pub use request::fuzzing;
