//! The warnings that say how far a profile can be trusted.

use super::{
    frames::{Frames, StackId},
    labels,
};
use crate::error::{Warning, WarningKind};

/// Below this, a few waits for a core make a large share.
const LEAST_CROWDED_MS: f64 = 200.0;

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
    let share = share(samples, |stack| frames.leaf(stack).name == labels::UNKNOWN);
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
    (used_ms >= LEAST_CROWDED_MS && waited_ms >= used_ms / 2.0)
        .then(|| Warning::new(WarningKind::Crowded, message))
}
