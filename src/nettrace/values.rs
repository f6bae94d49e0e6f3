//! Turns a self-describing payload into JSON values.
//!
//! Dates become Unix milliseconds, arrays of characters become strings, and the floats that JSON
//! lacks become null. The fields of a struct without a name join those of its parent.

use serde_json::{Map, Value};

use super::{Field, FieldType, Payload, damaged, header::calendar_time_as_unix_ms, too_large};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::NETTRACE_EVENT_VALUES;

pub(super) fn decode(fields: &[Field], payload: &[u8]) -> Result<Map<String, Value>> {
    let attempt = |bool_bytes| {
        let mut decoder = Decoder {
            payload,
            bool_bytes,
            values: 0,
        };
        let mut cursor = Payload::plain(payload);
        let map = decoder.fields(fields, &mut cursor)?;
        Ok((map, cursor.remaining()))
    };
    // EventSource writes a bool as four bytes or, in self-describing events, as one, and
    // describes both alike. Only the payload's length tells which.
    match attempt(4) {
        Ok((map, 0)) => Ok(map),
        wide => match attempt(1) {
            Ok((map, 0)) => Ok(map),
            _ => wide.map(|(map, _)| map),
        },
    }
}

struct Decoder<'a> {
    payload: &'a [u8],
    bool_bytes: usize,
    values: usize,
}

impl<'a> Decoder<'a> {
    fn fields(&mut self, fields: &[Field], at: &mut Payload<'a>) -> Result<Map<String, Value>> {
        let mut map = Map::new();
        for field in fields {
            // Each element of an array copies the names again, so long ones count for more.
            self.values += field.name.len() / size_of::<Value>();
            match self.value(&field.kind, at)? {
                Value::Object(inner) if field.name.is_empty() => map.extend(inner),
                value => _ = map.insert(field.name.clone(), value),
            }
        }
        Ok(map)
    }

    fn value(&mut self, kind: &FieldType, at: &mut Payload<'a>) -> Result<Value> {
        const MS_FROM_1601_TO_1970: i64 = 11_644_473_600_000;
        self.count_value()?;
        Ok(match kind {
            FieldType::Struct(fields) => self.fields(fields, at)?.into(),
            FieldType::Bool => at.bytes(self.bool_bytes)?.iter().any(|&b| b != 0).into(),
            FieldType::Utf8Unit | FieldType::Utf16Unit => self.array(kind, 1, at)?,
            FieldType::I8 => at.i8()?.into(),
            FieldType::U8 => at.u8()?.into(),
            FieldType::I16 => at.i16()?.into(),
            FieldType::U16 => at.u16()?.into(),
            FieldType::I32 => at.i32()?.into(),
            FieldType::U32 => at.u32()?.into(),
            FieldType::I64 => at.i64()?.into(),
            FieldType::U64 => at.u64()?.into(),
            FieldType::VarInt => {
                let zigzag = at.var_u64()?;
                ((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)).into()
            }
            FieldType::VarUInt => at.var_u64()?.into(),
            FieldType::F32 => at.f32()?.into(),
            FieldType::F64 => at.f64()?.into(),
            FieldType::FileTime => (at.i64()? / 10_000 - MS_FROM_1601_TO_1970).into(),
            FieldType::CalendarTime => calendar_time_as_unix_ms(at)?.into(),
            FieldType::Guid => guid(at)?.into(),
            FieldType::String => at.utf16z()?.into(),
            FieldType::Array(element) => self.array(element, at.u16()?.into(), at)?,
            FieldType::FixedArray(element, count) => self.array(element, (*count).into(), at)?,
            FieldType::RelativeArray(element) => {
                let (offset, size) = (usize::from(at.u16()?), at.u16()?.into());
                let mut rest = *at;
                rest.skip(offset)?;
                self.array_filling(element, rest.section(size)?)?
            }
            FieldType::AbsoluteArray(element) => {
                let mut whole = Payload::plain(self.payload);
                whole.skip(at.u16()?.into())?;
                self.array_filling(element, whole.section(at.u16()?.into())?)?
            }
            FieldType::Unknown => {
                let message = "The event has a field of a type that this release cannot decode.";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        })
    }

    fn array(&mut self, element: &FieldType, count: usize, at: &mut Payload<'a>) -> Result<Value> {
        match element {
            FieldType::Utf8Unit => {
                self.values += count;
                Ok(String::from_utf8_lossy(at.bytes(count)?).into())
            }
            FieldType::Utf16Unit => {
                self.values += count;
                let units: Result<Vec<_>> = (0..count).map(|_| at.u16()).collect();
                Ok(String::from_utf16_lossy(&units?).into())
            }
            _ => (0..count).map(|_| self.value(element, at)).collect(),
        }
    }

    fn array_filling(&mut self, element: &FieldType, mut area: Payload<'a>) -> Result<Value> {
        if area.remaining() == 0 {
            return self.array(element, 0, &mut area);
        }
        // Elements have one size here, which the first one shows.
        let mut after_first = area;
        self.value(element, &mut after_first)?;
        let count = area
            .remaining()
            .checked_div(area.remaining() - after_first.remaining());
        let count = count.ok_or_else(|| damaged("an array's elements have no size"))?;
        self.array(element, count, &mut area)
    }

    fn count_value(&mut self) -> Result<()> {
        self.values += 1;
        if self.values > NETTRACE_EVENT_VALUES {
            return Err(too_large("values in one event", NETTRACE_EVENT_VALUES));
        }
        Ok(())
    }
}

fn guid(at: &mut Payload<'_>) -> Result<String> {
    let (first, second, third, last) = (at.u32()?, at.u16()?, at.u16()?, at.u64()?.swap_bytes());
    let (fourth, fifth) = (last >> 48, last & 0xffff_ffff_ffff);
    Ok(format!(
        "{first:08x}-{second:04x}-{third:04x}-{fourth:04x}-{fifth:012x}"
    ))
}
