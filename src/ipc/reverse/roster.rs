//! The runtimes that a server knows, each with the connection on which it waits for a command.

use std::{
    pin::Pin,
    task::{Context, Waker},
    time::{Duration, Instant},
};

use tokio::io::{AsyncRead, ReadBuf};

use crate::{
    ipc::{Guid, transport::Connection},
    limits,
    os::process,
};

/// A runtime that has lost its connection tries again at least twice a second.
const RECONNECT_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    First,
    /// As it sees itself, or as we see it.
    Pid(u32),
    Cookie(Guid),
}

#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    /// Counts from 1, in the order in which runtimes first connect.
    pub number: u64,
    pub cookie: Guid,
    /// In the runtime's own namespace.
    pub pid: u64,
    /// In ours, if the system vouches for it.
    pub local_pid: Option<u32>,
}

struct Entry {
    arrival: Arrival,
    idle: Option<Connection>,
    hung_up: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Roster {
    entries: Vec<Entry>,
    arrivals: u64,
    /// How many connections were turned away.
    pub rejections: u64,
    /// Each reason for that once, with the number of its latest use, and in that order.
    reasons: Vec<(u64, &'static str)>,
}

impl Entry {
    /// False once the runtime is gone for good.
    fn refresh(&mut self) -> bool {
        if self.idle.take_if(|idle| !is_waiting(idle)).is_some() {
            self.hung_up = Some(Instant::now());
        }
        match (&self.idle, self.arrival.local_pid) {
            (Some(_), _) => true,
            (None, Some(pid)) => process::is_alive(pid),
            (None, None) => self.hung_up.is_none_or(|at| at.elapsed() < RECONNECT_WAIT),
        }
    }
}

/// A runtime sends nothing until it is asked, so anything to read means an end or an impostor.
fn is_waiting(connection: &mut Connection) -> bool {
    let mut context = Context::from_waker(Waker::noop());
    let read = Pin::new(connection).poll_read(&mut context, &mut ReadBuf::new(&mut [0]));
    read.is_pending()
}

impl Roster {
    /// Fails with the reason to turn the connection away.
    pub fn admit(&mut self, mut arrival: Arrival, idle: Connection) -> Result<(), &'static str> {
        if let Some(entry) = self.entry(arrival.cookie) {
            entry.refresh();
            if entry.idle.is_some() || entry.arrival.local_pid != arrival.local_pid {
                return Err("it gave the cookie of another runtime");
            }
            (entry.idle, entry.hung_up) = (Some(idle), None);
            return Ok(());
        }
        self.entries.retain_mut(Entry::refresh);
        if self.entries.len() >= limits::REVERSE_RUNTIMES {
            let silent = self.entries.iter().position(|entry| entry.idle.is_none());
            self.entries
                .remove(silent.ok_or("too many runtimes are connected")?);
        }
        self.arrivals += 1;
        arrival.number = self.arrivals;
        self.entries.push(Entry {
            arrival,
            idle: Some(idle),
            hung_up: None,
        });
        Ok(())
    }

    pub fn reject(&mut self, reason: &'static str) {
        self.rejections += 1;
        self.reasons.retain(|it| it.1 != reason);
        self.reasons.push((self.rejections, reason));
    }

    /// Why connections were turned away since there were so many `rejections`.
    pub fn reasons_after(&self, rejections: u64) -> impl Iterator<Item = &'static str> {
        let later = self.reasons.iter().filter(move |it| it.0 > rejections);
        later.map(|it| it.1)
    }

    fn entry(&mut self, cookie: Guid) -> Option<&mut Entry> {
        (self.entries.iter_mut()).find(|entry| entry.arrival.cookie == cookie)
    }

    pub fn after(&self, number: u64) -> Option<Arrival> {
        let mut arrivals = self.entries.iter().map(|entry| entry.arrival);
        arrivals.find(|arrival| arrival.number > number)
    }

    pub fn find(&mut self, wanted: Wanted) -> Option<Arrival> {
        self.entries.retain_mut(Entry::refresh);
        let first = |fits: &dyn Fn(&Arrival) -> bool| {
            let present = self.entries.iter().filter(|entry| entry.hung_up.is_none());
            present.map(|entry| entry.arrival).find(fits)
        };
        match wanted {
            Wanted::First => first(&|_| true),
            Wanted::Pid(pid) => first(&|it| it.local_pid == Some(pid))
                .or_else(|| first(&|it| it.pid == u64::from(pid))),
            Wanted::Cookie(cookie) => self.entry(cookie).map(|entry| entry.arrival),
        }
    }

    /// `None`: the runtime is gone. `Some(None)`: it has not connected again yet.
    pub fn take(&mut self, cookie: Guid) -> Option<Option<Connection>> {
        let entry = self.entry(cookie)?;
        entry.refresh().then(|| entry.idle.take())
    }

    pub fn hung_up(&mut self, cookie: Guid) {
        if let Some(entry) = self.entry(cookie).filter(|entry| entry.idle.is_none()) {
            entry.hung_up.get_or_insert_with(Instant::now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_that_wakes_late_learns_every_reason() {
        let mut roster = Roster::default();
        for reason in ["old", "silent", "impostor", "silent"] {
            roster.reject(reason);
        }
        assert!(roster.reasons_after(1).eq(["impostor", "silent"]));
        assert_eq!(roster.reasons_after(4).count(), 0);
    }
}
