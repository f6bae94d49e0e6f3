//! The size of another process's GC heap, from one round of its counters. It causes no collection.

use std::time::Duration;

use super::{CounterOptions, collect_counters};
use crate::{
    context::Context,
    error::{Error, ErrorKind, Result},
    ipc::Endpoint,
    profile::counters::{CounterSink, CounterValue, Selection},
};

const HEAP: &str = "gc-heap-size";
const COMMITTED: &str = "gc-committed";
/// The counters' megabyte.
const COUNTER_UNIT: f64 = 1e6;

pub(crate) struct GcFigures {
    /// Objects, dead ones that are not yet collected included.
    pub heap: u64,
    /// As of the last collection, so 0 before the first.
    pub committed: u64,
}

#[derive(Default)]
struct Round {
    heap: Option<u64>,
    committed: Option<u64>,
}

impl CounterSink for Round {
    fn value(&mut self, value: &CounterValue<'_>) -> Result<()> {
        let bytes = Some((value.value * COUNTER_UNIT) as u64);
        match value.id {
            HEAP => self.heap = bytes,
            _ => self.committed = bytes,
        }
        Ok(())
    }

    fn has_enough(&self) -> bool {
        self.heap.is_some() && self.committed.is_some()
    }
}

impl GcFigures {
    pub fn ask(endpoint: Endpoint, timeout: Duration, context: &Context) -> Result<Self> {
        let wanted = Selection::parse(&format!("System.Runtime[{HEAP},{COMMITTED}]"))?;
        let options = CounterOptions {
            duration: Some(timeout),
            ..CounterOptions::new(wanted)
        };
        let mut round = Round::default();
        collect_counters(endpoint, timeout, options, &mut round, context)?;
        context.cancel.check()?;
        let (heap, committed) = round.heap.zip(round.committed).ok_or_else(|| {
            let message = "The process sent no GC counters. Check that it is still running, and \
                           that it was not built with EventSourceSupport off.";
            Error::new(ErrorKind::Timeout, message)
        })?;
        Ok(Self { heap, committed })
    }
}
