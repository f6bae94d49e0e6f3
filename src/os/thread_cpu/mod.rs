//! The CPU time of each thread of a process, cheap enough to read a hundred times a second.
//!
//! Only threads that ran lately are read each time. The process's own clock shows when another one
//! has woken, and then all are read.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod clocks;

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use self::clocks::{Clock, Process, ThreadId};
pub(crate) use self::clocks::{event_ticks, own_cpu_time};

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
    /// For a core, while they were ready to run.
    pub waited_ns: Vec<(u32, u64)>,
    /// Threads seen for the first time, with their names.
    pub started: Vec<(u32, String)>,
    pub ended: Vec<u32>,
    /// Used by threads that ended before they could be read.
    pub unowned_ns: u64,
}

struct Thread {
    own_id: u32,
    total_ns: u64,
    total_waited_ns: u64,
    /// Its open clock, and when it last ran.
    watch: Option<(Clock, Instant)>,
}

pub(crate) struct ThreadClocks {
    process: Process,
    threads: FxHashMap<ThreadId, Thread>,
    process_ns: u64,
    unexplained_ns: i64,
    surveyed_at: Instant,
    survey_cost: Duration,
}

impl ThreadClocks {
    /// `None` where the system does not tell.
    pub fn open(pid: u32) -> Option<Self> {
        Some(Self {
            process: Process::open(pid)?,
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
            let read = |(clock, _): &mut (Clock, _)| Some((clock.read_ns()?, clock.waited_ns()));
            if let Some((total, waited)) = thread.watch.as_mut().and_then(read) {
                usage.used_ns.push(thread.advance(total));
                usage.waited_ns.extend(thread.advance_wait(waited));
            }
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
        for id in self.process.thread_ids() {
            let Some(mut clock) = self.process.clock(id) else {
                continue;
            };
            let Some(total) = clock.read_ns() else {
                continue;
            };
            let mut thread = before.remove(&id).unwrap_or_else(|| {
                let (own_id, name) = self.process.identity(id);
                usage.started.push((own_id, name));
                Thread {
                    own_id,
                    total_ns: 0,
                    total_waited_ns: 0,
                    watch: None,
                }
            });
            let is_first_survey = self.process_ns == 0;
            let used = thread.advance(total);
            usage
                .waited_ns
                .extend(thread.advance_wait(clock.waited_ns()));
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
        let Some(total) = self.process.cpu_ns() else {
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

    fn advance_wait(&mut self, total_ns: u64) -> Option<(u32, u64)> {
        let waited =
            total_ns.saturating_sub(std::mem::replace(&mut self.total_waited_ns, total_ns));
        (waited > 0).then_some((self.own_id, waited))
    }
}

#[cfg(unix)]
fn read_posix_clock(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid to write. A clock that does not exist is an error code.
    let succeeded = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    succeeded.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(test)]
mod tests {
    use std::{sync::Barrier, thread};

    use super::*;

    #[test]
    fn a_busy_thread_is_charged_for_its_work_and_a_waiting_one_is_not() {
        const WORK: Duration = Duration::from_millis(200);
        let step = Barrier::new(3);
        let usage = thread::scope(|scope| {
            for (name, work) in [("busy", WORK), ("waiting", Duration::ZERO)] {
                let step = &step;
                let body = move || {
                    while own_cpu_time() < work {}
                    step.wait();
                    step.wait();
                };
                let named = thread::Builder::new().name(name.into());
                named.spawn_scoped(scope, body).unwrap();
            }
            step.wait();
            let usage = ThreadClocks::open(std::process::id()).map(|mut clocks| clocks.survey());
            step.wait();
            usage.unwrap()
        });
        let used = |name| {
            let (id, _) = usage.started.iter().find(|it| it.1 == name).unwrap();
            let used = usage.used_ns.iter().find(|it| it.0 == *id);
            Duration::from_nanos(used.map_or(0, |it| it.1))
        };
        let busy = used("busy");
        assert!((WORK * 3 / 4..WORK * 2).contains(&busy), "{busy:?}");
        assert!(used("waiting") < WORK / 4);
    }
}
