//! What something that stays on costs an app in CPU time, to a fraction of a percent.
//!
//! Two like apps work at once, and have it on in turns. So neither a slower process nor a slower
//! moment counts, and many short turns say how far the result can be trusted.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness::Fixture;

use super::Bench;
use crate::web_load::latencies_during;

pub const REQUESTS_PER_SECOND: u32 = 4000;
const TURN: Duration = Duration::from_secs(1);
const TURNS_A_RUN: usize = 32;
/// Until the JIT has made its last code.
const WARM_UP: Duration = Duration::from_secs(20);
/// What starting and stopping cost is paid once, however long it stays on.
const SETTLING: Duration = Duration::from_millis(150);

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

/// Kestrel, serving JSON.
pub struct Server {
    pub app: Fixture,
    pub address: String,
}

impl Server {
    pub fn start(bench: &Bench, runtime: u32) -> Self {
        let mut command = bench.solution.app("WebFixture").command(runtime);
        let mut app = Fixture::start(command.arg("10000"));
        let address = app.next_line();
        Self { app, address }
    }

    /// The CPU time of a request, while `work` runs and for at least `least`.
    pub fn cost_during<T>(&self, least: Duration, work: impl FnOnce() -> T) -> Result<(f64, T)> {
        let before = cpu_nanoseconds(&self.app)?;
        let (made, requests) = latencies_during(&self.address, REQUESTS_PER_SECOND, least, work)?;
        let spent = cpu_nanoseconds(&self.app)? - before;
        Ok((spent / requests.len() as f64, made))
    }
}

/// The servers' own commands `on` and `off` start and end what is measured.
pub fn of_requests(bench: &Bench, runtime: u32, [on, off]: [&str; 2]) -> Result<Overhead> {
    let mut servers = [(); 2].map(|()| Server::start(bench, runtime));
    let ratio = |[one, other]: &[Server; 2], time| {
        let (first, second) = one.cost_during(time, || other.cost_during(time, || ()))?;
        anyhow::Ok((first / second?.0).ln())
    };
    for server in &mut servers {
        server.app.ask(on);
        server.app.ask(off);
    }
    ratio(&servers, WARM_UP)?;
    let mut turn = |chosen: usize| {
        servers[chosen].app.ask(on);
        ratio(&servers, SETTLING)?;
        let measured = ratio(&servers, TURN);
        servers[chosen].app.ask(off);
        measured
    };
    let pairs = (0..TURNS_A_RUN / 2 * bench.options.runs as usize)
        .map(|_| Ok((turn(0)? - turn(1)?) / 2.0))
        .collect::<Result<Vec<f64>>>()?;
    Ok(Overhead::of(&pairs))
}

#[cfg(test)]
mod tests {
    use super::Overhead;

    #[test]
    fn the_error_is_twice_that_of_the_mean() {
        assert_eq!(Overhead::of(&[0.0, 0.02]).to_string(), "1.0 ± 2.0");
    }
}
