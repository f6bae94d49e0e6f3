//! What a dump shows beside memory: a crash, deadlocks, and awaits that pile up.

use super::{Evidence, Finding, Growth, Kind, findings::plain};
use crate::figures::grouped;

#[derive(Clone)]
pub(crate) struct Crash {
    pub thread: String,
    pub signal: &'static str,
    /// The type and message of what it was throwing.
    pub exception: Option<(String, Option<String>)>,
    /// Where that was thrown, or else where the thread was.
    pub site: Option<String>,
}

impl Crash {
    pub(super) fn is_for_lack_of_memory(&self) -> bool {
        (self.exception.as_ref()).is_some_and(|it| it.0 == "System.OutOfMemoryException")
    }
}

/// A thread in a deadlock. The next one holds what it waits for.
#[derive(Clone)]
pub(crate) struct Waiter {
    pub thread: String,
    pub site: Option<String>,
    /// The type and address of the lock's object.
    pub object: String,
}

/// Live calls of one async method.
#[derive(Clone)]
pub(crate) struct Awaits {
    pub method: String,
    pub count: u64,
}

impl Awaits {
    /// Fewer are a program's own loops and its work in flight.
    pub const LEAST: u64 = 100;
}

fn at(site: Option<&String>) -> String {
    site.map_or(String::new(), |it| format!(" in {it}"))
}

pub(super) fn crash(evidence: &Evidence) -> Option<Finding> {
    let crash = evidence.dump.crash.as_ref()?;
    let (thread, site) = (&crash.thread, at(crash.site.as_ref()));
    let (message, advice) = match &crash.exception {
        Some((name, text)) => (
            format!(
                "The process crashed as thread {thread} threw {name}{site}{}",
                text.as_ref().map_or(".".into(), |it| format!(": {it}"))
            ),
            "`dump analyze -c pe` shows its stack and its inner exceptions.",
        ),
        None => (
            format!(
                "The process crashed with {} on thread {thread}{site}.",
                crash.signal
            ),
            "It was throwing no exception. `dump analyze -c clrstack` shows its managed stack, and a native debugger the rest.",
        ),
    };
    Some(plain(
        Kind::Crash,
        Growth::NotMeasured,
        None,
        message,
        advice,
    ))
}

pub(super) fn deadlocks(evidence: &Evidence) -> impl Iterator<Item = Finding> {
    evidence.dump.deadlocks.iter().map(|ring| {
        let waits = ring
            .iter()
            .zip(ring.iter().cycle().skip(1))
            .map(|(it, next)| {
                let site = at(it.site.as_ref());
                format!(
                    " Thread {} waits{site} for {}, which thread {} holds.",
                    it.thread, it.object, next.thread
                )
            });
        let message = format!(
            "{} threads are deadlocked.{}",
            ring.len(),
            String::from_iter(waits)
        );
        let advice = "Take these locks in one order everywhere.";
        plain(Kind::Deadlock, Growth::NotMeasured, None, message, advice)
    })
}

pub(super) fn awaits(evidence: &Evidence) -> Option<Finding> {
    let Awaits { method, count } = evidence.dump.awaits.as_ref()?;
    let message = format!(
        "{} calls of {method} are waiting at an await.",
        grouped(*count)
    );
    let advice = "Idle connections look the same. `dump analyze -c \"dumpasync --coalesce\"` shows what they wait for.";
    Some(plain(
        Kind::StuckAwaits,
        Growth::NotMeasured,
        None,
        message,
        advice,
    ))
}
