//! A background collection that has begun cannot be held, and its sweep rewrites pages faster than a
//! copy can be ended. The runtime tells no profiler of one that is under way, but its thread does.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::unsound;
use crate::{
    cancel::Cancel,
    error::Result,
    os::process::{self, Process},
};

const THREAD_NAME: &str = ".NET BGC";
const LOOK: Duration = Duration::from_millis(2);
const PATIENCE: Duration = Duration::from_secs(10);
/// The thread rests during a young collection, so one look may miss it.
const QUIET_LOOKS: u32 = 3;

pub(super) fn outwait(pid: u32, cancel: &Cancel) -> Result<()> {
    let (started, mut quiet) = (Instant::now(), 0);
    while quiet < QUIET_LOOKS && started.elapsed() < PATIENCE {
        cancel.check()?;
        thread::sleep(LOOK);
        quiet = match process::runs_thread(pid, THREAD_NAME) {
            true => 0,
            false => quiet + 1,
        };
    }
    Ok(())
}

pub(super) fn require_none(target: impl Process) -> Result<()> {
    match process::runs_thread(target, THREAD_NAME) {
        true => Err(unsound("A background collection was under way.")),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use super::*;

    #[test]
    fn a_collection_is_under_way_for_as_long_as_its_thread_runs() {
        static IS_OVER: AtomicBool = AtomicBool::new(false);
        let (pid, (started, has_started)) = (std::process::id(), std::sync::mpsc::channel());
        let collector = thread::Builder::new().name(THREAD_NAME.to_owned());
        let collector = collector.spawn(move || {
            started.send(()).unwrap();
            while !IS_OVER.load(SeqCst) {
                std::hint::spin_loop();
            }
        });
        has_started.recv().unwrap();
        assert!((0..100).any(|_| require_none(pid).is_err()));
        IS_OVER.store(true, SeqCst);
        collector.unwrap().join().unwrap();
        outwait(pid, &Cancel::default()).unwrap();
        assert!(require_none(pid).is_ok());
    }
}
