//! The stacks that events may refer to until the next sequence point.

use rustc_hash::FxHashMap;

use super::{Payload, damaged, out_of_memory, too_large};
use crate::{error::Result, limits::NETTRACE_STACK_BYTES};

/// What a stack costs in `spans`, with the table's slack.
const SPAN_BYTES: usize = 32;

#[derive(Default)]
pub(super) struct Stacks {
    frames: Vec<u64>,
    /// Where each stack starts and ends in `frames`.
    spans: FxHashMap<u32, (u32, u32)>,
}

impl Stacks {
    pub fn add_block(&mut self, mut body: Payload<'_>, pointer_size: u8) -> Result<()> {
        let (first_id, count) = (body.u32()?, body.u32()?);
        for index in 0..count {
            let size = body.u32()? as usize;
            let bytes = body.bytes(size)?;
            if !size.is_multiple_of(pointer_size.into()) {
                return Err(damaged("a stack ends within an address"));
            }
            let start = self.frames.len();
            let end = start + size / usize::from(pointer_size);
            if end * size_of::<u64>() + self.spans.len() * SPAN_BYTES > NETTRACE_STACK_BYTES {
                let what = "bytes of stacks between two sequence points";
                return Err(too_large(what, NETTRACE_STACK_BYTES));
            }
            self.frames
                .try_reserve(end - start)
                .map_err(out_of_memory)?;
            self.spans.try_reserve(1).map_err(out_of_memory)?;
            if pointer_size == 4 {
                let addresses = bytes.as_chunks().0.iter().copied();
                self.frames
                    .extend(addresses.map(u32::from_le_bytes).map(u64::from));
            } else {
                let addresses = bytes.as_chunks().0.iter().copied();
                self.frames.extend(addresses.map(u64::from_le_bytes));
            }
            self.spans
                .insert(first_id.wrapping_add(index), (start as u32, end as u32));
        }
        Ok(())
    }

    #[inline]
    pub fn get(&self, id: u32) -> Result<&[u64]> {
        if id == 0 {
            return Ok(&[]);
        }
        self.spans
            .get(&id)
            .and_then(|&(start, end)| self.frames.get(start as usize..end as usize))
            .ok_or_else(|| damaged("an event refers to a stack that is missing"))
    }

    pub fn clear(&mut self) {
        self.frames.clear();
        self.spans.clear();
    }
}
