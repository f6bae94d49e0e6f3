//! Thread clocks on Linux: the scheduler's figures in `/proc`.

use std::{
    fs::{self, File},
    io::{Read, Seek},
    time::Duration,
};

pub(super) type ThreadId = u32;

pub(super) struct Process {
    pid: u32,
    proc_id: u32,
}

impl Process {
    pub fn open(pid: u32) -> Option<Self> {
        let proc_id = crate::os::process::proc_id(pid)?;
        let process = Self { pid, proc_id };
        // A kernel that keeps no such figures gives zeroes.
        (process.clock(proc_id)?.read_ns()? > 0).then_some(process)
    }

    pub fn thread_ids(&self) -> Vec<ThreadId> {
        let entries = fs::read_dir(format!("/proc/{}/task", self.proc_id));
        (entries.into_iter().flatten())
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect()
    }

    pub fn clock(&self, thread: ThreadId) -> Option<Clock> {
        let path = format!("/proc/{}/task/{thread}/schedstat", self.proc_id);
        File::open(path).ok().map(|file| Clock(file, 0))
    }

    /// A thread's id inside its own PID namespace, and its name.
    pub fn identity(&self, thread: ThreadId) -> (u32, String) {
        let path = format!("/proc/{}/task/{thread}/status", self.proc_id);
        let status = fs::read(path).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let value = |key| status.lines().find_map(|line| line.strip_prefix(key));
        let own_id = value("NSpid:").and_then(|ids| ids.split_whitespace().last()?.parse().ok());
        (
            own_id.unwrap_or(thread),
            value("Name:\t").unwrap_or_default().to_owned(),
        )
    }

    pub fn cpu_ns(&self) -> Option<u64> {
        let mut clock = 0;
        // SAFETY: `clock` is valid to write. A process that does not exist is an error code.
        let found = unsafe { libc::clock_getcpuclockid(self.pid as libc::pid_t, &mut clock) } == 0;
        Some(found.then(|| super::read_posix_clock(clock))??.as_nanos() as u64)
    }
}

pub(super) struct Clock(File, u64);

impl Clock {
    pub fn read_ns(&mut self) -> Option<u64> {
        let mut text = [0; 80];
        self.0.rewind().ok()?;
        let length = self.0.read(&mut text).ok()?;
        let text = str::from_utf8(&text[..length]).ok()?;
        let mut figures = text.split(' ').map(|figure| figure.parse().ok());
        let used = figures.next()?;
        self.1 = figures.next().flatten().unwrap_or(0);
        used
    }

    /// For a core, as of the last reading.
    pub fn waited_ns(&self) -> u64 {
        self.1
    }
}

pub(crate) fn own_cpu_time() -> Duration {
    super::read_posix_clock(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or_default()
}

/// The clock that the runtime stamps its events with.
pub(crate) fn event_ticks() -> i64 {
    let now = super::read_posix_clock(libc::CLOCK_MONOTONIC);
    now.unwrap_or_default().as_nanos() as i64
}
