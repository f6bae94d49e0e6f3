//! The bytes of rows, strings and field lists.

use super::{Row, Type, Writer};

impl Writer {
    pub(super) fn encode_rows(&self, rows: &[Row]) -> Vec<u8> {
        let mut body = Vec::new();
        put!(
            body,
            24u16,
            u16::from(self.format.compressed),
            0u64,
            u64::MAX,
            0u32
        );
        let mut previous = &Row::default();
        for row in rows {
            if self.format.compressed {
                body.extend(self.compressed_row(row, previous));
            } else {
                body.extend(self.full_row(row));
            }
            previous = row;
        }
        body
    }

    fn full_row(&self, row: &Row) -> Vec<u8> {
        let mut out = Vec::new();
        put!(
            out,
            row.kind | (row.sequence & 1) << 31,
            row.sequence,
            row.thread
        );
        put!(out, row.capture_thread, 3u32, row.stack_id, row.timestamp);
        out.extend(vec![0; if self.format.version >= 6 { 4 } else { 32 }]);
        put!(out, row.payload.len() as u32);
        out.extend(&row.payload);
        if self.format.version < 6 {
            align(&mut out);
        }
        [&(out.len() as u32).to_le_bytes(), &out[..]].concat()
    }

    fn compressed_row(&self, row: &Row, previous: &Row) -> Vec<u8> {
        let mut out = vec![0];
        let mut optional = |flag: u8, present: bool, bytes: Vec<u8>| {
            if present {
                out[0] |= flag;
                out.extend(bytes);
            }
        };
        let skipped = row
            .sequence
            .wrapping_sub(previous.sequence)
            .wrapping_sub((row.kind != 0).into());
        let writer = [
            varint(skipped),
            varint(row.capture_thread),
            varint(u32::MAX),
        ]
        .concat();
        optional(1, row.kind != previous.kind, varint(row.kind));
        optional(
            2,
            skipped != 0 || row.capture_thread != previous.capture_thread,
            writer,
        );
        optional(4, row.thread != previous.thread, varint(row.thread));
        optional(8, row.stack_id != previous.stack_id, varint(row.stack_id));
        optional(
            0,
            true,
            varint(row.timestamp.wrapping_sub(previous.timestamp) as u64),
        );
        // The reader skips these, so any rule that varies them will do.
        let old = self.format.version < 6;
        optional(
            16,
            row.timestamp % 3 == 0,
            vec![0; if old { 16 } else { 1 }],
        );
        optional(32, old && row.timestamp % 5 == 0, vec![0xbb; 16]);
        optional(
            64,
            row.capture_thread != previous.capture_thread,
            Vec::new(),
        );
        optional(
            128,
            row.payload.len() != previous.payload.len(),
            varint(row.payload.len() as u64),
        );
        out.extend(&row.payload);
        out
    }
}

pub(crate) fn utf16z(text: &str) -> Vec<u8> {
    text.encode_utf16()
        .chain([0])
        .flat_map(u16::to_le_bytes)
        .collect()
}

pub(super) fn utf8(text: &str) -> Vec<u8> {
    [&varint(text.len() as u64), text.as_bytes()].concat()
}

pub(crate) fn varint(value: impl Into<u64>) -> Vec<u8> {
    match value.into() {
        value @ ..0x80 => vec![value as u8],
        value => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

pub(super) fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_le_bytes(), bytes].concat()
}

pub(super) fn align(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(4), 0);
}

pub(super) fn fields_v4(fields: &[(&str, Type)]) -> Vec<u8> {
    let mut out = (fields.len() as u32).to_le_bytes().to_vec();
    for (name, kind) in fields {
        out.extend(match kind {
            Type::Struct(inner) => [vec![1, 0, 0, 0], fields_v4(inner)].concat(),
            other => type_v5(other),
        });
        out.extend(utf16z(name));
    }
    out
}

pub(super) fn fields_v5(fields: &[(&str, Type)]) -> Vec<u8> {
    let mut out = (fields.len() as u32).to_le_bytes().to_vec();
    for (name, kind) in fields {
        let mut field = [utf16z(name), type_v5(kind)].concat();
        align(&mut field);
        put!(out, field.len() as u32 + 4);
        out.extend(field);
    }
    out
}

fn type_v5(kind: &Type) -> Vec<u8> {
    match kind {
        Type::Code(code) => vec![*code, 0, 0, 0],
        Type::Struct(inner) => [vec![1, 0, 0, 0], fields_v5(inner)].concat(),
        Type::Array(element) => [vec![19, 0, 0, 0], type_v5(element)].concat(),
        Type::Encoded(_) => panic!("only format 6 takes an encoded type"),
    }
}

pub(super) fn fields_v6(fields: &[(&str, Type)]) -> Vec<u8> {
    let mut out = (fields.len() as u16).to_le_bytes().to_vec();
    for (name, kind) in fields {
        out.extend(sized(
            &[utf8(name), type_v6(kind), b"spare".to_vec()].concat(),
        ));
    }
    out
}

fn type_v6(kind: &Type) -> Vec<u8> {
    match kind {
        Type::Code(code) => vec![*code],
        Type::Struct(inner) => [vec![1], fields_v6(inner)].concat(),
        Type::Array(element) => [vec![19], type_v6(element)].concat(),
        Type::Encoded(bytes) => bytes.clone(),
    }
}
