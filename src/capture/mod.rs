//! What to ask a runtime, and in which order.

mod command;
mod counters;
mod doctor;
mod dump;
mod gc_figures;
mod heap;
mod selection;
#[cfg(can_fork)]
mod snapshot;
mod startup;
mod stream;
#[cfg_attr(not(can_fork), path = "no_timer.rs")]
mod timer;
mod trace;
mod tracking;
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
pub(crate) use tracking::track as track_allocations;

use crate::{
    budget::MB,
    error::{Error, ErrorKind, Result},
    events::{RUNTIME_PROVIDER, cpu::SAMPLE_PROVIDER, keyword, level},
    ipc::{Endpoint, Provider, block_on},
    os::{memory, process::Process, room},
};

/// A capture has up to two sessions at once. Each takes a thread and a socket, the sampler and the
/// counters take a thread, and each of the runtime's threads opens a pipe.
const SESSION_THREADS: u64 = 5;
const SESSION_DESCRIPTORS: u64 = 16;
/// What the runtime's event machinery takes on its first use, before any buffer fills.
const SESSION_BYTES: u64 = 6 * MB;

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

/// The same, for a timer that takes the place of the runtime's sampler.
pub(crate) fn with_timer(mut providers: Vec<Provider>) -> Result<Vec<Provider>> {
    providers.extend(sampling_providers());
    providers.retain(|it| !it.name.eq_ignore_ascii_case(SAMPLE_PROVIDER));
    selection::merged(providers)
}

/// A runtime that cannot start a session's thread waits for it for ever, holding a lock that its
/// sockets and its exit need.
fn require_room_for_sessions(process: impl Process, endpoint: &Endpoint) -> Result<()> {
    let Some(shortage) = room::shortage(process, SESSION_THREADS, SESSION_DESCRIPTORS) else {
        return Ok(());
    };
    let message = format!(
        "No event session was started, since that could hang {endpoint}: {shortage}. Raise that \
         limit, or take a dump."
    );
    Err(Error::new(ErrorKind::Io, message))
}

/// A runtime, and how long it may stay silent.
#[derive(Clone)]
struct Peer {
    endpoint: Endpoint,
    timeout: Duration,
}

impl Peer {
    fn require_room_for_sessions(&self) -> Result<()> {
        (self.endpoint.pid).map_or(Ok(()), |pid| require_room_for_sessions(pid, &self.endpoint))
    }

    /// For sessions that stream. A walk needs far more, and works that out itself.
    fn require_room_for_streaming(&self) -> Result<()> {
        if let Some(left @ ..SESSION_BYTES) = self.endpoint.pid.map(memory::headroom) {
            let message = format!(
                "No event session was started, since that could get {} killed: it has {} MB left, \
                 and a session needs {} MB there. Capture earlier, or raise the limit.",
                self.endpoint,
                left / MB,
                SESSION_BYTES / MB
            );
            return Err(Error::new(ErrorKind::OverBudget, message));
        }
        self.require_room_for_sessions()
    }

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
