//! Counts samples by stack: all of them for wall time, and those that look like work for an
//! estimate of CPU time.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{
    frames::{Frames, StackId},
    waits,
};

/// A thread that stays outside managed code at one address for this many samples, about half a
/// second, is most likely blocked there.
const STUCK_SAMPLES: u64 = 400;
/// .NET 9 and later call nearly every sample external, busy or not.
const TRUSTED_MANAGED_SHARE: f64 = 0.02;

/// What a profile's numbers measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Basis {
    /// Milliseconds of CPU, by the operating system's clocks.
    Cpu,
    /// Samples that look like work.
    Estimate,
    /// All samples.
    Wall,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    all: u64,
    managed: u64,
    stuck: u64,
}

#[derive(Default)]
pub(super) struct SampleCounts {
    tallies: Vec<Tally>,
    /// Each thread's last stack, and how many times in a row it was seen.
    runs: FxHashMap<u64, (StackId, u64)>,
}

impl SampleCounts {
    #[inline]
    pub fn add(&mut self, thread: u64, stack: StackId, is_managed: bool) {
        if self.tallies.len() <= stack.index() {
            self.tallies.resize(stack.index() + 1, Tally::default());
        }
        let tally = &mut self.tallies[stack.index()];
        tally.all += 1;
        tally.managed += u64::from(is_managed);
        if self.runs.len() >= crate::limits::NETTRACE_THREADS {
            self.runs.clear();
        }
        let run = self.runs.entry(thread).or_default();
        *run = (stack, if run.0 == stack { run.1 + 1 } else { 1 });
        tally.stuck += match run.1 {
            ..STUCK_SAMPLES => 0,
            STUCK_SAMPLES => STUCK_SAMPLES,
            _ => 1,
        };
    }

    fn sampled(&self) -> impl Iterator<Item = (StackId, &Tally)> {
        let indexed = self
            .tallies
            .iter()
            .enumerate()
            .filter(|(_, tally)| tally.all > 0);
        indexed.map(|(index, tally)| (StackId::from_index(index), tally))
    }

    pub fn wall(&self) -> Vec<(StackId, f64)> {
        self.sampled()
            .map(|(stack, tally)| (stack, tally.all as f64))
            .collect()
    }

    pub fn estimate(&self, frames: &Frames) -> Vec<(StackId, f64)> {
        let looks_busy = |(stack, tally): (StackId, &Tally)| {
            let leaf = &frames.leaf(stack).name;
            let samples = match tally.managed {
                _ if waits::is_blocking(leaf) => tally.managed,
                0 if !waits::is_safe_point(leaf) => tally.all - tally.stuck,
                _ => tally.all,
            };
            (stack, samples as f64)
        };
        let busy: Vec<_> = self.sampled().map(looks_busy).collect();
        let managed: Vec<_> = (self.sampled())
            .map(
                |(stack, tally)| match waits::is_safe_point(&frames.leaf(stack).name) {
                    true => (stack, tally.all as f64),
                    false => (stack, tally.managed as f64),
                },
            )
            .collect();
        let flagged: u64 = self.sampled().map(|(_, tally)| tally.managed).sum();
        let total: f64 = busy.iter().map(|weighted| weighted.1).sum();
        if flagged as f64 > total * TRUSTED_MANAGED_SHARE {
            managed
        } else {
            busy
        }
    }
}
