//! Events of our own, as blocks that can go between any two blocks of a format 4 stream.

/// Ends a format 4 stream.
pub(crate) const END_MARKER: &[u8] = &[1];

/// Far from the runtime's own ids, which count up from 1.
const FIRST_METADATA_ID: u32 = 1 << 30;
/// Likewise. Each block of such stacks replaces the one before, as no sequence point need come.
pub(super) const FIRST_STACK_ID: u32 = 1 << 30;
/// No real thread has this id, so our sequence numbers are ours alone.
const CAPTURE_THREAD: u64 = i32::MAX as u64;
/// With any other id, Microsoft's tools would rank our events as the time of a thread.
const NO_THREAD: u64 = u64::MAX;
const BLOCK_HEADER_SIZE: usize = 20;
const IS_COMPRESSED: u16 = 1;
const BLOCK_SIZE: usize = 64 << 10;

mod row_has {
    pub const METADATA_ID: u8 = 1;
    pub const CAPTURE_THREAD: u8 = 2;
    pub const THREAD: u8 = 4;
    pub const STACK_ID: u8 = 8;
    pub const PAYLOAD_SIZE: u8 = 128;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EventKind {
    pub provider: &'static str,
    pub id: u32,
    pub version: u32,
    pub name: &'static str,
}

impl EventKind {
    #[inline]
    pub fn is_of(&self, event: &super::Event<'_>) -> bool {
        event.metadata.event_id == self.id && event.metadata.provider == self.provider
    }
}

/// When and where an event happened. The default is the stream's time, and no thread.
pub(crate) struct Occasion {
    pub time: i64,
    pub thread: u64,
    pub stack: Vec<u64>,
}

impl Default for Occasion {
    fn default() -> Self {
        Self {
            time: 0,
            thread: NO_THREAD,
            stack: Vec::new(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Inserter {
    kinds: Vec<EventKind>,
    described: usize,
    waiting: Vec<(u32, Vec<u8>, Occasion)>,
    sequence: u32,
    stacks: u32,
    time: i64,
}

impl Inserter {
    pub fn add(&mut self, (kind, payload): (EventKind, Vec<u8>), occasion: Occasion) {
        let index = self.kinds.iter().position(|known| *known == kind);
        let index = index.unwrap_or_else(|| {
            self.kinds.push(kind);
            self.kinds.len() - 1
        });
        (self.waiting).push((FIRST_METADATA_ID + index as u32, payload, occasion));
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The blocks for what was added, to go at `position` in the stream. Readers expect time to move
    /// on, so no event is stamped earlier than `time`.
    pub fn take(&mut self, position: u64, time: i64) -> Vec<u8> {
        self.time = self.time.max(time);
        let mut blocks = Blocks {
            bytes: Vec::new(),
            position,
        };
        for (id, kind) in (FIRST_METADATA_ID..).zip(&self.kinds).skip(self.described) {
            let mut row = vec![row_has::PAYLOAD_SIZE];
            put_varint(&mut row, self.time as u64);
            put_payload(&mut row, &description(id, kind));
            blocks.add_rows("MetadataBlock", [self.time; 2], &row);
        }
        self.described = self.kinds.len();
        let mut waiting = std::mem::take(&mut self.waiting).into_iter();
        while waiting.len() > 0 {
            self.put_block(&mut waiting, &mut blocks);
        }
        blocks.bytes
    }

    /// As many events as fill a block, after their stacks.
    fn put_block(
        &mut self,
        events: impl Iterator<Item = (u32, Vec<u8>, Occasion)>,
        blocks: &mut Blocks,
    ) {
        let (first_stack, earliest) = (FIRST_STACK_ID + self.stacks % FIRST_STACK_ID, self.time);
        let (mut rows, mut stacks, mut stack_count) = (Vec::new(), Vec::new(), 0);
        // A row holds its differences from the one before it in the block.
        let (mut thread, mut stack_id, mut time) = (0, 0, 0);
        for (id, payload, occasion) in events {
            let is_first = rows.is_empty();
            let mut row_stack = 0;
            if !occasion.stack.is_empty() {
                stacks.extend((size_of_val(&occasion.stack[..]) as u32).to_le_bytes());
                stacks.extend(occasion.stack.iter().flat_map(|it| it.to_le_bytes()));
                (row_stack, stack_count) = (first_stack + stack_count, stack_count + 1);
            }
            let is_other_thread = std::mem::replace(&mut thread, occasion.thread) != thread;
            let is_other_stack = std::mem::replace(&mut stack_id, row_stack) != stack_id;
            rows.push(
                row_has::METADATA_ID
                    | row_has::PAYLOAD_SIZE
                    | (row_has::CAPTURE_THREAD * u8::from(is_first))
                    | (row_has::THREAD * u8::from(is_other_thread))
                    | (row_has::STACK_ID * u8::from(is_other_stack)),
            );
            self.time = self.time.max(occasion.time);
            let processor = 0;
            let numbers = [
                Some(id.into()),
                is_first.then_some(self.sequence.into()),
                is_first.then_some(CAPTURE_THREAD),
                is_first.then_some(processor),
                is_other_thread.then_some(thread),
                is_other_stack.then_some(stack_id.into()),
                Some((self.time - std::mem::replace(&mut time, self.time)) as u64),
            ];
            (numbers.into_iter().flatten()).for_each(|number| put_varint(&mut rows, number));
            put_payload(&mut rows, &payload);
            self.sequence = self.sequence.wrapping_add(1);
            if rows.len() + stacks.len() >= BLOCK_SIZE {
                break;
            }
        }
        if stack_count > 0 {
            self.stacks = self.stacks.wrapping_add(stack_count);
            blocks.add_stacks([first_stack, stack_count], stacks);
        }
        blocks.add_rows("EventBlock", [earliest, self.time], &rows);
    }
}

/// The runtime has padded its later blocks for the offsets that they had. So ours take a multiple of
/// four bytes in all, with spare room in the header of each block of rows.
struct Blocks {
    bytes: Vec<u8>,
    position: u64,
}

impl Blocks {
    fn add_stacks(&mut self, first_and_count: [u32; 2], stacks: Vec<u8>) {
        let start = first_and_count.map(u32::to_le_bytes).concat();
        self.add("StackBlock", |_| [start, stacks].concat());
    }

    fn add_rows(&mut self, name: &str, times: [i64; 2], rows: &[u8]) {
        self.add(name, |before| {
            let spare = (before + BLOCK_HEADER_SIZE + rows.len() + 1).wrapping_neg() % 4;
            let parts: [&[u8]; 5] = [
                &((BLOCK_HEADER_SIZE + spare) as u16).to_le_bytes(),
                &IS_COMPRESSED.to_le_bytes(),
                &times.map(i64::to_le_bytes).concat(),
                &[0; 3][..spare],
                rows,
            ];
            parts.concat()
        });
    }

    /// `body` is told how many of our bytes come before it.
    fn add(&mut self, name: &str, body: impl FnOnce(usize) -> Vec<u8>) {
        let (begin_object, null, end_object) = (5, 1, 6);
        let (version, name_length) = (2u32.to_le_bytes(), (name.len() as u32).to_le_bytes());
        let opening: [&[u8]; 6] = [
            &[begin_object, begin_object, null],
            &version,
            &version,
            &name_length,
            name.as_bytes(),
            &[end_object],
        ];
        self.bytes.extend(opening.concat());
        let size_end = self.bytes.len() + 4;
        let padding = (self.position as usize + size_end).wrapping_neg() % 4;
        let body = body(size_end + padding);
        let rest: [&[u8]; 4] = [
            &(body.len() as u32).to_le_bytes(),
            &[0; 3][..padding],
            &body,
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
