//! A streaming reader for the nettrace format, versions 4 to 6.
//!
//! It does no I/O: the caller feeds it bytes in chunks of any size, and it lends each event to a
//! [`Sink`].

mod framing;
mod header;
mod insert;
mod metadata;
mod payload;
mod reader;
mod rows;
mod stacks;
#[cfg(test)]
pub(crate) mod test_writer;
#[cfg(test)]
mod tests;
mod threads;
mod values;

pub(crate) use framing::is_trace;
pub(crate) use header::Header;
pub(crate) use insert::{END_MARKER, EventKind, Inserter, Occasion, put_utf16z};
pub(crate) use metadata::{Field, FieldType, Metadata, Provider};
pub(crate) use payload::Payload;
pub(crate) use reader::Reader;

use crate::error::{Error, ErrorKind, Result};

/// Receives what a [`Reader`] finds. An error from it stops the reader.
pub(crate) trait Sink {
    fn header(&mut self, _: &Header) {}

    /// Events come in stream order, which is time order only within one capture thread.
    fn event(&mut self, event: &Event<'_>) -> Result<()>;

    /// No later event is older than an earlier one, and stack ids start afresh.
    fn sequence_point(&mut self) -> Result<()> {
        Ok(())
    }
}

impl<A: Sink, B: Sink> Sink for (&mut A, Option<&mut B>) {
    fn header(&mut self, header: &Header) {
        self.0.header(header);
        self.1.iter_mut().for_each(|it| it.header(header));
    }

    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        self.0.event(event)?;
        self.1.iter_mut().try_for_each(|it| it.event(event))
    }

    fn sequence_point(&mut self) -> Result<()> {
        self.0.sequence_point()?;
        self.1.iter_mut().try_for_each(|it| it.sequence_point())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    pub metadata: &'a Metadata,
    /// The OS id of the thread that the event is about.
    pub thread_id: u64,
    /// Of that thread. Zero before format 6, whose traces can be of many processes.
    pub process_id: u32,
    /// The OS id of the thread that wrote the event.
    pub capture_thread_id: u64,
    pub timestamp: i64,
    /// The first field of its activity id. Zero from format 6 on.
    pub activity: u32,
    /// Zero for none. Unique only between two sequence points.
    pub stack_id: u32,
    /// Instruction pointers, leaf first.
    pub stack: &'a [u64],
    pub payload: &'a [u8],
    pub pointer_size: u8,
}

impl<'a> Event<'a> {
    #[inline]
    pub fn payload(&self) -> Payload<'a> {
        Payload::new(self.payload, self.pointer_size)
    }

    /// The payload by field name. Empty for the runtime's own events, which list no fields.
    pub fn values(&self) -> Result<serde_json::Map<String, serde_json::Value>> {
        values::decode(&self.metadata.fields, self.payload)
    }
}

#[cold]
fn damaged(what: impl std::fmt::Display) -> Error {
    Error::malformed(format!("The trace is damaged: {what}. Record it again."))
}

#[cold]
fn too_large(what: &str, limit: usize) -> Error {
    let message = format!("The trace has more than {limit} {what}. Record fewer events.");
    Error::new(ErrorKind::TooLarge, message)
}

#[cold]
fn out_of_memory(_: std::collections::TryReserveError) -> Error {
    let message = "There is not enough memory to read the trace. Free some and try again.";
    Error::new(ErrorKind::OverBudget, message)
}
