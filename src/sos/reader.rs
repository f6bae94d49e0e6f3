//! The typed reader that the commands share: objects, structs, their fields by name, and arrays.
//!
//! The framework renames its fields now and then. A name that this runtime lacks is an error, never a guess.

use std::sync::Arc;

use super::{Session, hex};
use crate::{
    dac::{
        model::{Array, Field, Storage},
        protocol::{ArrayAt, Fields},
    },
    error::{Error, ErrorKind, Result},
    heap::type_name,
    limits::CLR_INHERITANCE_DEPTH,
};

/// From an object's address to its first field, and to a string's or an array's length.
const HEADER_BYTES: u64 = 8;
pub(super) const STRING_CHARACTERS: u64 = 12;

/// Where a value is: a field or an element.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub session: &'a Session<'a>,
    pub address: u64,
    pub element_type: u8,
    /// Of its declared type. 0 if that is not loaded.
    pub method_table: u64,
}

/// An object, or a struct in its place.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub session: &'a Session<'a>,
    pub method_table: u64,
    /// The address of its first field.
    pub data: u64,
}

pub(super) struct Elements<'a> {
    first: Slot<'a>,
    stride: u64,
    pub length: u64,
}

impl<'a> Session<'a> {
    /// Those that the type inherits, and then its own.
    pub(super) fn fields_of(&self, method_table: u64) -> Result<Arc<[Field]>> {
        if let Some(known) = self.dump.fields.lock().get(&method_table) {
            return Ok(known.clone());
        }
        let fields: Arc<[Field]> = self.list(Fields(vec![method_table]))?.concat().into();
        self.dump.fields.lock().insert(method_table, fields.clone());
        Ok(fields)
    }

    /// Believes that an object starts there. `None` for null, and for what the dump lacks.
    pub(super) fn instance(&'a self, address: u64) -> Option<Instance<'a>> {
        Some(Instance {
            session: self,
            method_table: self.runtime().memory().u64(address)? & !7,
            data: address.checked_add(HEADER_BYTES)?,
        })
    }

    /// For an address that a person gave.
    pub(super) fn checked_instance(&'a self, address: u64) -> Result<Instance<'a>> {
        let object = self.object_at(address)?;
        self.instance(object.address)
            .ok_or_else(|| missing(address))
    }

    /// At most `limit` UTF-16 units of the object, if it is a string.
    pub(super) fn string(&self, address: u64, limit: usize) -> Option<String> {
        let (memory, string_type) = (self.runtime().memory(), self.runtime().layout.string_type);
        memory
            .u64(address)
            .filter(|method_table| method_table & !7 == string_type)?;
        let mut units = vec![0u16; limit.min(memory.u32(address + HEADER_BYTES)? as usize)];
        let read = memory.read_some(
            address + STRING_CHARACTERS,
            bytemuck::cast_slice_mut(&mut units),
        );
        Some(String::from_utf16_lossy(&units[..read / 2]))
    }

    /// Whether the type is `class`, with any type arguments, or derives from it.
    pub(super) fn derives_from(&self, mut method_table: u64, class: &str) -> Result<bool> {
        for _ in 0..CLR_INHERITANCE_DEPTH {
            let Some(info) = self
                .runtime()
                .types(&[method_table], self.work())?
                .pop()
                .flatten()
            else {
                break;
            };
            let arguments = info.name.strip_prefix(class);
            if arguments.is_some_and(|it| it.is_empty() || is_one_argument_list(it)) {
                return Ok(true);
            }
            method_table = info.parent;
        }
        Ok(false)
    }

    /// Visits each object, live or dead, of the types whose names `is_wanted` accepts.
    pub(super) fn each_instance(
        &'a self,
        is_wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(Instance<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut wanted = Vec::<Option<bool>>::new();
        let walked = self.walk(|_, _, object| {
            wanted.resize(wanted.len().max(object.type_index as usize + 1), None);
            let is_wanted = match &mut wanted[object.type_index as usize] {
                Some(known) => *known,
                unknown => *unknown.insert(is_wanted(&self.name(object.method_table)?)),
            };
            let found = is_wanted.then(|| self.instance(object.address));
            found.flatten().map_or(Ok(()), &mut visit)
        });
        walked.map(drop)
    }
}

/// As against the arguments of an outer type, which a nested type's name or an array's brackets follow.
fn is_one_argument_list(text: &str) -> bool {
    let mut depth = 0;
    let closes = |character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0
    };
    text.starts_with('<') && text.find(closes) == Some(text.len() - 1)
}

fn missing(address: u64) -> Error {
    let message = format!(
        "The dump lacks the memory at {}. Capture a Heap or Full dump.",
        hex(address)
    );
    Error::new(ErrorKind::NoHeap, message)
}

impl<'a> Instance<'a> {
    /// Of an object.
    pub fn address(self) -> u64 {
        self.data.wrapping_sub(HEADER_BYTES)
    }

    pub fn name(self) -> Result<String> {
        self.session.name(self.method_table)
    }

    pub fn display_name(self) -> Result<String> {
        Ok(type_name::display(&self.name()?))
    }

    pub fn is(self, class: &str) -> Result<bool> {
        self.session.derives_from(self.method_table, class)
    }

    pub fn require(self, class: &str, what: &str) -> Result<Self> {
        if self.is(class)? {
            return Ok(self);
        }
        let (address, name) = (hex(self.address()), self.name()?);
        Err(Error::invalid_argument(format!(
            "{address} is a {name}, which is not {what}."
        )))
    }

    pub fn slot_of(self, field: &Field) -> Slot<'a> {
        Slot {
            session: self.session,
            address: self.data.wrapping_add(field.offset.into()),
            element_type: field.element_type,
            method_table: field.field_type,
        }
    }

    /// A base class's field comes before one of that name in a derived class.
    pub fn optional(self, name: &str) -> Result<Option<Slot<'a>>> {
        let fields = self.session.fields_of(self.method_table)?;
        let found = (fields.iter()).find(|it| it.storage == Storage::Instance && it.name == name);
        Ok(found.map(|field| self.slot_of(field)))
    }

    pub fn field(self, name: &str) -> Result<Slot<'a>> {
        if let Some(slot) = self.optional(name)? {
            return Ok(slot);
        }
        let message = format!(
            "This runtime's {} has no field {name}, so it cannot be read here. `dumpobj` shows the fields that it has.",
            self.name()?
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    pub fn integer(self, name: &str) -> Result<i64> {
        self.field(name)?.integer()
    }

    pub fn child(self, name: &str) -> Result<Option<Self>> {
        self.field(name)?.instance()
    }

    pub fn string(self, name: &str, limit: usize) -> Result<Option<String>> {
        Ok(self
            .child(name)?
            .and_then(|it| self.session.string(it.address(), limit)))
    }

    pub fn elements(self) -> Result<Elements<'a>> {
        let (session, address) = (self.session, self.address());
        let Some(Array {
            element_type,
            element_method_table,
            first,
        }) = session.list(ArrayAt(address))?.pop()
        else {
            let message = format!("{} is not an array. Use `dumpobj`.", hex(address));
            return Err(Error::invalid_argument(message));
        };
        let length = session.runtime().memory().u32(self.data);
        Ok(Elements {
            first: Slot {
                session,
                address: first,
                element_type,
                method_table: element_method_table,
            },
            stride: session.type_info(self.method_table)?.component_size.into(),
            length: length.ok_or_else(|| missing(address))?.into(),
        })
    }

    /// Of the array in that field. Null has none.
    pub fn elements_of(self, name: &str) -> Result<impl Iterator<Item = Slot<'a>> + use<'a>> {
        let elements = self.child(name)?.map(Self::elements).transpose()?;
        Ok(elements
            .into_iter()
            .flat_map(|it| (0..it.length).map(move |index| it.at(index))))
    }
}

impl<'a> Elements<'a> {
    pub fn at(&self, index: u64) -> Slot<'a> {
        let address = self.first.address.wrapping_add(index * self.stride);
        Slot {
            address,
            ..self.first
        }
    }
}

impl<'a> Slot<'a> {
    /// Of a primitive, a pointer or a reference, with zeros above them.
    pub fn bits(self) -> Result<u64> {
        let (mut bytes, size) = (
            [0; 8],
            Field::primitive_size(self.element_type).unwrap_or(8),
        );
        let read = self
            .session
            .runtime()
            .memory()
            .read_some(self.address, &mut bytes[..size]);
        (read == size)
            .then(|| u64::from_le_bytes(bytes))
            .ok_or_else(|| missing(self.address))
    }

    pub fn integer(self) -> Result<i64> {
        let is_signed = matches!(self.element_type, 0x04 | 0x06 | 0x08);
        let size = Field::primitive_size(self.element_type).filter(|_| is_signed);
        let spare = 64 - 8 * size.unwrap_or(8);
        Ok((self.bits()? << spare) as i64 >> spare)
    }

    /// The struct that is here, or the object that this refers to. `None` for null, and for a struct whose type is not loaded.
    pub fn instance(self) -> Result<Option<Instance<'a>>> {
        let Self {
            session,
            address: data,
            method_table,
            ..
        } = self;
        Ok(match self.element_type {
            Field::VALUE_TYPE => (method_table != 0).then_some(Instance {
                session,
                method_table,
                data,
            }),
            kind if Field::is_reference_type(kind) => match self.bits()? {
                0 => None,
                address => Some(session.instance(address).ok_or_else(|| missing(address))?),
            },
            _ => None,
        })
    }
}
