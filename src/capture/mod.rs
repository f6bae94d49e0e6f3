//! What to ask a runtime, and in which order.

mod heap;
mod turns;

use std::time::Duration;

pub(crate) use heap::{HeapOptions, collect_graph, drain_heap_walk};

use crate::{
    error::{Error, ErrorKind, Result},
    events::RUNTIME_PROVIDER,
    ipc::{Endpoint, Provider},
};

/// Runs a capture on this thread. Its descriptors and timers end with it.
fn block_on<T>(capture: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_io().enable_time().build().map_err(|error| {
        let message = format!("Cannot start the capture: {error}. Check the limit on open files.");
        Error::new(ErrorKind::Io, message)
    })?;
    runtime.block_on(capture)
}

fn runtime_provider(keywords: u64, level: u32) -> Provider {
    Provider {
        name: RUNTIME_PROVIDER.to_owned(),
        keywords,
        level,
        arguments: String::new(),
    }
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
