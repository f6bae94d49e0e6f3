//! Events of our own, as blocks that can go between any two blocks of a format 4 stream.

/// Ends a format 4 stream.
pub(crate) const END_MARKER: &[u8] = &[1];

/// Far from the runtime's own ids, which count up from 1.
const FIRST_METADATA_ID: u32 = 1 << 30;
/// No real thread has this id, so our sequence numbers are ours alone.
const CAPTURE_THREAD: u64 = i32::MAX as u64;
/// With any other id, Microsoft's tools would rank our events as the time of a thread.
const NO_THREAD: u64 = u64::MAX;
const BLOCK_HEADER_SIZE: usize = 20;
const BLOCK_SIZE: usize = 64 << 10;

mod row_has {
    pub const METADATA_ID: u8 = 1;
    pub const CAPTURE_THREAD: u8 = 2;
    pub const THREAD: u8 = 4;
    pub const PAYLOAD_SIZE: u8 = 128;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EventKind {
    pub provider: &'static str,
    pub id: u32,
    pub version: u32,
    pub name: &'static str,
}

#[derive(Default)]
pub(crate) struct Inserter {
    kinds: Vec<EventKind>,
    described: usize,
    waiting: Vec<(u32, Vec<u8>)>,
    sequence: u32,
}

impl Inserter {
    pub fn add(&mut self, kind: EventKind, payload: Vec<u8>) {
        let index = self.kinds.iter().position(|known| *known == kind);
        let index = index.unwrap_or_else(|| {
            self.kinds.push(kind);
            self.kinds.len() - 1
        });
        self.waiting
            .push((FIRST_METADATA_ID + index as u32, payload));
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The blocks for what was added, to go at `position` in the stream and stamped with `time`.
    pub fn take(&mut self, position: u64, time: i64) -> Vec<u8> {
        let mut blocks = Blocks {
            bytes: Vec::new(),
            position,
            time,
        };
        for (id, kind) in (FIRST_METADATA_ID..).zip(&self.kinds).skip(self.described) {
            let mut row = vec![row_has::PAYLOAD_SIZE];
            put_varint(&mut row, time as u64);
            put_payload(&mut row, &description(id, kind));
            blocks.add("MetadataBlock", &row);
        }
        self.described = self.kinds.len();
        let mut rows = Vec::new();
        for (id, payload) in self.waiting.drain(..) {
            // A row holds its differences from the one before it in the block.
            let first = rows.is_empty();
            let thread_flag = if first {
                row_has::CAPTURE_THREAD | row_has::THREAD
            } else {
                0
            };
            rows.push(row_has::METADATA_ID | row_has::PAYLOAD_SIZE | thread_flag);
            put_varint(&mut rows, id.into());
            if first {
                let processor = 0;
                for number in [self.sequence.into(), CAPTURE_THREAD, processor, NO_THREAD] {
                    put_varint(&mut rows, number);
                }
            }
            put_varint(&mut rows, if first { time as u64 } else { 0 });
            put_payload(&mut rows, &payload);
            self.sequence = self.sequence.wrapping_add(1);
            if rows.len() >= BLOCK_SIZE {
                blocks.add("EventBlock", &std::mem::take(&mut rows));
            }
        }
        if !rows.is_empty() {
            blocks.add("EventBlock", &rows);
        }
        blocks.bytes
    }
}

struct Blocks {
    bytes: Vec<u8>,
    position: u64,
    time: i64,
}

impl Blocks {
    fn add(&mut self, name: &str, rows: &[u8]) {
        let (begin_object, null, end_object) = (5, 1, 6);
        let (version, compressed) = (2u32.to_le_bytes(), 1u16.to_le_bytes());
        let name_length = (name.len() as u32).to_le_bytes();
        let opening: [&[u8]; 6] = [
            &[begin_object, begin_object, null],
            &version,
            &version,
            &name_length,
            name.as_bytes(),
            &[end_object],
        ];
        self.bytes.extend(opening.concat());
        // The runtime has padded its later blocks for the offsets that they had. So ours take a
        // multiple of four bytes, with spare room in their header.
        let size_end = self.bytes.len() + 4;
        let padding = (self.position as usize + size_end).wrapping_neg() % 4;
        let spare = (size_end + padding + BLOCK_HEADER_SIZE + rows.len() + 1).wrapping_neg() % 4;
        let header_size = BLOCK_HEADER_SIZE + spare;
        let time = self.time.to_le_bytes();
        let rest: [&[u8]; 9] = [
            &((header_size + rows.len()) as u32).to_le_bytes(),
            &[0; 3][..padding],
            &(header_size as u16).to_le_bytes(),
            &compressed,
            &time,
            &time,
            &[0; 3][..spare],
            rows,
            &[end_object],
        ];
        self.bytes.extend(rest.concat());
    }
}

fn description(metadata_id: u32, kind: &EventKind) -> Vec<u8> {
    let (keywords, informational, field_count) = (0u64, 4u32, 0u32);
    let mut bytes = metadata_id.to_le_bytes().to_vec();
    put_utf16z(&mut bytes, kind.provider);
    bytes.extend(kind.id.to_le_bytes());
    put_utf16z(&mut bytes, kind.name);
    bytes.extend(keywords.to_le_bytes());
    bytes.extend(
        [kind.version, informational, field_count]
            .map(u32::to_le_bytes)
            .concat(),
    );
    bytes
}

pub(crate) fn put_utf16z(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend(text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
}

fn put_payload(bytes: &mut Vec<u8>, payload: &[u8]) {
    put_varint(bytes, payload.len() as u64);
    bytes.extend(payload);
}

fn put_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}
