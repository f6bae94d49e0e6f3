//! A type's fields. We read each FieldDesc ourselves: the DAC also looks up the field's type, and
//! crashes when that leads to what a frozen copy does not hold.

use super::{
    Dac,
    com::{self, out},
};
use crate::{
    clr::model::{Field, Storage},
    limits::CLR_INHERITANCE_DEPTH,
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
    pub(super) fn fields(&self, table: u64) -> Vec<Field> {
        let parent =
            |table: &u64| Some(self.type_data(*table)?.u64(24)).filter(|&parent| parent != 0);
        let classes: Vec<u64> = std::iter::successors(Some(table), parent)
            .take(CLR_INHERITANCE_DEPTH)
            .collect();
        let declared = classes
            .iter()
            .rev()
            .filter_map(|&it| self.declared_fields(it));
        let complete = |found: FieldDesc| {
            let mut field = found.field;
            if let Some(named) = self.field_name(&field) {
                (field.name, field.token) = named;
            }
            if !self.target.image.is_copy() {
                field.field_type = self.field_data(found.address).map_or(0, |data| data.u64(8));
                if field.storage == Storage::Static && !found.is_in_image {
                    field.address = self.static_address(&field, None);
                }
            }
            field
        };
        declared.flatten().map(complete).collect()
    }

    /// How many instance fields a type has, its base classes' included; how many statics; and
    /// its first field.
    pub(super) fn field_counts(&self, table: u64) -> Option<(u16, u16, u64)> {
        // A copy also shows the types that the app is loading meanwhile, half made.
        self.has_own_class(table).then_some(())?;
        // SAFETY: slot 39 is `GetMethodTableFieldData`.
        let data = unsafe { self.sos.record(39, &[table]) }?;
        Some((data.u16(0), data.u16(2), data.u64(8)))
    }

    fn field_data(&self, address: u64) -> Option<com::Record> {
        // SAFETY: slot 42 is `GetFieldDescData`.
        unsafe { self.sos.record(42, &[address]) }
    }

    pub(super) fn declared_fields(&self, table: u64) -> Option<Vec<FieldDesc>> {
        let (instance, statics, first) = self.field_counts(table)?;
        let inherited = self
            .field_counts(self.type_data(table)?.u64(24))
            .map_or(0, |counts| counts.0);
        let read = |index: u64| {
            let address = first.checked_add(index * FIELD_DESC_BYTES)?;
            let word = self.target.u64(address.checked_add(8)?)?;
            let field = Field {
                name: String::new(),
                token: FIELD_TOKEN | (word & ROW) as u32,
                declaring_type: table,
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
        let count = u64::from(instance.saturating_sub(inherited)) + u64::from(statics);
        Some((0..count).map_while(read).collect())
    }

    /// With its true token.
    pub(super) fn field_name(&self, field: &Field) -> Option<(String, u32)> {
        let owner = self.type_data(field.declaring_type)?;
        let metadata = self.metadata(owner.u64(8))?;
        [field.token, field.token & PACKED_TOKEN]
            .into_iter()
            .find_map(|token| {
                let (mut name, mut class) = ([0u16; 1024], 0u32);
                let arguments = [
                    token.into(),
                    out(&mut class),
                    out(&mut name),
                    name.len() as u64,
                ];
                // SAFETY: slot 57 is `GetFieldProps`, and takes null for each result that is not wanted.
                unsafe { metadata.call(57, &arguments)? };
                (class == owner.u32(48)).then(|| (com::text(&name), token))
            })
    }
}
