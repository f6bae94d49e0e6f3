//! Holds tracking to a share of the app's own CPU time, by taking fewer samples that each weigh more.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::event::EVENT_BYTES;
use crate::{random, sys};

/// Times are in microseconds. The events themselves may cost as much again.
const SHARE_OF_CPU: f64 = 0.006;
/// What a quiet time saves up, so that a short burst is sampled in full.
const MOST_CREDIT: f64 = 50_000.0;
const SHORTEST_INTERVAL: u64 = 100_000;
/// A sample that took longer was waiting for a processor.
const LONGEST_SAMPLE: u64 = 100;
const MOST_THINNING: u64 = 1 << 12;

static SPENT: AtomicU64 = AtomicU64::new(0);
/// The least that a new sample weighs.
static LEAST_BYTES: AtomicU64 = AtomicU64::new(0);

/// Keeps a sample with a chance in proportion to its bytes, and gives its new weight. On average that
/// leaves every sum as it was.
pub fn thinned(bytes: u64, least: u64) -> Option<u64> {
    (bytes >= least || random::next() % least < bytes).then(|| bytes.max(least))
}

pub fn admit(bytes: u64) -> Option<u64> {
    match LEAST_BYTES.load(Relaxed) {
        ..=EVENT_BYTES => Some(bytes),
        least => thinned(bytes, least),
    }
}

pub fn charged(work: impl FnOnce()) {
    let started = sys::thread_time();
    work();
    SPENT.fetch_add(sys::thread_time() - started, Relaxed);
}

/// By the wall clock, which is read with no system call.
pub fn charged_briefly(work: impl FnOnce()) {
    let started = sys::now();
    work();
    SPENT.fetch_add((sys::now() - started).min(LONGEST_SAMPLE), Relaxed);
}

pub struct Pace {
    adjusted_at: u64,
    process_time: u64,
    credit: f64,
}

impl Pace {
    pub fn new() -> Self {
        random::seed();
        SPENT.store(0, Relaxed);
        LEAST_BYTES.store(EVENT_BYTES, Relaxed);
        Self {
            adjusted_at: sys::now(),
            process_time: sys::process_time(),
            credit: MOST_CREDIT,
        }
    }

    pub fn adjust(&mut self) {
        if sys::now() - self.adjusted_at < SHORTEST_INTERVAL {
            return;
        }
        let (process_time, spent) = (sys::process_time(), SPENT.swap(0, Relaxed) as f64);
        let allowed = SHARE_OF_CPU * process_time.saturating_sub(self.process_time) as f64;
        (self.adjusted_at, self.process_time) = (sys::now(), process_time);
        // A debt is paid off at no less than half of the usual pace.
        self.credit = (self.credit + allowed - spent).clamp(-8.0 * allowed, MOST_CREDIT);
        let excess = spent / (allowed + self.credit / 16.0).max(1.0);
        let least = LEAST_BYTES.load(Relaxed) as f64 * excess.clamp(0.5, 4.0);
        let least = (least as u64).clamp(EVENT_BYTES, EVENT_BYTES * MOST_THINNING);
        LEAST_BYTES.store(least, Relaxed);
    }
}
