//! The stacks that events may refer to until the next sequence point.

use rustc_hash::FxHashMap;

use super::{Payload, damaged, insert::FIRST_STACK_ID, out_of_memory, too_large};
use crate::{
    budget::{Budget, Charge},
    column::Column,
    error::Result,
    limits::NETTRACE_STACK_BYTES,
};

/// What a stack costs in `spans`, with the table's slack.
const SPAN_BYTES: usize = 32;

/// The writer's, and those that we inserted.
pub(super) struct Stacks([Table; 2]);

impl Stacks {
    pub fn new(budget: &Budget) -> Self {
        Self([Table::new(budget), Table::new(budget)])
    }

    pub fn add_block(&mut self, body: Payload<'_>, pointer_size: u8) -> Result<()> {
        let is_inserted = { body }.u32()? >= FIRST_STACK_ID;
        let table = &mut self.0[usize::from(is_inserted)];
        if is_inserted {
            table.clear();
        }
        table.add_block(body, pointer_size)
    }

    #[inline]
    pub fn get(&self, id: u32) -> Result<&[u64]> {
        self.0[usize::from(id >= FIRST_STACK_ID)].get(id)
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(Table::clear);
    }
}

struct Table {
    frames: Column<u64>,
    /// Where each stack starts and ends in `frames`.
    spans: FxHashMap<u32, (u32, u32)>,
    /// For the most spans that there have been, since the table keeps its size.
    charge: Charge,
    most_spans: usize,
}

impl Table {
    fn new(budget: &Budget) -> Self {
        Self {
            frames: Column::new(budget),
            spans: FxHashMap::default(),
            charge: budget.charge(),
            most_spans: 0,
        }
    }

    fn add_block(&mut self, mut body: Payload<'_>, pointer_size: u8) -> Result<()> {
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
            if self.spans.len() == self.most_spans {
                self.charge.grow_for::<(u32, (u32, u32), u32)>(0)?;
                self.most_spans += 1;
            }
            self.spans.try_reserve(1).map_err(out_of_memory)?;
            let frames = self.frames.extend_by(end - start)?.iter_mut();
            if pointer_size == 4 {
                (frames.zip(bytes.as_chunks().0))
                    .for_each(|(to, &it)| *to = u32::from_le_bytes(it).into());
            } else {
                (frames.zip(bytes.as_chunks().0))
                    .for_each(|(to, &it)| *to = u64::from_le_bytes(it));
            }
            self.spans
                .insert(first_id.wrapping_add(index), (start as u32, end as u32));
        }
        Ok(())
    }

    #[inline]
    fn get(&self, id: u32) -> Result<&[u64]> {
        if id == 0 {
            return Ok(&[]);
        }
        self.spans
            .get(&id)
            .and_then(|&(start, end)| self.frames.get(start as usize..end as usize))
            .ok_or_else(|| damaged("an event refers to a stack that is missing"))
    }

    fn clear(&mut self) {
        self.frames.clear();
        self.spans.clear();
    }
}
