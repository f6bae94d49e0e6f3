//! Walks a heap object by object. Sizes and references come from each type's MethodTable.

use rustc_hash::FxHashMap;

use super::Runtime;
use crate::{
    cancel::Cancel,
    dac::model::{Generation, Segment},
    error::{Result, Warning, WarningKind},
    image::{Memory, Window},
    limits,
};

const SMALLEST_OBJECT: u64 = 24;
/// The one size below that, before it is aligned.
const EMPTY_STRING: u64 = 22;
const HAS_COMPONENT_SIZE: u32 = 0x8000_0000;
const HAS_POINTERS: u32 = 0x0100_0000;
const RECENT_TYPES: usize = 512;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Object {
    pub address: u64,
    pub method_table: u64,
    /// As the runtime reports it: not yet aligned.
    pub size: u64,
    /// For a string or an array.
    pub length: u32,
    /// Counts the MethodTables that this walker has met, from 0.
    pub type_index: u32,
    pub has_pointers: bool,
}

/// Where a type's objects have references.
enum GcDesc {
    None,
    /// Series of references: each one's offset, and its length in bytes less the object's size.
    Series(Vec<(u64, i64)>),
    /// For an array of structs: from an offset on, so many pointers and so many other bytes, in turns.
    Repeating(u64, Vec<(u32, u32)>),
}

#[derive(Clone, Copy, Default)]
struct Sizes {
    method_table: u64,
    base: u32,
    component: u32,
    index: u32,
    has_pointers: bool,
}

pub(crate) struct Walker<'a> {
    memory: &'a dyn Memory,
    allocation_contexts: &'a [(u64, u64)],
    pub window: Window<'a>,
    sizes: FxHashMap<u64, Sizes>,
    recent: Vec<Sizes>,
    /// By `Object::type_index`.
    pub method_tables: Vec<u64>,
    gc_descs: Vec<GcDesc>,
    unreadable_bytes: u64,
}

impl<'a> Walker<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        Self::over(runtime.memory(), &runtime.layout.allocation_contexts)
    }

    pub fn over(memory: &'a dyn Memory, allocation_contexts: &'a [(u64, u64)]) -> Self {
        Self {
            memory,
            allocation_contexts,
            window: Window::new(memory),
            sizes: FxHashMap::default(),
            recent: vec![Sizes::default(); RECENT_TYPES],
            method_tables: Vec::new(),
            gc_descs: Vec::new(),
            unreadable_bytes: 0,
        }
    }

    /// Visits each object in address order, free space included. What cannot be read ends the
    /// segment, and shows in `warning`.
    #[inline]
    pub fn walk(
        &mut self,
        segment: &Segment,
        cancel: &Cancel,
        mut visit: impl FnMut(&mut Self, Object) -> Result<()>,
    ) -> Result<()> {
        let contexts = self.allocation_contexts;
        let mut contexts =
            &contexts[contexts.partition_point(|context| context.0 < segment.start)..];
        let (mut address, mut step) = (segment.start, 0);
        while address < segment.end {
            if let [(start, limit), later @ ..] = contexts
                && *start <= address
            {
                (address, contexts) = (address.max(limit.saturating_add(SMALLEST_OBJECT)), later);
                continue;
            }
            step += 1;
            cancel.check_at(step)?;
            let Some(object) = self
                .read(address)
                .filter(|object| object.size <= segment.end - address)
            else {
                // The runtime leaves the end of the frozen heap's last page blank.
                if segment.generation != Generation::Frozen {
                    self.unreadable_bytes += segment.end - address;
                }
                break;
            };
            visit(self, object)?;
            address += object.size.next_multiple_of(8);
        }
        cancel.check()
    }

    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "{} bytes of the heap could not be read as objects, so the figures are too low. Capture the dump again.",
            self.unreadable_bytes
        );
        (self.unreadable_bytes > 0).then(|| Warning::new(WarningKind::HeapDamaged, message))
    }

    /// Believes that an object starts at `address`.
    #[inline(always)]
    pub fn read(&mut self, address: u64) -> Option<Object> {
        let (first, length) = self.window.get(address, 12)?.split_first_chunk()?;
        // A collection keeps its marks in the low bits.
        let (method_table, length) = (
            u64::from_le_bytes(*first) & !7,
            u32::from_le_bytes(*length.first_chunk()?),
        );
        let slot = (method_table >> 3) as usize % RECENT_TYPES;
        if self.recent[slot].method_table != method_table || method_table == 0 {
            self.recent[slot] = self.sizes_of(method_table)?;
        }
        let sizes = self.recent[slot];
        let size = u64::from(sizes.base) + u64::from(sizes.component) * u64::from(length);
        Some(Object {
            address,
            method_table,
            size: size.max(EMPTY_STRING),
            length: if sizes.component == 0 { 0 } else { length },
            type_index: sizes.index,
            has_pointers: sizes.has_pointers,
        })
    }

    #[cold]
    fn sizes_of(&mut self, method_table: u64) -> Option<Sizes> {
        if let Some(&known) = self.sizes.get(&method_table) {
            return Some(known);
        }
        let memory = self.memory;
        let (flags, base) = (memory.u32(method_table)?, memory.u32(method_table + 4)?);
        if !(16..=limits::CLR_BASE_SIZE).contains(&base) || self.sizes.len() >= limits::CLR_TYPES {
            return None;
        }
        let has_pointers = flags & HAS_POINTERS != 0;
        self.gc_descs.push(if has_pointers {
            read_gc_desc(memory, method_table, base)?
        } else {
            GcDesc::None
        });
        let sizes = Sizes {
            method_table,
            base,
            component: if flags & HAS_COMPONENT_SIZE == 0 {
                0
            } else {
                flags & 0xFFFF
            },
            index: self.method_tables.len() as u32,
            has_pointers,
        };
        self.method_tables.push(method_table);
        self.sizes.insert(method_table, sizes);
        Some(sizes)
    }

    /// Visits each reference that is not null, with its offset in the object.
    #[inline]
    pub fn references(
        &mut self,
        object: &Object,
        mut visit: impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<()> {
        // An object's size includes the header of the next one.
        let (window, memory, end) = (&mut self.window, self.memory, object.size - 8);
        // Returns where it stopped, which is further on if it met a gap in the memory. A dump leaves
        // out pages that were never written, and a damaged length can claim terabytes.
        let mut run = |mut offset: u64, length: u64| {
            let stop = offset.saturating_add(length).min(end);
            while offset < stop {
                match window.u64(object.address + offset) {
                    Some(0) => {}
                    Some(target) => visit(offset, target)?,
                    None => {
                        let address = object.address + offset;
                        let gap = (memory.end_of_gap(address) - address).min(end);
                        offset += gap.saturating_sub(1) & !7;
                    }
                }
                offset += 8;
            }
            Ok(offset)
        };
        match &self.gc_descs[object.type_index as usize] {
            GcDesc::None => Ok(()),
            GcDesc::Series(series) => series.iter().try_for_each(|&(start, less)| {
                run(start, object.size.saturating_add_signed(less)).map(drop)
            }),
            GcDesc::Repeating(start, turns) => {
                let stride = |&(pointers, other_bytes): &(u32, u32)| {
                    (8 * u64::from(pointers) + u64::from(other_bytes)).max(8)
                };
                let mut offset = *start;
                for turn in turns.iter().cycle() {
                    if offset >= end {
                        break;
                    }
                    let reached = run(offset, 8 * u64::from(turn.0))?;
                    offset += stride(turn);
                    if reached > offset {
                        let element: u64 = turns.iter().map(stride).sum();
                        offset += (reached - offset) / element * element;
                    }
                }
                Ok(())
            }
        }
    }
}

/// A GCDesc lies below the MethodTable, and grows downward.
fn read_gc_desc(memory: &dyn Memory, method_table: u64, base_size: u32) -> Option<GcDesc> {
    let below = |words: u64| memory.u64(method_table.checked_sub(8 * words)?);
    let count = below(1)? as i64;
    if count.unsigned_abs() > u64::from(base_size.max(limits::CLR_ELEMENT_BYTES) / 8) {
        return None;
    }
    if count >= 0 {
        let one = |index: u64| Some((below(2 + 2 * index)?, below(3 + 2 * index)? as i64));
        let mut series: Vec<_> = (0..count as u64).map(one).collect::<Option<_>>()?;
        series.sort_unstable();
        return Some(GcDesc::Series(series));
    }
    let turn = |index: u64| below(3 + index).map(|both| (both as u32, (both >> 32) as u32));
    let turns: Vec<_> = (0..count.unsigned_abs()).map(turn).collect::<Option<_>>()?;
    // With no pointer to read, nothing would show where the memory ends.
    let has_pointers = turns.iter().any(|turn| turn.0 > 0);
    has_pointers.then_some(GcDesc::Repeating(below(2)?, turns))
}
