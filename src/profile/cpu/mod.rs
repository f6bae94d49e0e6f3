//! Weights samples by the CPU time that their threads used.
//!
//! The runtime samples every thread, asleep or not. Readings cut each thread's time into intervals,
//! each with the CPU that it used and the stacks that it was seen on. `Ledger` shares that CPU out.

mod ledger;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use self::ledger::{Interval, Ledger};
use super::{frames::StackId, trust};
use crate::{
    error::Warning,
    events::cpu::{PROFILER_THREAD, Reading},
    limits,
};

/// What the weighting needs to know of a stack's leaf.
pub(super) trait Leaves {
    fn address(&self, stack: StackId) -> u64;
    fn is_blocking(&self, stack: StackId) -> bool;
    fn is_poll(&self, stack: StackId) -> bool;
}

#[derive(Default)]
struct Thread {
    /// `None` until a reading names it, and again once it has ended.
    name: Option<String>,
    was_sampled: bool,
    /// The interval in progress.
    since: i64,
    used_ns: f64,
    stacks: Vec<(StackId, u32)>,
}

pub(super) struct CpuTimes {
    ns_per_tick: f64,
    samples: VecDeque<(i64, u32, StackId)>,
    readings: VecDeque<Reading>,
    latest_sample: i64,
    read_at: i64,
    threads: FxHashMap<u32, Thread>,
    ledger: Ledger,
    profiler_ns: f64,
    /// What the threads with samples used, and how long they waited for a core.
    sampled_ns: [f64; 2],
}

pub(super) struct Weighted {
    pub milliseconds: Vec<(StackId, f64)>,
    /// Used by the threads that exist only to profile, and left out.
    pub profiler_ms: f64,
    pub warning: Option<Warning>,
}

impl CpuTimes {
    pub fn new(first: Reading, ticks_per_second: i64) -> Self {
        let mut times = Self {
            ns_per_tick: 1e9 / ticks_per_second as f64,
            samples: VecDeque::new(),
            readings: VecDeque::new(),
            latest_sample: i64::MIN,
            read_at: first.time,
            threads: FxHashMap::default(),
            ledger: Ledger::default(),
            profiler_ns: 0.0,
            sampled_ns: [0.0; 2],
        };
        times.name_threads(first.started);
        times
    }

    #[inline]
    pub fn sample(&mut self, time: i64, thread: u32, stack: StackId, leaves: &impl Leaves) {
        self.latest_sample = time;
        self.samples.push_back((time, thread, stack));
        if self.samples.len() > limits::QUEUED_SAMPLES {
            self.admit_samples(time);
        }
        self.catch_up(leaves);
    }

    pub fn reading(&mut self, reading: Reading, leaves: &impl Leaves) {
        self.readings.push_back(reading);
        self.catch_up(leaves);
    }

    /// A reading is applied once all the samples before it have come.
    #[inline]
    fn catch_up(&mut self, leaves: &impl Leaves) {
        let overflows = self.readings.len() > limits::QUEUED_READINGS;
        let latest = self.latest_sample;
        while let Some(reading) = self
            .readings
            .pop_front_if(|next| next.time < latest || overflows)
        {
            self.apply(reading, leaves);
        }
    }

    fn thread(&mut self, id: u32) -> &mut Thread {
        if self.threads.len() >= limits::NETTRACE_THREADS {
            self.threads.clear();
        }
        let since = self.read_at;
        (self.threads.entry(id)).or_insert_with(|| Thread {
            since,
            ..Thread::default()
        })
    }

    fn name_threads(&mut self, started: Vec<(u32, String)>) {
        for (id, name) in started {
            self.thread(id).name = Some(name);
        }
    }

    fn admit_samples(&mut self, until: i64) {
        while let Some((_, id, stack)) = self.samples.pop_front_if(|sample| sample.0 <= until) {
            let thread = self.thread(id);
            thread.was_sampled = true;
            match thread.stacks.last_mut() {
                Some((last, count)) if *last == stack => *count = count.saturating_add(1),
                _ => thread.stacks.push((stack, 1)),
            }
        }
    }

    fn apply(&mut self, reading: Reading, leaves: &impl Leaves) {
        self.admit_samples(reading.time);
        self.name_threads(reading.started);
        for &(id, used_ns) in &reading.used_ns {
            self.thread(id).used_ns += used_ns as f64;
        }
        for (sum, times) in (self.sampled_ns.iter_mut()).zip([&reading.used_ns, &reading.waited_ns])
        {
            let was_sampled =
                |it: &&(u32, u64)| self.threads.get(&it.0).is_some_and(|it| it.was_sampled);
            *sum += times
                .iter()
                .filter(was_sampled)
                .map(|it| it.1 as f64)
                .sum::<f64>();
        }
        let covered: Vec<u32> = if reading.is_survey {
            for id in reading.ended {
                self.thread(id).name = None;
            }
            self.share_unowned(reading.unowned_ns as f64);
            self.threads.keys().copied().collect()
        } else {
            reading.used_ns.iter().map(|used| used.0).collect()
        };
        for id in covered {
            self.close_interval(id, reading.time, leaves);
        }
        if reading.is_survey {
            self.threads.retain(|_, thread| thread.name.is_some());
        }
        self.read_at = reading.time;
        self.ledger.settle_if_full(leaves);
    }

    /// A thread that came and went between two surveys has samples, but no reading of its own.
    fn share_unowned(&mut self, unowned_ns: f64) {
        let count = |thread: &Thread| {
            thread
                .stacks
                .iter()
                .map(|seen| f64::from(seen.1))
                .sum::<f64>()
        };
        let mut ended: Vec<_> = self
            .threads
            .values_mut()
            .filter(|thread| thread.name.is_none())
            .collect();
        let samples: f64 = ended.iter().map(|thread| count(thread)).sum();
        if samples == 0.0 {
            return self.ledger.credit(StackId::ENDED_THREADS, unowned_ns);
        }
        for thread in &mut ended {
            thread.used_ns += unowned_ns * count(thread) / samples;
        }
    }

    fn close_interval(&mut self, id: u32, now: i64, leaves: &impl Leaves) {
        let Some(thread) = self.threads.get_mut(&id) else {
            return;
        };
        // A managed thread goes unsampled while the runtime is stopped. Its next samples stand in.
        if thread.stacks.is_empty() && thread.was_sampled && thread.name.is_some() {
            return;
        }
        let interval = Interval {
            thread: id,
            length_ns: now.saturating_sub(thread.since).max(0) as f64 * self.ns_per_tick,
            used_ns: std::mem::take(&mut thread.used_ns),
            stacks: std::mem::take(&mut thread.stacks),
        };
        thread.since = now;
        match thread.name.as_deref() {
            _ if thread.was_sampled => self.ledger.add(interval, leaves),
            Some(PROFILER_THREAD | "mi-job") => self.profiler_ns += interval.used_ns,
            name => self.ledger.credit(
                StackId::of_thread(name.unwrap_or_default()),
                interval.used_ns,
            ),
        }
    }

    pub fn finish(mut self, leaves: &impl Leaves) -> Weighted {
        self.latest_sample = i64::MAX;
        self.catch_up(leaves);
        // Samples after the last reading have no CPU, but what was read and not yet given out does.
        let ids: Vec<u32> = self.threads.keys().copied().collect();
        for id in ids {
            self.thread(id).name = None;
            self.close_interval(id, self.read_at, leaves);
        }
        let (milliseconds, doubtful_ms) = self.ledger.finish(leaves);
        let all_ms = milliseconds.iter().map(|it| it.1).sum();
        Weighted {
            milliseconds,
            profiler_ms: self.profiler_ns / 1e6,
            // On a crowded machine, work too seems mostly to wait.
            warning: trust::crowded(self.sampled_ns[0] / 1e6, self.sampled_ns[1] / 1e6)
                .or_else(|| trust::time_in_waits(all_ms, doubtful_ms)),
        }
    }
}
