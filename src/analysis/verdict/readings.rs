//! What a process's memory and counters show without any capture.

use serde::Deserialize;

use crate::budget::MB;

/// In each interval. Serving counters for the first time takes a process a few megabytes.
pub(super) const CLEAR_NATIVE_GROWTH: u64 = 3 * MB;
pub(super) const SLIGHT_NATIVE_GROWTH: u64 = MB;
/// The native memory that compiling one method may take, generously.
const BYTES_PER_COMPILED_METHOD: u64 = 16 << 10;

const GEN2: &str = "gen-2-gc-count";

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reading {
    /// Absent where memory cannot be split.
    pub(super) memory: Option<Memory>,
    /// Those of each second since the reading before.
    #[serde(default)]
    pub(super) counters: Vec<Counter>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Memory {
    pub resident_bytes: u64,
    pub gc_heap_bytes: u64,
    pub gc_free_bytes: u64,
    pub other_native_bytes: u64,
    pub threads: Option<u64>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Counter {
    pub id: String,
    pub value: Option<f64>,
}

impl Memory {
    pub fn gc_bytes(&self) -> u64 {
        self.gc_heap_bytes.saturating_add(self.gc_free_bytes)
    }

    /// Objects that fill free space are growth too, though the GC takes no more from the system.
    pub fn gc_gain(&self, before: &Self) -> u64 {
        let more_free = self.gc_free_bytes.saturating_sub(before.gc_free_bytes);
        self.gc_heap_bytes
            .saturating_add(more_free)
            .saturating_sub(before.gc_heap_bytes)
    }
}

impl Reading {
    /// As 48 bits at most, so that sums cannot overflow.
    pub(super) fn values(&self, id: &'static str) -> impl Iterator<Item = u64> + Clone {
        let values = self.counters.iter().filter(move |counter| counter.id == id);
        values.filter_map(|counter| {
            Some((counter.value?.round() as u64).min(crate::limits::HEAP_BYTES))
        })
    }
}

/// The readings before any capture, whose event buffers are native memory too. The oldest is first.
#[derive(Clone, Default)]
pub(super) struct Triage(pub Vec<Reading>);

impl Triage {
    fn values(&self, id: &'static str) -> impl Iterator<Item = u64> + Clone {
        self.0.iter().flat_map(move |reading| reading.values(id))
    }

    pub fn sum(&self, id: &'static str) -> u64 {
        self.values(id).fold(0, u64::saturating_add)
    }

    pub fn seconds(&self) -> u64 {
        self.values(GEN2).count() as u64
    }

    /// How many there were, and in how many of the seconds.
    pub fn full_collections(&self) -> (u64, u64) {
        (
            self.sum(GEN2),
            self.values(GEN2).filter(|&count| count > 0).count() as u64,
        )
    }

    pub fn memory(&self) -> Vec<Memory> {
        self.0.iter().filter_map(|reading| reading.memory).collect()
    }

    /// The growth of native memory, if each interval had `least` that warming up does not explain.
    pub fn native_growth(&self, least: u64) -> Option<u64> {
        let (memory, mut compiled) = (self.memory(), self.values("methods-jitted-count"));
        let intervals = (memory.len() as u64)
            .checked_sub(1)
            .filter(|&count| count > 0)?;
        let compiled = compiled
            .next()
            .zip(compiled.last())
            .map_or(0, |(first, last)| last.saturating_sub(first));
        let least = least + compiled * BYTES_PER_COMPILED_METHOD / intervals;
        let gains = memory
            .windows(2)
            .map(|pair| self.native_gain(&pair[0], &pair[1]));
        gains
            .clone()
            .all(|gain| gain >= least)
            .then(|| gains.fold(0, u64::saturating_add))
    }

    /// The resident size must agree, since the GC's figures lag until its next collection.
    pub fn native_gain(&self, before: &Memory, after: &Memory) -> u64 {
        // Until the GC reuses its free space, that may be pages never touched. They become resident
        // as objects fill them, which the split shows as native growth.
        let filled = match self.sum("gen-0-gc-count") {
            0 | 1 => before.gc_free_bytes.saturating_sub(after.gc_free_bytes),
            _ => 0,
        };
        let native = after
            .other_native_bytes
            .saturating_sub(before.other_native_bytes);
        let resident = after.resident_bytes.saturating_sub(before.resident_bytes);
        native.min(resident).saturating_sub(filled)
    }

    /// A counter as the triage began, and then at each reading.
    pub fn course(&self, id: &'static str, last: Option<&Reading>) -> Vec<u64> {
        let later = self
            .0
            .iter()
            .chain(last)
            .filter_map(|reading| reading.values(id).last());
        self.values(id).take(1).chain(later).collect()
    }

    pub fn threads(&self, last: Option<&Reading>) -> Vec<u64> {
        self.0
            .iter()
            .chain(last)
            .filter_map(|reading| reading.memory?.threads)
            .collect()
    }
}
