//! `syncblk`: who holds each monitor, who waits for it, and which of them wait for each other.

use rustc_hash::FxHashMap;
use serde_json::json;

use super::{Answer, Arguments, Session, hex, objects::ELEMENT_BYTES, reader::Instance, table};
use crate::{
    budget::Charge,
    dac::{
        model::{SyncBlock, Thread},
        protocol::{StackRoots, SyncBlocks},
    },
    error::Result,
};

/// The framework's frames between a `lock` and the wait.
const WAITING_FRAMES: usize = 3;

struct Wait {
    block: usize,
    /// In `TryEnter`, which gives up by itself. Its time is not in the dump, so an infinite one looks the same.
    is_timed: bool,
}

/// By thread, the block that it waits to enter. The runtime does not record that. But inside `Monitor.Enter`, the
/// innermost reference on the stack is that method's own argument.
fn waits(session: &Session<'_>, blocks: &[SyncBlock]) -> Result<FxHashMap<usize, Wait>> {
    let contended = blocks
        .iter()
        .enumerate()
        .filter(|(_, it)| it.holder != 0 && it.waiting() > 0);
    let contended = FxHashMap::from_iter(contended.map(|(index, it)| (it.object, index)));
    let mut waits = FxHashMap::default();
    for (index, thread) in session.threads(true).filter(|_| !contended.is_empty()) {
        let mut entries = session.methods_on(thread)?;
        entries.truncate(WAITING_FRAMES);
        entries.retain(|it| it.starts_with("System.Threading.Monitor.") && it.contains("Enter"));
        if entries.is_empty() {
            continue;
        }
        // Up to .NET 9, an inlined `TryEnter` leaves only its `ReliableEnterTimeout`.
        let is_timed = (entries.iter()).any(|it| it.contains("TryEnter") || it.contains("Timeout"));
        let roots = session
            .runtime()
            .try_list(StackRoots(thread.os_id), session.work())?;
        let innermost = roots.unwrap_or_default().into_iter().next();
        let block = innermost.and_then(|it| contended.get(&it).copied());
        waits.extend(
            block
                .filter(|&it| blocks[it].holder != thread.address)
                .map(|block| (index, Wait { block, is_timed })),
        );
    }
    Ok(waits)
}

/// Each ring of threads, from its lowest index on. `next` gives the thread that one waits for.
fn rings(threads: usize, next: impl Fn(usize) -> Option<usize>) -> Vec<Vec<usize>> {
    let (mut reached_from, mut rings) = (vec![None; threads], Vec::new());
    for start in 0..threads {
        let mut way = std::iter::successors(Some(start), |&it| next(it));
        let met =
            way.find(|&it| reached_from[it].is_some() || reached_from[it].replace(start).is_some());
        if let Some(met) = met.filter(|&it| reached_from[it] == Some(start)) {
            let mut ring = Vec::from_iter(std::iter::successors(Some(met), |&it| {
                next(it).filter(|&it| it != met)
            }));
            let lowest = (0..ring.len()).min_by_key(|&at| ring[at]);
            ring.rotate_left(lowest.unwrap_or(0));
            rings.push(ring);
        }
    }
    rings
}

pub(super) struct Locks<'a> {
    threads: &'a [Thread],
    blocks: Vec<SyncBlock>,
    total: u64,
    waits: FxHashMap<usize, Wait>,
    _charge: Charge,
}

impl<'a> Locks<'a> {
    /// Only the blocks that are held or waited for, unless `all`.
    pub fn read(session: &Session<'a>, all: bool) -> Result<Self> {
        let (mut blocks, mut total, mut charge) = (Vec::new(), 0, session.budget.charge());
        session.runtime().ask(SyncBlocks, session.work(), |block| {
            total += 1;
            if all || block.monitor_held > 0 {
                charge.grow(2 * ELEMENT_BYTES)?;
                blocks.push(block);
            }
            Ok(())
        })?;
        Ok(Self {
            threads: &session.runtime().layout.threads,
            waits: waits(session, &blocks)?,
            blocks,
            total,
            _charge: charge,
        })
    }

    fn holder(&self, block: &SyncBlock) -> Option<usize> {
        (self.threads.iter()).position(|it| it.address == block.holder)
    }

    pub fn awaited_by(&self, thread: usize) -> Option<&SyncBlock> {
        self.waits.get(&thread).map(|it| &self.blocks[it.block])
    }

    /// The rings of threads that wait for each other: those that never end, and those that a time-out breaks.
    pub fn rings(&self) -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
        let all = rings(self.threads.len(), |it| self.holder(self.awaited_by(it)?));
        (all.into_iter()).partition(|ring| ring.iter().all(|it| !self.waits[it].is_timed))
    }

    pub fn answer(&self, session: &Session<'_>) -> Result<Answer> {
        let columns = [
            "Index",
            "SyncBlock",
            "MonitorHeld",
            "Recursion",
            "OSID",
            "DBG",
            "Object",
        ];
        let (mut text, mut rows) = (table(&columns, &["Owner", "Waiting"]), Vec::new());
        for (at, block) in self.blocks.iter().enumerate() {
            let name = session.instance(block.object).map(Instance::name);
            let (holder, name) = (self.holder(block), name.transpose()?);
            let os_id = holder.map(|it| self.threads[it].os_id);
            let waiters = (0..self.threads.len()).filter(|it| {
                block.waiting() > 0 && self.waits.get(it).is_some_and(|it| it.block == at)
            });
            let waiters = Vec::from_iter(waiters);
            text.row(&[
                &block.index.to_string(),
                &hex(block.address),
                &block.monitor_held.to_string(),
                &block.recursion.to_string(),
                &os_id.map_or(String::new(), |it| format!("{it:x}")),
                &holder.map_or(String::new(), |it| it.to_string()),
                &hex(block.object),
                name.as_deref().unwrap_or_default(),
                &Vec::from_iter(waiters.iter().map(usize::to_string)).join(","),
            ]);
            rows.push(json!({
                "index": block.index, "object": hex(block.object), "name": name, "monitorHeld": block.monitor_held,
                "recursion": block.recursion, "thread": holder, "osId": os_id, "waitingCount": block.waiting(), "waiting": waiters,
            }));
        }
        let mut text = format!("{}Total {}\n", text.render(), self.total);
        let (deadlocks, timed) = self.rings();
        for (heading, rings) in [
            ("Deadlock", &deadlocks),
            ("Stuck until a TryEnter times out", &timed),
        ] {
            for ring in rings {
                text += &format!("{heading}:\n");
                for (thread, next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
                    let wait = &self.waits[thread];
                    let object = hex(self.blocks[wait.block].object);
                    let how = if wait.is_timed { " in TryEnter" } else { "" };
                    text += &format!(
                        "    Thread {thread} waits{how} for {object}, which thread {next} holds.\n"
                    );
                }
            }
        }
        let json = json!({ "total": self.total, "syncBlocks": rows, "deadlocks": deadlocks });
        Ok(Answer { json, text })
    }
}

pub(super) fn syncblk(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let all = arguments.flag("all");
    arguments.finish()?;
    Locks::read(session, all)?.answer(session)
}

#[cfg(test)]
#[test]
fn a_ring_is_found_once_and_without_the_threads_that_queue_behind_it() {
    let next = [Some(3), None, Some(3), Some(4), Some(2), Some(1)];
    assert_eq!(rings(next.len(), |it| next[it]), [[2, 3, 4]]);
}
