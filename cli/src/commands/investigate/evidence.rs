//! What the steps have measured, and the thresholds past which a figure means something.

use memory_introspect::ErrorKind;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::failure::{Failure, Outcome};

pub const MB: u64 = 1 << 20;
/// Two comparisons.
pub const CONFIRMING_SNAPSHOTS: usize = 3;
/// A figure that only wanders rises through three snapshots one time in six, and through five one
/// time in 120.
pub const MOST_SNAPSHOTS: usize = 5;
/// Work in flight makes up less growth than this.
pub const CLEAR_GROWTH: u64 = MB / 4;
/// In each half of the triage. Serving counters for the first time takes a process a few megabytes.
pub const CLEAR_NATIVE_GROWTH: u64 = 3 * MB;
pub const SLIGHT_NATIVE_GROWTH: u64 = MB;
/// The native memory that compiling one method may take, generously.
const BYTES_PER_COMPILED_METHOD: u64 = 16 << 10;

#[derive(Default)]
pub struct Evidence {
    /// The start, middle and end of the triage. Empty where memory cannot be split.
    pub memory: Vec<Memory>,
    /// After the last snapshot.
    pub last_memory: Option<Memory>,
    pub activity: Activity,
    /// Oldest first.
    pub snapshots: Vec<Snapshot>,
    /// What grew in every interval, the most first.
    pub growing: Vec<Suspect>,
    /// What retains an outsized share of the last snapshot.
    pub holders: Vec<Suspect>,
    pub dump: Option<DumpSplit>,
    pub large_objects: Option<LargeObjects>,
    pub duplicates: Option<Duplicates>,
    pub finalizer: Option<Finalizer>,
    /// Why no verdict can rest on these inputs, and what to do about it.
    pub objection: Option<(String, String)>,
    pub stopped_by: Option<Failure>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub resident_bytes: u64,
    pub gc_heap_bytes: u64,
    pub gc_free_bytes: u64,
    pub other_native_bytes: u64,
}

impl Memory {
    pub fn gc_bytes(&self) -> u64 {
        self.gc_heap_bytes + self.gc_free_bytes
    }
}

/// From the triage's counters, which come once a second.
#[derive(Default)]
pub struct Activity {
    pub seconds: u64,
    pub allocated_bytes: u64,
    pub collections: u64,
    pub gen2_collections: u64,
    pub seconds_with_gen2: u64,
    pub compiled_methods: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub objects: u64,
    pub bytes: u64,
    /// 0 if the file does not say.
    pub pid: u32,
    pub unix_ms: Option<i64>,
    #[serde(skip)]
    pub string_bytes: u64,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Total {
    pub bytes: u64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Suspect {
    pub id: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub display_name: String,
    pub count: u64,
    pub retained_bytes: u64,
    pub path: Vec<String>,
    pub outline: Vec<String>,
    pub pattern: Option<String>,
    pub advice: Option<String>,
    #[serde(default)]
    pub bytes_delta: u64,
    #[serde(default)]
    pub series: Vec<Total>,
}

pub struct DumpSplit {
    pub gc_bytes: u64,
    /// An estimate, on the low side.
    pub native_bytes: u64,
}

pub struct LargeObjects {
    pub heap_bytes: u64,
    pub free_bytes: u64,
}

pub struct Duplicates {
    /// Of live strings, at the least.
    pub wasted_bytes: u64,
    pub worst: Option<Duplicate>,
}

#[derive(Deserialize)]
pub struct Duplicate {
    pub value: String,
    pub count: u64,
    pub holder: Option<String>,
}

pub struct Finalizer {
    pub ready: u64,
    /// The finalizer that its thread is in.
    pub running: Option<String>,
    pub is_waiting: bool,
}

impl Finalizer {
    /// Any collection leaves a short queue, and a thread that works through it.
    pub fn is_blocked(&self) -> bool {
        self.ready >= 100 && self.running.is_some() && self.is_waiting
    }
}

impl Suspect {
    pub fn has_pattern(&self, pattern: &str) -> bool {
        self.pattern.as_deref() == Some(pattern)
    }

    fn gains(&self) -> Vec<u64> {
        let gain = |pair: &[Total]| pair[1].bytes.saturating_sub(pair[0].bytes);
        self.series.windows(2).map(gain).collect()
    }

    /// As a cache does while it fills.
    pub fn is_slowing(&self) -> bool {
        let gains = self.gains();
        gains.is_sorted_by(|earlier, later| earlier >= later)
            && matches!(gains[..], [first, .., last] if last < first / 4)
    }

    pub fn is_confirmed(&self) -> bool {
        let snapshots = self.series.len();
        let is_clear = snapshots >= CONFIRMING_SNAPSHOTS && self.bytes_delta >= CLEAR_GROWTH;
        (is_clear || snapshots >= MOST_SNAPSHOTS) && !self.is_slowing()
    }

    fn is_even(&self) -> bool {
        let gains = self.gains();
        gains.iter().min().map(|least| least * 2) >= gains.iter().max().copied()
    }
}

impl Evidence {
    pub fn is_empty(&self) -> bool {
        self.memory.is_empty()
            && self.activity.seconds == 0
            && self.snapshots.is_empty()
            && self.objection.is_none()
    }

    pub fn heap_bytes(&self) -> u64 {
        self.snapshots.last().map_or(0, |last| last.bytes)
    }

    /// Whether two comparisons have found no growth, of a suspect or of the whole.
    pub fn heap_is_level(&self) -> bool {
        let [earlier @ .., _, last] = &self.snapshots[..] else {
            return false;
        };
        let bytes = |snapshot: &Snapshot| snapshot.bytes;
        let (before, after) = match self.is_dated() {
            true => (earlier.iter().map(bytes).max(), Some(last.bytes)),
            // In another order, any difference would be growth.
            false => (
                self.snapshots.iter().map(bytes).min(),
                self.snapshots.iter().map(bytes).max(),
            ),
        };
        let is_level = |(before, after): (u64, u64)| after <= before + MB.max(before / 100);
        self.growing.is_empty() && before.zip(after).is_some_and(is_level)
    }

    pub fn is_dated(&self) -> bool {
        self.snapshots.iter().all(|it| it.unix_ms.is_some())
    }

    pub fn needs_another_snapshot(&self) -> bool {
        let is_plain = |suspect: &Suspect| suspect.is_confirmed() && suspect.is_even();
        self.snapshots.len() < MOST_SNAPSHOTS
            && self.objection.is_none()
            && !self.heap_is_level()
            && !self.growing.first().is_some_and(is_plain)
    }

    pub fn strings_dominate(&self) -> bool {
        let dominate = |last: &Snapshot| last.string_bytes >= (2 * MB).max(last.bytes / 5);
        self.snapshots.last().is_some_and(dominate)
    }

    pub fn suspects(&self) -> impl Iterator<Item = &Suspect> {
        self.growing.iter().chain(&self.holders)
    }

    /// The growth of native memory in the triage, if each half had `least` that warming up does not
    /// explain.
    pub fn native_growth(&self, least: u64) -> Option<u64> {
        let [first, middle, last] = &self.memory[..] else {
            return None;
        };
        let least = least + self.activity.compiled_methods * BYTES_PER_COMPILED_METHOD / 2;
        let gains = [
            self.native_gain(first, middle),
            self.native_gain(middle, last),
        ];
        (gains.iter().all(|&gain| gain >= least)).then(|| gains.iter().sum())
    }

    /// The resident size must agree, since the GC's figures lag until its next collection.
    pub fn native_gain(&self, before: &Memory, after: &Memory) -> u64 {
        // Until the GC reuses its free space, that may be pages never touched. They become resident
        // as objects fill them, which the split shows as native growth.
        let filled = match self.activity.collections {
            0 | 1 => before.gc_free_bytes.saturating_sub(after.gc_free_bytes),
            _ => 0,
        };
        let native = after
            .other_native_bytes
            .saturating_sub(before.other_native_bytes);
        let resident = after.resident_bytes.saturating_sub(before.resident_bytes);
        native.min(resident).saturating_sub(filled)
    }

    /// The native memory and the GC's, as last seen before any snapshot.
    pub fn split(&self) -> Option<(u64, u64)> {
        let live = (self.memory.last()).map(|it| (it.other_native_bytes, it.gc_bytes()));
        live.or((self.dump.as_ref()).map(|it| (it.native_bytes, it.gc_bytes)))
    }
}

/// A part of a job's report.
pub fn read<T: DeserializeOwned>(value: &Value) -> Outcome<T> {
    T::deserialize(value).map_err(|error| {
        Failure::new(
            ErrorKind::Internal,
            format!("A report cannot be read: {error}."),
        )
    })
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub fn rows(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
