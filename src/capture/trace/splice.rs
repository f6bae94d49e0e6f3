//! Passes the runtime's stream on block by block, with our own events between the blocks.
//!
//! The observer reads the very bytes that the file gets, so the file gives the same answers later.

use super::TraceFile;
use crate::{
    budget::Budget,
    capture::timer::Timer,
    error::{Error, Result},
    nettrace::{END_MARKER, Event, Header, Inserter, Reader, Sink},
    os::memory,
};

/// The format that `Inserter` writes, and that runtimes send when they are asked as we ask.
const INSERTABLE_VERSIONS: std::ops::RangeInclusive<u32> = 4..=5;

/// Readers expect time to move on, so our events get the stamp of the latest one before them.
#[derive(Default)]
struct Clock(i64);

impl Sink for Clock {
    fn header(&mut self, header: &Header) {
        self.0 = header.sync_ticks;
    }

    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        self.0 = self.0.max(event.timestamp);
        Ok(())
    }
}

pub(super) struct Splice<'a, O> {
    source: Reader,
    clock: Clock,
    /// The runtime's bytes since its last whole block.
    held: Vec<u8>,
    pub inserter: Inserter,
    written: u64,
    reader: Reader,
    file: Option<&'a mut TraceFile>,
    observer: &'a mut O,
}

impl<'a, O: Sink> Splice<'a, O> {
    pub fn new(file: Option<&'a mut TraceFile>, observer: &'a mut O) -> Self {
        let budget = Budget::new(memory::default_budget(None));
        Self {
            source: Reader::new(&budget),
            clock: Clock::default(),
            held: Vec::new(),
            inserter: Inserter::default(),
            written: 0,
            reader: Reader::new(&budget),
            file,
            observer,
        }
    }

    pub fn observer(&self) -> &O {
        self.observer
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn has_header(&self) -> bool {
        self.reader.header().is_some()
    }

    pub fn source_ended(&self) -> bool {
        self.source.ended()
    }

    /// Keeps memory bounded while the runtime is silent.
    pub fn flush_if_many_wait(&mut self) -> Result<()> {
        if self.inserter.waiting() < 256 {
            return Ok(());
        }
        self.flush()
    }

    /// The `timer` learns from the runtime's events.
    pub fn feed(&mut self, bytes: &[u8], mut timer: Option<&mut Timer>) -> Result<()> {
        let (whole_before, time) = (self.source.whole_bytes(), self.clock.0);
        self.source
            .feed(bytes, &mut (&mut self.clock, timer.as_deref_mut()))
            .map_err(Error::blaming_peer)?;
        if let Some(timer) = timer {
            timer.yield_to_rundown(&mut self.inserter);
        }
        // Before the samples that our readings are about.
        self.flush_at(time)?;
        let mut held = std::mem::take(&mut self.held);
        held.extend_from_slice(bytes);
        let whole = (self.source.whole_bytes() - whole_before) as usize;
        self.write(&held[..whole])?;
        held.drain(..whole);
        self.held = held;
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.flush_at(self.clock.0)
    }

    fn flush_at(&mut self, time: i64) -> Result<()> {
        let Some(header) = self.reader.header() else {
            return Ok(());
        };
        let is_insertable = INSERTABLE_VERSIONS.contains(&header.version);
        let blocks = self.inserter.take(self.written, time);
        self.write(if is_insertable { &blocks } else { &[] })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        if let Some(file) = &mut self.file {
            file.append(bytes)?;
        }
        self.written += bytes.len() as u64;
        self.reader
            .feed(bytes, self.observer)
            .map_err(Error::blaming_peer)
    }

    /// Drops a last block that is not whole, and ends the trace properly.
    pub fn finish(mut self) -> Result<Reader> {
        self.flush()?;
        let version = self.reader.header().map_or(0, |header| header.version);
        self.write(if INSERTABLE_VERSIONS.contains(&version) {
            END_MARKER
        } else {
            &[0; 4]
        })?;
        Ok(self.reader)
    }
}
