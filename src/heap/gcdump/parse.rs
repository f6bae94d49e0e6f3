//! Reads a file's parts as they are stored.

use super::{
    DUMP_TYPE, DUMP_VERSION, SIGNATURE, TICKS_PER_MS, UNIX_EPOCH_TICKS,
    extras::Extras,
    input::{Compact, Input, damaged},
    tag,
    type_table::Row,
};
use crate::{
    budget::Budget,
    column::Column,
    error::{Error, ErrorKind, Result},
    heap::Origin,
    limits,
};

/// PerfView has written this version or a later one since it was published.
const OLDEST_VERSION: i32 = 9;

pub(super) struct Stored {
    pub top: u32,
    pub rows: Vec<Row>,
    pub offsets: Column<u32>,
    pub records: Column<u8>,
    /// The addresses stay in the file until it is known which nodes are objects.
    pub addresses_position: u64,
    pub origin: Origin,
    pub extras: Option<Extras>,
}

pub(super) struct Record<'a> {
    pub row: usize,
    pub size: u64,
    pub child_count: u32,
    node: u32,
    node_count: u32,
    rest: Compact<'a>,
}

impl Record<'_> {
    #[inline(always)]
    pub fn next_child(&mut self) -> Result<u32> {
        let child = self.node.wrapping_add_signed(self.rest.next()?);
        if child >= self.node_count {
            return Err(damaged("a reference"));
        }
        Ok(child)
    }
}

impl Stored {
    pub fn parse(input: &mut Input<'_>, budget: &Budget) -> Result<Self> {
        check_opening(input)?;
        let (_total_size, top) = (input.i64()?, input.i32()? as u32);
        let mut rows = Vec::new();
        for _ in 0..input.count(12)? {
            input.charge.grow_for::<Row>(0)?;
            rows.push(Row {
                name: input.string()?,
                size: input.i32()?,
                module: input.string()?,
                weight: 1.0,
            });
        }
        let (offsets, records) = (input.column::<u32>(budget)?, input.column(budget)?);
        if input.count(8)? != offsets.len() || top as usize >= offsets.len() {
            return Err(damaged("its list of objects"));
        }
        let mut stored = Self {
            top,
            rows,
            addresses_position: input.position,
            offsets,
            records,
            origin: Origin::default(),
            extras: None,
        };
        input.seek(input.position + 8 * stored.offsets.len() as u64)?;
        if input.u8()? == tag::BYTE {
            let _is_64_bit_again = input.u8()?;
            input.expect(tag::END_OBJECT, "the end of its graph")?;
        }
        stored.parse_description(input)?;
        Ok(stored)
    }

    fn parse_description(&mut self, input: &mut Input<'_>) -> Result<()> {
        self.origin.is_32_bit = input.u8()? == 0;
        let (average_weight, _average_size_weight) = (input.f32()?, input.f32()?);
        if input.begin_object()?.is_some() {
            input.expect(tag::END_OBJECT, "its JavaScript details")?;
        }
        skip_segments(input)?;
        self.extras = Extras::from_log(&input.string()?)?;
        let since_epoch = input.i64()?.saturating_sub(UNIX_EPOCH_TICKS);
        self.origin.unix_ms = (since_epoch > 0).then_some(since_epoch / TICKS_PER_MS);
        let _machine = input.string()?;
        self.origin.process_name = input.string()?;
        self.origin.pid = input.i32()? as u32;
        let _committed_and_working_set = input.array::<16>()?;
        let weighted_rows = input.count(4)?;
        for (index, row) in self.rows.iter_mut().enumerate() {
            let weight = if index < weighted_rows {
                input.f32()?
            } else {
                average_weight
            };
            if weight > limits::SAMPLE_WEIGHT {
                return Err(damaged("its sampling multipliers"));
            }
            // Types with no sampled object have 0, or NaN.
            row.weight = if weight > 0.0 { weight } else { 1.0 };
        }
        Ok(())
    }

    /// Offset 0 marks a node that was referred to but never listed.
    pub fn is_defined(&self, node: u32) -> bool {
        self.offsets[node as usize] != 0
    }

    #[inline(always)]
    pub fn record(&self, node: u32) -> Result<Record<'_>> {
        let offset = self.offsets[node as usize] as usize;
        let mut rest = Compact(self.records.get(offset..).unwrap_or_default());
        let head = rest.next()? as u32;
        let row = (head >> 1) as usize;
        let usual = self
            .rows
            .get(row)
            .ok_or_else(|| damaged("an object's type"))?;
        let size = if head & 1 == 1 {
            rest.next()?
        } else {
            usual.size
        };
        Ok(Record {
            row,
            // Other writers wrap a size of 2 GB or more.
            size: u64::from(size as u32),
            child_count: rest.next()? as u32,
            node,
            node_count: self.offsets.len() as u32,
            rest,
        })
    }
}

fn check_opening(input: &mut Input<'_>) -> Result<()> {
    // A whole file ends with the position of its last eight bytes.
    let trailer = input.length.saturating_sub(8);
    input.seek(trailer + 4)?;
    if u64::from(input.i32()? as u32) != trailer {
        return Err(Error::cut_file());
    }
    input.seek(SIGNATURE.len() as u64)?;
    let dump = input.begin_object()?.unwrap_or_default();
    if !dump.name.ends_with(DUMP_TYPE) {
        return Err(Error::malformed(
            "The file is from PerfView's family, but is not a .gcdump.",
        ));
    }
    let unsupported = |message: String| Err(Error::new(ErrorKind::Unsupported, message));
    if dump.version < OLDEST_VERSION || dump.oldest_reader > DUMP_VERSION {
        return unsupported(format!(
            "The file has .gcdump version {}, and only {OLDEST_VERSION} and {DUMP_VERSION} can be \
             read. Open it in PerfView.",
            dump.version
        ));
    }
    if input.begin_object()?.unwrap_or_default().oldest_reader > 0 {
        return unsupported(
            "The file's type names are in .NET Native symbol files. Open it in PerfView.".into(),
        );
    }
    Ok(())
}

fn skip_segments(input: &mut Input<'_>) -> Result<()> {
    if input.begin_object()?.is_none() {
        return Ok(());
    }
    let _size_of_all = input.i64()?;
    let mut version = 0;
    for _ in 0..input.count(48)? {
        version = version.max(input.begin_object()?.unwrap_or_default().version);
        // Its bounds and each generation's end. Version 1 adds the pinned heap's.
        for _ in 0..6 + version.min(1) {
            input.i64()?;
        }
        input.expect(tag::END_OBJECT, "a segment")?;
    }
    input.expect(tag::END_OBJECT, "its segments")
}
