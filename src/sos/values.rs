//! How the values of fields and elements are shown.

use std::collections::hash_map::Entry;

use serde_json::{Value, json};

use super::{
    Answer, Session, hex, literals,
    reader::{Instance, Slot},
    session::full_name,
    table,
};
use crate::{
    dac::{
        model::{Field, Storage},
        protocol::EnumOf,
    },
    error::{ErrorKind, Result},
    heap::type_name,
    limits::{SHOWN_STRUCT_DEPTH, SHOWN_STRUCT_VALUES},
};

/// Of a string that is only mentioned, in a field or an element.
pub(super) const PREVIEW_UNITS: usize = 80;

#[derive(Default)]
pub(super) struct Shown {
    /// A primitive. A reference or a pointer is its address, and a struct is where it is.
    value: Value,
    /// The same, for a table.
    bare: String,
    /// The start of a string, or a value as C# prints it.
    text: Option<String>,
    is_string: bool,
    /// Of a struct that has no `text`, and whether those are all.
    fields: Option<(Vec<(String, Shown)>, bool)>,
}

impl Shown {
    /// What `bare` does not say.
    pub fn meaning(&self) -> Option<String> {
        match (&self.text, &self.fields) {
            (Some(text), _) if self.is_string => Some(format!("\"{text}\"")),
            (None, Some((fields, are_all))) => {
                let field = |(name, it): &(String, Self)| {
                    format!("{} = {}", type_name::as_declared(name), it.inline())
                };
                let fields = fields
                    .iter()
                    .map(field)
                    .chain((!are_all).then(|| "...".into()));
                Some(format!("{{ {} }}", Vec::from_iter(fields).join(", ")))
            }
            (text, _) => text.clone(),
        }
    }

    pub fn inline(&self) -> String {
        self.meaning().unwrap_or_else(|| self.bare.clone())
    }

    /// With the address that the next command needs.
    pub fn in_full(&self) -> String {
        self.meaning()
            .map_or_else(|| self.bare.clone(), |it| format!("{} {it}", self.bare))
    }

    /// Adds to `row`.
    pub fn json(&self, mut row: Value) -> Value {
        (row["value"], row["text"]) = (self.value.clone(), json!(self.text));
        if let Some((fields, _)) = &self.fields {
            row["fields"] = fields
                .iter()
                .map(|(name, it)| it.json(json!({ "name": name })))
                .collect();
        }
        row
    }
}

/// Structs nest, and may be huge.
struct Room {
    depth: usize,
    values: usize,
}

impl Slot<'_> {
    pub fn shown(self) -> Result<Shown> {
        self.shown_within(&mut Room {
            depth: SHOWN_STRUCT_DEPTH,
            values: SHOWN_STRUCT_VALUES,
        })
    }

    fn shown_within(self, room: &mut Room) -> Result<Shown> {
        let Some((value, bare)) = self.primitive() else {
            let bare = "<not in the dump>".to_owned();
            return Ok(Shown {
                bare,
                ..Shown::default()
            });
        };
        let mut shown = Shown {
            value,
            bare,
            ..Shown::default()
        };
        // What cannot be interpreted still shows as it is stored.
        match self.interpret(&mut shown, room) {
            Err(error) if !matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::NoHeap) => {
                Err(error)
            }
            _ => Ok(shown),
        }
    }

    fn primitive(self) -> Option<(Value, String)> {
        let bits = || self.bits().ok();
        let json = match self.element_type {
            0x02 => json!(bits()? != 0),
            0x03 => json!(String::from_utf16_lossy(&[bits()? as u16])),
            0x04 | 0x06 | 0x08 | 0x0A => json!(self.integer().ok()?),
            0x05 | 0x07 | 0x09 | 0x0B => json!(bits()?),
            0x0C => return Some(float(f32::from_bits(bits()? as u32).to_string())),
            0x0D => return Some(float(f64::from_bits(bits()?).to_string())),
            Field::VALUE_TYPE => json!(hex(self.address)),
            _ => json!(Some(bits()?).filter(|&it| it != 0).map(hex)),
        };
        let text = json
            .as_str()
            .map_or_else(|| json.to_string(), str::to_owned);
        Some((json, text))
    }

    fn interpret(self, shown: &mut Shown, room: &mut Room) -> Result<()> {
        let session = self.session;
        if Field::primitive_size(self.element_type).is_some() {
            shown.text = session.enum_name(self.method_table, self.bits()?)?;
        } else if let Some(it) = self.instance()? {
            if it.method_table == session.runtime().layout.string_type {
                (shown.text, shown.is_string) = (session.string(it.address(), PREVIEW_UNITS), true);
            } else if it.is("System.ValueType")? {
                it.interpret(shown, room)?;
            }
        }
        Ok(())
    }
}

impl Instance<'_> {
    /// Of a struct, in its box or in its place.
    pub fn literal(self) -> Result<Option<String>> {
        let Self {
            session,
            method_table,
            data: address,
        } = self;
        let slot = Slot {
            session,
            address,
            element_type: Field::VALUE_TYPE,
            method_table,
        };
        Ok(slot.shown()?.text)
    }

    fn interpret(self, shown: &mut Shown, room: &mut Room) -> Result<()> {
        let (name, fields) = (self.name()?, self.session.fields_of(self.method_table)?);
        let fields = Vec::from_iter(fields.iter().filter(|it| it.storage == Storage::Instance));
        match fields[..] {
            [only] if only.name == "value__" => {
                let slot = Slot {
                    method_table: self.method_table,
                    ..self.slot_of(only)
                };
                shown.text = Some(slot.shown_within(room)?.inline());
            }
            // As a boxed `int` has.
            [only] if only.name == "m_value" && only.field_type == self.method_table => {
                shown.text = Some(self.slot_of(only).shown_within(room)?.bare);
            }
            _ if name.starts_with("System.Nullable<") && room.depth > 0 => {
                if self.integer("hasValue")? == 0 {
                    shown.text = Some("null".to_owned());
                } else {
                    room.depth -= 1;
                    shown.text = Some(self.field("value")?.shown_within(room)?.inline());
                    room.depth += 1;
                }
            }
            _ => shown.text = literals::of_struct(self, &name)?,
        }
        if shown.text.is_none() && room.depth > 0 {
            room.depth -= 1;
            let mut listed = Vec::new();
            while let Some(field) = fields.get(listed.len()).filter(|_| room.values > 0) {
                room.values -= 1;
                listed.push((field.name.clone(), self.slot_of(field).shown_within(room)?));
            }
            room.depth += 1;
            let are_all = listed.len() == fields.len();
            shown.fields = Some((listed, are_all));
        }
        Ok(())
    }
}

impl<'a> Session<'a> {
    fn enum_name(&self, method_table: u64, bits: u64) -> Result<Option<String>> {
        if !self.derives_from(method_table, "System.Enum")? {
            return Ok(None);
        }
        let mut known = self.dump.enums.lock();
        let members = match known.entry(method_table) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(self.list(EnumOf(method_table))?.pop().unwrap_or_default())
            }
        };
        Ok(literals::of_enum(members, bits))
    }

    /// With no `instance`, only statics have values. `header` is what the offsets of an instance's fields count before them.
    pub(super) fn fields(
        &'a self,
        method_table: u64,
        instance: Option<Instance<'a>>,
        header: u64,
    ) -> Result<Answer> {
        let fields = self.fields_of(method_table)?;
        let types = Vec::from_iter(fields.iter().map(|field| field.field_type));
        let mut text = table(
            &["MT", "Field", "Offset", "Type", "VT", "Attr", "Value"],
            &["Name"],
        );
        let mut rows = Vec::new();
        for (field, info) in fields
            .iter()
            .zip(self.runtime().types(&types, self.work())?)
        {
            let (attribute, offset, slot) = match field.storage {
                Storage::Instance => ("instance", header, instance.map(|it| it.slot_of(field))),
                Storage::Static => ("static", 0, self.static_slot(field)),
                Storage::ThreadStatic => ("TLstatic", 0, None),
            };
            let offset = offset + u64::from(field.offset);
            let shown = slot.map(Slot::shown).transpose()?.unwrap_or_default();
            let type_name = info.map(|info| full_name(&info.name)).unwrap_or_default();
            text.row(&[
                &hex(field.field_type),
                &format!("{:x}", field.token),
                &format!("{offset:x}"),
                &type_name::display(&type_name),
                if field.is_reference() { "0" } else { "1" },
                attribute,
                &shown.bare,
                &shown
                    .meaning()
                    .map_or(field.name.clone(), |it| format!("{} = {it}", field.name)),
            ]);
            rows.push(shown.json(json!({ "name": field.name, "type": type_name, "offset": offset, "storage": field.storage })));
        }
        Ok(Answer {
            json: rows.into(),
            text: text.render(),
        })
    }

    fn static_slot(&'a self, field: &Field) -> Option<Slot<'a>> {
        Some(Slot {
            session: self,
            address: field.address?,
            // A static struct is in a box, which is an object like any other.
            element_type: match field.element_type {
                Field::VALUE_TYPE => Field::OBJECT,
                other => other,
            },
            method_table: field.field_type,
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
