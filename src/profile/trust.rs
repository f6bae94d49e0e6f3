//! The warnings that say how far a profile can be trusted.

use super::{
    frames::{Frames, StackId},
    labels,
};
use crate::error::{Warning, WarningKind};

/// Below this much CPU time, a few waits make a large share.
const LEAST_MS: f64 = 200.0;

/// Of all the weight.
fn share(weights: &[(StackId, f64)], counts: impl Fn(StackId) -> bool) -> f64 {
    let counted: f64 = weights
        .iter()
        .filter(|it| counts(it.0))
        .map(|it| it.1)
        .sum();
    (counted / weights.iter().map(|it| it.1).sum::<f64>()).max(0.0) + 0.0
}

pub(super) fn unnamed_methods(samples: &[(StackId, f64)], frames: &Frames) -> Option<Warning> {
    // Under a named caller it is a stub, which no rundown names.
    let is_unnamed = |method: u32| frames.methods[method as usize].name == labels::UNKNOWN;
    let share = share(samples, |stack| frames.path(stack).take(2).all(is_unnamed));
    let message = format!(
        "{:.0}% of the samples are in methods with no name. A trace names its methods at its end: \
         record it to the end, with rundown.",
        share * 100.0
    );
    (share > 0.1).then(|| Warning::new(WarningKind::UnnamedMethods, message))
}

pub(super) fn broken_share(samples: &[(StackId, f64)], frames: &Frames) -> f64 {
    let root = |stack| Some(&*frames.methods[frames.path(stack).last()? as usize].name);
    share(samples, |stack| root(stack) == Some(labels::BROKEN))
}

/// A thread that waits for a core is sampled again and again where it lost it, most often in a system call.
pub(super) fn crowded(used_ms: f64, waited_ms: f64) -> Option<Warning> {
    let message = format!(
        "The threads waited {waited_ms:.0} ms for a core, and ran for {used_ms:.0} ms. On a crowded \
         machine or under a CPU limit, the runtime's sampler gives system calls too much. The timer \
         (--sampler timer) does not."
    );
    (used_ms >= LEAST_MS && waited_ms >= used_ms / 2.0)
        .then(|| Warning::new(WarningKind::Crowded, message))
}

/// A sampler that shares a core with a thread runs only between its bursts. And a thread that is
/// asked to stop for a sample does so at its next call into the runtime, which is often a lock.
pub(super) fn time_in_waits(all_ms: f64, in_waits_ms: f64) -> Option<Warning> {
    let message = format!(
        "{:.0}% of the CPU time is charged to waits and locks, and may belong to the code around \
         them. The runtime's sampler can miss short bursts of work, and tends to stop a thread at a \
         lock. The timer (--sampler timer) does not.",
        100.0 * in_waits_ms / all_ms
    );
    (in_waits_ms >= LEAST_MS && in_waits_ms > all_ms / 4.0)
        .then(|| Warning::new(WarningKind::TimeInWaits, message))
}
