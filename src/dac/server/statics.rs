//! Finds every static field, and where its value is.
//!
//! .NET 9 and later say where each type's statics are. Before that they are kept by module, and
//! those of generic and collectible types in a table of the module's.

use super::{Dac, abi::DacpMethodTableData};
use crate::{
    dac::model::{Field, Static, Storage, Thread},
    heap::type_name,
    image::Source,
};

/// In a MethodTable, before .NET 9.
const LOADER_MODULE: u64 = 24;
const FIXED_PART: u64 = 64;
/// Virtual methods are in chunks, with a pointer for each after the fixed part.
const VIRTUALS_IN_A_CHUNK: u16 = 8;
/// The most words between those pointers and the one to a generic type's static fields.
const OPTIONAL_WORDS: usize = 5;
/// Of a row in a module's table of generic types' statics.
const DYNAMIC_CLASS_INFO_BYTES: u64 = 16;
/// What a module's record of statics has before its data.
const LOCAL_MODULE_HEAD_WORDS: u64 = 8;
const ARRAY_HEADER_BYTES: u64 = 16;

struct Bases {
    plain: u64,
    on_gc_heap: u64,
}

impl Dac {
    pub(super) fn statics(&self, threads: &[Thread]) -> impl Iterator<Item = Static> {
        let method_tables = self.loaded_types().into_iter();
        method_tables.flat_map(|method_table| self.statics_of(method_table, threads))
    }

    fn statics_of(&self, method_table: u64, threads: &[Thread]) -> Vec<Static> {
        self.limit_cache();
        let mut statics = Vec::new();
        if (self.field_counts(method_table)).is_none_or(|counts| counts.wNumStaticFields == 0) {
            return statics;
        }
        // Where these are is kept in memory that a fork does not freeze, and a GC changes it.
        if matches!(self.target.image.source, Source::Copy(_))
            && self.loader(method_table).is_some()
        {
            return statics;
        }
        for found in self.declared_fields(method_table).unwrap_or_default() {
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
        statics
    }

    fn static_name(&self, field: &Field) -> String {
        let class = type_name::display(&self.type_name(field.declaring_type).unwrap_or_default());
        let (name, _) = self.field_name(field).unwrap_or_default();
        format!("{class}.{name}")
    }

    pub(super) fn static_address(&self, field: &Field, thread: Option<&Thread>) -> Option<u64> {
        let bases = match self.sos14.is_null() {
            false => self.bases_by_type(field.declaring_type, thread)?,
            true => self.bases_by_module(field.declaring_type, thread)?,
        };
        let base = match is_on_gc_heap(field) {
            true => bases.on_gc_heap,
            false => bases.plain,
        };
        (base != 0).then(|| base.wrapping_add(field.offset.into()))
    }

    fn bases_by_type(&self, method_table: u64, thread: Option<&Thread>) -> Option<Bases> {
        let (sos, mut plain, mut on_gc_heap) = (self.sos14, 0, 0);
        match thread {
            None => sos.GetStaticBaseAddress(method_table, &mut plain, &mut on_gc_heap)?,
            Some(&Thread { address, .. }) => {
                sos.GetThreadStaticBaseAddress(method_table, address, &mut plain, &mut on_gc_heap)?
            }
        };
        Some(Bases { plain, on_gc_heap })
    }

    fn bases_by_module(&self, method_table: u64, thread: Option<&Thread>) -> Option<Bases> {
        let data = self.sos.GetMethodTableData(method_table)?;
        let module = self.target.u64(method_table + LOADER_MODULE)?;
        let local = match thread {
            None => self.sos.GetDomainLocalModuleDataFromModule(module)?,
            Some(thread) => {
                let index = self.sos.GetModuleData(module)?.dwModuleIndex as u32;
                self.sos.GetThreadLocalModuleData(thread.address, index)?
            }
        };
        if data.bIsDynamic == 0 {
            return Some(Bases {
                plain: local.pNonGCStaticDataStart,
                on_gc_heap: local.pGCStaticDataStart,
            });
        }
        let rows = Some(local.pDynamicClassTable).filter(|&rows| rows != 0)?;
        // The table grows only when a type's statics are first used. Its length follows the pointer to it.
        let mut head =
            (1..=LOCAL_MODULE_HEAD_WORDS).map(|it| local.pClassData.wrapping_sub(8 * it));
        let pointer_at = head.find(|&at| self.target.u64(at) == Some(rows))?;
        let count = self.target.u64(pointer_at + 8)?;
        let index = self
            .dynamic_index(method_table, &data)
            .filter(|&it| it < count)?;
        let row = DYNAMIC_CLASS_INFO_BYTES * index;
        let entry = (self.target.u64(rows.wrapping_add(row))).filter(|&entry| entry != 0)?;
        let gc_statics = self.target.u64(entry)?;
        // A thread's are an array under a handle.
        let array = || self.target.u64(gc_statics).filter(|&array| array != 0);
        Some(Bases {
            plain: entry,
            on_gc_heap: match thread {
                Some(_) => array().map_or(0, |array| array + ARRAY_HEADER_BYTES),
                None => gc_statics,
            },
        })
    }

    /// A generic type's row in its module's table. It follows the pointer to the type's own static
    /// fields, each of which starts with a pointer back to the type.
    fn dynamic_index(&self, method_table: u64, data: &DacpMethodTableData) -> Option<u64> {
        let chunks = u64::from(data.wNumVirtuals.div_ceil(VIRTUALS_IN_A_CHUNK));
        let is_own_fields = |&at: &u64| {
            let fields = self.target.u64(at);
            fields.and_then(|fields| self.target.u64(fields)) == Some(method_table)
        };
        let mut words = (method_table + FIXED_PART + 8 * chunks..)
            .step_by(8)
            .take(OPTIONAL_WORDS);
        let found = words.find(is_own_fields)?;
        self.target.u64(found + 8).filter(|&index| index < 1 << 24)
    }
}

/// A struct is kept in a box.
fn is_on_gc_heap(field: &Field) -> bool {
    field.is_reference() || field.element_type == Field::VALUE_TYPE
}
