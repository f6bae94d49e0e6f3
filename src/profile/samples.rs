//! Counts samples by stack: all of them for wall time, and those that look like work for an
//! estimate of CPU time.

use rustc_hash::FxHashMap;

use super::{
    frames::{Frames, StackId},
    waits,
};

/// A thread that stays outside managed code at one address for this many samples, about half a
/// second, is most likely blocked there.
const STUCK_SAMPLES: u64 = 400;
/// .NET 9 and later call nearly every sample external, busy or not.
const TRUSTED_MANAGED_SHARE: f64 = 0.02;

/// What any sampler gives.
pub(super) struct Sample {
    pub thread: u64,
    pub time: i64,
    pub stack: StackId,
    pub weight: Weight,
}

pub(super) enum Weight {
    /// A timer ran out, on the thread's own clock.
    CpuNanoseconds(f64),
    /// The runtime looked at the thread, which may have been asleep.
    Glance { is_managed: bool },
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
            let (leaf, is_its_own) = frames.nearest_name(stack);
            let samples = match tally.managed {
                _ if !is_its_own && waits::calls_blocking(leaf) => tally.managed,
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

#[cfg(test)]
mod tests {
    use crate::{
        budget::Budget,
        events::{RUNDOWN_PROVIDER, cpu::SAMPLE_PROVIDER},
        nettrace::{
            Reader,
            test_writer::{Definition, Format, Writer, utf16z},
        },
        profile::{TraceReader, View},
    };

    #[test]
    fn a_leaf_with_no_name_waits_if_its_caller_does() {
        let mut writer = Writer::new(Format::default());
        let sample = writer.define(&Definition::new(SAMPLE_PROVIDER, 0));
        let method = writer.define(&Definition::new(RUNDOWN_PROVIDER, 144));
        let callers = [
            (0x1000, "System.Threading.LowLevelLifoSemaphore", "Wait"),
            (0x2000, "Shop.Zip", "Pack"),
        ];
        for (start, class, name) in callers {
            let external = 1u32.to_le_bytes();
            writer.event(sample, start, 2000, &[0x9000, start], &external);
            let figures = [0, 0, start, 16].map(u64::to_le_bytes).concat();
            let payload = [
                figures,
                vec![0; 4],
                utf16z(class),
                utf16z(name),
                utf16z("()"),
            ]
            .concat();
            writer.event(method, 1, 3000, &[], &payload);
        }
        let budget = Budget::unlimited();
        let (mut reader, mut sink) = (Reader::new(&budget), TraceReader::new(&budget));
        reader.feed(&writer.finish(), &mut sink).unwrap();
        let (_, busy) = sink.finish(&reader).profile(&View::default()).unwrap();
        let roots = busy
            .stacks
            .iter()
            .map(|it| &*busy.methods[it.0[0] as usize].name);
        assert_eq!(Vec::from_iter(roots), ["Shop.Zip.Pack()"]);
    }
}
