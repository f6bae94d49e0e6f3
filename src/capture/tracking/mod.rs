//! Has a process's agent track its allocations, and joins the samples to the captures that are
//! taken meanwhile. `docs/leaks.md` has the method and its limits.

#[cfg(can_fork)]
mod stacks;
#[cfg_attr(not(can_fork), path = "no_tracker.rs")]
mod tracker;

use std::time::Duration;

use self::tracker::{Owner, start};
pub(super) use self::tracker::{Tracked, samples_at_random};
use crate::{
    context::Context,
    error::{ErrorKind, Result, Warning, WarningKind},
    ipc::Target,
};

/// Tracking ends once the last of these is dropped, or its process has died.
pub(crate) struct Tracking {
    _owner: Owner,
}

/// `None`, with a warning, where the process cannot be tracked.
pub(crate) fn track(
    target: &Target,
    timeout: Duration,
    context: &Context,
) -> Result<Option<Tracking>> {
    match start(target, timeout, context) {
        Ok(owner) => Ok(Some(Tracking { _owner: owner })),
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            context.warn(no_sites(error));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn no_sites(why: impl std::fmt::Display) -> Warning {
    let message = format!("Suspects will have no allocation sites. {why}");
    Warning::new(WarningKind::NoAllocationSites, message)
}
