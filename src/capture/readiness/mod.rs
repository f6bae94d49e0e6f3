//! Whether a process can take snapshots of itself. A snapshot and `doctor` ask the same question.

use std::fmt;

use crate::{budget::MB, os::process};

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

/// Of the reserve, what stands for the helper until that runs and can be measured.
pub(super) const HELPER_BYTES: u64 = 24 * MB;

/// What a snapshot sets aside before it forks: for the helper, the page tables, and what the helper
/// can take and the app can rewrite between two looks at them.
pub(super) fn reserve(pid: u32) -> u64 {
    HELPER_BYTES + 8 * MB + process::resident_bytes(pid).unwrap_or(0) / 16
}

#[cfg(not(can_fork))]
pub(super) fn check(_: u32) -> Result<crate::image::Install, Lack> {
    lack("it is not on Linux x64", WALK)
}

#[cfg(not(can_fork))]
pub(super) fn check_tracing(_: u32) -> Result<(), Lack> {
    Ok(())
}

#[cfg(can_fork)]
pub(super) use linux::{check, check_tracing};

#[cfg(can_fork)]
mod linux;
