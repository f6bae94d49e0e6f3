//! Walks the GC's handle tables.
//!
//! The DAC lists only as many tables as there are heaps. Server GC has one for each processor of the
//! machine, and from .NET 9 on it uses them all. The DAC also needs gigabytes for a million handles.

use rustc_hash::FxHashSet;

use super::Runtime;
use crate::{
    cancel::Cancel,
    dac::model::Handle,
    error::{Error, Result},
    image::Memory,
    limits::CLR_HEAPS,
};

/// A HandleTable starts with the flags of each type of handle, which are the same in all.
const TYPE_FLAGS_BYTES: usize = 48;
/// Its `pSegmentList` comes after its lock, whose size differs by runtime.
const SEGMENT_LIST_WITHIN: u64 = 256;

/// A TableSegment is a header and blocks of handles, aligned to its size.
const SEGMENT_BYTES: u64 = 64 << 10;
const HEADER_BYTES: u64 = 4096;
const BLOCKS: usize = 120;
const HANDLES_IN_A_BLOCK: usize = 64;
/// In the header, a byte for each block: `rgBlockType` and `rgUserData`.
const BLOCK_TYPES: u64 = 1560;
const DATA_BLOCKS: u64 = 1680;
const FREE_BLOCK: u8 = 255;
/// Then come six bytes for each type, `pNextSegment`, `pHandleTable`, two bytes and `bEmptyLine`.
const BY_TYPE: u64 = 1920;
const TYPE_COUNTS: std::ops::Range<u8> = 12..24;

/// What differs by runtime. It is found by where a table and its first segment point to each other.
#[derive(Clone, Copy)]
struct Shape {
    segment_list_at: u64,
    /// The last type is that of the blocks that hold other blocks' data.
    types: u8,
}

impl Shape {
    fn of(memory: &dyn Memory, table: u64) -> Option<Self> {
        let places = (TYPE_FLAGS_BYTES as u64..SEGMENT_LIST_WITHIN).step_by(8);
        let mut shapes = places.flat_map(|segment_list_at| {
            TYPE_COUNTS.map(move |types| Self {
                segment_list_at,
                types,
            })
        });
        shapes.find(|shape| {
            let first = memory.u64(table + shape.segment_list_at);
            first.is_some_and(|segment| shape.header(memory, table, segment).is_some())
        })
    }

    /// `None` unless it is a segment of that table.
    fn header(self, memory: &dyn Memory, table: u64, segment: u64) -> Option<Header> {
        if !segment.is_multiple_of(SEGMENT_BYTES) {
            return None;
        }
        let next_at = segment + BY_TYPE + 6 * u64::from(self.types);
        memory.u64(next_at + 8).filter(|&owner| owner == table)?;
        let [used] = memory.array(next_at + 18)?;
        Some(Header {
            next: memory.u64(next_at)?,
            used: Some(usize::from(used)).filter(|&used| used <= BLOCKS)?,
            types: memory.array(segment + BLOCK_TYPES)?,
            data_blocks: memory.array(segment + DATA_BLOCKS)?,
        })
    }
}

struct Header {
    next: u64,
    /// The blocks from this one on may not be committed.
    used: usize,
    types: [u8; BLOCKS],
    data_blocks: [u8; BLOCKS],
}

/// Visits each handle that refers to an object.
pub(crate) fn visit_handles(
    runtime: &Runtime,
    cancel: &Cancel,
    mut visit: impl FnMut(Handle) -> Result<()>,
) -> Result<()> {
    let memory = runtime.memory();
    let fault = || -> Error { runtime.image.fault("Its GC handles cannot be read") };
    let tables = tables(memory, runtime.layout.handle_table_map);
    let tables = tables.filter(|found| found.len() >= runtime.layout.finalizer_queues.len());
    let tables = tables.ok_or_else(fault)?;
    let shape = Shape::of(memory, tables[0]).ok_or_else(fault)?;
    let mut seen = FxHashSet::default();
    for table in tables {
        let mut segment = (memory.u64(table + shape.segment_list_at)).ok_or_else(fault)?;
        while segment != 0 {
            cancel.check()?;
            let header = shape.header(memory, table, segment);
            let header = header.filter(|_| seen.insert(segment)).ok_or_else(fault)?;
            for (index, &kind) in header.types[..header.used].iter().enumerate() {
                if kind == FREE_BLOCK || kind == shape.types - 1 {
                    continue;
                }
                let (kind, (start, objects)) = (kind.into(), block(memory, segment, index));
                let secondaries = match kind {
                    Handle::DEPENDENT => block(memory, segment, header.data_blocks[index].into()).1,
                    _ => [0; _],
                };
                for (slot, object) in objects.into_iter().enumerate().filter(|it| it.1 != 0) {
                    visit(Handle {
                        address: start + 8 * slot as u64,
                        kind,
                        object,
                        secondary: secondaries[slot],
                    })?;
                }
            }
            segment = header.next;
        }
    }
    Ok(())
}

/// At least one. The map leads to its buckets, of which only the first is used, and that to the tables.
pub(super) fn tables(memory: &dyn Memory, map: u64) -> Option<Vec<u64>> {
    let array = memory.u64(memory.u64(memory.u64(map)?)?)?;
    let flags_of = |table| memory.array::<TYPE_FLAGS_BYTES>(table);
    let flags = flags_of(memory.u64(array)?)?;
    // The array's length is not exported. The word after it is often a stale copy of its first.
    let mut seen = FxHashSet::default();
    let entries = (array..).step_by(8).map_while(|entry| memory.u64(entry));
    let tables = entries.take_while(|&table| flags_of(table) == Some(flags) && seen.insert(table));
    Some(Vec::from_iter(tables.take(CLR_HEAPS + 1))).filter(|found| found.len() <= CLR_HEAPS)
}

/// Its address and its words. A dump leaves out pages that were never written.
fn block(memory: &dyn Memory, segment: u64, index: usize) -> (u64, [u64; HANDLES_IN_A_BLOCK]) {
    let mut words = [0; HANDLES_IN_A_BLOCK];
    let start = segment + HEADER_BYTES + (index * size_of_val(&words)) as u64;
    memory.read_some(start, bytemuck::cast_slice_mut(&mut words));
    (start, words)
}
