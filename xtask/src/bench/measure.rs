//! Wall time and peak memory of commands, as medians of interleaved runs.

use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::describe;

/// One successful run of a command.
pub struct Run {
    pub seconds: f64,
    pub peak_bytes: f64,
    pub stdout: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Result<Self> {
        // Files, unlike pipes, need no reader that would compete with the command for a core.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(Stdio::null());
        command.stdout(stdout.try_clone()?);
        command.stderr(stderr.try_clone()?);
        let start = Instant::now();
        let child = command.spawn().with_context(|| describe(command))?;
        let (status, peak_bytes) = wait_for_peak(child)?;
        let seconds = start.elapsed().as_secs_f64();
        let (stdout, stderr) = (read_back(stdout)?, read_back(stderr)?);
        let line = describe(command);
        ensure!(status.success(), "{line}: {status}\n{stdout}{stderr}");
        Ok(Self {
            seconds,
            peak_bytes,
            stdout,
        })
    }

    /// For a process that stays, and prints its own figures.
    pub fn printing(stdout: String) -> Self {
        Self {
            seconds: 0.0,
            peak_bytes: 0.0,
            stdout,
        }
    }

    /// A number from the JSON object that the command printed.
    pub fn figure(&self, name: &str) -> Result<f64> {
        serde_json::from_str::<Value>(&self.stdout)?[name]
            .as_f64()
            .with_context(|| format!("no number {name} in {}", self.stdout))
    }
}

/// Every run of one command.
#[derive(Default)]
pub struct Runs(Vec<Run>);

impl Runs {
    /// `None` if there were no runs.
    pub fn seconds(&self) -> Option<f64> {
        median(self.0.iter().map(|run| run.seconds).collect())
    }

    pub fn peak_bytes(&self) -> Option<f64> {
        median(self.0.iter().map(|run| run.peak_bytes).collect())
    }

    pub fn figure(&self, name: &str) -> Result<Option<f64>> {
        let figures = self.0.iter().map(|run| run.figure(name));
        Ok(median(figures.collect::<Result<_>>()?))
    }
}

/// Makes one run, or none if its tool was not given.
pub type Contender<'a> = &'a dyn Fn() -> Result<Option<Run>>;

/// Runs the contenders in turns, so that a busy spell of the machine slows them alike.
pub fn interleave<const N: usize>(rounds: u32, contenders: [Contender; N]) -> Result<[Runs; N]> {
    let mut results = std::array::from_fn(|_| Runs::default());
    for round in 0..rounds as usize {
        // Each round starts with another contender, so that none always goes first.
        for index in (0..N).map(|turn| (round + turn) % N) {
            results[index].0.extend(contenders[index]()?);
        }
    }
    Ok(results)
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let lower = values.get(values.len().checked_sub(1)? / 2)?;
    Some(lower.midpoint(values[values.len() / 2]))
}

fn read_back(mut file: std::fs::File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(unix)]
fn wait_for_peak(child: Child) -> Result<(ExitStatus, f64)> {
    use std::os::unix::process::ExitStatusExt;

    let pid = libc::pid_t::try_from(child.id())?;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    if unsafe { libc::wait4(pid, &mut status, 0, &mut usage) } != pid {
        return Err(io::Error::last_os_error().into());
    }
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    let peak_bytes = (usage.ru_maxrss * unit) as f64;
    Ok((ExitStatus::from_raw(status), peak_bytes))
}

#[cfg(not(unix))]
fn wait_for_peak(mut child: Child) -> Result<(ExitStatus, f64)> {
    child.wait()?;
    anyhow::bail!("peak memory is measured with wait4, so the benchmarks need Linux or macOS")
}

#[cfg(test)]
mod tests {
    use super::median;

    #[test]
    fn a_median_is_the_middle_value_or_halfway_between_the_middle_two() {
        assert_eq!(median(vec![]), None);
        assert_eq!(median(vec![9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(vec![9.0, 1.0, 4.0, 2.0]), Some(3.0));
    }
}
