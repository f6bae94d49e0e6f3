//! The CPU time of each thread of a process, cheap enough to read a hundred times a second.
//!
//! Only threads that ran lately are read each time. The process's own clock shows when another one
//! has woken, and then all are read.

use std::{
    fs::{self, File},
    io::{Read, Seek},
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;

/// Each holds a descriptor of the host's.
const MOST_WATCHED: usize = 64;
const WATCHED_FOR: Duration = Duration::from_secs(2);
const SURVEY_AT_LEAST_EVERY: Duration = Duration::from_secs(1);
/// Surveys may take one part in this many of a core.
const SURVEY_COST_FACTOR: u32 = 100;
/// Less than this is the noise of reading clocks one after another.
const NOTICEABLE_NS: i64 = 2_000_000;

/// What threads used since each was last read. Ids are those that the process itself sees.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// Whether every thread was read. Those that are not listed then used nothing.
    pub is_survey: bool,
    pub used_ns: Vec<(u32, u64)>,
    /// Threads seen for the first time, with their names.
    pub started: Vec<(u32, String)>,
    pub ended: Vec<u32>,
    /// Used by threads that ended before they could be read.
    pub unowned_ns: u64,
}

struct Thread {
    own_id: u32,
    total_ns: u64,
    /// Its open clock, and when it last ran.
    watch: Option<(File, Instant)>,
}

pub(crate) struct ThreadClocks {
    pid: u32,
    proc_id: u32,
    threads: FxHashMap<u32, Thread>,
    process_ns: u64,
    unexplained_ns: i64,
    surveyed_at: Instant,
    survey_cost: Duration,
}

impl ThreadClocks {
    /// `None` where the system does not tell.
    pub fn open(pid: u32) -> Option<Self> {
        let proc_id = super::process::proc_id(pid)?;
        let main_thread = read_clock(&mut open_clock(proc_id, proc_id)?)?;
        (main_thread > 0).then_some(Self {
            pid,
            proc_id,
            threads: FxHashMap::default(),
            process_ns: 0,
            unexplained_ns: 0,
            surveyed_at: Instant::now(),
            survey_cost: Duration::ZERO,
        })
    }

    pub fn read(&mut self) -> Usage {
        let since_survey = self.surveyed_at.elapsed();
        let is_affordable = since_survey >= self.survey_cost * SURVEY_COST_FACTOR;
        let is_due = self.unexplained_ns > NOTICEABLE_NS || since_survey >= SURVEY_AT_LEAST_EVERY;
        if is_due && is_affordable {
            return self.survey();
        }
        let mut usage = Usage::default();
        for thread in self.threads.values_mut() {
            let total = thread
                .watch
                .as_mut()
                .and_then(|(clock, _)| read_clock(clock));
            usage
                .used_ns
                .extend(total.map(|total| thread.advance(total)));
        }
        self.balance(&usage);
        usage
    }

    pub fn survey(&mut self) -> Usage {
        let started = own_cpu_time();
        let mut usage = Usage {
            is_survey: true,
            ..Usage::default()
        };
        let mut before = std::mem::take(&mut self.threads);
        let mut watched = before
            .values()
            .filter(|thread| thread.watch.is_some())
            .count();
        let entries = fs::read_dir(format!("/proc/{}/task", self.proc_id))
            .into_iter()
            .flatten();
        for id in entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()) {
            let Some(mut clock) = open_clock(self.proc_id, id) else {
                continue;
            };
            let Some(total) = read_clock(&mut clock) else {
                continue;
            };
            let mut thread = before.remove(&id).unwrap_or_else(|| {
                let (own_id, name) = identity(self.proc_id, id);
                usage.started.push((own_id, name));
                Thread {
                    own_id,
                    total_ns: 0,
                    watch: None,
                }
            });
            let is_first_survey = self.process_ns == 0;
            let used = thread.advance(total);
            if used.1 > 0 {
                usage.used_ns.push(used);
                if thread.watch.is_none() && watched < MOST_WATCHED && !is_first_survey {
                    (thread.watch, watched) = (Some((clock, Instant::now())), watched + 1);
                }
            }
            thread
                .watch
                .take_if(|(_, ran_at)| ran_at.elapsed() > WATCHED_FOR);
            self.threads.insert(id, thread);
        }
        usage
            .ended
            .extend(before.values().map(|thread| thread.own_id));
        self.balance(&usage);
        if self.unexplained_ns > NOTICEABLE_NS {
            usage.unowned_ns = std::mem::take(&mut self.unexplained_ns) as u64;
        }
        self.surveyed_at = Instant::now();
        // Naming new threads is paid for once, and must not delay the next survey.
        if usage.started.len() < self.threads.len() / 2 {
            self.survey_cost = own_cpu_time().saturating_sub(started);
        }
        usage
    }

    fn balance(&mut self, usage: &Usage) {
        let Some(total) = process_cpu_ns(self.pid) else {
            return;
        };
        let explained: u64 = usage.used_ns.iter().map(|used| used.1).sum();
        let grown = total.saturating_sub(std::mem::replace(&mut self.process_ns, total));
        self.unexplained_ns += grown as i64 - explained as i64;
    }
}

impl Thread {
    fn advance(&mut self, total_ns: u64) -> (u32, u64) {
        let used = total_ns.saturating_sub(std::mem::replace(&mut self.total_ns, total_ns));
        if let (Some((_, ran_at)), 1..) = (&mut self.watch, used) {
            *ran_at = Instant::now();
        }
        (self.own_id, used)
    }
}

fn open_clock(pid: u32, thread: u32) -> Option<File> {
    File::open(format!("/proc/{pid}/task/{thread}/schedstat")).ok()
}

fn read_clock(clock: &mut File) -> Option<u64> {
    let mut text = [0; 80];
    clock.rewind().ok()?;
    let length = clock.read(&mut text).ok()?;
    str::from_utf8(&text[..length])
        .ok()?
        .split(' ')
        .next()?
        .parse()
        .ok()
}

/// A thread's id inside its own PID namespace, and its name.
fn identity(pid: u32, thread: u32) -> (u32, String) {
    let status = fs::read(format!("/proc/{pid}/task/{thread}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let value = |key| status.lines().find_map(|line| line.strip_prefix(key));
    let own_id = value("NSpid:").and_then(|ids| ids.split_whitespace().last()?.parse().ok());
    (
        own_id.unwrap_or(thread),
        value("Name:\t").unwrap_or_default().to_owned(),
    )
}

#[cfg(target_os = "linux")]
mod clocks {
    use std::time::Duration;

    fn read(clock: libc::clockid_t) -> Option<Duration> {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` is valid to write. A clock that does not exist is an error code.
        let succeeded = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
        succeeded.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    pub fn process_cpu_ns(pid: u32) -> Option<u64> {
        let mut clock = 0;
        // SAFETY: `clock` is valid to write. A process that does not exist is an error code.
        let found = unsafe { libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) } == 0;
        Some(found.then(|| read(clock))??.as_nanos() as u64)
    }

    pub fn own_cpu_time() -> Duration {
        read(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or_default()
    }

    /// The clock that the runtime stamps its events with.
    pub fn event_clock_ns() -> i64 {
        read(libc::CLOCK_MONOTONIC).unwrap_or_default().as_nanos() as i64
    }
}

/// Without `/proc`, `ThreadClocks::open` fails before any of these is asked.
#[cfg(not(target_os = "linux"))]
mod clocks {
    pub fn process_cpu_ns(_: u32) -> Option<u64> {
        None
    }

    pub fn own_cpu_time() -> std::time::Duration {
        std::time::Duration::ZERO
    }

    pub fn event_clock_ns() -> i64 {
        0
    }
}

use clocks::process_cpu_ns;
pub(crate) use clocks::{event_clock_ns, own_cpu_time};
