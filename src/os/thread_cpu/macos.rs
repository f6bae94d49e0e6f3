//! Thread clocks on macOS: `proc_pidinfo`, which needs no task port and so no entitlement.

use std::{ffi::c_int, time::Duration};

use crate::os::system::{process_fact, task_facts};

// From XNU's `proc_info.h`.
const PROC_PIDTHREADID64INFO: c_int = 15;
const PROC_PIDLISTTHREADIDS: c_int = 28;
/// Room for threads that start between counting and listing.
const SPARE_THREADS: usize = 64;

unsafe extern "C" {
    safe fn mach_timebase_info(numerator_and_denominator: &mut [u32; 2]) -> c_int;
}

pub(super) type ThreadId = u64;

pub(super) struct Process {
    pid: u32,
    /// Turns the ticks of a task's times into nanoseconds. A thread's are nanoseconds already.
    timebase: [u32; 2],
}

impl Process {
    pub fn open(pid: u32) -> Option<Self> {
        let mut timebase = [0; 2];
        mach_timebase_info(&mut timebase);
        let process = Self { pid, timebase };
        process.cpu_ns()?;
        process.clock(*process.thread_ids().first()?)?.read_ns()?;
        Some(process)
    }

    pub fn thread_ids(&self) -> Vec<ThreadId> {
        let count = task_facts(self.pid).map_or(0, |task| task.pti_threadnum as usize);
        let mut ids = vec![0_u64; count + SPARE_THREADS];
        let (pid, room) = (self.pid as c_int, size_of_val(&ids[..]) as c_int);
        // SAFETY: `ids` has `room` bytes.
        let bytes = unsafe {
            libc::proc_pidinfo(pid, PROC_PIDLISTTHREADIDS, 0, ids.as_mut_ptr().cast(), room)
        };
        ids.truncate(bytes.max(0) as usize / size_of::<u64>());
        ids
    }

    pub fn clock(&self, thread: ThreadId) -> Option<Clock> {
        let pid = self.pid;
        Some(Clock { pid, thread })
    }

    /// The low half of a thread's id, which is what samples are told apart by, and its name.
    pub fn identity(&self, thread: ThreadId) -> (u32, String) {
        let facts = thread_facts(self.pid, thread);
        let bytes = facts.iter().flat_map(|facts| facts.pth_name);
        let name: Vec<u8> = bytes.map(|it| it as u8).take_while(|&it| it != 0).collect();
        (thread as u32, String::from_utf8_lossy(&name).into_owned())
    }

    pub fn cpu_ns(&self) -> Option<u64> {
        let task = task_facts(self.pid)?;
        let [numerator, denominator] = self.timebase.map(u128::from);
        let ticks = u128::from(task.pti_total_user + task.pti_total_system);
        Some((ticks * numerator).checked_div(denominator)? as u64)
    }
}

pub(super) struct Clock {
    pid: u32,
    thread: ThreadId,
}

impl Clock {
    /// The system does not tell.
    pub fn waited_ns(&self) -> u64 {
        0
    }

    pub fn read_ns(&mut self) -> Option<u64> {
        thread_facts(self.pid, self.thread).map(|it| it.pth_user_time + it.pth_system_time)
    }
}

fn thread_facts(pid: u32, thread: ThreadId) -> Option<libc::proc_threadinfo> {
    // SAFETY: the flavour fills this type.
    unsafe { process_fact(pid, PROC_PIDTHREADID64INFO, thread) }
}

pub(crate) fn own_cpu_time() -> Duration {
    super::read_posix_clock(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or_default()
}

/// The clock that the runtime stamps its events with.
pub(crate) fn event_ticks() -> i64 {
    let now = super::read_posix_clock(libc::CLOCK_UPTIME_RAW);
    now.unwrap_or_default().as_nanos() as i64
}
