//! The values of fields, elements and strings.

use serde_json::{Value, json};

use super::{Answer, Session, hex, session::full_name};
use crate::{
    dac::{
        model::{Field, Storage},
        protocol::Fields,
    },
    error::Result,
    report::text::{Align, Table},
};

const STRING_LENGTH: u64 = 8;
pub(super) const STRING_CHARACTERS: u64 = 12;
/// Of a string that is only mentioned, in a field or an element.
const PREVIEW_UNITS: usize = 80;

/// The size of a `CorElementType` that is a number, a character or a truth value.
pub(super) fn primitive_size(element_type: u8) -> Option<usize> {
    Some(match element_type {
        0x02 | 0x04 | 0x05 => 1,
        0x03 | 0x06 | 0x07 => 2,
        0x08 | 0x09 | 0x0C => 4,
        0x0A | 0x0B | 0x0D => 8,
        _ => return None,
    })
}

impl Session<'_> {
    /// At most `limit` UTF-16 units of the object, if it is a string.
    pub(super) fn string(&self, address: u64, limit: usize) -> Option<String> {
        let (memory, string_type) = (self.runtime().memory(), self.runtime().layout.string_type);
        memory
            .u64(address)
            .filter(|method_table| method_table & !7 == string_type)?;
        let mut units = vec![0u16; limit.min(memory.u32(address + STRING_LENGTH)? as usize)];
        let read = memory.read_some(
            address + STRING_CHARACTERS,
            bytemuck::cast_slice_mut(&mut units),
        );
        Some(String::from_utf16_lossy(&units[..read / 2]))
    }

    /// As JSON and as text. A reference or a pointer is its address, and a struct is where it is.
    pub(super) fn value(&self, address: u64, element_type: u8) -> (Value, String) {
        let (mut bytes, size) = ([0; 8], primitive_size(element_type).unwrap_or(8));
        if self
            .runtime()
            .memory()
            .read_some(address, &mut bytes[..size])
            < size
        {
            return (Value::Null, "<not in the dump>".to_owned());
        }
        let (bits, spare) = (u64::from_le_bytes(bytes), 64 - 8 * size);
        let json = match element_type {
            0x02 => json!(bits != 0),
            0x03 => json!(String::from_utf16_lossy(&[bits as u16])),
            0x04 | 0x06 | 0x08 | 0x0A => json!((bits << spare) as i64 >> spare),
            0x05 | 0x07 | 0x09 | 0x0B => json!(bits),
            0x0C => return float(f32::from_bits(bits as u32).to_string()),
            0x0D => return float(f64::from_bits(bits).to_string()),
            Field::VALUE_TYPE => json!(hex(address)),
            _ if bits == 0 => Value::Null,
            _ => json!(hex(bits)),
        };
        let text = json
            .as_str()
            .map_or_else(|| json.to_string(), str::to_owned);
        (json, text)
    }

    /// The start of the string that a reference leads to.
    pub(super) fn preview(&self, value: &Value) -> Option<String> {
        self.string(
            u64::from_str_radix(value.as_str()?, 16).ok()?,
            PREVIEW_UNITS,
        )
    }

    /// With no `object`, only statics have values.
    pub(super) fn fields(&self, method_table: u64, object: Option<u64>) -> Result<Answer> {
        let fields = self.list(Fields(vec![method_table]))?.concat();
        let types = self.runtime().types(
            &fields
                .iter()
                .map(|field| field.field_type)
                .collect::<Vec<_>>(),
            self.work(),
        )?;
        let columns = ["MT", "Field", "Offset", "Type", "VT", "Attr", "Value"]
            .map(|name| (name, Align::Right));
        let (mut text, mut rows) = (
            Table::new(&[&columns[..], &[("Name", Align::Left)]].concat()),
            Vec::new(),
        );
        for (field, info) in fields.iter().zip(types) {
            let is_instance = field.storage == Storage::Instance;
            let offset = u64::from(field.offset) + if is_instance { 8 } else { 0 };
            let (value, shown) = match if is_instance {
                object.map(|object| object + offset)
            } else {
                field.address
            } {
                None => (Value::Null, String::new()),
                // A static struct is in a box, which is an object like any other.
                Some(address) if !is_instance && field.element_type == Field::VALUE_TYPE => {
                    self.value(address, 0x1C)
                }
                Some(address) => self.value(address, field.element_type),
            };
            let preview = self.preview(&value).filter(|_| field.is_reference());
            let type_name = info.map(|info| full_name(&info.name)).unwrap_or_default();
            let attribute = match field.storage {
                Storage::Instance => "instance",
                Storage::Static => "static",
                Storage::ThreadStatic => "TLstatic",
            };
            text.row(&[
                &hex(field.field_type),
                &format!("{:x}", field.token),
                &format!("{offset:x}"),
                &crate::heap::type_name::display(&type_name),
                if field.is_reference() { "0" } else { "1" },
                attribute,
                &shown,
                &preview.as_ref().map_or(field.name.clone(), |preview| {
                    format!("{} = \"{preview}\"", field.name)
                }),
            ]);
            rows.push(json!({
                "name": field.name, "type": type_name, "offset": offset, "storage": field.storage, "value": value, "text": preview,
            }));
        }
        Ok(Answer {
            json: rows.into(),
            text: text.render(),
        })
    }
}

/// JSON has no numbers for infinity and NaN, so those are text.
fn float(text: String) -> (Value, String) {
    (
        serde_json::from_str(&text).unwrap_or_else(|_| json!(text)),
        text,
    )
}
