//! Each page that the app rewrites while the copy lives exists twice. That is charged to the budget.

use std::{
    fs,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use agent::FrozenCopy;

use crate::{
    budget::{Budget, MB},
    error::{Error, ErrorKind, Result},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// A look walks the copy's page tables, so a large one is looked at less often.
const REST_PER_LOOK: u32 = 4;

pub(super) struct Growth<'a> {
    copy: &'a FrozenCopy,
    budget: &'a Budget,
}

impl<'a> Growth<'a> {
    /// Over the budget it ends the copy, which soon fails `work`, and gives the real reason.
    pub fn watch_during<T>(
        copy: &'a FrozenCopy,
        budget: &'a Budget,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        thread::scope(|scope| {
            let (working, ended) = mpsc::sync_channel(0);
            let builder = thread::Builder::new().name("mi-growth".to_owned());
            let watcher = builder.spawn_scoped(scope, move || Self { copy, budget }.watch(&ended));
            let watcher = watcher.map_err(Error::no_thread)?;
            let made = work();
            drop(working);
            let (doubled, watched) = watcher.join().map_err(|_| Error::internal("a panic"))?;
            // Either of the two may be the one that finds the budget spent.
            watched.and(made).map_err(|error| match error.kind() {
                ErrorKind::OverBudget if doubled >= MB => Error::new(
                    ErrorKind::OverBudget,
                    format!(
                        "The app rewrote {} MB while its snapshot was read, and the copy has to \
                         keep the old pages. {error}",
                        doubled / MB
                    ),
                ),
                _ => error,
            })
        })
    }

    /// With the most bytes that were seen doubled.
    fn watch(&self, ended: &Receiver<()>) -> (u64, Result<()>) {
        let (mut charge, mut charged, mut rest) = (self.budget.charge(), 0, SHORTEST_INTERVAL);
        while ended.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            let started = Instant::now();
            let doubled = self.doubled_bytes().max(charged);
            if let Err(error) = charge.grow(doubled - charged) {
                self.copy.end();
                return (doubled, Err(error));
            }
            charged = doubled;
            rest = (started.elapsed() * REST_PER_LOOK).max(SHORTEST_INTERVAL);
        }
        (charged, Ok(()))
    }

    fn doubled_bytes(&self) -> u64 {
        // Linux has the summary from 4.14 on.
        let read = |name| fs::read_to_string(self.copy.proc_file(name));
        let figures = read("smaps_rollup").or_else(|_| read("smaps"));
        let kilobytes = |line: &str| {
            let figure = line.strip_prefix("Private_Dirty:")?;
            figure.split_whitespace().next()?.parse::<u64>().ok()
        };
        figures.map_or(0, |text| {
            text.lines().filter_map(kilobytes).sum::<u64>() << 10
        })
    }
}
