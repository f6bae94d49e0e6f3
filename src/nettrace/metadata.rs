//! The descriptions of each kind of event.

use rustc_hash::FxHashMap;

use super::{Payload, damaged, framing::Framing, out_of_memory, rows::Rows, too_large};
use crate::budget::{Budget, Charge};
use crate::error::Result;
use crate::limits::{NETTRACE_FIELD_DEPTH, NETTRACE_METADATA_BYTES, NETTRACE_METADATA_COUNT};

/// The providers that sinks look for, so that they compare no strings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Provider {
    Runtime,
    Rundown,
    SampleProfiler,
    EventPipe,
    /// Both of those that `dotnet-trace collect-linux` writes.
    Universal,
    #[default]
    Other,
}

impl Provider {
    fn named(name: &str) -> Self {
        match name {
            "Microsoft-Windows-DotNETRuntime" => Self::Runtime,
            "Microsoft-Windows-DotNETRuntimeRundown" => Self::Rundown,
            "Microsoft-DotNETCore-SampleProfiler" => Self::SampleProfiler,
            "Microsoft-DotNETCore-EventPipe" => Self::EventPipe,
            "Universal.Events" | "Universal.System" => Self::Universal,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Metadata {
    pub provider: String,
    pub event_id: u32,
    /// Empty for most of the runtime's own events.
    pub name: String,
    pub version: u32,
    pub keywords: u64,
    pub level: u32,
    pub opcode: u8,
    pub fields: Vec<Field>,
    pub known: Provider,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub name: String,
    pub kind: FieldType,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FieldType {
    Struct(Vec<Field>),
    Bool,
    Utf8Unit,
    Utf16Unit,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    VarInt,
    VarUInt,
    F32,
    F64,
    /// A date before format 6.
    FileTime,
    /// A date from format 6 on.
    CalendarTime,
    Guid,
    String,
    /// A 16-bit count, then the elements.
    Array(Box<FieldType>),
    FixedArray(Box<FieldType>, u16),
    /// Elements elsewhere in the payload, at an offset from the end of this field.
    RelativeArray(Box<FieldType>),
    /// Elements elsewhere in the payload, at an offset from its start.
    AbsoluteArray(Box<FieldType>),
    /// Stops the event's values from being decoded, but not the trace from being read.
    Unknown,
}

const STRUCT: u32 = 1;
const DATE: u32 = 16;
const ARRAY: u32 = 19;
const FIXED_ARRAY: u32 = 22;
const RELATIVE_ARRAY: u32 = 24;
const ABSOLUTE_ARRAY: u32 = 25;

/// The most memory that a byte of a description becomes: a field with no name takes four.
const MOST_GROWTH: usize = 32;

pub(super) struct MetadataTable {
    by_id: FxHashMap<u32, Metadata>,
    encoded_bytes: usize,
    charge: Charge,
}

/// What they take, with the allocator's share.
fn bytes_of(fields: &Vec<Field>) -> usize {
    fn of_type(kind: &FieldType) -> usize {
        match kind {
            FieldType::Struct(fields) => bytes_of(fields),
            FieldType::Array(element)
            | FieldType::FixedArray(element, _)
            | FieldType::RelativeArray(element)
            | FieldType::AbsoluteArray(element) => 2 * size_of::<FieldType>() + of_type(element),
            _ => 0,
        }
    }
    let owned = |field: &Field| field.name.capacity() + 32 + of_type(&field.kind);
    fields.capacity() * size_of::<Field>() + fields.iter().map(owned).sum::<usize>()
}

impl MetadataTable {
    pub fn new(budget: &Budget) -> Self {
        Self {
            by_id: FxHashMap::default(),
            encoded_bytes: 0,
            charge: budget.charge(),
        }
    }

    #[inline]
    pub fn get(&self, id: u32) -> Result<&Metadata> {
        self.by_id
            .get(&id)
            .ok_or_else(|| damaged("an event has no description"))
    }

    pub fn add_block(&mut self, mut body: Payload<'_>, framing: Framing) -> Result<()> {
        if framing == Framing::Objects {
            let mut rows = Rows::new(body, framing)?;
            while let Some(record) = rows.next_payload()? {
                self.add(Payload::plain(record), record_v4)?;
            }
        } else {
            let _header = body.sized_section()?;
            while body.remaining() > 0 {
                self.add(body.sized_section()?, record_v6)?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        record: Payload<'_>,
        parse: fn(Payload<'_>) -> Result<(u32, Metadata)>,
    ) -> Result<()> {
        let size = record.remaining();
        if self.encoded_bytes + size > NETTRACE_METADATA_BYTES {
            return Err(too_large(
                "bytes of event descriptions",
                NETTRACE_METADATA_BYTES,
            ));
        }
        let most = (size * MOST_GROWTH) as u64;
        self.charge.grow(most)?;
        let (id, mut metadata) = parse(record)?;
        self.charge.shrink(most);
        let text = metadata.provider.capacity() + metadata.name.capacity();
        (self.charge).grow_for::<(u32, Metadata)>(text + bytes_of(&metadata.fields))?;
        metadata.known = Provider::named(&metadata.provider);
        self.by_id.try_reserve(1).map_err(out_of_memory)?;
        self.by_id.insert(id, metadata);
        self.encoded_bytes += size;
        if self.by_id.len() > NETTRACE_METADATA_COUNT {
            return Err(too_large("kinds of event", NETTRACE_METADATA_COUNT));
        }
        Ok(())
    }
}

fn record_v4(mut record: Payload<'_>) -> Result<(u32, Metadata)> {
    let id = record.u32()?;
    let mut metadata = Metadata {
        provider: record.utf16z()?,
        event_id: record.u32()?,
        name: record.utf16z()?,
        keywords: record.u64()?,
        version: record.u32()?,
        level: record.u32()?,
        ..Metadata::default()
    };
    // Any code in the target can define an event, so one bad layout must not cost the trace.
    if layout_v4(record, &mut metadata).is_err() {
        metadata.fields = unknown_layout();
    }
    Ok((id, metadata))
}

fn layout_v4(mut record: Payload<'_>, metadata: &mut Metadata) -> Result<()> {
    const OPCODE: u8 = 1;
    const FIELDS_V5: u8 = 2;
    if record.remaining() > 0 {
        metadata.fields = fields_v4(&mut record, 0)?;
    }
    while record.remaining() > 0 {
        let (size, tag) = (record.u32()?, record.u8()?);
        let mut content = record.section(size as usize)?;
        match tag {
            OPCODE => metadata.opcode = content.u8()?,
            FIELDS_V5 => metadata.fields = fields_v5(&mut content, 0)?,
            _ => {}
        }
    }
    Ok(())
}

fn fields_v4(list: &mut Payload<'_>, depth: usize) -> Result<Vec<Field>> {
    let depth = deeper(depth)?;
    let count = list.u32()?;
    let field = |_| {
        let kind = match list.u32()? {
            STRUCT => FieldType::Struct(fields_v4(list, depth)?),
            code => scalar(code),
        };
        Ok(Field {
            kind,
            name: list.utf16z()?,
        })
    };
    (0..count).map(field).collect()
}

fn fields_v5(list: &mut Payload<'_>, depth: usize) -> Result<Vec<Field>> {
    let count = list.u32()?;
    let field = |_| {
        // The size counts its own four bytes.
        let size = list.u32()?.saturating_sub(4);
        let mut field = list.section(size as usize)?;
        Ok(Field {
            name: field.utf16z()?,
            kind: type_v5(&mut field, depth)?,
        })
    };
    (0..count).map(field).collect()
}

fn type_v5(field: &mut Payload<'_>, depth: usize) -> Result<FieldType> {
    let depth = deeper(depth)?;
    Ok(match field.u32()? {
        STRUCT => FieldType::Struct(fields_v5(field, depth)?),
        ARRAY => FieldType::Array(Box::new(type_v5(field, depth)?)),
        code => scalar(code),
    })
}

fn record_v6(mut record: Payload<'_>) -> Result<(u32, Metadata)> {
    let id = record.var_u32()?;
    let mut metadata = Metadata {
        provider: record.utf8()?,
        event_id: record.var_u32()?,
        name: record.utf8()?,
        fields: fields_v6(&mut record, 0)?,
        ..Metadata::default()
    };
    const OPCODE: u8 = 1;
    const KEYWORDS: u8 = 3;
    const MESSAGE: u8 = 4;
    const DESCRIPTION: u8 = 5;
    const KEY_VALUE: u8 = 6;
    const PROVIDER_GUID: u8 = 7;
    const LEVEL: u8 = 8;
    const VERSION: u8 = 9;
    let mut options = record.sized_section()?;
    while options.remaining() > 0 {
        match options.u8()? {
            OPCODE => metadata.opcode = options.u8()?,
            KEYWORDS => metadata.keywords = options.u64()?,
            MESSAGE | DESCRIPTION => _ = options.utf8()?,
            KEY_VALUE => _ = (options.utf8()?, options.utf8()?),
            PROVIDER_GUID => options.skip(16)?,
            LEVEL => metadata.level = options.u8()?.into(),
            VERSION => metadata.version = options.u8()?.into(),
            // An option has no size of its own, so nothing after an unknown one can be found.
            _ => break,
        }
    }
    Ok((id, metadata))
}

fn fields_v6(list: &mut Payload<'_>, depth: usize) -> Result<Vec<Field>> {
    let count = list.u16()?;
    let field = |_| {
        let mut field = list.sized_section()?;
        Ok(Field {
            name: field.utf8()?,
            kind: type_v6(&mut field, depth).unwrap_or(FieldType::Unknown),
        })
    };
    (0..count).map(field).collect()
}

fn type_v6(field: &mut Payload<'_>, depth: usize) -> Result<FieldType> {
    let depth = deeper(depth)?;
    let element = |field: &mut Payload<'_>| type_v6(field, depth).map(Box::new);
    Ok(match field.u8()?.into() {
        STRUCT => FieldType::Struct(fields_v6(field, depth)?),
        DATE => FieldType::CalendarTime,
        ARRAY => FieldType::Array(element(field)?),
        FIXED_ARRAY => FieldType::FixedArray(element(field)?, field.u16()?),
        RELATIVE_ARRAY => FieldType::RelativeArray(element(field)?),
        ABSOLUTE_ARRAY => FieldType::AbsoluteArray(element(field)?),
        code => scalar(code),
    })
}

fn scalar(code: u32) -> FieldType {
    match code {
        3 => FieldType::Bool,
        4 => FieldType::Utf16Unit,
        5 => FieldType::I8,
        6 => FieldType::U8,
        7 => FieldType::I16,
        8 => FieldType::U16,
        9 => FieldType::I32,
        10 => FieldType::U32,
        11 => FieldType::I64,
        12 => FieldType::U64,
        13 => FieldType::F32,
        14 => FieldType::F64,
        DATE => FieldType::FileTime,
        17 => FieldType::Guid,
        18 => FieldType::String,
        20 => FieldType::VarInt,
        21 => FieldType::VarUInt,
        23 => FieldType::Utf8Unit,
        _ => FieldType::Unknown,
    }
}

fn unknown_layout() -> Vec<Field> {
    vec![Field {
        name: String::new(),
        kind: FieldType::Unknown,
    }]
}

/// Bounds the recursion here, and so in everything that walks the resulting types.
fn deeper(depth: usize) -> Result<usize> {
    if depth >= NETTRACE_FIELD_DEPTH {
        return Err(too_large("levels of nested fields", NETTRACE_FIELD_DEPTH));
    }
    Ok(depth + 1)
}
