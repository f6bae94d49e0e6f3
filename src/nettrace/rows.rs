//! The rows of an event block: a header, often a delta from the one before, and a payload.

use super::{Payload, damaged, framing::Framing};
use crate::error::Result;

const HAS_METADATA_ID: u8 = 1;
const HAS_CAPTURE_THREAD: u8 = 2;
const HAS_THREAD: u8 = 4;
const HAS_STACK_ID: u8 = 8;
/// An activity id before format 6, and a label list from then on.
const HAS_LABELS: u8 = 16;
const HAS_RELATED_ACTIVITY: u8 = 32;
const HAS_PAYLOAD_SIZE: u8 = 128;
const GUID_BYTES: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub metadata_id: u32,
    pub sequence: u32,
    /// An OS id before format 6, and an index into the thread table from then on.
    pub thread: u64,
    pub capture_thread: u64,
    pub stack_id: u32,
    pub timestamp: i64,
    pub activity: u32,
    payload_size: u32,
}

pub(super) struct Rows<'a> {
    rest: Payload<'a>,
    framing: Framing,
    compressed: bool,
    /// The header of the payload that `next_payload` last returned.
    pub row: Row,
}

impl<'a> Rows<'a> {
    #[inline]
    pub fn new(mut body: Payload<'a>, framing: Framing) -> Result<Self> {
        let (header_size, flags) = (usize::from(body.u16()?), body.u16()?);
        if header_size < 20 {
            return Err(damaged("a block's header is too short"));
        }
        body.skip(header_size - 4)?;
        Ok(Self {
            rest: body,
            framing,
            compressed: flags & 1 != 0,
            row: Row::default(),
        })
    }

    #[inline(always)]
    pub fn next_payload(&mut self) -> Result<Option<&'a [u8]>> {
        if self.rest.remaining() == 0 {
            Ok(None)
        } else if self.compressed {
            self.compressed_row().map(Some)
        } else {
            self.full_row().map(Some)
        }
    }

    #[inline(always)]
    fn compressed_row(&mut self) -> Result<&'a [u8]> {
        let (rest, row) = (&mut self.rest, &mut self.row);
        let flags = rest.u8()?;
        if flags & HAS_METADATA_ID != 0 {
            row.metadata_id = rest.var_u32()?;
        }
        row.sequence = row.sequence.wrapping_add(1);
        if flags & HAS_CAPTURE_THREAD != 0 {
            row.sequence = row.sequence.wrapping_add(rest.var_u32()?);
            row.capture_thread = rest.var_u64()?;
            let _processor = rest.var_u32()?;
        }
        if flags & HAS_THREAD != 0 {
            row.thread = rest.var_u64()?;
        }
        if flags & HAS_STACK_ID != 0 {
            row.stack_id = rest.var_u32()?;
        }
        row.timestamp = row.timestamp.wrapping_add_unsigned(rest.var_u64()?);
        if self.framing == Framing::Objects {
            if flags & HAS_LABELS != 0 {
                row.activity = rest.section(GUID_BYTES)?.u32()?;
            }
            if flags & HAS_RELATED_ACTIVITY != 0 {
                rest.skip(GUID_BYTES)?;
            }
        } else if flags & HAS_LABELS != 0 {
            rest.var_u32()?;
        }
        if flags & HAS_PAYLOAD_SIZE != 0 {
            row.payload_size = rest.var_u32()?;
        }
        rest.bytes(row.payload_size as usize)
    }

    #[inline(always)]
    fn full_row(&mut self) -> Result<&'a [u8]> {
        const IS_SORTED: u32 = 1 << 31;
        let size = self.rest.u32()? as usize;
        let (mut fields, row) = (self.rest.section(size)?, &mut self.row);
        row.metadata_id = fields.u32()? & !IS_SORTED;
        row.sequence = fields.u32()?;
        row.thread = fields.u64()?;
        row.capture_thread = fields.u64()?;
        let _processor = fields.u32()?;
        row.stack_id = fields.u32()?;
        row.timestamp = fields.i64()?;
        if self.framing == Framing::Objects {
            row.activity = fields.section(2 * GUID_BYTES)?.u32()?;
            // Rows are aligned, whether or not the writer counted the padding in their size.
            self.rest
                .skip((size.wrapping_neg() % 4).min(self.rest.remaining()))?;
        } else {
            let _label_list = fields.u32()?;
        }
        let payload_size = fields.u32()?;
        fields.bytes(payload_size as usize)
    }
}
