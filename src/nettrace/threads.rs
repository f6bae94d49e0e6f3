//! Each thread's OS id and last sequence number, and from those the count of lost events.

use rustc_hash::FxHashMap;

use super::{Payload, damaged, framing::Framing, out_of_memory, too_large};
use crate::{
    budget::{Budget, Charge},
    error::Result,
    limits::NETTRACE_THREADS,
};

#[derive(Default)]
pub(super) struct Thread {
    /// Zero if a format 6 trace gives none.
    pub os_id: u64,
    process_id: u32,
    last_sequence: u32,
    /// Whether it has shown up since the table was last thinned.
    active: bool,
}

impl Thread {
    /// Notes an event, and returns how many were lost just before it.
    #[inline]
    pub fn advance(&mut self, sequence: u32) -> u32 {
        let expected = self.last_sequence.wrapping_add(1);
        self.last_sequence = sequence;
        if sequence == expected || sequence == 1 {
            return 0;
        }
        // A step back is a new thread with a dead one's id, whose first events were lost.
        distance(expected, sequence).unwrap_or(sequence.saturating_sub(1))
    }

    /// Notes that the thread got at least as far as `sequence`, and returns how many never came.
    fn reach(&mut self, sequence: u32) -> u32 {
        let lost = distance(self.last_sequence, sequence).unwrap_or(0);
        self.last_sequence = self.last_sequence.wrapping_add(lost);
        lost
    }
}

/// How far `to` is ahead on a counter that wraps, or `None` if it is behind.
fn distance(from: u32, to: u32) -> Option<u32> {
    Some(to.wrapping_sub(from)).filter(|&steps| steps < 1 << 31)
}

pub(super) struct Threads {
    /// By OS id before format 6, and by index from then on.
    table: FxHashMap<u64, Thread>,
    /// For the most threads that there have been, since the table keeps its size.
    charge: Charge,
    most: usize,
}

impl Threads {
    pub fn new(budget: &Budget) -> Self {
        Self {
            table: FxHashMap::default(),
            charge: budget.charge(),
            most: 0,
        }
    }

    /// The thread `key`, which starts being tracked if it is new.
    #[inline]
    pub fn track(&mut self, key: u64) -> Result<&mut Thread> {
        if self.table.len() >= NETTRACE_THREADS && !self.table.contains_key(&key) {
            return Err(too_large("threads", NETTRACE_THREADS));
        }
        if self.table.len() == self.most {
            self.charge.grow_for::<(u64, Thread, u64)>(0)?;
            self.most += 1;
        }
        self.table.try_reserve(1).map_err(out_of_memory)?;
        let thread = self.table.entry(key).or_default();
        thread.active = true;
        Ok(thread)
    }

    #[inline]
    pub fn os_id(&self, key: u64, framing: Framing) -> Result<u64> {
        if framing == Framing::Objects {
            return Ok(key);
        }
        let thread = self.table.get(&key);
        thread
            .map(|thread| thread.os_id)
            .ok_or_else(|| damaged("an event refers to a thread that is missing"))
    }

    #[inline]
    pub fn process_id(&self, key: u64, framing: Framing) -> u32 {
        match framing {
            Framing::Objects => 0,
            Framing::Blocks => self.table.get(&key).map_or(0, |thread| thread.process_id),
        }
    }

    /// Reads the thread list of a sequence point, and returns how many events it shows as lost.
    pub fn check_point(&mut self, mut list: Payload<'_>, framing: Framing) -> Result<u64> {
        let mut lost = 0;
        for _ in 0..list.u32()? {
            let (key, sequence) = match framing {
                Framing::Objects => (list.u64()?, list.u32()?),
                Framing::Blocks => (list.var_u64()?, list.var_u32()?),
            };
            lost += u64::from(self.track(key)?.reach(sequence));
        }
        // Older formats never remove a thread, but runtimes list every live one here. A writer
        // need not, so the others are forgotten only when room runs short.
        if framing == Framing::Objects && self.table.len() > NETTRACE_THREADS / 4 {
            self.table
                .retain(|_, thread| std::mem::take(&mut thread.active));
        }
        Ok(lost)
    }

    pub fn add_block(&mut self, mut body: Payload<'_>) -> Result<()> {
        const NAME: u8 = 1;
        const PROCESS_ID: u8 = 2;
        const THREAD_ID: u8 = 3;
        const KEY_VALUE: u8 = 4;
        while body.remaining() > 0 {
            let mut row = body.sized_section()?;
            let thread = self.track(row.var_u64()?)?;
            while row.remaining() > 0 {
                match row.u8()? {
                    NAME => _ = row.utf8()?,
                    PROCESS_ID => thread.process_id = row.var_u64()? as u32,
                    THREAD_ID => thread.os_id = row.var_u64()?,
                    KEY_VALUE => _ = (row.utf8()?, row.utf8()?),
                    _ => break,
                }
            }
        }
        Ok(())
    }

    /// Returns how many events the threads' final sequence numbers show as lost.
    pub fn remove_block(&mut self, mut body: Payload<'_>) -> Result<u64> {
        let mut lost = 0;
        while body.remaining() > 0 {
            let mut thread = self.table.remove(&body.var_u64()?).unwrap_or_default();
            lost += u64::from(thread.reach(body.var_u32()?));
        }
        Ok(lost)
    }

    pub fn clear(&mut self) {
        self.table.clear();
    }
}
