//! Makes a GC wait while a survey reads the heap. One full collection writes to nearly every page, and
//! the copy would then have to keep them all.

use core::{
    ffi::c_int,
    sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst},
};

use crate::{channel, sys};

const OLDEST_GENERATION: usize = 2;
const LOOK_MICROSECONDS: u64 = 1000;

/// The copy that a collection would cost, or 0. Whoever takes it may kill it.
static COPY: AtomicI32 = AtomicI32::new(0);
/// In microseconds: how long a collection may wait, and how long one has.
static PATIENCE: AtomicU64 = AtomicU64::new(0);
static HELD: AtomicU64 = AtomicU64::new(0);
static HOLDS_ALL: AtomicBool = AtomicBool::new(false);
static IS_HOLDING: AtomicBool = AtomicBool::new(false);
static HAS_KILLED: AtomicBool = AtomicBool::new(false);

/// Until [`wait_up_to`], a full collection ends the copy at once: the agent is still stopping the
/// sampler, which a held GC would keep from stopping.
pub fn guard(copy: c_int) {
    PATIENCE.store(0, SeqCst);
    HOLDS_ALL.store(false, SeqCst);
    HAS_KILLED.store(false, SeqCst);
    COPY.store(copy, SeqCst);
}

pub fn wait_up_to(microseconds: u64) {
    PATIENCE.store(microseconds, SeqCst);
}

/// After a young collection the app writes over the memory that it freed.
pub fn include_young_collections() {
    HOLDS_ALL.store(true, SeqCst);
}

/// Gives the time that collections have waited since the last call. It must come before the copy is reaped.
pub fn release() -> u64 {
    COPY.store(0, SeqCst);
    while IS_HOLDING.load(SeqCst) {
        channel::wait([], LOOK_MICROSECONDS);
    }
    HELD.swap(0, SeqCst)
}

pub fn is_holding() -> bool {
    IS_HOLDING.load(SeqCst)
}

pub fn take_kill() -> bool {
    HAS_KILLED.swap(false, SeqCst)
}

/// # Safety
/// `collected` has a flag for each of so many generations.
pub unsafe extern "C" fn collection_started(
    _: usize,
    generations: c_int,
    collected: *const i32,
) -> i32 {
    // SAFETY: the flag is one of those.
    let is_full = generations as usize > OLDEST_GENERATION
        && unsafe { *collected.add(OLDEST_GENERATION) } != 0;
    if !is_full && !HOLDS_ALL.load(SeqCst) {
        return 0;
    }
    IS_HOLDING.store(true, SeqCst);
    let (started, mut held) = (sys::now(), 0);
    while COPY.load(SeqCst) != 0 && held < PATIENCE.load(SeqCst) {
        channel::wait([], LOOK_MICROSECONDS);
        held = sys::now() - started;
    }
    HELD.fetch_add(held, SeqCst);
    if let copy @ 1.. = COPY.swap(0, SeqCst) {
        HAS_KILLED.store(true, SeqCst);
        sys::kill(copy, sys::SIGKILL);
    }
    IS_HOLDING.store(false, SeqCst);
    0
}
