//! Finds the pauses that collections cause.
//!
//! One thread can stop the world and another restart it, so the steps are put in time order first.

#[cfg(test)]
mod tests;
mod timeline;

use rustc_hash::FxHashMap;

pub(crate) use self::timeline::GcPauses;
use self::timeline::{Moment, Timeline};
use crate::{
    budget::Budget,
    events::collection::{Purpose, Step},
    limits::{NETTRACE_THREADS, UNSORTED_GC_STEPS},
};

pub(super) struct PauseReader {
    /// The suspension that each thread began last. A thread's own events are in order.
    suspending: FxHashMap<u64, (Purpose, i64)>,
    unsorted: Vec<Moment>,
    timeline: Timeline,
}

impl PauseReader {
    pub fn new(budget: &Budget) -> Self {
        Self {
            suspending: FxHashMap::default(),
            unsorted: Vec::new(),
            timeline: Timeline::new(budget),
        }
    }

    /// `time` is in nanoseconds from the start of the trace.
    pub fn add(&mut self, step: Step, thread: u64, time: i64) {
        let began = self.suspending.get(&thread).copied();
        match step {
            Step::Suspending(purpose) => {
                if self.suspending.len() >= NETTRACE_THREADS {
                    self.suspending.clear();
                }
                self.suspending.insert(thread, (purpose, time));
                return;
            }
            Step::Restarted => _ = self.suspending.remove(&thread),
            _ => {}
        }
        // The sample profiler suspends the runtime hundreds of times a second.
        let is_of_collection = matches!(step, Step::Start { .. } | Step::End { .. });
        if matches!(began, Some((Purpose::Other, _))) && !is_of_collection {
            return;
        }
        self.unsorted.push(Moment {
            time,
            thread,
            step,
            began,
        });
        if self.unsorted.len() >= UNSORTED_GC_STEPS {
            self.settle(UNSORTED_GC_STEPS / 2);
        }
    }

    pub fn sequence_point(&mut self) {
        self.settle(self.unsorted.len());
    }

    fn settle(&mut self, oldest: usize) {
        self.unsorted.sort_by_key(|moment| moment.time);
        for moment in self.unsorted.drain(..oldest) {
            self.timeline.advance(moment);
        }
    }

    pub fn finish(mut self) -> GcPauses {
        self.sequence_point();
        self.timeline.pauses
    }
}
