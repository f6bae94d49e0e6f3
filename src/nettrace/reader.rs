//! Joins chunks into blocks, and hands each block to what reads it.

use super::framing::{self, Framing, Kind, Scan};
use super::{Event, Header, Payload, Sink, damaged, out_of_memory};
use super::{metadata::MetadataTable, rows::Rows, stacks::Stacks, threads::Threads};
use crate::{
    budget::{Budget, Charge},
    error::{Error, Result},
};

pub(crate) struct Reader {
    budget: Budget,
    /// The start of a frame whose end has not been fed yet.
    partial: Vec<u8>,
    partial_charge: Charge,
    failure: Option<Error>,
    framing: Option<Framing>,
    header: Option<Header>,
    metadata: MetadataTable,
    stacks: Stacks,
    threads: Threads,
    events: u64,
    events_lost: u64,
    whole_bytes: u64,
    ended: bool,
}

impl Reader {
    pub fn new(budget: &Budget) -> Self {
        Self {
            budget: budget.clone(),
            partial: Vec::new(),
            partial_charge: budget.charge(),
            failure: None,
            framing: None,
            header: None,
            metadata: MetadataTable::new(budget),
            stacks: Stacks::new(budget),
            threads: Threads::new(budget),
            events: 0,
            events_lost: 0,
            whole_bytes: 0,
            ended: false,
        }
    }

    /// Reads the next bytes of the stream, and ignores any after the end marker. After an error,
    /// every later call returns that error. The sink is `dyn`, as each kind would cost 40 KB of code.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut dyn Sink) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.read_frames(bytes, sink)
            .inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Whether the end marker has come. A stream that stops without it was cut.
    pub fn ended(&self) -> bool {
        self.ended
    }

    pub fn header(&self) -> Option<&Header> {
        self.header.as_ref()
    }

    pub fn events(&self) -> u64 {
        self.events
    }

    /// Events that the writer numbered and then dropped, as far as the stream shows yet.
    pub fn events_lost(&self) -> u64 {
        self.events_lost
    }

    /// The offset just past the last complete block, where an end marker or another block can go.
    pub fn whole_bytes(&self) -> u64 {
        self.whole_bytes
    }

    #[cfg(test)]
    pub(super) fn buffer_capacity(&self) -> usize {
        self.partial.capacity()
    }

    fn read_frames(&mut self, mut bytes: &[u8], sink: &mut dyn Sink) -> Result<()> {
        let mut partial = std::mem::take(&mut self.partial);
        while !self.ended {
            let joining = !partial.is_empty();
            let source = if joining { &partial } else { bytes };
            match framing::scan(self.framing, source, self.whole_bytes)? {
                Scan::Frame { kind, body, length } => {
                    self.read_frame(kind, Payload::plain(body), sink)?;
                    if !self.ended {
                        self.whole_bytes += length as u64;
                    }
                    if joining {
                        partial.clear();
                    } else {
                        bytes = &bytes[length..];
                    }
                }
                Scan::Needs(_) if bytes.is_empty() => break,
                // Room is made for bytes that have come, never for a size that a block claims.
                Scan::Needs(length) => {
                    let (more, rest) = bytes.split_at(bytes.len().min(length - partial.len()));
                    let needed = partial.len() + more.len();
                    if needed > partial.capacity() {
                        let capacity = (2 * needed).min(length);
                        self.partial_charge.set(&self.budget, capacity as u64)?;
                        (partial.try_reserve_exact(capacity - partial.len()))
                            .map_err(out_of_memory)?;
                    }
                    partial.extend_from_slice(more);
                    bytes = rest;
                }
            }
        }
        self.partial = partial;
        Ok(())
    }

    fn read_frame(&mut self, kind: Kind, body: Payload<'_>, sink: &mut dyn Sink) -> Result<()> {
        let (Some(framing), Some(Header { pointer_size, .. })) = (self.framing, self.header) else {
            match (kind, self.framing) {
                (Kind::Preamble(framing), _) => self.framing = Some(framing),
                (Kind::Trace { version }, Some(framing)) => {
                    sink.header(self.header.insert(Header::parse(body, framing, version)?));
                }
                _ => return Err(damaged("it has no header")),
            }
            return Ok(());
        };
        match kind {
            Kind::Preamble(_) | Kind::Trace { .. } => return Err(damaged("it has two headers")),
            Kind::Events => self.read_events(body, framing, pointer_size, sink)?,
            Kind::Metadata => self.metadata.add_block(body, framing)?,
            Kind::Stacks => self.stacks.add_block(body, pointer_size)?,
            Kind::SequencePoint => {
                self.read_sequence_point(body, framing)?;
                sink.sequence_point()?;
            }
            Kind::Threads => self.threads.add_block(body)?,
            Kind::RemovedThreads => self.events_lost += self.threads.remove_block(body)?,
            Kind::Skipped => {}
            Kind::End => self.ended = true,
        }
        Ok(())
    }

    /// Neighbouring events mostly share their thread, kind and stack, so each table is consulted
    /// only when its key changes.
    fn read_events(
        &mut self,
        body: Payload<'_>,
        framing: Framing,
        pointer_size: u8,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut rows = Rows::new(body, framing)?;
        let Some(payload) = rows.next_payload()? else {
            return Ok(());
        };
        let mut row = rows.row;
        let mut event = Event {
            metadata: self.metadata.get(row.metadata_id)?,
            thread_id: self.threads.os_id(row.thread, framing)?,
            process_id: self.threads.process_id(row.thread, framing),
            capture_thread_id: self.threads.os_id(row.capture_thread, framing)?,
            timestamp: row.timestamp,
            activity: row.activity,
            stack_id: row.stack_id,
            stack: self.stacks.get(row.stack_id)?,
            payload,
            pointer_size,
        };
        let mut writer = self.threads.track(row.capture_thread)?;
        loop {
            self.events_lost += u64::from(writer.advance(row.sequence));
            self.events += 1;
            sink.event(&event)?;

            let Some(payload) = rows.next_payload()? else {
                return Ok(());
            };
            let previous = std::mem::replace(&mut row, rows.row);
            event.payload = payload;
            (event.timestamp, event.activity) = (row.timestamp, row.activity);
            if row.metadata_id != previous.metadata_id {
                event.metadata = self.metadata.get(row.metadata_id)?;
            }
            if row.stack_id != previous.stack_id {
                event.stack_id = row.stack_id;
                event.stack = self.stacks.get(row.stack_id)?;
            }
            if framing == Framing::Objects && row.capture_thread == previous.capture_thread {
                event.thread_id = row.thread;
            } else if (row.thread, row.capture_thread) != (previous.thread, previous.capture_thread)
            {
                event.thread_id = self.threads.os_id(row.thread, framing)?;
                event.process_id = self.threads.process_id(row.thread, framing);
                event.capture_thread_id = self.threads.os_id(row.capture_thread, framing)?;
                writer = self.threads.track(row.capture_thread)?;
            }
        }
    }

    fn read_sequence_point(&mut self, mut body: Payload<'_>, framing: Framing) -> Result<()> {
        const FORGET_THREADS: u32 = 1;
        const FORGET_METADATA: u32 = 2;
        let _timestamp = body.i64()?;
        let flags = match framing {
            Framing::Objects => 0,
            Framing::Blocks => body.u32()?,
        };
        self.events_lost += self.threads.check_point(body, framing)?;
        self.stacks.clear();
        if flags & FORGET_THREADS != 0 {
            self.threads.clear();
        }
        if flags & FORGET_METADATA != 0 {
            self.metadata = MetadataTable::new(&self.budget);
        }
        Ok(())
    }
}
