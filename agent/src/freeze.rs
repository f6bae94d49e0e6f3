//! The fork, which is made by whichever thread has just suspended the runtime.

use core::{
    ffi::c_int,
    ptr,
    sync::atomic::{AtomicI32, AtomicPtr, AtomicU64, AtomicUsize, Ordering::SeqCst},
};

use crate::{
    channel,
    copy::Plan,
    hold,
    protocol::{Ending, Order, Report},
    runtime::{MONITOR_COLLECTIONS, MONITOR_MODULE_LOADS, MONITOR_SUSPENDS, Runtime, User},
    sys,
};

/// `COR_PRF_SUSPEND_OTHER`. A GC's suspension may come in the middle of its work.
const OTHER_REASON: u32 = 0;
const LOOK_MICROSECONDS: u64 = 1000;

/// Whoever takes it makes the fork.
static PLAN: AtomicPtr<Plan> = AtomicPtr::new(ptr::null_mut());
/// The thread whose suspension would serve, and when that began.
static SUSPENDER: AtomicUsize = AtomicUsize::new(0);
static SUSPENDED_AT: AtomicU64 = AtomicU64::new(0);
/// The copy's id, or a negated `errno`.
static FORKED: AtomicI32 = AtomicI32::new(0);
/// Not 0 once the suspension with the fork is over.
static PAUSE: AtomicU64 = AtomicU64::new(0);

pub extern "C" fn suspend_started(_: usize, reason: u32) -> i32 {
    if reason == OTHER_REASON && !PLAN.load(SeqCst).is_null() {
        SUSPENDED_AT.store(sys::now(), SeqCst);
        SUSPENDER.store(sys::pthread_self(), SeqCst);
    }
    0
}

pub extern "C" fn suspend_finished() -> i32 {
    if SUSPENDER.swap(0, SeqCst) == sys::pthread_self()
        // SAFETY: `freeze` keeps a plan that was taken until the pause is stated.
        && let Some(plan) = unsafe { PLAN.swap(ptr::null_mut(), SeqCst).as_ref() }
    {
        let forked = plan.fork();
        if forked > 0 && plan.is_guarded {
            hold::guard(forked);
        }
        FORKED.store(forked, SeqCst);
    }
    0
}

pub extern "C" fn resume_started() -> i32 {
    if FORKED.load(SeqCst) != 0 && PAUSE.load(SeqCst) == 0 {
        PAUSE.store(1 + sys::now() - SUSPENDED_AT.load(SeqCst), SeqCst);
    }
    0
}

/// Gives the copy's id, and tells the collector of the pause. It gives up if that one does.
pub fn freeze(
    runtime: Runtime,
    plan: &Plan,
    collector: c_int,
    order: &Order<'_>,
) -> Result<c_int, (Ending, u64)> {
    let refused = |hresult: i32| (Ending::NoSession, u64::from(hresult as u32));
    let events = MONITOR_MODULE_LOADS
        | if plan.is_guarded {
            MONITOR_COLLECTIONS
        } else {
            0
        };
    (runtime.monitor(User::Snapshot, events | MONITOR_SUSPENDS)).map_err(refused)?;
    FORKED.store(0, SeqCst);
    PAUSE.store(0, SeqCst);
    SUSPENDER.store(0, SeqCst);
    PLAN.store(ptr::from_ref(plan).cast_mut(), SeqCst);
    let (session, deadline) = (
        runtime.start_sampler(),
        sys::now().saturating_add(order.patience),
    );
    while session.is_ok()
        && PAUSE.load(SeqCst) == 0
        && sys::now() < deadline
        && channel::wait([collector], LOOK_MICROSECONDS) == [false]
    {}
    let is_taken = PLAN.swap(ptr::null_mut(), SeqCst).is_null();
    while is_taken && PAUSE.load(SeqCst) == 0 {
        channel::wait([], LOOK_MICROSECONDS);
    }
    if let Ok(session) = session {
        runtime.stop_session(session);
    }
    let _ = runtime.monitor(User::Snapshot, events);
    hold::wait_up_to(order.hold);
    if !is_taken {
        return Err(session.map_or_else(refused, |_| (Ending::NoSuspension, 0)));
    }
    let microseconds = PAUSE.load(SeqCst);
    Report::Paused { microseconds }.send(collector, &[]);
    match FORKED.load(SeqCst) {
        copy @ 1.. => Ok(copy),
        error => Err((Ending::NoFork, error.unsigned_abs().into())),
    }
}
