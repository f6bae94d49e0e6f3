//! What runs in the target: a profiler that freezes a copy of it for a collector, tracks its allocations
//! and samples its threads.
//!
//! It decides nothing and words no message. It never allocates, since it forks while suspended
//! threads may hold any lock. It is built twice: into the library, for a process that copies itself,
//! and by the library's `build.rs` as a small shared object, which other processes are given.

#![no_std]
#![cfg(target_os = "linux")]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod channel;
mod copy;
mod freeze;
mod hold;
mod iid;
mod list;
mod lock;
pub mod profiler;
pub mod protocol;
mod random;
mod runtime;
pub mod sampling;
mod server;
mod snapshot;
pub mod survey;
mod sys;
pub mod tracking;
mod worker;

pub use iid::Iid;

/// Nothing here panics. If it did, an abort would take the app along.
#[cfg(standalone)]
#[panic_handler]
fn stay(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        channel::wait([], u64::MAX);
    }
}
