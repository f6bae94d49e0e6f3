//! What runs in the target: a profiler that suspends its runtime, and the fork that freezes a copy.
//!
//! It decides nothing and words no message. Between a suspension and its end it neither allocates
//! nor locks, since a suspended thread may hold any lock.

#![cfg(target_os = "linux")]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod copy;
mod iid;
mod notes;
pub mod profiler;

pub use copy::{FrozenCopy, Plan};
pub use iid::Iid;
