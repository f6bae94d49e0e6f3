//! Whether a process can take snapshots of itself. A snapshot and `doctor` ask the same question.

use std::fmt;

use crate::{budget::MB, image::Install, os::process};

/// What keeps it from them.
pub(super) struct Lack {
    /// Without a capital or a full stop.
    pub what: String,
    pub remedy: &'static str,
}

impl fmt::Display for Lack {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}. {}", self.what, self.remedy)
    }
}

const WALK: &str = "Walk its heap instead.";

fn lack<T>(what: impl Into<String>, remedy: &'static str) -> Result<T, Lack> {
    let what = what.into();
    Err(Lack { what, remedy })
}

/// What a snapshot sets aside before it forks: for the helper, the page tables, and what the app
/// can rewrite between two looks at the copy.
pub(super) fn reserve(pid: u32) -> u64 {
    32 * MB + process::resident_bytes(pid).unwrap_or(0) / 16
}

#[cfg(not(can_fork))]
pub(super) fn check(_: u32) -> Result<Install, Lack> {
    lack("it is not on Linux x64", WALK)
}

#[cfg(can_fork)]
pub(super) use linux::check;

#[cfg(can_fork)]
mod linux;
