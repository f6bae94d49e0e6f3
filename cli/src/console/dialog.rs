//! What a command of many steps needs between its jobs: waits and questions that Ctrl-C ends.

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use memory_introspect::ErrorKind;
use serde_json::Value;

use super::{Console, INTERRUPTED};
use crate::{
    failure::{Failure, Outcome},
    jobs::POLL_INTERVAL,
    replies::Warning,
};

impl Console {
    pub fn check_interrupt(&self) -> Outcome {
        match INTERRUPTED.load(Ordering::SeqCst) {
            true => Err(Failure::new(ErrorKind::Cancelled, "It was interrupted.")),
            false => Ok(()),
        }
    }

    fn wait_for(&self, is_over: impl Fn() -> bool) -> Outcome {
        while !is_over() {
            self.check_interrupt()?;
            thread::sleep(POLL_INTERVAL);
        }
        self.check_interrupt()
    }

    pub fn wait(&self, time: Duration) -> Outcome {
        let start = Instant::now();
        self.wait_for(|| start.elapsed() >= time)
    }

    /// `None` with no terminal to ask at. Anything but a yes is a no.
    pub fn confirm(&self, question: &str) -> Outcome<Option<bool>> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Ok(None);
        }
        let _ = write!(io::stderr(), "{question} [y/N] ");
        // A signal does not end a read.
        let reader = thread::spawn(|| io::stdin().lines().next()?.ok());
        self.wait_for(|| reader.is_finished())?;
        let answer = reader.join().ok().flatten().unwrap_or_default();
        Ok(Some(matches!(&*answer.trim().to_lowercase(), "y" | "yes")))
    }

    /// The warnings of all jobs so far.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.borrow().clone()
    }

    /// Prints a verdict. One that decides nothing makes the exit code 3.
    pub fn conclude(&self, result: Value, text: &str, is_decided: bool) -> Outcome {
        if !is_decided {
            self.mark_failed();
        }
        self.print(result, text)
    }
}
