mod damage;
mod recorded;
mod streams;
mod values;

use super::test_writer::{Definition, Format, Writer};
use super::{Event, Metadata, Reader, Sink};
use crate::budget::Budget;
use crate::{error::Result, test_support::seeded};

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    event_id: u32,
    thread: u64,
    capture_thread: u64,
    timestamp: i64,
    stack: Vec<u64>,
    payload: Vec<u8>,
}

#[derive(Default)]
struct Collector {
    events: Vec<Seen>,
    sequence_points: usize,
    last: Option<(Metadata, Result<serde_json::Value>)>,
}

impl Sink for Collector {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        self.events.push(Seen {
            event_id: event.metadata.event_id,
            thread: event.thread_id,
            capture_thread: event.capture_thread_id,
            timestamp: event.timestamp,
            stack: event.stack.to_vec(),
            payload: event.payload.to_vec(),
        });
        self.last = Some((event.metadata.clone(), event.values().map(Into::into)));
        Ok(())
    }

    fn sequence_point(&mut self) -> Result<()> {
        self.sequence_points += 1;
        Ok(())
    }
}

fn read_in_chunks(stream: &[u8], size: usize) -> (Reader, Collector, Result<()>) {
    let (mut reader, mut sink) = (Reader::new(&Budget::unlimited()), Collector::default());
    let outcome = stream
        .chunks(size)
        .try_for_each(|chunk| reader.feed(chunk, &mut sink));
    (reader, sink, outcome)
}

fn read(stream: &[u8]) -> Result<(Reader, Collector)> {
    let (reader, sink, outcome) = read_in_chunks(stream, usize::MAX);
    outcome.map(|()| (reader, sink))
}

fn formats() -> Vec<Format> {
    let variants = [(4, false), (4, true), (8, false), (8, true)];
    let of = |version| {
        variants.map(|(pointer_size, compressed)| Format {
            version,
            pointer_size,
            compressed,
        })
    };
    (4..=6).flat_map(of).collect()
}

/// A writer that has defined kind 1.
fn writer(version: u32) -> Writer {
    let mut writer = Writer::new(Format {
        version,
        ..Format::default()
    });
    writer.define(&Definition::new("Test", 1));
    writer
}
