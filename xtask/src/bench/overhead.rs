//! What something that stays on costs an app in CPU time, to a fraction of a percent.
//!
//! Two like apps work side by side, and have it on in turns. So neither a slower process nor
//! a slower moment counts, and many short turns say how far the result can be trusted.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use harness::Fixture;

use super::Bench;
use crate::web_load::Client;

const TURN: Duration = Duration::from_secs(1);
const TURNS_A_RUN: usize = 16;
/// Until the JIT has made its last code.
const WARM_UP: Duration = Duration::from_secs(15);

/// In percent.
pub struct Overhead {
    pub mean: f64,
    /// Half of the 95% confidence interval.
    pub error: f64,
}

impl Overhead {
    /// Each is the logarithm of a ratio.
    fn of(ratios: &[f64]) -> Self {
        let count = ratios.len() as f64;
        let mean = ratios.iter().sum::<f64>() / count;
        let variance = ratios.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0);
        Self {
            mean: mean.exp_m1() * 100.0,
            error: 2.0 * (variance / count).sqrt() * 100.0,
        }
    }
}

impl fmt::Display for Overhead {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.1} ± {:.1}", self.mean, self.error)
    }
}

/// `work` runs on this core alone, and so does all that it starts.
pub fn on_one_core<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are live locals of that size, and zeroes are an empty set.
    unsafe {
        let [mut allowed, mut one]: [libc::cpu_set_t; 2] = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
        libc::sched_setaffinity(0, size_of_val(&one), &one);
        let made = work();
        libc::sched_setaffinity(0, size_of_val(&allowed), &allowed);
        made
    }
}

fn cpu_nanoseconds(app: &Fixture) -> Result<f64> {
    let mut clock = 0;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: both results are live locals.
    let failed = unsafe {
        libc::clock_getcpuclockid(app.pid() as i32, &mut clock) != 0
            || libc::clock_gettime(clock, &mut time) != 0
    };
    ensure!(!failed, "the app's CPU time cannot be read");
    Ok(time.tv_sec as f64 * 1e9 + time.tv_nsec as f64)
}

/// The apps' own commands that start and end what is measured.
#[derive(Clone, Copy)]
pub struct Switch {
    pub on: &'static str,
    pub off: &'static str,
    /// What the start costs is paid once, however long it stays on.
    pub settling: Duration,
}

pub trait Pair {
    fn apps(&mut self) -> &mut [Fixture; 2];

    /// Lets both work for that long, and gives the CPU time of a piece of work in each.
    fn costs(&mut self, time: Duration) -> Result<[f64; 2]>;

    fn overhead(&mut self, switch: Switch, turns: usize) -> Result<Overhead> {
        let Switch { on, off, settling } = switch;
        for app in self.apps() {
            app.ask(on);
            app.ask(off);
        }
        self.costs(WARM_UP)?;
        let mut turn = |chosen: usize| {
            self.apps()[chosen].ask(on);
            self.costs(settling)?;
            let [one, other] = self.costs(TURN)?;
            self.apps()[chosen].ask(off);
            anyhow::Ok((one / other).ln())
        };
        let halves = (0..turns / 2).map(|_| Ok((turn(0)? - turn(1)?) / 2.0));
        Ok(Overhead::of(&halves.collect::<Result<Vec<f64>>>()?))
    }
}

pub fn turns(bench: &Bench) -> usize {
    TURNS_A_RUN * bench.options.runs as usize
}

/// Kestrel, serving JSON to one client that asks each in turn. It is for one core: two differ in speed.
pub struct Servers([Fixture; 2], [Client; 2]);

impl Servers {
    pub fn start(bench: &Bench, runtime: u32) -> Result<Self> {
        let mut command = bench.solution.app("WebFixture").command(runtime);
        // The pool's search for its best size moves the cost of a request by a tenth, from one second to
        // the next. Its spinning would hide what is measured.
        command.env("DOTNET_HillClimbing_Disable", "1");
        command.env("DOTNET_ThreadPool_UnfairSemaphoreSpinLimit", "0");
        command
            .env("DOTNET_TC_DelaySingleProcMultiplier", "1")
            .arg("10000");
        let mut apps = [(); 2].map(|()| Fixture::start(&mut command));
        let [one, other] = apps.each_mut().map(|it| Client::connect(&it.next_line()));
        Ok(Self(apps, [one?, other?]))
    }
}

impl Pair for Servers {
    fn apps(&mut self) -> &mut [Fixture; 2] {
        &mut self.0
    }

    fn costs(&mut self, time: Duration) -> Result<[f64; 2]> {
        let before = [cpu_nanoseconds(&self.0[0])?, cpu_nanoseconds(&self.0[1])?];
        let (started, mut count) = (Instant::now(), 0);
        while started.elapsed() < time {
            self.1.iter_mut().try_for_each(|it| it.get(count))?;
            count += 1;
        }
        let cost =
            |it: usize| anyhow::Ok((cpu_nanoseconds(&self.0[it])? - before[it]) / f64::from(count));
        Ok([cost(0)?, cost(1)?])
    }
}

#[cfg(test)]
mod tests {
    use super::Overhead;

    #[test]
    fn the_error_is_twice_that_of_the_mean() {
        assert_eq!(Overhead::of(&[0.0, 0.02]).to_string(), "1.0 ± 2.0");
    }
}
