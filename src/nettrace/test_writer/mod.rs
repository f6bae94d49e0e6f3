//! Writes nettrace streams for tests. It follows the specification and shares no code with the
//! reader.
//!
//! ```text
//! let mut writer = Writer::new(Format::default());
//! let kind = writer.define(&Definition::new("Microsoft-Windows-DotNETRuntime", 1));
//! writer.event(kind, thread_id, timestamp, &[leaf, caller], &payload);
//! let stream = writer.finish();
//! ```

use std::collections::BTreeMap;

pub(crate) const PROCESS_ID: u32 = 4242;
pub(crate) const PROCESSORS: u32 = 6;
pub(crate) const TICKS_PER_SECOND: i64 = 1_000_000_000;
pub(crate) const SYNC_TICKS: i64 = 1000;
/// 2024-02-29T13:14:15.016Z
pub(crate) const SYNC_UNIX_MS: i64 = 1_709_212_455_016;
pub(crate) const SYNC_CALENDAR_TIME: [u16; 8] = [2024, 2, 4, 29, 13, 14, 15, 16];
pub(crate) const SAMPLING_INTERVAL_NS: u32 = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub version: u32,
    pub pointer_size: u8,
    pub compressed: bool,
}

impl Default for Format {
    fn default() -> Self {
        Self {
            version: 5,
            pointer_size: 8,
            compressed: true,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Type {
    /// A type code of the specification, such as 9 for Int32 or 18 for a string.
    Code(u8),
    Struct(Vec<(&'static str, Type)>),
    /// From format 5.
    Array(Box<Type>),
    /// Format 6 only: the type as it is encoded.
    Encoded(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Definition {
    pub provider: &'static str,
    pub event_id: u32,
    pub name: &'static str,
    pub version: u8,
    pub keywords: u64,
    pub level: u8,
    /// From format 5.
    pub opcode: u8,
    pub fields: Vec<(&'static str, Type)>,
}

impl Definition {
    pub fn new(provider: &'static str, event_id: u32) -> Self {
        Self {
            provider,
            event_id,
            ..Self::default()
        }
    }
}

/// Appends little-endian numbers.
macro_rules! put {
    ($out:expr, $($number:expr),+) => {{ $($out.extend($number.to_le_bytes());)+ }};
}

// Declared after `put`, which it uses.
mod encoding;

use encoding::{align, fields_v4, fields_v5, fields_v6, sized, utf8};
pub(crate) use encoding::{utf16z, varint};

#[derive(Clone, Default)]
struct Row {
    kind: u32,
    sequence: u32,
    thread: u64,
    capture_thread: u64,
    stack_id: u32,
    timestamp: i64,
    payload: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Writer {
    /// Format 6 only: of the threads that are new from now on.
    pub process_id: u64,
    format: Format,
    out: Vec<u8>,
    kinds: u32,
    stack_ids: BTreeMap<Vec<u64>, u32>,
    rows: Vec<Row>,
    /// The last number that each thread used.
    sequences: BTreeMap<u64, u32>,
    thread_indexes: BTreeMap<u64, u64>,
    indexes_used: u64,
}

impl Writer {
    pub fn new(format: Format) -> Self {
        let mut writer = Self {
            format,
            out: b"Nettrace".to_vec(),
            ..Self::default()
        };
        let mut body: Vec<u8> = SYNC_CALENDAR_TIME
            .iter()
            .flat_map(|part| part.to_le_bytes())
            .collect();
        put!(
            body,
            SYNC_TICKS,
            TICKS_PER_SECOND,
            u32::from(format.pointer_size)
        );
        if format.version >= 6 {
            put!(writer.out, 0u32, format.version, 0u32);
            put!(body, 4u32);
            for (key, value) in [
                ("ProcessId", PROCESS_ID),
                ("Unheard of", 1),
                ("HardwareThreadCount", PROCESSORS),
                ("ExpectedCPUSamplingRate", SAMPLING_INTERVAL_NS),
            ] {
                body.extend([utf8(key), utf8(&value.to_string())].concat());
            }
            writer.block("Trace", 1, &body);
        } else {
            put!(writer.out, 20u32);
            writer.out.extend(b"!FastSerialization.1");
            put!(body, PROCESS_ID, PROCESSORS, SAMPLING_INTERVAL_NS);
            writer.begin_object("Trace", format.version, 4);
            writer.out.extend(body);
            writer.out.push(6);
        }
        writer
    }

    /// Describes a kind of event, and returns the id that `event` takes.
    pub fn define(&mut self, event: &Definition) -> u32 {
        self.kinds += 1;
        let mut record = Vec::new();
        let body = if self.format.version >= 6 {
            record.extend(
                [
                    varint(self.kinds),
                    utf8(event.provider),
                    varint(event.event_id),
                ]
                .concat(),
            );
            record.extend([utf8(event.name), fields_v6(&event.fields)].concat());
            let mut options = [vec![1, event.opcode, 5], utf8("A description"), vec![3]].concat();
            put!(
                options,
                event.keywords,
                8u8,
                event.level,
                9u8,
                event.version
            );
            record.extend(sized(&options));
            [sized(b"spare"), sized(&record)].concat()
        } else {
            put!(record, self.kinds);
            record.extend(utf16z(event.provider));
            put!(record, event.event_id);
            record.extend(utf16z(event.name));
            put!(
                record,
                event.keywords,
                u32::from(event.version),
                u32::from(event.level)
            );
            if self.format.version == 4 {
                record.extend(fields_v4(&event.fields));
            } else {
                let fields = fields_v5(&event.fields);
                put!(
                    record,
                    0u32,
                    1u32,
                    1u8,
                    event.opcode,
                    fields.len() as u32,
                    2u8
                );
                record.extend(fields);
            }
            self.encode_rows(&[Row {
                payload: record,
                ..Row::default()
            }])
        };
        self.block("MetadataBlock", 3, &body);
        self.kinds
    }

    pub fn event(&mut self, kind: u32, thread: u64, timestamp: i64, stack: &[u64], payload: &[u8]) {
        self.event_from(thread, kind, thread, timestamp, stack, payload);
    }

    /// An event that one thread writes about another, as the sample profiler does.
    pub fn event_from(
        &mut self,
        capture_thread: u64,
        kind: u32,
        thread: u64,
        timestamp: i64,
        stack: &[u64],
        payload: &[u8],
    ) {
        self.lose(capture_thread, 1);
        let row = Row {
            kind,
            sequence: self.sequences[&capture_thread],
            thread: self.thread_key(thread),
            capture_thread: self.thread_key(capture_thread),
            stack_id: self.stack_id(stack),
            timestamp,
            payload: payload.to_vec(),
        };
        self.rows.push(row);
    }

    /// Uses up sequence numbers, as a runtime with a full buffer does.
    pub fn lose(&mut self, thread: u64, count: u32) {
        let sequence = self.sequences.entry(thread).or_default();
        *sequence = sequence.wrapping_add(count);
    }

    /// Ends a thread, so that a new one can take its id.
    pub fn end_thread(&mut self, thread: u64) {
        self.flush();
        let sequence = self.sequences.remove(&thread).unwrap_or(0);
        if self.format.version >= 6 {
            let body = [varint(self.thread_key(thread)), varint(sequence)].concat();
            self.block("", 7, &body);
            self.thread_indexes.remove(&thread);
        }
    }

    pub fn sequence_point(&mut self) {
        self.flush();
        let mut body = vec![0; if self.format.version >= 6 { 12 } else { 8 }];
        put!(body, self.sequences.len() as u32);
        for (thread, sequence) in self.sequences.clone() {
            if self.format.version >= 6 {
                body.extend([varint(self.thread_key(thread)), varint(sequence)].concat());
            } else {
                put!(body, thread, sequence);
            }
        }
        self.block("SPBlock", 4, &body);
        self.stack_ids.clear();
    }

    /// Ends the current block of events, and returns the stream so far.
    pub fn flush(&mut self) -> &[u8] {
        let rows = std::mem::take(&mut self.rows);
        if !rows.is_empty() {
            let body = self.encode_rows(&rows);
            self.block("EventBlock", 2, &body);
        }
        &self.out
    }

    /// Adds the end marker. Loss after a thread's last event shows only at a `sequence_point`.
    pub fn finish(mut self) -> Vec<u8> {
        self.flush();
        let end: &[u8] = if self.format.version >= 6 {
            &[0; 4]
        } else {
            &[1]
        };
        [&self.out, end].concat()
    }

    /// Writes any block: formats 4 and 5 know it by `name`, and format 6 by `kind`.
    pub fn block(&mut self, name: &str, kind: u8, body: &[u8]) {
        if self.format.version >= 6 {
            assert!(body.len() < 1 << 24, "call flush more often");
            put!(self.out, body.len() as u32 | u32::from(kind) << 24);
            self.out.extend(body);
        } else {
            self.begin_object(name, 2, 2);
            put!(self.out, body.len() as u32);
            align(&mut self.out);
            self.out.extend(body);
            self.out.push(6);
        }
    }

    fn begin_object(&mut self, name: &str, version: u32, oldest_reader: u32) {
        put!(
            self.out,
            5u8,
            5u8,
            1u8,
            version,
            oldest_reader,
            name.len() as u32
        );
        self.out.extend(name.bytes().chain([6]));
    }

    fn thread_key(&mut self, thread: u64) -> u64 {
        if self.format.version < 6 {
            return thread;
        }
        if !self.thread_indexes.contains_key(&thread) {
            self.indexes_used += 1;
            self.thread_indexes.insert(thread, self.indexes_used);
            let row = [
                varint(self.indexes_used),
                vec![1],
                utf8("worker"),
                vec![2],
                varint(self.process_id),
                vec![3],
                varint(thread),
            ];
            self.block("", 6, &sized(&row.concat()));
        }
        self.thread_indexes[&thread]
    }

    fn stack_id(&mut self, stack: &[u64]) -> u32 {
        if stack.is_empty() {
            return 0;
        }
        if !self.stack_ids.contains_key(stack) {
            let id = self.stack_ids.len() as u32 + 1;
            let width = usize::from(self.format.pointer_size);
            let mut body = Vec::new();
            put!(body, id, 1u32, (stack.len() * width) as u32);
            body.extend(
                stack
                    .iter()
                    .flat_map(|frame| frame.to_le_bytes().into_iter().take(width)),
            );
            self.block("StackBlock", 5, &body);
            self.stack_ids.insert(stack.to_vec(), id);
        }
        self.stack_ids[stack]
    }
}
