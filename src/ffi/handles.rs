//! Jobs, by a number that is never used twice. A stale handle is then an error, not a crash.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{MI_INVALID_HANDLE, mi_handle, mi_status};
use crate::Job;

struct Table {
    last: mi_handle,
    jobs: BTreeMap<mi_handle, Arc<Job>>,
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    last: 0,
    jobs: BTreeMap::new(),
});

pub(super) fn insert(job: Job) -> mi_handle {
    let mut table = TABLE.lock();
    table.last += 1;
    let handle = table.last;
    table.jobs.insert(handle, Arc::new(job));
    handle
}

pub(super) fn get(handle: mi_handle) -> Result<Arc<Job>, mi_status> {
    TABLE
        .lock()
        .jobs
        .get(&handle)
        .cloned()
        .ok_or(MI_INVALID_HANDLE)
}

pub(super) fn remove(handle: mi_handle) -> Result<Arc<Job>, mi_status> {
    TABLE.lock().jobs.remove(&handle).ok_or(MI_INVALID_HANDLE)
}
