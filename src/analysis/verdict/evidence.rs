//! What has been measured so far, and the thresholds past which a figure means something.

use serde::Deserialize;

use super::{
    Awaits, Crash, Needs, Waiter,
    readings::{Reading, Triage},
    series::Capture,
};
use crate::{
    analysis::{
        Cause, Pattern,
        holders::LARGE_GROWTH_BYTES,
        suspects::{Standing, Suspect},
    },
    budget::MB,
};

/// Two comparisons.
pub(super) const CONFIRMING_CAPTURES: usize = 3;
/// A figure that only wanders rises through three captures one time in six, and through five one
/// time in 120.
const MOST_CAPTURES: usize = 5;
/// Of the whole GC heap. Below it, what the large object heap has beside live objects is garbage.
const FRAGMENTED_PERCENT: u64 = 25;

#[derive(Clone, Default)]
pub(crate) struct Evidence {
    pub(super) triage: Triage,
    /// After the last capture.
    pub last_reading: Option<Reading>,
    /// Oldest first.
    pub(super) captures: Vec<Capture>,
    /// What grew in every interval, the most first.
    pub(super) growing: Vec<Suspect>,
    /// Where that explains little of it: what grew in the last interval, as a leak does that began lately.
    pub recent: Vec<Suspect>,
    /// What is large or grew, and is probably no leak.
    pub(super) notes: Vec<Suspect>,
    /// What holds an outsized share of the last capture.
    pub(super) holders: Vec<Suspect>,
    pub dump: DumpEvidence,
    /// Why no verdict can rest on these captures, and what to do about it.
    pub(super) objection: Option<(String, &'static str)>,
    pub stopped_by: Option<Stop>,
}

/// The failure that ended the gathering of evidence.
#[derive(Clone, Deserialize)]
pub(crate) struct Stop {
    pub(super) kind: String,
    pub(super) message: String,
}

#[derive(Clone, Default)]
pub(crate) struct DumpEvidence {
    /// The native memory, as an estimate on the low side, and the GC's.
    pub split: Option<(u64, u64)>,
    pub large_objects: Option<LargeObjects>,
    pub duplicates: Option<Duplicates>,
    pub finalizer: Option<Finalizer>,
    pub crash: Option<Crash>,
    pub deadlocks: Vec<Vec<Waiter>>,
    pub awaits: Option<Awaits>,
}

#[derive(Clone, Copy)]
pub(crate) struct LargeObjects {
    pub heap_bytes: u64,
    pub free_bytes: u64,
}

impl LargeObjects {
    /// Smaller gaps are not worth a word.
    pub const LEAST_FREE_BYTES: u64 = 32 * MB;
}

#[derive(Clone)]
pub(crate) struct Duplicates {
    /// Of live strings, at the least.
    pub wasted_bytes: u64,
    pub worst: Option<Duplicate>,
}

#[derive(Clone)]
pub(crate) struct Duplicate {
    pub value: String,
    pub count: u64,
    pub holder: String,
}

#[derive(Clone)]
pub(crate) struct Finalizer {
    pub ready: u64,
    /// The methods on its thread's stack, the innermost first.
    pub frames: Vec<String>,
}

impl Finalizer {
    /// The finalizer that the thread is in.
    pub(super) fn running(&self) -> Option<&str> {
        self.frames
            .iter()
            .map(String::as_str)
            .find(|name| name.contains(".Finalize("))
    }

    /// Any collection leaves a short queue, and a thread that works through it.
    pub(super) fn is_blocked(&self) -> bool {
        const WAITS: [&str; 7] = [
            ".Sleep", ".Wait", ".ObjWait", ".Join", "Enter", ".Read", ".Receive",
        ];
        let is_wait = |name: &String| {
            name.starts_with("System.") && WAITS.iter().any(|wait| name.contains(wait))
        };
        let mut inside = self
            .frames
            .iter()
            .take_while(|name| Some(name.as_str()) != self.running());
        self.ready >= 100 && self.running().is_some() && inside.any(is_wait)
    }
}

impl Suspect {
    pub(super) fn has_pattern(&self, pattern: Pattern) -> bool {
        self.cause.map(Cause::pattern) == Some(pattern)
    }

    /// Its cost is native, so its bytes say nothing.
    pub(super) fn is_pile(&self) -> bool {
        [Pattern::Threads, Pattern::Assemblies, Pattern::LoadContexts]
            .into_iter()
            .any(|it| self.has_pattern(it))
    }

    /// With the gaps that it keeps.
    pub(super) fn gained_bytes(&self) -> u64 {
        let gaps = |growth: crate::analysis::Total| {
            (self.gap_bytes as f64 * growth.count as f64 / self.count.max(1) as f64) as u64
        };
        self.growth()
            .map_or(0, |growth| growth.bytes + gaps(growth))
    }

    /// Work in flight makes up less growth than a large one.
    pub(super) fn is_confirmed(&self) -> bool {
        let captures = self.series.len();
        let is_clear = self.gained_bytes() >= LARGE_GROWTH_BYTES || self.is_pile();
        self.standing == Standing::Leak
            && (is_clear && captures >= CONFIRMING_CAPTURES || captures >= MOST_CAPTURES)
    }

    pub(super) fn gains(&self) -> impl Iterator<Item = u64> + Clone {
        self.series
            .windows(2)
            .map(|pair| pair[1].bytes.saturating_sub(pair[0].bytes))
    }

    fn is_even(&self) -> bool {
        self.gains().min().map(|least| least * 2) >= self.gains().max()
    }
}

impl Evidence {
    pub fn set_readings(&mut self, readings: Vec<Reading>) {
        self.triage = Triage(readings);
    }

    pub(super) fn heap_bytes(&self) -> u64 {
        self.captures.last().map_or(0, |last| last.total.bytes)
    }

    pub(super) fn slowing(&self) -> Option<&Suspect> {
        self.notes
            .iter()
            .find(|note| note.standing == Standing::Slowing)
    }

    /// Whether two comparisons have found no growth, of a suspect or of the whole, but for that of
    /// holders which have a limit.
    pub(super) fn heap_is_level(&self) -> bool {
        let [earlier @ .., _, last] = &self.captures[..] else {
            return false;
        };
        let bytes = |capture: &Capture| capture.total.bytes;
        let (before, after) = match self.is_dated() {
            true => (earlier.iter().map(bytes).max(), Some(bytes(last))),
            // In another order, any difference would be growth.
            false => (
                self.captures.iter().map(bytes).min(),
                self.captures.iter().map(bytes).max(),
            ),
        };
        let bounded: u64 = self
            .notes
            .iter()
            .flat_map(|note| note.gains().skip(earlier.len().saturating_sub(1)))
            .sum();
        let is_level =
            |(before, after): (u64, u64)| after <= before + bounded + MB.max(before / 100);
        self.growing.is_empty()
            && self.slowing().is_none()
            && before.zip(after).is_some_and(is_level)
    }

    pub(super) fn is_dated(&self) -> bool {
        self.captures.iter().all(|it| it.unix_ms.is_some())
    }

    /// The bytes of the live strings, if they are much of the heap.
    pub fn dominant_string_bytes(&self) -> Option<u64> {
        let last = self.captures.last()?;
        Some(last.string_bytes).filter(|&bytes| bytes >= (2 * MB).max(last.total.bytes / 5))
    }

    pub(super) fn suspects(&self) -> impl Iterator<Item = &Suspect> {
        self.growing.iter().chain(&self.recent).chain(&self.holders)
    }

    /// The native memory and the GC's, as last seen before any capture.
    pub(super) fn split(&self) -> Option<(u64, u64)> {
        let live = self
            .triage
            .memory()
            .pop()
            .map(|it| (it.other_native_bytes, it.gc_bytes()));
        live.or(self.dump.split)
    }

    /// After a walk, the counters tell of its collection.
    pub(super) fn large_objects(&self) -> Option<LargeObjects> {
        let counted = || {
            let reading = self
                .last_reading
                .as_ref()
                .filter(|_| self.heap_is_level())?;
            let heap_bytes = reading.values("loh-size").last()?;
            let free_bytes = heap_bytes.saturating_sub(self.captures.last()?.large_object_bytes);
            let is_fragmented = reading.values("gc-fragmentation").last()? >= FRAGMENTED_PERCENT;
            is_fragmented.then_some(LargeObjects {
                heap_bytes,
                free_bytes,
            })
        };
        self.dump.large_objects.or_else(counted)
    }

    pub(super) fn needs(&self, has_rising_counts: bool) -> Needs {
        let is_plain = |suspect: &Suspect| suspect.is_confirmed() && suspect.is_even();
        let is_open = self.objection.is_none() && self.stopped_by.is_none();
        let dump = if self.suspects().any(|it| it.has_pattern(Pattern::Finalizer))
            || self.finalizer_queue_is_stalled()
        {
            Some("show what the finalizer thread is doing")
        } else if self.dominant_string_bytes().is_some() {
            Some("show whether the many strings are duplicates")
        } else if self
            .growing
            .first()
            .is_some_and(|it| it.is_confirmed() && !it.is_pile())
        {
            let is_named = self.captures.last().is_some_and(|it| it.is_from_memory);
            (!is_named).then_some("name the class and the fields in the root chain")
        } else {
            self.captures
                .is_empty()
                .then_some("show what holds the memory")
        };
        Needs {
            capture: is_open
                && self.captures.len() < MOST_CAPTURES
                && !self.heap_is_level()
                && !self.growing.first().is_some_and(is_plain),
            reading: is_open
                && self.last_reading.is_none()
                && (self.heap_is_level() || has_rising_counts),
            dump: dump.filter(|_| is_open && self.dump.finalizer.is_none()),
        }
    }
}
