//! Finds every static field, and where its value is.
//!
//! .NET 9 and later say where each type's statics are. Before that they are kept by module, and
//! those of generic and collectible types in a table of the module's.

use std::collections::BTreeSet;

use super::{
    Dac,
    com::{Record, out},
};
use crate::{
    clr::model::{Field, Static, Storage, Thread},
    heap::type_name,
    limits::CLR_LOADER_BLOCK_BYTES,
};

const TYPE_DEFINITIONS: u64 = 0;

/// Parts of a MethodTable.
const IS_ARRAY_OR_STRING: u64 = 0x8000_0000;
const GENERICS_MASK: u64 = 0x30;
const PARENT: u64 = 16;
const LOADER_MODULE: u64 = 24;
const CLASS_OR_CANONICAL: u64 = 40;
const FIXED_PART: u64 = 64;

/// Blocks of the loader's heap. The DAC passes its callback no context to keep them in.
static LOADER_BLOCKS: parking_lot::Mutex<Vec<(u64, u64)>> = parking_lot::Mutex::new(Vec::new());

extern "C" fn note_block(start: u64, size: u64, _is_current: i32) {
    LOADER_BLOCKS.lock().push((start, size));
}

extern "C" fn note_type(_index: u32, table: u64, found: &mut BTreeSet<u64>) {
    found.insert(table);
}

impl Dac {
    pub(super) fn statics(&self) -> Vec<Static> {
        let (threads, mut statics) = (self.threads(), Vec::new());
        for table in self.loaded_types() {
            if self
                .field_counts(table)
                .is_none_or(|(_, statics, _)| statics == 0)
            {
                continue;
            }
            // Where these are is kept in memory that a fork does not freeze, and a GC changes it.
            if self.target.image.is_copy() && self.loader(table).is_some() {
                continue;
            }
            for found in self.declared_fields(table).unwrap_or_default() {
                let field = found.field;
                let owners: Vec<Option<&Thread>> = match field.storage {
                    _ if found.is_in_image || !is_on_gc_heap(&field) => continue,
                    Storage::Instance => continue,
                    Storage::Static => vec![None],
                    Storage::ThreadStatic => threads.iter().map(Some).collect(),
                };
                let mut name = None;
                for thread in owners {
                    let value = self
                        .static_address(&field, thread)
                        .and_then(|address| self.target.u64(address));
                    let Some(object @ 1..) = value else { continue };
                    statics.push(Static {
                        name: name.get_or_insert_with(|| self.static_name(&field)).clone(),
                        object,
                        thread: thread.map(|thread| thread.os_id),
                    });
                }
            }
        }
        statics
    }

    fn static_name(&self, field: &Field) -> String {
        let class = type_name::display(&self.type_name(field.declaring_type).unwrap_or_default());
        let (name, _) = self.field_name(field).unwrap_or_default();
        format!("{class}.{name}")
    }

    /// No list has the instantiations of generic types, so the loader's heap is searched for what
    /// looks like one, and the DAC confirms it.
    fn loaded_types(&self) -> BTreeSet<u64> {
        let mut found = BTreeSet::new();
        for module in self.modules().unwrap_or_default() {
            let arguments = [
                TYPE_DEFINITIONS,
                module.address,
                note_type as *const () as u64,
                out(&mut found),
            ];
            // SAFETY: slot 14 is `TraverseModuleMap`, which passes its last argument to the callback.
            unsafe { self.sos.call(14, &arguments) };
        }
        // SAFETY: slots 6 and 67 are `GetAppDomainData` and `TraverseLoaderHeap`.
        unsafe {
            let domain = self
                .domain()
                .and_then(|domain| self.sos.record(6, &[domain]));
            domain.and_then(|domain| {
                self.sos
                    .call(67, &[domain.u64(24), note_block as *const () as u64])
            });
        }
        let mut candidates = Vec::new();
        for (start, size) in std::mem::take(&mut *LOADER_BLOCKS.lock()) {
            let mut bytes = vec![0; size.min(CLR_LOADER_BLOCK_BYTES) as usize];
            for (offset, page) in (0..).step_by(4096).zip(bytes.chunks_mut(4096)) {
                self.target.read(start + offset, page);
            }
            let words: Vec<u64> = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| u64::from_le_bytes(word))
                .collect();
            for (address, head) in (start..).step_by(8).zip(words.windows(3)) {
                let (flags, base_size, parent) =
                    (head[0], head[0] >> 32, head[PARENT as usize / 8]);
                let is_generic = flags & IS_ARRAY_OR_STRING == 0 && flags & GENERICS_MASK != 0;
                if is_generic && (24..1 << 16).contains(&base_size) && base_size % 8 == 0 {
                    candidates.push((address, parent));
                }
            }
        }
        let addresses: BTreeSet<u64> = candidates.iter().map(|candidate| candidate.0).collect();
        candidates.retain(|(table, parent)| {
            (found.contains(parent) || addresses.contains(parent))
                && self.has_own_class(*table)
                && self.type_data(*table).is_some()
        });
        found.extend(candidates.into_iter().map(|candidate| candidate.0));
        found
    }

    /// Whether its class points back to it, or to the instantiation that it shares code with. The
    /// DAC's own check crashes on some bytes that are no MethodTable.
    pub(super) fn has_own_class(&self, table: u64) -> bool {
        let check = || {
            let link = self.target.u64(table.checked_add(CLASS_OR_CANONICAL)?)?;
            let canonical = if link & 3 == 0 { table } else { link & !3 };
            let class = self
                .target
                .u64(canonical.checked_add(CLASS_OR_CANONICAL)?)
                .filter(|class| class & 3 == 0)?;
            (0..5).find(|word| self.target.u64(class.wrapping_add(8 * word)) == Some(canonical))
        };
        check().is_some()
    }

    pub(super) fn static_address(&self, field: &Field, thread: Option<&Thread>) -> Option<u64> {
        let table = field.declaring_type;
        let [plain_base, gc_base] = match (self.sos14, thread) {
            (Some(sos14), _) => {
                let (mut plain, mut gc) = (0, 0);
                let results = [out(&mut plain), out(&mut gc)];
                // SAFETY: slots 3 and 4 are `GetStaticBaseAddress` and `GetThreadStaticBaseAddress`.
                unsafe {
                    match thread {
                        None => sos14.call(3, &[&[table], &results[..]].concat())?,
                        Some(thread) => {
                            sos14.call(4, &[&[table, thread.address], &results[..]].concat())?
                        }
                    };
                }
                [plain, gc]
            }
            (None, _) => self.bases_by_module(table, thread)?,
        };
        let base = if is_on_gc_heap(field) {
            gc_base
        } else {
            plain_base
        };
        (base != 0).then(|| base.wrapping_add(field.offset.into()))
    }

    fn bases_by_module(&self, table: u64, thread: Option<&Thread>) -> Option<[u64; 2]> {
        let (data, module) = (
            self.type_data(table)?,
            self.target.u64(table + LOADER_MODULE)?,
        );
        // SAFETY: slots 57 and 58 are `GetDomainLocalModuleDataFromModule` and `GetThreadLocalModuleData`.
        let local = unsafe {
            match thread {
                None => self.sos.record(57, &[module])?,
                Some(thread) => self
                    .sos
                    .record(58, &[thread.address, self.module_data(module)?.u64(152)])?,
            }
        };
        let is_dynamic = data.u32(60) != 0;
        if !is_dynamic {
            return Some([local.u64(40), local.u64(32)]);
        }
        let row = local
            .u64(24)
            .wrapping_add(16 * self.dynamic_index(table, &data)?);
        let entry = self
            .target
            .u64(row)
            .filter(|&entry| entry != 0 && local.u64(24) != 0)?;
        let gc_statics = self.target.u64(entry)?;
        // A thread's are an array under a handle.
        let in_array = || Some(self.target.u64(gc_statics).filter(|&array| array != 0)? + 16);
        Some([
            entry,
            if thread.is_some() {
                in_array().unwrap_or(0)
            } else {
                gc_statics
            },
        ])
    }

    /// A generic type's row in its module's table. It follows the pointer to the type's own static
    /// fields, a few words past the table of virtual methods.
    fn dynamic_index(&self, table: u64, data: &Record) -> Option<u64> {
        let start = table + FIXED_PART + 8 * u64::from(data.u16(38).div_ceil(8));
        let is_own_fields = |&at: &u64| {
            let fields = self
                .target
                .u64(at)
                .filter(|&fields| self.target.u64(fields) == Some(table));
            fields.is_some()
        };
        let found = (start..).step_by(8).take(5).find(is_own_fields)?;
        self.target.u64(found + 8).filter(|&index| index < 1 << 24)
    }
}

/// A struct is kept in a box.
fn is_on_gc_heap(field: &Field) -> bool {
    field.is_reference() || field.element_type == Field::VALUE_TYPE
}
