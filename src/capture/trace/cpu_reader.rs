//! Reads the target's thread clocks while it is sampled, and puts the readings into the trace.

use std::time::Duration;

use super::splice::Splice;
use crate::{
    error::Result,
    events::cpu::{PROFILER_THREAD, Reading},
    nettrace::{Occasion, Sink},
    os::thread_cpu::{ThreadClocks, Usage, event_ticks, own_cpu_time},
};

pub(super) struct CpuReader {
    clocks: ThreadClocks,
    /// Until the first reading: the threads from before the session.
    earlier_threads: Option<Vec<(u32, String)>>,
    cost: Duration,
}

impl CpuReader {
    pub fn before_session(pid: u32) -> Option<Self> {
        let mut clocks = ThreadClocks::open(pid)?;
        Some(Self {
            earlier_threads: Some(clocks.survey().started),
            clocks,
            cost: Duration::ZERO,
        })
    }

    pub fn read(&mut self, splice: &mut Splice<'_, impl Sink>) -> Result<()> {
        let started = own_cpu_time();
        let usage = match self.earlier_threads.take() {
            Some(earlier) => self.first_usage(earlier),
            None => self.clocks.read(),
        };
        insert(usage, splice);
        self.cost += own_cpu_time().saturating_sub(started);
        splice.flush_if_many_wait()
    }

    /// The session has just started its sampling and streaming threads, which .NET 6 does not name.
    fn first_usage(&mut self, mut threads: Vec<(u32, String)>) -> Usage {
        let new = self.clocks.survey().started;
        threads.extend(
            new.into_iter()
                .map(|(id, name)| match name.starts_with(".NET Tiered") {
                    true => (id, name),
                    false => (id, PROFILER_THREAD.to_owned()),
                }),
        );
        Usage {
            started: threads,
            ..Usage::default()
        }
    }

    /// Returns what all the readings cost.
    pub fn finish(mut self, splice: &mut Splice<'_, impl Sink>) -> Duration {
        if self.earlier_threads.is_none() {
            insert(self.clocks.survey(), splice);
        }
        self.cost
    }
}

fn insert(usage: Usage, splice: &mut Splice<'_, impl Sink>) {
    let reading = Reading {
        time: event_ticks(),
        is_survey: usage.is_survey,
        unowned_ns: usage.unowned_ns,
        used_ns: usage.used_ns,
        started: usage.started,
        ended: usage.ended,
        waited_ns: usage.waited_ns,
    };
    splice.inserter.add(reading.to_event(), Occasion::default());
}
