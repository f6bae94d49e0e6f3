//! A session that starts or stops during a heap walk makes the runtime walk again. So this
//! process's jobs take turns at each target: a heap capture for all of its length, and other
//! sessions for their start and their stop.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

use crate::ipc::{Endpoint, Guid};

/// One runtime can be reached in several ways, and one address of ours serves several runtimes.
struct Key {
    port: (PathBuf, Option<Guid>),
    pid: Option<u32>,
}

static QUEUES: Mutex<Vec<(Key, Weak<Queue<()>>)>> = Mutex::new(Vec::new());

pub(super) type Turn = OwnedMutexGuard<()>;

/// Whoever holds the turn is bound by a timeout of its own.
pub(super) async fn take(endpoint: &Endpoint) -> Turn {
    queue_of(endpoint).lock_owned().await
}

fn queue_of(endpoint: &Endpoint) -> Arc<Queue<()>> {
    let cookie = endpoint.caller.as_ref().map(|caller| caller.cookie);
    let (port, pid) = ((endpoint.address.clone(), cookie), endpoint.pid);
    let mut queues = QUEUES.lock();
    queues.retain(|(_, queue)| queue.strong_count() > 0);
    let existing = queues
        .iter()
        .find(|(key, _)| key.port == port || (pid.is_some() && key.pid == pid));
    existing
        .and_then(|(_, queue)| queue.upgrade())
        .unwrap_or_else(|| {
            let queue = Arc::default();
            queues.push((Key { port, pid }, Arc::downgrade(&queue)));
            queue
        })
}
