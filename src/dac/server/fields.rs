//! A type's fields. We read each FieldDesc ourselves: the DAC also looks up the field's type, and
//! crashes when that leads to what a frozen copy does not hold.

use super::{
    Dac,
    abi::{DacpMethodTableFieldData, S_OK},
    com::{self, MetadataList},
};
use crate::{
    dac::model::{Enum, Field, Storage},
    image::Source,
    limits::{CLR_INHERITANCE_DEPTH, CLR_TOKEN_UNITS},
};

/// A FieldDesc is a pointer to its type, and a word of these parts.
const FIELD_DESC_BYTES: u64 = 16;
const ROW: u64 = 0xFF_FFFF;
const IS_STATIC: u64 = 1 << 24;
const IS_THREAD_STATIC: u64 = 1 << 25;
const IS_IN_IMAGE: u64 = 1 << 26;
const OFFSET_SHIFT: u32 = 32;
const OFFSET: u64 = 0x7FF_FFFF;
const ELEMENT_TYPE_SHIFT: u32 = 59;

const FIELD_TOKEN: u32 = 0x0400_0000;
/// Older runtimes keep a hash of the name in the upper bits of a small row number.
const PACKED_TOKEN: u32 = FIELD_TOKEN | 0x1_FFFF;

pub(super) struct FieldDesc {
    address: u64,
    /// A static whose value is data in the assembly's file.
    pub is_in_image: bool,
    /// Without its name, type and address.
    pub field: Field,
}

impl Dac {
    pub(super) fn fields(&self, method_table: u64) -> Vec<Field> {
        self.limit_cache();
        let lineage: Vec<u64> = std::iter::successors(Some(method_table), |&it| self.parent(it))
            .take(CLR_INHERITANCE_DEPTH)
            .collect();
        let declared = (lineage.iter().rev()).filter_map(|&it| self.declared_fields(it));
        let complete = |found: FieldDesc| {
            let mut field = found.field;
            if let Some(named) = self.field_name(&field) {
                (field.name, field.token) = named;
            }
            if let Source::Dump(_) = self.target.image.source {
                let data = self.sos.GetFieldDescData(found.address);
                field.field_type = data.map_or(0, |data| data.MTOfType);
                if field.storage == Storage::Static && !found.is_in_image {
                    field.address = self.static_address(&field, None);
                }
            }
            field
        };
        declared.flatten().map(complete).collect()
    }

    fn parent(&self, method_table: u64) -> Option<u64> {
        let data = self.sos.GetMethodTableData(method_table)?;
        Some(data.ParentMethodTable).filter(|&parent| parent != 0)
    }

    /// Its count of instance fields includes those that it inherits.
    pub(super) fn field_counts(&self, method_table: u64) -> Option<DacpMethodTableFieldData> {
        // A copy also shows the types that the app is loading meanwhile, half made.
        self.has_own_ee_class(method_table).then_some(())?;
        self.sos.GetMethodTableFieldData(method_table)
    }

    pub(super) fn declared_fields(&self, method_table: u64) -> Option<Vec<FieldDesc>> {
        let counts = self.field_counts(method_table)?;
        let inherited = (self
            .parent(method_table)
            .and_then(|it| self.field_counts(it)))
        .map_or(0, |parents| parents.wNumInstanceFields);
        let read = |index: u64| {
            let address = counts.FirstField.checked_add(index * FIELD_DESC_BYTES)?;
            let word = self.target.u64(address.checked_add(8)?)?;
            let field = Field {
                name: String::new(),
                token: FIELD_TOKEN | (word & ROW) as u32,
                declaring_type: method_table,
                field_type: 0,
                element_type: (word >> ELEMENT_TYPE_SHIFT) as u8,
                storage: match (word & IS_THREAD_STATIC, word & IS_STATIC) {
                    (1.., _) => Storage::ThreadStatic,
                    (_, 1..) => Storage::Static,
                    _ => Storage::Instance,
                },
                offset: (word >> OFFSET_SHIFT & OFFSET) as u32,
                address: None,
            };
            Some(FieldDesc {
                address,
                is_in_image: word & IS_IN_IMAGE != 0,
                field,
            })
        };
        let count = u64::from(counts.wNumInstanceFields.saturating_sub(inherited))
            + u64::from(counts.wNumStaticFields);
        Some((0..count).map_while(read).collect())
    }

    pub(super) fn enum_of(&self, method_table: u64) -> Option<Enum> {
        let data = self.sos.GetMethodTableData(method_table)?;
        let metadata = self.metadata(data.Module);
        let tokens =
            com::whole_list(|list| metadata.EnumFields(&mut 0, data.cl, MetadataList(list)))?;
        let member = |token| {
            let (mut element_type, mut value) = (0, std::ptr::null());
            let name = com::text(CLR_TOKEN_UNITS, |name| {
                metadata.GetFieldConstant(
                    token,
                    &mut 0,
                    MetadataList(name),
                    0,
                    0,
                    0,
                    &mut element_type,
                    &mut value,
                )
            })?;
            let size = Field::primitive_size(element_type as u8).filter(|_| !value.is_null())?;
            let mut bytes = [0; 8];
            // SAFETY: a constant is bytes that the metadata keeps, as many as its type has.
            bytes[..size].copy_from_slice(unsafe { std::slice::from_raw_parts(value, size) });
            Some((name, u64::from_le_bytes(bytes)))
        };
        let mut flags = [0; 32];
        flags
            .iter_mut()
            .zip("System.FlagsAttribute".encode_utf16())
            .for_each(|(to, unit)| *to = unit);
        Some(Enum {
            is_flags: metadata.GetCustomAttributeByName(data.cl, &mut flags, &mut 0, &mut 0)
                == Some(S_OK),
            values: tokens.into_iter().filter_map(member).collect(),
        })
    }

    /// With its true token.
    pub(super) fn field_name(&self, field: &Field) -> Option<(String, u32)> {
        let owner = self.sos.GetMethodTableData(field.declaring_type)?;
        let metadata = self.metadata(owner.Module);
        let named = |token| {
            let mut declarer = 0;
            let name = com::text(CLR_TOKEN_UNITS, |name| {
                metadata.GetFieldProps(token, &mut declarer, MetadataList(name))
            })?;
            (declarer == owner.cl).then_some((name, token))
        };
        named(field.token).or_else(|| named(field.token & PACKED_TOKEN))
    }
}
