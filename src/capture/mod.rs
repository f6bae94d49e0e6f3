//! What to ask a runtime, and in which order.

mod command;
mod counters;
mod doctor;
mod dump;
mod gc_figures;
mod heap;
mod readiness;
mod selection;
#[cfg(can_fork)]
mod snapshot;
mod startup;
mod stream;
mod trace;
mod turns;

use std::time::Duration;

pub(crate) use command::{Command, send_command};
pub(crate) use counters::{CounterOptions, collect_counters};
pub(crate) use doctor::{Checkup, Status, check_process};
pub(crate) use dump::{DumpOptions, collect_dump};
pub(crate) use gc_figures::GcFigures;
pub(crate) use heap::{HeapCapture, HeapOptions, collect_graph, drain_heap_walk, save_heap_walk};
pub(crate) use selection::{PROFILES, Selection, StoppingEvent, Until};
pub(crate) use stream::stream_events;
pub(crate) use trace::{Ending, Observer, Recording, TraceFile, record};

use crate::{
    error::{Error, ErrorKind, Result},
    events::{RUNTIME_PROVIDER, cpu::SAMPLE_PROVIDER, keyword, level},
    ipc::{Endpoint, Provider, block_on},
};

fn runtime_provider(keywords: u64, level: u32) -> Provider {
    Provider {
        name: RUNTIME_PROVIDER.to_owned(),
        keywords,
        level,
        arguments: String::new(),
    }
}

/// Samples, and the methods that are compiled meanwhile: some are gone again before rundown.
pub(crate) fn sampling_providers() -> Vec<Provider> {
    let samples = Provider {
        name: SAMPLE_PROVIDER.to_owned(),
        ..runtime_provider(0, level::INFORMATIONAL)
    };
    vec![
        samples,
        runtime_provider(keyword::JIT | keyword::LOADER, level::VERBOSE),
    ]
}

/// A runtime, and how long it may stay silent.
#[derive(Clone)]
struct Peer {
    endpoint: Endpoint,
    timeout: Duration,
}

impl Peer {
    /// `phase` completes "while ...".
    async fn within_timeout<T>(
        &self,
        phase: &str,
        step: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let finished = tokio::time::timeout(self.timeout, step).await;
        finished.unwrap_or_else(|_| Err(self.timed_out(phase)))
    }

    fn timed_out(&self, phase: &str) -> Error {
        let message = format!(
            "Timed out while {phase}: {} sent nothing for {:?}. Check that it is not stopped or \
             suspended, or raise Timeout (--timeout).",
            self.endpoint, self.timeout
        );
        Error::new(ErrorKind::Timeout, message)
    }
}
