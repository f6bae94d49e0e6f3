//! Finds the suspension that a heap walk happened in.

use std::collections::VecDeque;

use crate::{events::gc::GcEvent, limits::REMEMBERED_SUSPENSIONS};

/// Times are the trace's ticks.
#[derive(Default)]
pub(super) struct PauseFinder {
    suspensions: VecDeque<i64>,
    restarts: VecDeque<i64>,
}

impl PauseFinder {
    /// Once the walk is over, old events are worth more than new ones.
    pub fn note(&mut self, event: GcEvent, time: i64, walk_is_over: bool) {
        let times = match event {
            GcEvent::SuspendBegin => &mut self.suspensions,
            GcEvent::RestartEnd => &mut self.restarts,
            GcEvent::End { .. } => return,
        };
        if !walk_is_over && times.len() >= REMEMBERED_SUSPENSIONS {
            times.pop_front();
        }
        if times.len() < 2 * REMEMBERED_SUSPENSIONS {
            times.push_back(time);
        }
    }

    /// Where an end of the suspension was not seen, the walk's own end stands in.
    pub fn around(&self, start: i64, end: i64) -> i64 {
        let suspended = self.suspensions.iter().filter(|&&time| time <= start).max();
        let restarted = self.restarts.iter().filter(|&&time| time >= end).min();
        let restarted = restarted.unwrap_or(&end);
        restarted.saturating_sub(*suspended.unwrap_or(&start))
    }
}
